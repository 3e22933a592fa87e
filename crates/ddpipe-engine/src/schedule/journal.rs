//! Connects the training loop to the store, the progress bar and Ctrl-C.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use ddpipe_plugin::Result;
use ddpipe_plugin::value::Table;
use ddpipe_train::{Checkpoint, Journal, Training};

use crate::console::Progress;
use crate::store::Store;

/// Flags for signal handlers.
#[derive(Clone)]
pub struct Interrupt {
    /// Set it to have trainings save and stop.
    pub requested: Arc<AtomicBool>,
    /// True while there is nothing to save, so that a signal may simply end the process.
    pub harmless: Arc<AtomicBool>,
}

impl Default for Interrupt {
    fn default() -> Self {
        Self { requested: Arc::default(), harmless: Arc::new(true.into()) }
    }
}

impl Interrupt {
    pub fn is_requested(&self) -> bool {
        self.requested.load(SeqCst)
    }

    pub(super) fn defer_during<T>(&self, work: impl FnOnce() -> T) -> T {
        self.harmless.store(false, SeqCst);
        let result = work();
        self.harmless.store(true, SeqCst);
        result
    }
}

/// The checkpoints that a run may use.
pub struct Checkpoints<'a> {
    store: &'a Store,
    /// With `--force`, the keys that this run has saved: it sees no others.
    fresh: Option<Mutex<HashSet<String>>>,
}

impl<'a> Checkpoints<'a> {
    pub fn new(store: &'a Store, force: bool) -> Self {
        Self { store, fresh: force.then(Mutex::default) }
    }

    fn store(&self, key: &str) -> Option<&Store> {
        self.fresh.as_ref().is_none_or(|fresh| fresh.lock().unwrap().contains(key)).then_some(self.store)
    }

    pub fn step(&self, key: &str) -> u64 {
        self.store(key).and_then(|store| store.summary(key)).map_or(0, |summary| summary.step)
    }
}

impl Journal for Checkpoints<'_> {
    fn history(&self, key: &str) -> Option<Table> {
        Some(self.store(key)?.summary(key)?.history)
    }
}

/// One call to `train`.
pub struct Session<'a> {
    checkpoints: &'a Checkpoints<'a>,
    interrupt: &'a Interrupt,
    progress: Progress,
    /// Each training's steps so far, and the effort of one.
    steps: Vec<(AtomicU64, u64)>,
    spent: AtomicU64,
}

impl<'a> Session<'a> {
    /// `done` is how many steps each training has taken.
    pub fn new(checkpoints: &'a Checkpoints, interrupt: &'a Interrupt, trainings: &[Training], done: &[u64]) -> Self {
        // In thousands, so that no real sweep's total overflows.
        let efforts: Vec<u64> = trainings.iter().map(|training| training.effort().div_ceil(1000)).collect();
        let sum = |steps: &dyn Fn(usize) -> u64| {
            efforts
                .iter()
                .enumerate()
                .fold(0u64, |sum, (index, effort)| sum.saturating_add(effort.saturating_mul(steps(index))))
        };
        let (spent, total) = (sum(&|index| done[index]), sum(&|index| trainings[index].steps()));
        Self {
            checkpoints,
            interrupt,
            progress: Progress::new("training", spent, total),
            steps: done.iter().map(|&done| done.into()).zip(efforts).collect(),
            spent: spent.into(),
        }
    }
}

impl Journal for Session<'_> {
    fn history(&self, key: &str) -> Option<Table> {
        self.checkpoints.history(key)
    }

    fn checkpoint(&self, key: &str) -> Option<Checkpoint> {
        self.checkpoints.store(key)?.checkpoint(key)
    }

    fn save(&self, key: &str, checkpoint: &Checkpoint) -> Result<()> {
        self.checkpoints.store.save(key, checkpoint)?;
        if let Some(fresh) = &self.checkpoints.fresh {
            fresh.lock().unwrap().insert(key.to_owned());
        }
        Ok(())
    }

    fn advanced(&self, training: usize, step: u64) {
        let (taken, effort) = &self.steps[training];
        let gained = step.saturating_sub(taken.fetch_max(step, SeqCst)).saturating_mul(*effort);
        self.progress.reach(self.spent.fetch_add(gained, SeqCst).saturating_add(gained));
    }

    fn interrupted(&self) -> bool {
        self.interrupt.is_requested()
    }
}
