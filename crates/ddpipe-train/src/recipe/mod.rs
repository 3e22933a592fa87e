//! The keys of the `train` node.

mod objective;
mod optimiser;
mod schedule;

use ddpipe_plugin::keys::{self, At};
use ddpipe_plugin::message::NodeKind;
use ddpipe_plugin::prelude::*;
pub use objective::{Loss, Metric, Objective};
pub use optimiser::{COEFFICIENTS, Optimiser, Rule, Tuning};
pub use schedule::Schedule;
use serde::Serialize;

/// Trains a model, and gives its history.
///
/// The history has `epoch`, `train_loss`, `train_error`, `test_loss`, `test_error` and `status`,
/// and `validation_*` if the data has that split. All are measured in evaluation mode, without
/// augmentation or penalties. An error is a fraction, or the mean squared error in regression.
///
/// Further outputs, read as `"NAME.parameters"` and so on, hold arrays: `parameters`,
/// `gradients` (of the penalised loss on the next batch) and `predictions` at the start and at
/// each evaluation, `jacobian` (of the training predictions) at the start, and `weights` (with
/// running statistics) at the history's last row.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The data set.
    pub data: Data,
    /// The network.
    pub model: ModelPort,
    /// Regularisers, applied in this order.
    #[serde(default)]
    pub regularisers: Vec<RegulariserPort>,
    /// Ends training early.
    pub stopper: Option<StopperPort>,
    /// How many passes to make over the training split. Give this or `steps`.
    #[schemars(range(min = 1))]
    pub epochs: Option<u64>,
    /// How many steps to take. The history then has a `step` column too.
    #[schemars(range(min = 1))]
    pub steps: Option<u64>,
    /// Examples per step, at most the whole training split. A short last batch is trained on.
    #[serde(default = "default_batch_size")]
    #[schemars(range(min = 1))]
    pub batch_size: usize,
    /// Whether each epoch takes the examples in a new order.
    #[serde(default = "yes")]
    pub shuffle: bool,
    /// How gradients change the parameters.
    pub optimiser: Optimiser,
    /// How the rate changes. With none, it is constant.
    pub schedule: Option<Schedule>,
    /// By default, cross-entropy for labels and squared loss for regression.
    pub loss: Option<Loss>,
    /// Random changes to training images.
    #[serde(default)]
    pub augment: Augment,
    /// The epochs after which to evaluate, or the steps if `steps` is given; by default, after
    /// every epoch. The end is always evaluated, and later points are left out.
    pub evaluate: Option<Vec<u64>>,
    /// Further columns.
    #[serde(default)]
    pub metrics: Vec<Metric>,
    /// The arithmetic of convolutions and linear layers.
    #[serde(default)]
    pub precision: Precision,
    /// Decides the initial weights, the batches, the augmentation and dropout's masks.
    #[serde(default)]
    pub seed: u64,
    /// Other points at which to read the ports.
    #[serde(default, rename = "at")]
    _at: At,
}

fn default_batch_size() -> usize {
    128
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Augment {
    /// Pads with this many black pixels, and crops back to size at random.
    #[schemars(range(max = 127))]
    pub crop: u8,
    /// Mirrors half of the images left to right.
    pub flip: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// Single precision throughout.
    #[default]
    F32,
    /// Products in f16 and sums in f32, on a GPU's tensor cores. Weights and all else stay in f32.
    Mixed,
}

pub fn describe() -> NodeKind {
    NodeKind { name: "train".to_owned(), output: Kind::Table, gathers_all: false, schema: keys::schema::<Recipe>() }
}
