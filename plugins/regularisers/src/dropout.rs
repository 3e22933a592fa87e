use ddpipe_plugin::prelude::*;

/// PyTorch's dropout, after each of the model's activation functions.
///
/// In training it zeroes each value with probability `rate`, and divides the rest by 1 − `rate`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "rate": 0.2 }]))]
pub struct Dropout {
    /// The probability of dropping a value.
    #[schemars(range(min = 0), extend("exclusiveMaximum" = 1))]
    rate: f64,
}

impl Regulariser for Dropout {
    const NAME: &str = "dropout";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let activations = network.activations();
        if activations.is_empty() {
            return Err(Error::input("the model has no activation function for dropout to follow"));
        }
        network.insert_after(&activations, |x| x.dropout(self.rate));
        Ok(())
    }
}
