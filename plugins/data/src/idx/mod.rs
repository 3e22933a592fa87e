mod format;
mod mnist;

use ddpipe_plugin::prelude::*;

pub use self::mnist::{FashionMnist, Mnist};
use crate::files::{self, bad};
use crate::sizes::{self, Sizes};
use crate::standardise;

/// Grey images or rows of bytes in MNIST's format, such as KMNIST and EMNIST, gzipped or not.
///
/// They are standardised by the mean and deviation of the training split. Images are used as they are stored, which
/// in EMNIST is transposed.
#[derive(Deserialize, JsonSchema)]
pub struct Idx {
    /// Unsigned bytes, `[n, height, width]` or `[n, features]`.
    train_images: File,
    /// A byte for each image, counted from 0.
    train_labels: File,
    /// Like `train_images`.
    test_images: File,
    /// Like `train_labels`.
    test_labels: File,
    #[serde(flatten)]
    sizes: Sizes,
}

impl Node for Idx {
    const NAME: &str = "idx";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        let keys = ["train_images", "train_labels", "test_images", "test_labels"];
        self.load(&files::title(&self.train_images.0), keys, host)
    }
}

impl Idx {
    /// `keys` are blamed for the four files.
    fn load(&self, name: &str, keys: [&str; 4], host: &dyn Host) -> Result<Data> {
        let (train, train_classes) =
            format::split([&self.train_images.0, &self.train_labels.0], [keys[0], keys[1]], host)?;
        let (test, test_classes) = format::split([&self.test_images.0, &self.test_labels.0], [keys[2], keys[3]], host)?;
        let (expected, found) = (train.input_shape(), test.input_shape());
        if found != expected {
            let cause = format!("has images of {found:?}, but the training images are {expected:?}");
            return Err(bad(&self.test_images.0, cause).at(keys[2]));
        }
        finish(name, [train, test], train_classes.max(test_classes), &self.sizes, host)
    }
}

fn finish(name: &str, splits: [Split; 2], classes: usize, sizes: &Sizes, host: &dyn Host) -> Result<Data> {
    let whole = splits[0].examples();
    let splits = sizes.keep(splits, "idx", host)?;
    let title = sizes::title(name, &splits[0], whole);
    standardise::images(splits, classes, title, host)
}
