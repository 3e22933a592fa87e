//! Turns `--device` into backends. wgpu is touched only once a GPU may be needed.

mod allotment;

use std::cell::LazyCell;
use std::env;

use allotment::{Allotment, Card};
use ddpipe_cpu::Cpu;
use ddpipe_engine::{Devices, console};
use ddpipe_gpu::{Adapter, Limits, adapters};
use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::Backend;

pub struct Hardware {
    choice: String,
    /// Hardware comes first.
    adapters: LazyCell<Vec<Adapter>>,
    allotment: Allotment,
}

impl Hardware {
    pub fn new(choice: &str) -> Self {
        let allotment = Allotment::new(|name| env::var(name).ok());
        Self { choice: choice.to_lowercase(), adapters: LazyCell::new(adapters), allotment }
    }

    /// Refuses a device that this machine lacks.
    pub fn verify(&self) -> Result<()> {
        if self.choice == "auto" { Ok(()) } else { self.chosen().map(drop) }
    }

    fn cards(&self) -> Vec<Card<'_>> {
        let hardware = self.adapters.iter().filter(|adapter| adapter.hardware);
        hardware.map(|adapter| Card { name: &adapter.name, pci_address: &adapter.pci_address }).collect()
    }

    /// Indices of adapters. None of them means the CPU.
    fn chosen(&self) -> Result<Vec<usize>> {
        if self.family() == "cpu" {
            return Ok(Vec::new());
        }
        let cards = self.cards();
        let mut wanted = match self.choice.as_str() {
            "auto" | "gpu" if !cards.is_empty() => (0..cards.len()).collect(),
            "gpu" if self.adapters.is_empty() || self.allotment.reserves_gpus() => {
                return Err(Error::input("no GPU adapter was found; install its Vulkan driver, or use --device cpu"));
            }
            "gpu" => vec![0],
            names => names.split('+').map(|name| self.named(name.trim())).collect::<Result<Vec<_>>>()?.concat(),
        };
        let software: Vec<_> = wanted.extract_if(.., |adapter| *adapter >= cards.len()).collect();
        Ok([self.allotment.narrow(wanted, &cards)?, software].concat())
    }

    fn named(&self, name: &str) -> Result<Vec<usize>> {
        let matches = |adapter: &Adapter| adapter.name.to_lowercase().contains(name) || adapter.pci_address == name;
        let found: Vec<_> =
            (0..self.adapters.len()).filter(|&i| !name.is_empty() && matches(&self.adapters[i])).collect();
        let known = ["auto", "cpu", "gpu"].into_iter().chain(self.adapters.iter().map(|adapter| adapter.name.as_str()));
        if found.is_empty() { Err(Error::unknown("device", name, known)) } else { Ok(found) }
    }
}

impl Devices for Hardware {
    fn family(&self) -> &'static str {
        match self.choice.as_str() {
            "cpu" => "cpu",
            "auto" if !self.allotment.offers_gpus() || self.cards().is_empty() => "cpu",
            _ => "gpu",
        }
    }

    fn open(&self) -> Result<Vec<Box<dyn Backend>>> {
        let chosen = self.chosen()?;
        if chosen.is_empty() {
            return Ok(vec![Box::new(Cpu::new())]);
        }
        chosen.into_iter().map(|index| Ok(Box::new(self.adapters[index].open(Limits::Adapter)?) as _)).collect()
    }
}

/// A line for each device, marking those that `auto` takes.
pub fn list() -> String {
    let auto = Hardware::new("auto");
    let taken = auto.chosen().inspect_err(|refusal| console::warn(refusal)).unwrap_or_default();
    let mark = |taken| if taken { "taken by auto" } else { "" }.to_owned();
    let mut rows = vec![["cpu".to_owned(), Cpu::new().name(), "native".to_owned(), mark(auto.family() == "cpu")]];
    for (index, adapter) in auto.adapters.iter().enumerate() {
        let kind = if adapter.hardware { "hardware" } else { "software" };
        let details = format!("{}, {kind} {}", adapter.api, adapter.pci_address).trim_end().to_owned();
        rows.push(["gpu".to_owned(), adapter.name.clone(), details, mark(taken.contains(&index))]);
    }
    console::columns(&rows)
}
