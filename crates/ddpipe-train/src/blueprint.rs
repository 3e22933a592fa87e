use ddpipe_plugin::graph::Op;
use ddpipe_plugin::prelude::*;
use serde::Serialize;

use crate::Extra;
use crate::recipe::{Metric, Objective, Precision, Rule};

/// What the members of a group have in common: all that decides their compiled plan.
pub struct Blueprint {
    /// Its constants and initial values are blank, since those are each member's own.
    pub network: Network,
    pub settings: Settings,
    pub extras: Vec<Extra>,
    /// Equal for blueprints that train alike, whatever their extras.
    pub digest: blake3::Hash,
}

#[derive(Serialize)]
pub struct Settings {
    pub objective: Objective,
    pub rule: Rule,
    pub batch_size: usize,
    pub precision: Precision,
    /// Whether inputs are `u8`.
    pub byte_inputs: bool,
    /// The number of examples in each split, with the training split first.
    pub splits: Vec<(&'static str, usize)>,
}

/// The constants of a network, in the order of their scalars.
pub fn constants(network: &Network) -> Vec<(Tensor, f64)> {
    let constant = |tensor: &Tensor| match *tensor.op() {
        Op::Constant(value) => Some((tensor.clone(), value)),
        _ => None,
    };
    network.tensors().into_iter().filter_map(constant).collect()
}

impl Blueprint {
    pub fn new(mut network: Network, settings: Settings, extras: &[Extra]) -> Result<Self> {
        let constants: Vec<Tensor> = constants(&network).into_iter().map(|(tensor, _)| tensor).collect();
        network.insert_after(&constants, |_| 0.0.into());
        network.parameters.iter_mut().for_each(|parameter| parameter.init = Init::Constant(0.0));
        network.about.clear();
        let digest = blake3::hash(&serde_json::to_vec(&(network.to_json()?, &settings))?);
        Ok(Self { network, settings, extras: extras.to_vec(), digest })
    }

    pub fn steps_per_epoch(&self) -> u64 {
        self.settings.splits[0].1.div_ceil(self.settings.batch_size) as u64
    }

    /// The history's columns of results.
    pub fn columns(&self) -> Vec<String> {
        let Settings { objective, splits, .. } = &self.settings;
        let names = objective.names();
        let mut columns: Vec<String> =
            splits.iter().flat_map(|(split, _)| names.iter().map(move |name| format!("{split}_{name}"))).collect();
        for metric in &objective.metrics {
            match metric {
                Metric::AbsoluteError => {}
                Metric::WeightNorm => columns.push("weight_norm".to_owned()),
                Metric::WeightNorms => columns.extend(
                    self.network
                        .trainable_parameters()
                        .map(|parameter| format!("norm_{}", parameter.name.replace('.', "_"))),
                ),
                Metric::ParameterCount => columns.push("parameter_count".to_owned()),
                Metric::ErrorByNoise => columns.extend(["train_error_clean", "train_error_flipped"].map(str::to_owned)),
            }
        }
        columns
    }

    /// The names and shapes of the arrays in one snapshot.
    pub fn snapshot_shapes(&self, extra: Extra) -> Vec<(String, Vec<usize>)> {
        let (splits, outputs) = (&self.settings.splits, self.network.outputs());
        let leading: &[usize] = match extra {
            Extra::Predictions => {
                return splits.iter().map(|&(name, examples)| (name.to_owned(), vec![examples, outputs])).collect();
            }
            Extra::Jacobian => &[splits[0].1 * outputs],
            Extra::Parameters | Extra::Gradients | Extra::Weights => &[],
        };
        self.network
            .parameters
            .iter()
            .filter(|parameter| parameter.trainable || extra == Extra::Weights)
            .map(|parameter| (parameter.name.clone(), [leading, &parameter.dims].concat()))
            .collect()
    }
}
