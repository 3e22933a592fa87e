use ddpipe_plugin::graph::Wgsl;
use ddpipe_plugin::prelude::*;

/// The max-norm constraint: after each step, a unit whose incoming weights are longer than
/// `limit` has them scaled back to that length, as by PyTorch's `renorm`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "limit": 0.3, "parameters": "*.weight" }]))]
pub struct MaxNorm {
    /// The longest that a unit's weights may be.
    #[schemars(range(min = 0))]
    limit: f64,
    /// The weights to constrain, such as `"*.weight"`.
    parameters: Patterns,
}

impl Regulariser for MaxNorm {
    const NAME: &str = "max_norm";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let kernel = Wgsl::new("max_norm.wgsl", include_str!("max_norm.wgsl"), [("limit", self.limit.into())]);
        for weights in network.trainable(&self.parameters).map_err(|error| error.at("parameters"))? {
            let norms = weights.square().sum_over(1..weights.dims().len()).sqrt();
            let equivalent = &weights * (self.limit - &norms).less(0.0).select(self.limit / &norms, 1.0);
            network.updates.push((weights.clone(), kernel.apply(&weights, Some(equivalent))));
        }
        Ok(())
    }
}
