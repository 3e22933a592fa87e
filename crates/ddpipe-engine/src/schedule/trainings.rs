//! Runs a round's trainings together.

use std::cell::OnceCell;
use std::str::FromStr;
use std::sync::Arc;

use blake3::Hash;
use ddpipe_plugin::Error;
use ddpipe_train::backend::Backend;
use ddpipe_train::{Outcome, Training, check_fit, train};
use indexmap::IndexSet;
use rayon::prelude::*;

use super::journal::{Checkpoints, Interrupt, Session};
use super::{Call, Output, Scheduler, Task, Work};
use crate::console::{count, say};
use crate::problem::Result;
use crate::store::{Store, digest};

/// Where trainings run. Neither method is called for a pipeline that has none.
pub trait Devices {
    /// `cpu` or `gpu`, which is all that is needed to find stored trainings.
    fn family(&self) -> &'static str;

    fn open(&self) -> Result<Vec<Box<dyn Backend>>, Error>;
}

/// The `index`th of `count` shares, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub(super) fn has(self, job: usize) -> bool {
        job % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        parsed
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("expected I/N with I from 1 to N, such as 2/8")
    }
}

/// What a run trains with.
pub struct Trainer<'a> {
    pub devices: &'a dyn Devices,
    backends: OnceCell<Vec<Box<dyn Backend>>>,
    checkpoints: Checkpoints<'a>,
    interrupt: &'a Interrupt,
}

impl<'a> Trainer<'a> {
    pub fn new(devices: &'a dyn Devices, store: &'a Store, interrupt: &'a Interrupt, force: bool) -> Self {
        Self { devices, backends: OnceCell::new(), checkpoints: Checkpoints::new(store, force), interrupt }
    }

    pub fn backends(&self) -> Result<Vec<&dyn Backend>, Error> {
        if self.backends.get().is_none() {
            _ = self.backends.set(self.devices.open()?);
        }
        Ok(self.opened())
    }

    pub fn opened(&self) -> Vec<&dyn Backend> {
        self.backends.get().into_iter().flatten().map(Box::as_ref).collect()
    }
}

/// A training that a run left with work to do.
pub struct Unfinished {
    pub training: Training,
    pub key: String,
    /// The steps that are stored.
    pub done: u64,
}

struct Job {
    name: Hash,
    call: Call,
    key: String,
    outcome: Outcome,
}

impl Job {
    /// Where an outcome with further outputs is stored, since checkpoints don't hold those.
    fn result_name(&self) -> Hash {
        digest(&(self.name.as_bytes(), &self.key))
    }
}

impl Scheduler<'_> {
    pub(super) fn shows_partial(&self) -> bool {
        self.work == Work::Collect
    }

    pub(super) fn train(&mut self, trainer: Option<&Trainer>) -> Result<()> {
        let calls: Vec<_> = std::mem::take(&mut self.trainings).into_iter().collect();
        let Some(trainer) = trainer else {
            let outlines = self.each(calls, |scheduler, name, call| {
                Ok((name, Some(Arc::new(Output::of_training(scheduler.prepare(&call)?.outline(), false)?))))
            })?;
            self.results.extend(outlines);
            return Ok(());
        };
        let (family, checkpoints) = (trainer.devices.family(), &trainer.checkpoints);
        let jobs = self.each(calls, |scheduler, name, call| {
            let training = scheduler.prepare(&call)?;
            let outcome = training.recall(family, scheduler.runtime, checkpoints)?;
            let mut job = Job { name, call, key: training.key(family), outcome };
            if !job.outcome.finished {
                let name = job.result_name();
                let stored = scheduler.recall(&name)(&name).and_then(|json| serde_json::from_value(json).ok());
                job.outcome = stored.unwrap_or(job.outcome);
            }
            Ok((job, training))
        })?;

        // Shares count finished trainings too, so that shards agree whenever each one starts.
        let keys: IndexSet<String> = jobs.iter().map(|(job, _)| job.key.clone()).collect();
        let is_due = |job: &Job| match self.work {
            Work::All => true,
            Work::Shard(shard) => keys.get_index_of(&job.key).is_some_and(|index| shard.has(index)),
            Work::Collect | Work::Survey => false,
        };
        let stored = jobs.iter().filter(|(job, _)| job.outcome.finished).count();
        let (due, mut jobs): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|(job, _)| !job.outcome.finished && is_due(job));
        if let Some(task) = due.first().map(|(job, _)| job.call.task.clone()) {
            let backends = trainer.backends()?;
            let (mut due, trainings): (Vec<_>, Vec<_>) = due.into_iter().unzip();
            self.train_jobs(&mut due, &trainings, stored, &backends, trainer)
                .map_err(|error| self.blame_training(&task, error))?;
            jobs.extend(due.into_iter().zip(trainings));
        } else if stored > 0 && self.work != Work::Survey {
            say(format!("found {} in the store, from the {family}", count(stored, "training")));
        }

        let all_finished = jobs.iter().all(|(job, _)| job.outcome.finished);
        match self.work {
            Work::All if !all_finished => self.work = Work::Collect,
            // Later rounds would look different to each shard until this one is complete.
            Work::Shard(_)
                if !all_finished
                    && self.plan.instances.iter().any(|other| other.feeds_training && other.kind.trains()) =>
            {
                self.work = Work::Survey;
            }
            _ => {}
        }
        for (Job { name, call, key, outcome }, training) in jobs {
            let usable = outcome.finished || self.shows_partial() && outcome.history.rows() > 0;
            if !outcome.finished {
                self.unfinished.push(Unfinished { done: checkpoints.step(&key).min(training.steps()), training, key });
            }
            let output = usable.then(|| Output::of_training(outcome, call.partial)).transpose()?;
            self.results.insert(name, output.map(Arc::new));
        }
        Ok(())
    }

    fn prepare(&self, call: &Call) -> Result<Training, Error> {
        let extras = Vec::from_iter(self.plan.instances[call.task.instance].extras.iter().copied());
        Training::prepare(call.keys.to_json()?, &extras, self.runtime)
    }

    fn each<T: Send>(
        &mut self,
        calls: Vec<(Hash, Call)>,
        work: impl Fn(&Self, Hash, Call) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>> {
        let attempt = |(name, call): (Hash, Call)| {
            let task = call.task.clone();
            work(self, name, call).map_err(|error| (task, error))
        };
        let attempts: Vec<_> = calls.into_par_iter().map(attempt).collect();
        attempts.into_iter().collect::<Result<_, _>>().map_err(|(task, error)| self.blame(&task, error))
    }

    /// An error of a whole round says nothing of which point caused it, and a failure has no line.
    fn blame_training(&mut self, task: &Task, error: Error) -> crate::Problem {
        match (error.cause, &error.node) {
            (ddpipe_plugin::Cause::Failure, None) => {
                crate::Problem::from(error).during(|| "trainings resume from their last checkpoints".to_owned())
            }
            _ => self.locate(task, &error).blame(error),
        }
    }

    fn train_jobs(
        &self,
        jobs: &mut [Job],
        trainings: &[Training],
        stored: usize,
        backends: &[&dyn Backend],
        trainer: &Trainer,
    ) -> Result<(), Error> {
        backends.iter().try_for_each(|backend| check_fit(*backend, trainings))?;
        let stored_steps =
            |(job, training): (&Job, &Training)| trainer.checkpoints.step(&job.key).min(training.steps());
        let done: Vec<u64> = jobs.iter().zip(trainings).map(stored_steps).collect();
        let resumed = done.iter().filter(|&&done| done > 0).count();
        let devices: Vec<_> = backends.iter().map(|backend| backend.name()).collect();
        let earlier =
            [(resumed, "resumed"), (stored, "more already stored")].into_iter().filter(|(number, _)| *number > 0);
        let earlier: String = earlier.map(|(number, what)| format!("; {number} {what}")).collect();
        say(format!("training {} on {}{earlier}", count(jobs.len(), "network"), devices.join(" and ")));

        let session = Session::new(&trainer.checkpoints, trainer.interrupt, trainings, &done);
        let outcomes = trainer.interrupt.defer_during(|| train(backends, trainings, self.runtime, &session))?;
        for (job, outcome) in jobs.iter_mut().zip(outcomes) {
            if outcome.finished && !outcome.extras.is_empty() {
                let name = job.result_name();
                self.remember(&name, [(name, serde_json::to_value(&outcome)?)])?;
            }
            job.outcome = outcome;
        }
        Ok(())
    }
}
