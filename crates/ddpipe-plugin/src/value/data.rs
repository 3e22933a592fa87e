use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Array, Dtype};
use crate::{Error, Host, Result};

/// A data set, divided into splits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Data {
    pub train: Split,
    pub validation: Option<Split>,
    pub test: Split,
    /// None for regression.
    pub classes: Option<usize>,
    /// Applied to inputs as they are used, so that images can stay bytes.
    pub normalisation: Option<Normalisation>,
    /// What a generator knows about the distribution, such as its true coefficients.
    #[serde(default)]
    pub facts: BTreeMap<String, Array>,
    /// See [`Table::about`](super::Table::about).
    #[serde(default)]
    pub about: Vec<String>,
}

impl Data {
    /// The fact that holds, for each row of the training split's `inputs`, its `u32` label before any noise.
    pub const TRUE_LABELS: &str = "true_labels";

    /// The splits that it has, by name.
    pub fn splits(&self) -> impl Iterator<Item = (&'static str, &Split)> {
        [("train", Some(&self.train)), ("validation", self.validation.as_ref()), ("test", Some(&self.test))]
            .into_iter()
            .filter_map(|(name, split)| Some((name, split?)))
    }

    /// Refuses arrays whose shapes, rows or labels disagree with each other.
    pub fn check(&self, host: &dyn Host) -> Result<()> {
        for (name, split) in self.splits() {
            self.check_split(split, host).map_err(|why| Error::input(format!("{why}, in the {name} split")))?;
        }
        let channels = self.train.input_shape()[0];
        match &self.normalisation {
            Some(Normalisation { mean, deviation }) if mean.len() != channels || deviation.len() != channels => {
                Err(Error::input(format!("its normalisation must have {channels} means and deviations")))
            }
            _ => Ok(()),
        }
    }

    fn check_split(&self, split: &Split, host: &dyn Host) -> Result<()> {
        let (shape, Split { inputs, targets, .. }) = (split.input_shape(), split);
        if !matches!(shape.len(), 1 | 3) || shape.contains(&0) {
            let expected = "[n, features] or [n, channels, height, width]";
            return Err(Error::input(format!("`inputs` is {:?}, not {expected}", inputs.shape)));
        }
        if shape != self.train.input_shape() || targets.shape.get(1..) != self.train.targets.shape.get(1..) {
            return Err(Error::input("an example's shape differs from the training split's"));
        }
        split.input_rows(host)?;
        match self.classes {
            None if !matches!(targets.shape[..], [_] | [_, (1..)]) => {
                Err(Error::input(format!("`targets` is {:?}, not [examples, outputs]", targets.shape)))
            }
            Some(_) if targets.dtype != Dtype::U32 || targets.shape.len() != 1 => {
                Err(Error::input("labels must be a flat array of u32"))
            }
            Some(classes) if targets.read::<u32>(host)?.iter().any(|&label| label as usize >= classes) => {
                Err(Error::input(format!("a label is outside the {classes} classes")))
            }
            _ => Ok(()),
        }
    }
}

/// (x − mean) / deviation, with an entry for each channel, or each feature of a flat input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Normalisation {
    pub mean: Vec<f64>,
    pub deviation: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// `[n, features]` or `[n, channels, height, width]`. Splits may share it.
    pub inputs: Array,
    /// The `u32` rows of `inputs` that are this split's examples; none for all, in order.
    pub rows: Option<Array>,
    /// For each example, a `u32` label (`[examples]`) or floats (`[examples, outputs]`).
    pub targets: Array,
}

impl Split {
    pub fn examples(&self) -> usize {
        self.targets.shape.first().copied().unwrap_or(0)
    }

    /// The shape of one input.
    pub fn input_shape(&self) -> &[usize] {
        self.inputs.shape.get(1..).unwrap_or_default()
    }

    /// The row of `inputs` for each example.
    pub fn input_rows(&self, host: &dyn Host) -> Result<Vec<u32>> {
        let available = self.inputs.shape.first().copied().unwrap_or(0);
        let rows = match &self.rows {
            Some(rows) => rows.read::<u32>(host)?.to_vec(),
            None => (0..available as u32).collect(),
        };
        if rows.len() != self.examples() || rows.iter().any(|&row| row as usize >= available) {
            return Err(Error::input(format!("a split's {} targets don't match its inputs", self.examples())));
        }
        Ok(rows)
    }
}
