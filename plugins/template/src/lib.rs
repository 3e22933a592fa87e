use ddpipe_plugin::prelude::*;

/// Adds `strength`·Σ log(1 + |θ|) to the loss: like `l1`, but gentler on large weights.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "strength": 0.01 }]))]
struct Penalty {
    /// λ.
    #[schemars(range(min = 0))]
    strength: f64,
    /// The parameters to act on, such as `"*.weight"`.
    #[serde(default)]
    parameters: Patterns,
}

impl Regulariser for Penalty {
    const NAME: &str = "my_penalty";

    // This only describes the penalty. ddpipe differentiates it, and compiles it for the device.
    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let chosen = network.trainable(&self.parameters);
        for weights in chosen.map_err(|error| error.at("parameters"))? {
            let cost = (weights.abs() + 1.0).log();
            network.penalties.push(cost.sum() * self.strength);
        }
        Ok(())
    }
}

ddpipe_plugin::plugin!(regulariser Penalty);

#[cfg(test)]
mod tests;
