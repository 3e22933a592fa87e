//! The four things that a node can be.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::graph::{Network, Tensor};
use crate::value::{Output, Table};
use crate::{Host, Result};

/// Computes data, a table or a figure from its keys.
pub trait Node: DeserializeOwned + JsonSchema {
    const NAME: &str;
    /// Whether its table ports gather every axis, and not just those in `over`.
    const GATHERS_ALL: bool = false;
    type Output: Output;

    fn run(self, host: &dyn Host) -> Result<Self::Output>;
}

/// Builds a network for whatever data it is trained on.
pub trait Model: DeserializeOwned + JsonSchema {
    const NAME: &str;

    /// Adds parameters to `network`, and returns the output computed from `network.input`.
    /// That has the shape of `network.targets`.
    fn build(self, network: &mut Network, host: &dyn Host) -> Result<Tensor>;
}

/// Changes how a network is trained: by penalties, by updates after each step, or by rewriting
/// its graph or its targets.
pub trait Regulariser: DeserializeOwned + JsonSchema {
    const NAME: &str;

    fn apply(self, network: &mut Network, host: &dyn Host) -> Result<()>;
}

/// Decides from a history when training ends.
///
/// The host may ask late, so more rows must never change a decision to stop.
pub trait Stopper: DeserializeOwned + JsonSchema {
    const NAME: &str;

    /// Whether the history keeps its `test_*` columns.
    fn sees_test_columns(&self) -> bool {
        false
    }

    /// `history` has at least one row.
    fn judge(self, history: &Table) -> Result<Verdict>;
}

/// A stopper's decision, as indices of the history's rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The last row to train for, or none to go on.
    pub stop: Option<usize>,
    /// The row that stands as the result if training ends here.
    pub report: usize,
}
