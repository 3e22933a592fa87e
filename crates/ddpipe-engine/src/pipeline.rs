//! What can be done with a pipeline.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ddpipe_plugin::Error;
use ddpipe_train::{check_fit, estimate};
use serde_json::{Value as Json, json};

use crate::console::{count, say, show, warn};
use crate::document::{Document, Request};
use crate::host::Runtime;
use crate::plan::Plan;
use crate::plugins::Registry;
use crate::problem::Result;
use crate::report::Cost;
use crate::schedule::{Devices, Interrupt, Scheduler, Shard, Trainer, Work};
use crate::slurm::Resources;
use crate::store::{Shelf, Store, digest, ensure_writable};
use crate::{outputs, report};

/// Where a pipeline runs.
pub struct Machine<'a> {
    pub store: Store,
    pub devices: &'a dyn Devices,
    pub interrupt: Interrupt,
    /// Whether to compute everything again.
    pub force: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Finished,
    Interrupted,
}

/// A pipeline that has been read, with its plugins.
pub struct Pipeline {
    pub(crate) request: Request,
    pub(crate) document: Document,
    pub(crate) data_folder: PathBuf,
    registry: Registry,
}

impl Pipeline {
    pub fn load(mut request: Request, mut registry: Registry, data_folder: PathBuf) -> Result<Self> {
        let document = Document::load(&mut request)?;
        for plugin in document.root.get("plugins").into_iter().flat_map(|list| list.items()) {
            registry.load(&plugin.span.source.folder.join(plugin.text()?)).map_err(|error| plugin.span.blame(error))?;
        }
        Resources::new(&document)?;
        Ok(Self { request, document, data_folder, registry })
    }

    /// `out/<file name>`, with a subfolder for the profile.
    pub fn default_out(&self) -> PathBuf {
        let mut folder = Path::new("out").join(self.request.file.file_stem().unwrap_or_default());
        folder.extend(&self.request.profile);
        folder
    }

    fn plan(&self) -> Result<Plan<'_>> {
        let plan = Plan::new(&self.document, &self.registry)?;
        for name in &plan.unread {
            let hint = format!("; if --set replaced \"${name}\", set `{name}` itself, under `vars` or `sweep`");
            let hint = if self.request.settings.is_empty() { "" } else { &hint };
            warn(format!("no node reads `{name}`, so it has no effect, even in `at`{hint}"));
        }
        Ok(plan)
    }

    /// Evaluates the whole graph in outline, which finds every error that can be found without work.
    fn rehearse<T>(&self, plan: &Plan, finish: impl FnOnce(&mut Scheduler) -> T) -> Result<T> {
        let runtime = Runtime::new(&self.registry, &self.data_folder, None);
        let mut rehearsal = Scheduler::new(plan, &runtime, Work::All, false);
        rehearsal.run(None)?;
        Ok(finish(&mut rehearsal))
    }

    /// Returns a summary of what would run.
    pub fn check(&self) -> Result<String> {
        let plan = self.plan()?;
        let tally = self.rehearse(&plan, |rehearsal| {
            report::tally(rehearsal, |kind| kind.trains()).into_values().flatten().sum()
        })?;
        let nodes: HashSet<_> = plan.instances.iter().map(|instance| instance.name).collect();
        Ok(format!(
            "{} is valid: {}, {}",
            self.request.file.display(),
            count(nodes.len(), "node"),
            count(tally, "training")
        ))
    }

    /// Rehearses, does `work`, and hands what came of it to `finish`. The `out` folder is tried first.
    pub(crate) fn evaluate<T>(
        &self,
        machine: &Machine,
        work: Work,
        out: Option<&Path>,
        finish: impl Fn(&mut Scheduler, &Trainer) -> Result<T>,
    ) -> Result<T> {
        let plan = self.plan()?;
        // A rehearsal would be half the cost of rerunning a finished pipeline, so the store notes those that passed.
        let builds: Vec<_> = plan.instances.iter().map(|instance| &instance.kind.build).collect();
        let rehearsal = digest(&(self.document.root.to_json(), builds, Vec::from_iter(self.request.texts.values())));
        let rehearsed = machine.store.has(Shelf::Results, &rehearsal);
        if !rehearsed {
            self.rehearse(&plan, |_| ())?;
        }
        out.map(ensure_writable).transpose()?;
        machine.store.ensure_writable()?;
        let runtime = Runtime::new(&self.registry, &self.data_folder, Some(&machine.store));
        let trainer = Trainer::new(machine.devices, &machine.store, &machine.interrupt, machine.force);
        let mut losses = 0;
        loop {
            let mut scheduler = Scheduler::new(&plan, &runtime, work, machine.force);
            let result = scheduler.run(Some(&trainer)).and_then(|()| finish(&mut scheduler, &trainer));
            // Arrays are verified only as they are read. A damaged one has now been removed, so
            // the next attempt computes it again.
            match runtime.arrays.lost() {
                lost if result.is_err() && lost > losses => losses = lost,
                _ if result.is_ok() && work == Work::All && !rehearsed => {
                    machine.store.write(Shelf::Results, &rehearsal, &[])?;
                    return result;
                }
                _ => return result,
            }
        }
    }

    /// Computes whatever is missing, and writes the outputs.
    pub fn run(&self, machine: &Machine, out: &Path) -> Result<Ending> {
        self.evaluate(machine, Work::All, Some(out), |scheduler, trainer| self.write(scheduler, trainer, out))?;
        Ok(ending(machine))
    }

    /// Writes the outputs as far as the stored trainings go, and trains nothing.
    pub fn plot(&self, machine: &Machine, out: &Path) -> Result<()> {
        self.evaluate(machine, Work::Collect, Some(out), |scheduler, trainer| self.write(scheduler, trainer, out))
    }

    /// Computes one share of what is missing into the store.
    pub fn run_shard(&self, machine: &Machine, shard: Shard) -> Result<Ending> {
        self.evaluate(machine, Work::Shard(shard), None, |scheduler, _| {
            report::divergences(scheduler);
            say(match scheduler.unfinished.len() {
                0 => "no training is left; run without --shard to write the outputs".to_owned(),
                left => {
                    format!("{} left unfinished, counting other shards'", count(left, "training"))
                }
            });
            Ok(())
        })?;
        Ok(ending(machine))
    }

    /// Says what is stored, what would run and what that would cost.
    pub fn dry_run(&self, machine: &Machine) -> Result<()> {
        self.evaluate(machine, Work::Survey, None, |scheduler, trainer| {
            report::survey(scheduler);
            match measure(scheduler, trainer)? {
                Some(cost) => report::cost(&cost),
                None => show("nothing to train"),
            }
            Ok(())
        })
    }

    /// Times each kernel of the networks that a run would train first.
    pub fn profile(&self, machine: &Machine) -> Result<()> {
        let afresh =
            Machine { store: machine.store.clone(), interrupt: machine.interrupt.clone(), force: true, ..*machine };
        self.evaluate(&afresh, Work::Survey, None, |scheduler, trainer| {
            let cost = measure(scheduler, trainer)?.ok_or_else(|| Error::input("this pipeline trains nothing"))?;
            report::kernels(&cost.estimate);
            report::cost(&cost);
            Ok(())
        })
    }

    fn write(&self, scheduler: &mut Scheduler, trainer: &Trainer, out: &Path) -> Result<()> {
        let written = outputs::write(out, scheduler, self.record(scheduler, trainer))?;
        report::divergences(scheduler);
        if !scheduler.unfinished.is_empty() {
            let left = count(scheduler.unfinished.len(), "training");
            show(format!("these outputs are partial, with {left} unfinished; `ddpipe run` resumes"));
        }
        report::notes(scheduler);
        written.iter().for_each(|file| say(format!("wrote {}", file.display())));
        Ok(())
    }

    fn record(&self, scheduler: &Scheduler, trainer: &Trainer) -> Json {
        let kinds = || scheduler.plan.instances.iter().map(|instance| instance.kind);
        let trains = kinds().any(|kind| kind.trains());
        let devices: Vec<_> = trainer.opened().iter().map(|backend| backend.name()).collect();
        let nodes: Json =
            kinds().map(|kind| (&kind.name, json!({ "from": kind.origin, "build": kind.build }))).collect();
        json!({
            "file": self.request.file.to_string_lossy(),
            "profile": self.request.profile,
            "set": self.request.settings,
            "partial": !scheduler.unfinished.is_empty(),
            "versions": { "ddpipe": env!("CARGO_PKG_VERSION"), "nodes": nodes },
            "device": { "backend": trains.then(|| trainer.devices.family()), "used": devices },
            "pipeline": self.document.root.to_json(),
            "axes": scheduler.plan.sweep().map(|(name, values)| (name, Json::from_iter(values.iter().map(|value| value.to_json())))).collect::<Json>(),
        })
    }
}

fn ending(machine: &Machine) -> Ending {
    if machine.interrupt.is_requested() { Ending::Interrupted } else { Ending::Finished }
}

/// Times a few steps of the unfinished trainings, if there are any, on the first device.
fn measure(scheduler: &mut Scheduler, trainer: &Trainer) -> Result<Option<Cost>> {
    if scheduler.unfinished.is_empty() {
        return Ok(None);
    }
    let (trainings, done): (Vec<_>, Vec<_>) =
        scheduler.unfinished.drain(..).map(|left| (left.training, left.done)).unzip();
    let backend = trainer.backends()?[0];
    check_fit(backend, &trainings)?;
    let estimate = estimate(backend, &trainings, &done, scheduler.runtime)?;
    Ok(Some(Cost { trainings: trainings.len(), device: backend.name(), estimate }))
}
