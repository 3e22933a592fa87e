//! `digits.csv.gz` is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by
//! E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998). A line holds 64 pixels,
//! then the label.

use std::io::read_to_string;
use std::sync::LazyLock;

use ddpipe_plugin::prelude::*;
use flate2::read::GzDecoder;

use crate::standardise;
use crate::subset::subset;

const IMAGES: usize = 1797;
const SIDE: usize = 8;
const PIXELS: usize = SIDE * SIDE;

/// The pixels and the labels.
static DIGITS: LazyLock<(Vec<u8>, Vec<u32>)> = LazyLock::new(|| {
    let csv = read_to_string(GzDecoder::new(&include_bytes!("digits.csv.gz")[..])).expect("the embedded file is gzip");
    let cells = csv.lines().flat_map(|line| line.split(','));
    let cells: Vec<u8> = cells.map(|cell| cell.parse().expect("the embedded file holds bytes")).collect();
    let records = cells.chunks_exact(PIXELS + 1);
    let pixels = records.clone().flat_map(|record| &record[..PIXELS]).copied().collect();
    (pixels, records.map(|record| record[PIXELS].into()).collect())
});

/// 1,797 handwritten digits of 8×8 pixels, built in (E. Alpaydin and C. Kaynak, UCI, 1998).
///
/// They are shuffled and split, then standardised by one mean and deviation from the training split.
#[derive(Deserialize, JsonSchema)]
pub struct Digits {
    /// How many images to train on. The rest are the test split.
    #[serde(default = "default_train_size")]
    #[schemars(range(min = 1, max = IMAGES - 1))]
    train_size: usize,
    /// Decides the split.
    #[serde(default)]
    seed: u64,
}

fn default_train_size() -> usize {
    1000
}

impl Node for Digits {
    const NAME: &str = "digits";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        let (pixels, labels) = &*DIGITS;
        let all = Split {
            inputs: Array::new(host, [IMAGES, 1, SIDE, SIDE], pixels),
            rows: None,
            targets: Array::new(host, [IMAGES], labels),
        };
        let order = Random::new(self.seed, "digits").permutation(IMAGES);
        let (train, test) = order.split_at(self.train_size);
        let splits = [subset(&all, train, host)?, subset(&all, test, host)?];
        standardise::images(splits, 10, "digits".to_owned(), host)
    }
}
