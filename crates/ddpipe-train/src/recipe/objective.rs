//! Losses and metrics, as expressions with a value for each example.

use ddpipe_plugin::graph::Op;
use ddpipe_plugin::prelude::*;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// Of the softmax of the outputs.
    CrossEntropy,
    /// The mean over outputs of the squared difference, with labels one-hot.
    Squared,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// `train_absolute_error` and so on: the mean over outputs of the absolute difference.
    AbsoluteError,
    /// `weight_norm`: the root of the sum of squares of all trainable parameters, biases and batch norm's included.
    WeightNorm,
    /// The same for each parameter, as `norm_fc_weight` and so on.
    WeightNorms,
    /// `parameter_count`: the trainable numbers, so without running statistics.
    ParameterCount,
    /// `train_error_clean` and `train_error_flipped`: the training error on the examples whose label `label_noise` kept,
    /// and on those whose label it changed, against the changed label. NaN where there are none.
    ErrorByNoise,
}

/// What training minimises and what evaluation measures.
#[derive(Clone, Serialize)]
pub struct Objective {
    pub loss: Loss,
    pub classifies: bool,
    pub metrics: Vec<Metric>,
}

impl Loss {
    pub fn of(self, output: &Tensor, targets: &Tensor) -> Tensor {
        match self {
            Self::Squared => (output - targets).square().mean(),
            Self::CrossEntropy => {
                let shifted = output - output.max_over([0]).detach();
                (targets * (shifted.exp().sum().log() - shifted)).sum()
            }
        }
    }
}

impl Objective {
    /// The columns of each split, less its prefix.
    pub fn names(&self) -> Vec<&'static str> {
        let metrics = self.metrics.contains(&Metric::AbsoluteError).then_some("absolute_error");
        ["loss", "error"].into_iter().chain(metrics).collect()
    }

    /// A value for each of [`Self::names`].
    pub fn measures(&self, output: &Tensor, targets: &Tensor) -> Vec<Tensor> {
        let error = if self.classifies { misclassified(output, targets) } else { Loss::Squared.of(output, targets) };
        let metrics = self.metrics.contains(&Metric::AbsoluteError).then(|| (output - targets).abs().mean());
        [self.loss.of(output, targets), error].into_iter().chain(metrics).collect()
    }
}

/// The first of equal outputs is the prediction, as with PyTorch's `argmax`. That matters for a
/// network that strong decay has collapsed.
fn misclassified(output: &Tensor, targets: &Tensor) -> Tensor {
    let from_last =
        output.shape().elements() as f64 - Tensor::from(Op::Index { dims: output.dims().to_vec(), axis: 0 });
    let predicted = (output.equal(output.max_over([0])) * &from_last).max_over([0]);
    1.0 - (targets * from_last.equal(predicted)).sum()
}
