//! Turns `--device` into backends. wgpu is touched only once a GPU may be needed.

use std::cell::LazyCell;

use ddpipe_cpu::Cpu;
use ddpipe_engine::{Devices, console};
use ddpipe_gpu::{Adapter, Limits, adapters};
use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::Backend;

pub struct Hardware {
    choice: String,
    adapters: LazyCell<Vec<Adapter>>,
}

impl Hardware {
    pub fn new(choice: &str) -> Self {
        Self { choice: choice.to_lowercase(), adapters: LazyCell::new(adapters) }
    }

    /// Refuses a device that this machine lacks.
    pub fn verify(&self) -> Result<()> {
        if self.choice == "auto" { Ok(()) } else { self.chosen().map(drop) }
    }

    /// None of them means the CPU.
    fn chosen(&self) -> Result<Vec<&Adapter>> {
        let hardware = || self.adapters.iter().filter(|adapter| adapter.hardware).collect::<Vec<_>>();
        match self.choice.as_str() {
            "cpu" => Ok(Vec::new()),
            "auto" => Ok(hardware()),
            "gpu" if !hardware().is_empty() => Ok(hardware()),
            "gpu" => self.adapters.first().map(|adapter| vec![adapter]).ok_or_else(|| {
                Error::input("no GPU adapter was found; install its Vulkan driver, or use --device cpu")
            }),
            names => Ok(names.split('+').map(|name| self.named(name.trim())).collect::<Result<Vec<_>>>()?.concat()),
        }
    }

    fn named(&self, name: &str) -> Result<Vec<&Adapter>> {
        let matches = |adapter: &&Adapter| !name.is_empty() && adapter.name.to_lowercase().contains(name);
        let found: Vec<_> = self.adapters.iter().filter(matches).collect();
        let known = ["auto", "cpu", "gpu"].into_iter().chain(self.adapters.iter().map(|adapter| adapter.name.as_str()));
        if found.is_empty() { Err(Error::unknown("device", name, known)) } else { Ok(found) }
    }
}

impl Devices for Hardware {
    fn family(&self) -> &'static str {
        match self.choice.as_str() {
            "cpu" => "cpu",
            "auto" if self.adapters.iter().all(|adapter| !adapter.hardware) => "cpu",
            _ => "gpu",
        }
    }

    fn open(&self) -> Result<Vec<Box<dyn Backend>>> {
        let chosen = self.chosen()?;
        if chosen.is_empty() {
            return Ok(vec![Box::new(Cpu::new())]);
        }
        chosen.iter().map(|adapter| Ok(Box::new(adapter.open(Limits::Adapter)?) as _)).collect()
    }
}

/// A line for each device, marking those that `auto` takes.
pub fn list() -> String {
    let adapters = adapters();
    let mark = |taken| if taken { "taken by auto" } else { "" }.to_owned();
    let no_gpu = adapters.iter().all(|adapter| !adapter.hardware);
    let mut rows = vec![["cpu".to_owned(), Cpu::new().name(), "native".to_owned(), mark(no_gpu)]];
    for adapter in adapters {
        let kind = format!("{}, {}", adapter.api, if adapter.hardware { "hardware" } else { "software" });
        rows.push(["gpu".to_owned(), adapter.name.clone(), kind, mark(adapter.hardware)]);
    }
    console::columns(&rows)
}
