use ddpipe_plugin::prelude::*;

use crate::scope::Scope;

/// The lasso: adds `strength`·Σ|θ| to the batch's mean loss.
///
/// Its gradient at zero is zero, as in PyTorch. Weights come close to zero, but don't stay there.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "strength": 0.001 }]))]
pub struct L1 {
    /// λ.
    #[schemars(range(min = 0))]
    strength: f64,
    #[serde(flatten)]
    scope: Scope,
}

impl Regulariser for L1 {
    const NAME: &str = "l1";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let (strength, chosen) = (Tensor::from(self.strength), self.scope.select(network)?);
        network.penalties.extend(chosen.iter().map(|weights| weights.abs().sum() * &strength));
        Ok(())
    }
}
