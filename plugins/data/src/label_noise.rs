use std::collections::BTreeMap;

use ddpipe_plugin::prelude::*;

/// Gives a share of each class's training examples a wrong label, drawn evenly from the other classes.
///
/// Test and validation labels stay as they are. For noisy validation labels, put `validation_split` after this.
#[derive(Deserialize, JsonSchema)]
pub struct LabelNoise {
    /// A classification data set.
    data: Data,
    /// The share to change: exactly round(rate × count) labels of each class.
    #[schemars(range(min = 0, max = 1))]
    rate: f64,
    /// Decides which labels change, and to what. With one seed, a higher rate keeps a lower one's changes.
    #[serde(default)]
    seed: u64,
}

impl Node for LabelNoise {
    const NAME: &str = "label_noise";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        let mut data = self.data;
        let Some(classes @ 2..) = data.classes else {
            return Err(Error::input("label noise needs data with integer labels of at least two classes").at("data"));
        };
        if self.rate == 0.0 {
            return Ok(data);
        }
        let mut labels = data.train.targets.read::<u32>(host)?.to_vec();
        if !data.facts.contains_key(Data::TRUE_LABELS) {
            let mut by_row = vec![0; data.train.inputs.shape[0]];
            for (row, &label) in data.train.input_rows(host)?.into_iter().zip(&labels) {
                by_row[row as usize] = label;
            }
            let by_row = Array::new(host, [by_row.len()], &by_row);
            data.facts.insert(Data::TRUE_LABELS.to_owned(), by_row);
        }
        let mut members: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for example in Random::new(self.seed, "label_noise.examples").permutation(labels.len()) {
            members.entry(labels[example as usize]).or_default().push(example);
        }
        let random = Random::new(self.seed, "label_noise.labels");
        for (class, examples) in members {
            let changed = (self.rate * examples.len() as f64).round() as usize;
            for &example in &examples[..changed] {
                let shift = 1 + random.below(example.into(), classes - 1);
                labels[example as usize] = ((class as usize + shift) % classes) as u32;
            }
        }
        data.train.targets = Array::new(host, [labels.len()], &labels);
        // Rounded, since 0.07 × 100 is 7.000000000000001.
        data.about.push(format!("{}% label noise", (self.rate * 1e8).round() / 1e6));
        Ok(data)
    }
}
