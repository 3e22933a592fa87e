use ddpipe_plugin::prelude::*;

use crate::holdout::set_aside;
use crate::subset::subset;

/// Sets aside random training examples as a validation split, on which to stop early or choose settings.
///
/// Give either `size` or `fraction`.
#[derive(Deserialize, JsonSchema)]
pub struct ValidationSplit {
    /// A data set with no validation split yet.
    data: Data,
    /// How many examples to set aside.
    #[schemars(range(min = 1))]
    size: Option<usize>,
    /// The share of the training split to set aside.
    #[schemars(range(min = 0, max = 1))]
    fraction: Option<f64>,
    /// Decides which examples.
    #[serde(default)]
    seed: u64,
}

impl Node for ValidationSplit {
    const NAME: &str = "validation_split";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        let data = self.data;
        if data.validation.is_some() {
            return Err(Error::input("this data already has a validation split").at("data"));
        }
        let available = data.train.examples();
        let (key, size) = match (self.size, self.fraction) {
            (Some(size), None) => ("size", size),
            (None, Some(fraction)) => ("fraction", (fraction * available as f64).round() as usize),
            _ => return Err(Error::input("give exactly one of `size` and `fraction`")),
        };
        let random = Random::new(self.seed, "validation_split");
        let [train, validation] = set_aside(size, available, random).map_err(|error| error.at(key))?;
        Ok(Data {
            validation: Some(subset(&data.train, &validation, host)?),
            train: subset(&data.train, &train, host)?,
            ..data
        })
    }
}
