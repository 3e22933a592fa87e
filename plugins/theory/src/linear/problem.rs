//! Regression data as matrices, and the report on estimates fitted to it.

use std::ops::Deref;

use ddpipe_plugin::prelude::*;
use faer::Accum;
use faer::linalg::matmul::matmul;
use faer::prelude::*;

use super::truth::{Shrinkage, Truth, by_feature};
use crate::algebra::{BATCH, check_size};
use crate::rows::{titled, with_rows};

/// How many examples are predicted at a time, so that they stay in cache for every batch of estimates.
const BLOCK: usize = 96;
/// How many batches of estimates are held at a time.
const BATCHES: usize = 8;

pub struct Examples<'a> {
    /// Row-major. It is the host's own array where that needs no change.
    inputs: Box<dyn Deref<Target = [f64]> + 'a>,
    features: usize,
    targets: Vec<f64>,
}

impl<'a> Examples<'a> {
    fn read(split: &Split, features: usize, data: &Data, host: &'a dyn Host) -> Result<Self> {
        let rows = split.input_rows(host)?;
        let inputs: Box<dyn Deref<Target = [f64]>> = match split.inputs.dtype {
            Dtype::F64 if split.rows.is_none() && data.normalisation.is_none() => Box::new(split.inputs.read(host)?),
            Dtype::U8 => Box::new(gather::<u8>(&split.inputs.read(host)?, &rows, features, data)),
            Dtype::U32 => Box::new(gather::<u32>(&split.inputs.read(host)?, &rows, features, data)),
            Dtype::F32 => Box::new(gather::<f32>(&split.inputs.read(host)?, &rows, features, data)),
            Dtype::F64 => Box::new(gather::<f64>(&split.inputs.read(host)?, &rows, features, data)),
        };
        Ok(Self { inputs, features, targets: split.targets.to_f64(host)? })
    }

    /// Xᵀ, with a column for each example.
    pub fn inputs(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.inputs, self.features, self.count())
    }

    pub fn targets(&self) -> ColRef<'_, f64> {
        ColRef::from_slice(&self.targets)
    }

    pub fn count(&self) -> usize {
        self.targets.len()
    }

    /// The mean squared error of each row of coefficients, in batches.
    fn errors(&self, batches: &[Mat<f64>]) -> Vec<f64> {
        let (mut sums, mut room) = (vec![[0.0; BATCH]; batches.len()], [[0.0; BATCH]; BLOCK]);
        for first in (0..self.count()).step_by(BLOCK) {
            let count = BLOCK.min(self.count() - first);
            for (estimates, sums) in batches.iter().zip(&mut sums) {
                let predictions = MatMut::from_column_major_slice_mut(room[..count].as_flattened_mut(), BATCH, count);
                matmul(predictions, Accum::Replace, estimates, self.inputs().subcols(first, count), 1.0, Par::Seq);
                *sums = add_squares(*sums, &room, &self.targets[first..][..count]);
            }
        }
        sums.iter().flatten().map(|sum| sum / self.count() as f64).collect()
    }
}

/// Adds the squares of each example's residuals to `sums`.
fn add_squares(mut sums: [f64; BATCH], predictions: &[[f64; BATCH]], targets: &[f64]) -> [f64; BATCH] {
    for (predictions, target) in predictions.iter().zip(targets) {
        for lane in 0..BATCH {
            let residual = predictions[lane] - target;
            sums[lane] += residual * residual;
        }
    }
    sums
}

/// Some rows of an array of inputs, normalised.
fn gather<T: Element>(values: &[T], rows: &[u32], features: usize, data: &Data) -> Vec<f64> {
    let mut inputs: Vec<f64> = Vec::with_capacity(rows.len() * features);
    for &row in rows {
        inputs.extend(values[row as usize * features..][..features].iter().map(|&value| value.into()));
    }
    if let Some(Normalisation { mean, deviation }) = &data.normalisation {
        let channels: Vec<usize> = (0..features).map(|feature| feature * mean.len() / features).collect();
        inputs.iter_mut().zip(channels.iter().cycle()).for_each(|(x, &c)| *x = (*x - mean[c]) / deviation[c]);
    }
    inputs
}

pub struct Problem<'a> {
    data: &'a Data,
    pub features: usize,
    truth: Option<Truth>,
    /// The training split comes first. There are none while checking.
    splits: Vec<Examples<'a>>,
}

impl<'a> Problem<'a> {
    pub fn read(data: &'a Data, host: &'a dyn Host) -> Result<Self> {
        if data.classes.is_some() || data.train.targets.elements() != data.train.examples() {
            return Err(Error::input("expected regression data with one output").at("data"));
        }
        let features = data.train.input_shape().iter().product();
        let mut splits = Vec::new();
        for (_, split) in data.splits() {
            check_size("the inputs", split.examples(), features).map_err(|error| error.at("data"))?;
            if !host.checking() {
                splits.push(Examples::read(split, features, data, host)?);
            }
        }
        Ok(Self { data, features, truth: Truth::of(data, host)?, splits })
    }

    /// None while checking.
    pub fn train(&self) -> Option<&Examples<'a>> {
        self.splits.first()
    }

    /// A table for each setting. `fit` gives a column of coefficients for each of a batch of settings.
    pub fn report(
        &self,
        settings: &[f64],
        per_feature: bool,
        fit: Option<impl Fn(&[f64]) -> Result<Mat<f64>>>,
        shrinkage: impl Fn(&Truth, f64) -> Vec<Shrinkage>,
    ) -> Result<Vec<Table>> {
        let solve = |batch: &[f64]| {
            let padded: Vec<f64> = (0..BATCH).map(|column| batch[column.min(batch.len() - 1)]).collect();
            fit.as_ref().map_or_else(|| Ok(Mat::zeros(self.features, BATCH)), |fit| fit(&padded))
        };
        let mut tables = Vec::new();
        for settings in settings.chunks(BATCHES * BATCH) {
            let batches = settings.chunks(BATCH).map(solve).collect::<Result<Vec<_>>>()?;
            let estimates = (0..settings.len()).map(|index| batches[index / BATCH].col_as_slice(index % BATCH));
            if per_feature {
                tables.extend(estimates.map(|estimate| self.coefficients(estimate)));
                continue;
            }
            let by_row: Vec<_> = batches.iter().map(|batch| batch.transpose().to_owned()).collect();
            let errors: Vec<Vec<f64>> = self.splits.iter().map(|split| split.errors(&by_row)).collect();
            for (index, estimate) in estimates.enumerate() {
                let error = |split: usize| errors.get(split).map_or(1.0, |errors| errors[index]);
                tables.push(self.summary(estimate, error, |truth| shrinkage(truth, settings[index])));
            }
        }
        Ok(tables)
    }

    fn coefficients(&self, estimate: &[f64]) -> Table {
        let table = by_feature(self.features, &self.data.about).with("coefficient", estimate.to_vec());
        self.truth.iter().fold(table, |table, truth| table.with("excess_risk", truth.excess_risks(estimate)))
    }

    fn summary(
        &self,
        estimate: &[f64],
        error: impl Fn(usize) -> f64,
        shrinkage: impl Fn(&Truth) -> Vec<Shrinkage>,
    ) -> Table {
        let mut table = titled(&self.data.about);
        for (split, (name, _)) in self.data.splits().enumerate() {
            table = table.with(&format!("{name}_error"), vec![error(split)]);
        }
        let Some(truth) = &self.truth else { return table };
        let excess: f64 = truth.excess_risks(estimate).iter().sum();
        let approximate: f64 = truth.terms(&shrinkage(truth)).iter().flatten().sum();
        with_rows(
            table,
            ["excess_risk", "risk", "gap"],
            &[[excess, excess + truth.noise_variance, excess - approximate]],
        )
    }
}
