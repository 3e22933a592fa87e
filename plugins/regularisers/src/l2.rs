use ddpipe_plugin::prelude::*;

use crate::scope::Scope;

/// Weight decay: adds `strength`·θ to each gradient, as PyTorch's `weight_decay` does.
///
/// That is the gradient of `strength`·|θ|²/2, added to the batch's mean loss.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "strength": 0.01 }, { "strength": 0.01, "exempt": ["biases", "batch_norm"] }]))]
pub struct L2 {
    /// λ.
    #[schemars(range(min = 0))]
    strength: f64,
    #[serde(flatten)]
    scope: Scope,
}

impl Regulariser for L2 {
    const NAME: &str = "l2";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let half = Tensor::from(self.strength / 2.0);
        for weights in self.scope.select(network)? {
            network.penalties.push(weights.square().sum() * &half);
        }
        Ok(())
    }
}
