//! `ddpipe verify`: checks a plugin's interface, schemas, examples, gradients and backends.

mod example;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use ddpipe_cpu::Cpu;
use ddpipe_engine::console::{self, count, show};
use ddpipe_engine::{Devices, NodeType, Registry, Result, Runtime};
use ddpipe_plugin::testing::function;
use ddpipe_plugin::value::Kind;
use ddpipe_plugin::{Error, abi};
use ddpipe_train::Specimen;
use ddpipe_train::backend::Backend;
use serde_json::Value;

use crate::devices::Hardware;
use crate::setup;

/// With no `plugins`, takes every node that has an example.
pub fn verify(plugins: &[PathBuf], device: Option<&str>) -> Result<()> {
    let registry = load(plugins)?;
    let nodes = chosen(plugins, &registry)?;
    let verbose = !console::is_quiet();
    // The examples' runs would talk of files that are gone at once.
    console::quieten();
    let hardware = Hardware::new(device.unwrap_or("gpu"));
    let backends = if device.is_some() || hardware.verify().is_ok() { hardware.open()? } else { Vec::new() };
    let gpu = backends.first().map(Box::as_ref).filter(|backend| backend.family() == "gpu");
    let mut checker = Checker { plugins, registry: &registry, hardware: &hardware, gpu, verbose, failures: 0 };
    for family in nodes.chunk_by(|a, b| a.origin == b.origin) {
        checker.note(&family[0].origin, "ok", format!("it has ABI version {}", abi::VERSION));
        family.iter().try_for_each(|node| checker.check(node))?;
    }
    match checker.failures {
        0 => Ok(()),
        failures => Err(Error::failure(format!("{} failed", count(failures, "check"))).into()),
    }
}

fn load(plugins: &[PathBuf]) -> Result<Registry> {
    let mut registry = setup::registry()?;
    plugins.iter().try_for_each(|plugin| registry.load(plugin))?;
    Ok(registry)
}

fn chosen<'a>(plugins: &[PathBuf], registry: &'a Registry) -> Result<Vec<&'a NodeType>> {
    if plugins.is_empty() {
        return Ok(registry.types().filter(|node| !node.examples().is_empty()).collect());
    }
    // A plugin that is bundled, or on the plugin path, is loaded anyway.
    let (anyway, paths) = (load(&[])?, Vec::from_iter(plugins.iter().flat_map(|path| path.canonicalize())));
    let named = |node: &NodeType| paths.iter().any(|path| Path::new(&node.origin).starts_with(path));
    let nodes = Vec::from_iter(registry.types().filter(|node| anyway.get(&node.name).is_err() || named(node)));
    if nodes.is_empty() {
        let hint = "name a built library or its folder, such as target/release";
        return Err(Error::input(format!("{} holds no node; {hint}", plugins[0].display())).into());
    }
    Ok(nodes)
}

struct Checker<'a> {
    plugins: &'a [PathBuf],
    registry: &'a Registry,
    hardware: &'a Hardware,
    gpu: Option<&'a dyn Backend>,
    /// Whether to list what passes.
    verbose: bool,
    failures: usize,
}

impl Checker<'_> {
    fn note(&self, subject: &str, verdict: &str, detail: impl Display) {
        if self.verbose || verdict != "ok" {
            show(format!("{verdict:8}{subject}: {detail}"));
        }
    }

    /// Says whether it passed.
    fn report(&mut self, subject: &str, claim: &str, result: Result<(), impl Display>) -> bool {
        match &result {
            Ok(()) => self.note(subject, "ok", claim),
            Err(why) => self.note(subject, "FAILED", format!("{claim}\n{why}")),
        }
        self.failures += usize::from(result.is_err());
        result.is_ok()
    }

    fn check(&mut self, node: &NodeType) -> Result<()> {
        let mut faults = node.schema_faults();
        if node.examples().is_empty() {
            let how =
                r#"list some keys under "examples" in its schema; in Rust, #[schemars(extend("examples" = [{ … }]))]"#;
            faults.push(format!("it has no example to run; {how}"));
        }
        self.report(&node.name, "its schema is sound", if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) });

        for (keys, number) in node.examples().iter().zip(1..) {
            self.check_example(&format!("{}, example {number}", node.name), node, keys)?;
        }
        Ok(())
    }

    fn check_example(&mut self, subject: &str, node: &NodeType, keys: &Value) -> Result<()> {
        let data_folder = setup::data_folder()?;
        let host = Runtime::new(self.registry, &data_folder, None);
        let trains = matches!(node.output, Kind::Model | Kind::Regulariser);
        let alone = trains && !node.reads_nodes(keys);
        let specimen = alone.then(|| Specimen::new(node.output, &function(&node.name, keys.clone()), &host));
        let needs_gpu = matches!(&specimen, Some(Ok(specimen)) if specimen.needs_gpu());
        if needs_gpu && self.gpu.is_none() {
            self.note(subject, "skipped", "it needs a GPU adapter, since its kernel has no equivalent expression");
            return Ok(());
        }
        let cpu = Hardware::new("cpu");
        let ran = example::run(node, keys, load(self.plugins)?, if needs_gpu { self.hardware } else { &cpu });
        match (self.report(subject, "it runs in a pipeline", ran), specimen) {
            (true, Some(Ok(specimen))) => self.check_numbers(subject, &specimen),
            (true, Some(Err(error))) => _ = self.report(subject, "it fits a small network", Err(error)),
            (true, None) if trains => self.note(subject, "skipped", "its numbers aren't checked, since it has a port"),
            _ => {}
        }
        Ok(())
    }

    fn check_numbers(&mut self, subject: &str, specimen: &Specimen) {
        let cpu = Cpu::new();
        self.report(subject, "its gradient matches finite differences", specimen.check_gradient(&cpu));
        let kernel_has_twin = specimen.has_kernel() && !specimen.needs_gpu();
        if kernel_has_twin && !self.report(subject, "its updates act", specimen.check_updates(&cpu)) {
            return;
        }
        let skip = |why| self.note(subject, "skipped", format!("the backends aren't compared, since {why}"));
        match self.gpu {
            _ if specimen.needs_gpu() => skip("its kernel has no equivalent expression"),
            None => skip("no GPU adapter is in use"),
            Some(gpu) => {
                self.report(subject, &format!("the CPU agrees with {}", gpu.name()), specimen.compare(&cpu, gpu));
            }
        }
    }
}
