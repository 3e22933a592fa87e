//! Connects the training loop to the store, the progress bar and Ctrl-C.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use ddpipe_plugin::Result;
use ddpipe_plugin::value::Table;
use ddpipe_train::{Checkpoint, Journal};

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
        self.fresh
            .as_ref()
            .is_none_or(|fresh| fresh.lock().unwrap().contains(key))
            .then_some(self.store)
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
    steps: Vec<AtomicU64>,
    all_steps: AtomicU64,
}

impl<'a> Session<'a> {
    /// Takes how many steps each training has taken, and its length.
    pub fn new(
        checkpoints: &'a Checkpoints,
        interrupt: &'a Interrupt,
        lengths: &[(u64, u64)],
    ) -> Self {
        let sum =
            |part: fn(&(u64, u64)) -> u64| lengths.iter().map(part).fold(0, u64::saturating_add);
        let (done, total) = (sum(|length| length.0), sum(|length| length.1));
        let steps = lengths.iter().map(|&(done, _)| done.into()).collect();
        Self {
            checkpoints,
            interrupt,
            progress: Progress::new("training", done, total),
            steps,
            all_steps: done.into(),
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
        let gained = step.saturating_sub(self.steps[training].fetch_max(step, SeqCst));
        self.progress.reach(self.all_steps.fetch_add(gained, SeqCst).saturating_add(gained));
    }

    fn interrupted(&self) -> bool {
        self.interrupt.is_requested()
    }
}
