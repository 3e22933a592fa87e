use ddpipe_plugin::prelude::*;

use crate::subset::subset;

#[derive(Deserialize, JsonSchema)]
pub struct Sizes {
    /// Keeps only this many training images, chosen at random.
    #[schemars(range(min = 1))]
    train_size: Option<usize>,
    /// Keeps only this many test images, chosen at random.
    #[schemars(range(min = 1))]
    test_size: Option<usize>,
    /// Decides which images are kept.
    #[serde(default)]
    seed: u64,
}

impl Sizes {
    /// What is kept of the training and the test split of the data sets of one `family`.
    pub fn keep(&self, [train, test]: [Split; 2], family: &str, host: &dyn Host) -> Result<[Split; 2]> {
        let keep = |split: Split, size: Option<usize>, key: &str| {
            let available = split.examples();
            match size {
                Some(size) if size > available => {
                    Err(Error::input(format!("there are only {available} images")).at(key))
                }
                Some(size) if size < available => {
                    let mut kept = Random::new(self.seed, &format!("{family}.{key}")).permutation(available);
                    kept[..size].sort_unstable();
                    subset(&split, &kept[..size], host)
                }
                _ => Ok(split),
            }
        };
        Ok([keep(train, self.train_size, "train_size")?, keep(test, self.test_size, "test_size")?])
    }
}

/// A data set's title, with the size of the training split if that isn't the `whole` one.
pub fn title(name: &str, train: &Split, whole: usize) -> String {
    match train.examples() {
        count if count == whole => name.to_owned(),
        count => format!("{name} ({count} images)"),
    }
}

/// Stands in for labelled images that have yet to be read.
pub fn outline(count: usize, [channels, height, width]: [usize; 3]) -> Split {
    let inputs = Array::outline(Dtype::U8, [count, channels, height, width]);
    Split { inputs, rows: None, targets: Array::outline(Dtype::U32, [count]) }
}
