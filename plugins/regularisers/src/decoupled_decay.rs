use ddpipe_plugin::prelude::*;

use crate::scope::Scope;

/// AdamW's weight decay: multiplies θ by 1 − rate·`strength` just before each step.
///
/// The rate is the scheduled one. Unlike `l2`, it never passes through momentum or Adam's scaling.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "strength": 0.1, "parameters": "*.weight" }]))]
pub struct DecoupledDecay {
    /// λ, which PyTorch's `AdamW` calls `weight_decay`.
    #[schemars(range(min = 0))]
    strength: f64,
    #[serde(flatten)]
    scope: Scope,
}

impl Regulariser for DecoupledDecay {
    const NAME: &str = "decoupled_decay";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let (strength, chosen) = (Tensor::from(self.strength), self.scope.select(network)?);
        network.decays.extend(chosen.into_iter().map(|weights| (weights, strength.clone())));
        Ok(())
    }
}
