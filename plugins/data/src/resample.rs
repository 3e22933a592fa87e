use ddpipe_plugin::prelude::*;

use crate::subset::subset;

const MAX_SIZE: usize = 100_000_000;

/// Draws a random training set from the training split, to vary its size or to measure variance.
///
/// The test and validation splits and the normalisation stay as they are, so all samples have the same units. With
/// one seed, a larger sample contains a smaller one.
#[derive(Deserialize, JsonSchema)]
pub struct Resample {
    /// The data set to draw from.
    data: Data,
    /// How many examples to draw. By default, as many as there are.
    #[schemars(range(min = 1, max = MAX_SIZE))]
    size: Option<usize>,
    /// Whether an example may be drawn more than once, as in a bootstrap.
    #[serde(default)]
    replace: bool,
    /// Which of one seed's successive samples to take, from 0. Without `replace`, they are disjoint.
    #[serde(default)]
    part: u32,
    /// Decides which examples.
    #[serde(default)]
    seed: u64,
}

impl Node for Resample {
    const NAME: &str = "resample";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        let mut data = self.data;
        let available = data.train.examples();
        let size = self.size.unwrap_or(available);
        let random = Random::new(self.seed, "resample");
        let mut drawn = if self.replace {
            let random = random.stream(self.part.into());
            (0..size as u64).map(|draw| random.below(draw, available) as u32).collect()
        } else if size > available {
            let message = format!("there are only {available} training examples; draw fewer, or set `replace = true`");
            return Err(Error::input(message).at("size"));
        } else {
            let order = random.permutation(available);
            let part = order.chunks_exact(size).nth(self.part as usize).ok_or_else(|| {
                let last = available / size - 1;
                let message = format!("{available} examples fill only parts 0 to {last} of {size}");
                Error::input(message).at("part")
            })?;
            part.to_vec()
        };
        // The examples keep their order, for `shuffle = false`.
        drawn.sort_unstable();
        data.train = subset(&data.train, &drawn, host)?;
        data.about.push(format!("{size} training examples"));
        Ok(data)
    }
}
