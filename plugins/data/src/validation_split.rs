use std::collections::HashSet;

use ddpipe_plugin::prelude::*;

use crate::holdout::set_aside;
use crate::standardise;
use crate::subset::subset;

/// Sets aside random training examples as a validation split, on which to stop early or choose settings.
///
/// Give either `size` or `fraction`. Data that was standardised by its training split is standardised again, by the
/// examples that stay.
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
        if data.train.input_rows(host)?.into_iter().collect::<HashSet<_>>().len() < available {
            let message = "this data repeats examples, which could then be in both splits; put `resample` after this";
            return Err(Error::input(message).at("data"));
        }
        let (key, size) = match (self.size, self.fraction) {
            (Some(size), None) => ("size", size),
            (None, Some(fraction)) => ("fraction", (fraction * available as f64).round() as usize),
            _ => return Err(Error::input("give exactly one of `size` and `fraction`")),
        };
        let random = Random::new(self.seed, "validation_split");
        let [train, validation] = set_aside(size, available, random).map_err(|error| error.at(key))?;
        let (train, validation) = (subset(&data.train, &train, host)?, subset(&data.train, &validation, host)?);
        standardise::by_training_split(Data { train, validation: Some(validation), ..data }, host)
    }
}
