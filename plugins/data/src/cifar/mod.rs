//! CIFAR-10 and CIFAR-100 (A. Krizhevsky, "Learning Multiple Layers of Features from Tiny Images", 2009).

mod batch;
mod nesting;
mod source;

use std::path::PathBuf;

use ddpipe_plugin::prelude::*;

use self::batch::Images;
use self::source::Source;
use crate::mirror::Mirror;
use crate::sizes::{self, Sizes};

const IMAGE_SHAPE: [usize; 3] = [3, 32, 32];
const TRAIN_IMAGES: usize = 50_000;
const TEST_IMAGES: usize = 10_000;
const MEAN: [f64; 3] = [0.4914, 0.4822, 0.4465];
const DEVIATION: [f64; 3] = [0.2023, 0.1994, 0.2010];

/// What tells the two data sets apart.
struct Variant {
    title: &'static str,
    /// How the names of its archives and folders start.
    stem: &'static str,
    /// The checksum of the official binary archive.
    sha256: &'static str,
    /// The Python version's training files, then its test file. The binary version's end in `.bin`.
    batches: &'static [&'static str],
    classes: usize,
    /// How many labels start a binary record. The last is the one used.
    label_bytes: usize,
    label_key: &'static str,
}

const CIFAR_10: Variant = Variant {
    title: "CIFAR-10",
    stem: "cifar-10",
    sha256: "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    batches: &["data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5", "test_batch"],
    classes: 10,
    label_bytes: 1,
    label_key: "labels",
};

const CIFAR_100: Variant = Variant {
    title: "CIFAR-100",
    stem: "cifar-100",
    sha256: "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
    batches: &["train", "test"],
    classes: 100,
    label_bytes: 2,
    label_key: "fine_labels",
};

/// CIFAR-10: 50,000 training and 10,000 test images of 32×32 pixels, in 10 classes (A. Krizhevsky, 2009).
///
/// Without `path`, it is downloaded on first use to the data folder, which `DDPIPE_DATA` moves. Channels, scaled to
/// [0, 1], are normalised by the means (0.4914, 0.4822, 0.4465) and deviations (0.2023, 0.1994, 0.2010).
#[derive(Deserialize, JsonSchema)]
pub struct Cifar10(Keys);

/// CIFAR-100: 50,000 training and 10,000 test images of 32×32 pixels, in 100 classes (A. Krizhevsky, 2009).
///
/// It is downloaded and normalised as `cifar10` is.
#[derive(Deserialize, JsonSchema)]
pub struct Cifar100(Keys);

impl Node for Cifar10 {
    const NAME: &str = "cifar10";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        self.0.load(&CIFAR_10, host)
    }
}

impl Node for Cifar100 {
    const NAME: &str = "cifar100";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        self.0.load(&CIFAR_100, host)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Keys {
    /// The archive or its unpacked folder, in the binary or the Python version. With it, nothing is downloaded.
    path: Option<File>,
    /// The checksum of the archive at `url`, if that isn't the official binary one.
    sha256: Option<String>,
    #[serde(flatten)]
    mirror: Mirror,
    #[serde(flatten)]
    sizes: Sizes,
}

impl Keys {
    fn load(&self, variant: &Variant, host: &dyn Host) -> Result<Data> {
        let blame = |error: Error| if self.path.is_some() { error.at("path") } else { error };
        let source = self.locate(variant, host)?.map(|path| Source::open(path, variant)).transpose().map_err(blame)?;
        let splits = match source {
            Some(source) if !host.checking() => source.read().map_err(blame)?.map(|images| store(&images, host)),
            _ => [TRAIN_IMAGES, TEST_IMAGES].map(|count| sizes::outline(count, IMAGE_SHAPE)),
        };
        let [train, test] = self.sizes.keep(splits, "cifar", host)?;
        let title = sizes::title(variant.title, &train, TRAIN_IMAGES);
        let in_bytes = |fractions: [f64; 3]| fractions.map(|fraction| 255.0 * fraction).to_vec();
        Ok(Data {
            train,
            validation: None,
            test,
            classes: Some(variant.classes),
            normalisation: Some(Normalisation { mean: in_bytes(MEAN), deviation: in_bytes(DEVIATION) }),
            facts: Default::default(),
            about: vec![title],
        })
    }

    /// Downloads the archive if need be. While checking, it gives none in place of that.
    fn locate(&self, variant: &Variant, host: &dyn Host) -> Result<Option<PathBuf>> {
        if let Some(File(path)) = &self.path {
            return Ok(Some(path.clone()));
        }
        let official = format!("{}-binary.tar.gz", variant.stem);
        let address = format!("https://www.cs.toronto.edu/~kriz/{official}");
        let url = self.mirror.url(&address)?;
        let sha256 = self.sha256.as_deref().unwrap_or(variant.sha256).to_ascii_lowercase();
        if sha256.len() != 64 || !sha256.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(Error::input("expected 64 hexadecimal digits").at("sha256"));
        }
        // Another archive must never be mistaken for the official one later.
        let name =
            if sha256 == variant.sha256 { official } else { format!("{}-{}.tar.gz", variant.stem, &sha256[..16]) };
        self.mirror.fetch(url, &sha256, &name, host)
    }
}

fn store(Images { pixels, labels }: &Images, host: &dyn Host) -> Split {
    let inputs = Array::new(host, [&[labels.len()], &IMAGE_SHAPE[..]].concat(), pixels);
    Split { inputs, rows: None, targets: Array::new(host, [labels.len()], labels) }
}
