use ddpipe_plugin::prelude::*;

/// Weight decay: adds `strength`·θ to each gradient, as PyTorch's `weight_decay` does.
///
/// That is the gradient of `strength`·|θ|²/2, added to the batch's mean loss.
#[derive(Deserialize, JsonSchema)]
pub struct L2 {
    /// λ.
    #[schemars(range(min = 0))]
    strength: f64,
    /// The parameters to decay, such as `"fc1.*"`. By default all, biases and batch norm's too.
    #[serde(default)]
    parameters: Patterns,
}

impl Regulariser for L2 {
    const NAME: &str = "l2";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let half = Tensor::from(self.strength / 2.0);
        for weights in
            network.trainable(&self.parameters).map_err(|error| error.at("parameters"))?
        {
            network.penalties.push(weights.square().sum() * &half);
        }
        Ok(())
    }
}
