//! How training reports its progress, and finds what is already done.

use ddpipe_plugin::Result;
use ddpipe_plugin::value::Table;

/// All that is needed to carry a training on.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    /// The steps taken to reach `state`.
    pub step: u64,
    /// Every evaluation so far, by step.
    pub history: Table,
    /// The weights, running statistics and optimiser state.
    pub state: Vec<Vec<f32>>,
}

/// Keys are those of [`Training::key`](crate::Training::key).
pub trait Journal: Sync {
    /// The last saved checkpoint's history, which is cheaper to read than all of it.
    fn history(&self, _key: &str) -> Option<Table> {
        None
    }

    fn checkpoint(&self, _key: &str) -> Option<Checkpoint> {
        None
    }

    /// Called every few seconds, on an interruption, and when a training ends.
    fn save(&self, _key: &str, _checkpoint: &Checkpoint) -> Result<()> {
        Ok(())
    }

    /// The training at this index has now taken `step` steps in all. One that ends early reports
    /// its full length.
    fn advanced(&self, _training: usize, _step: u64) {}

    /// Whether to save and return now.
    fn interrupted(&self) -> bool {
        false
    }
}

/// Keeps nothing.
impl Journal for () {}
