use ddpipe_plugin::prelude::*;

/// The group lasso: adds `strength` times the norm of each unit's incoming weights to the loss,
/// which drives whole units to zero.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "strength": 0.01, "parameters": "*.weight" }]))]
struct GroupLasso {
    /// λ.
    #[schemars(range(min = 0))]
    strength: f64,
    /// The weights to penalise, such as `"*.weight"`.
    parameters: Patterns,
}

impl Regulariser for GroupLasso {
    const NAME: &str = "group_lasso";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        for weights in network.trainable(&self.parameters).map_err(|error| error.at("parameters"))? {
            let norms = weights.square().sum_over(1..weights.dims().len()).sqrt();
            network.penalties.push(norms.sum() * self.strength);
        }
        Ok(())
    }
}

ddpipe_plugin::plugin!(regulariser GroupLasso);
