use std::collections::HashSet;

use ddpipe_plugin::graph::Op;
use ddpipe_plugin::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct Scope {
    /// The parameters to act on, such as `"fc1.*"`. By default all, biases and batch norm's too.
    #[serde(default)]
    parameters: Patterns,
    /// Kinds of parameter to leave out of those, such as `["biases", "batch_norm"]`.
    #[serde(default)]
    #[schemars(extend("default" = []))]
    exempt: Vec<Exemption>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Exemption {
    /// Every parameter named `bias`, batch norm's too.
    Biases,
    /// Batch norm's weights and biases.
    BatchNorm,
}

impl Scope {
    /// The parameters that a penalty or decay acts on.
    pub fn select(&self, network: &Network) -> Result<Vec<Tensor>> {
        let mut chosen = network.trainable(&self.parameters).map_err(|error| error.at("parameters"))?;
        if self.exempt.contains(&Exemption::Biases) {
            chosen.retain(|parameter| name(parameter).rsplit('.').next() != Some("bias"));
        }
        if self.exempt.contains(&Exemption::BatchNorm) {
            let tensors = network.tensors().into_iter();
            let norms = tensors.filter(|tensor| matches!(tensor.op(), Op::BatchNorm { .. }));
            let exempt: HashSet<&str> = norms.flat_map(|norm| &norm.inputs()[1..]).map(name).collect();
            chosen.retain(|parameter| !exempt.contains(name(parameter)));
        }
        if chosen.is_empty() {
            return Err(Error::input("every chosen parameter is exempt").at("exempt"));
        }
        Ok(chosen)
    }
}

/// Empty for a tensor that isn't a parameter.
fn name(tensor: &Tensor) -> &str {
    if let Op::Parameter { name, .. } = tensor.op() { name } else { "" }
}
