use ddpipe_plugin::prelude::*;

/// Trains on (1 − `strength`)·one-hot + `strength`/classes, as PyTorch's `label_smoothing` does.
///
/// It is for classification. The reported losses still use the true labels.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "strength": 0.1 }]))]
pub struct LabelSmoothing {
    /// The share of each label that is spread evenly over all classes, the right one included.
    #[schemars(range(min = 0, max = 1))]
    strength: f64,
}

impl Regulariser for LabelSmoothing {
    const NAME: &str = "label_smoothing";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let classes = network.outputs();
        if network.regression || classes < 2 {
            return Err(Error::input("label smoothing needs labels of at least two classes, not regression targets"));
        }
        network.targets = &network.targets * (1.0 - self.strength) + self.strength / classes as f64;
        Ok(())
    }
}
