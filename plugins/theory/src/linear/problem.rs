//! Regression data as matrices, and the report on estimates fitted to it.

use ddpipe_plugin::prelude::*;
use faer::prelude::*;

use super::truth::{Shrinkage, Truth, by_feature};
use crate::algebra::{BATCH, check_size};
use crate::rows::{titled, with_rows};

pub struct Examples {
    /// Xᵀ, with a column for each example.
    pub inputs: Mat<f64>,
    pub targets: Col<f64>,
}

impl Examples {
    fn read(split: &Split, features: usize, data: &Data, host: &dyn Host) -> Result<Self> {
        fn gather<T: Element>(split: &Split, features: usize, host: &dyn Host) -> Result<Mat<f64>> {
            let (values, rows) = (split.inputs.read::<T>(host)?, split.input_rows(host)?);
            Ok(Mat::from_fn(features, rows.len(), |i, example| values[rows[example] as usize * features + i].into()))
        }
        let mut inputs = match split.inputs.dtype {
            Dtype::U8 => gather::<u8>(split, features, host),
            Dtype::U32 => gather::<u32>(split, features, host),
            Dtype::F32 => gather::<f32>(split, features, host),
            Dtype::F64 => gather::<f64>(split, features, host),
        }?;
        if let Some(Normalisation { mean, deviation }) = &data.normalisation {
            let channel = |i: usize| i * mean.len() / features;
            inputs = Mat::from_fn(features, inputs.ncols(), |i, j| {
                (inputs[(i, j)] - mean[channel(i)]) / deviation[channel(i)]
            });
        }
        Ok(Self { inputs, targets: split.targets.to_f64(host)?.into_iter().collect() })
    }

    pub fn count(&self) -> usize {
        self.targets.nrows()
    }

    /// The mean squared error of each column of coefficients.
    fn errors(&self, estimates: &Mat<f64>) -> Vec<f64> {
        let predictions = self.inputs.transpose() * estimates;
        predictions.col_iter().map(|column| (column - &self.targets).squared_norm_l2() / self.count() as f64).collect()
    }
}

pub struct Problem<'a> {
    data: &'a Data,
    pub features: usize,
    truth: Option<Truth>,
    /// The training split comes first. There are none while checking.
    splits: Vec<Examples>,
}

impl<'a> Problem<'a> {
    pub fn read(data: &'a Data, host: &dyn Host) -> Result<Self> {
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
    pub fn train(&self) -> Option<&Examples> {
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
        let mut tables = Vec::new();
        for batch in settings.chunks(BATCH) {
            let padded: Vec<f64> = (0..BATCH).map(|column| batch[column.min(batch.len() - 1)]).collect();
            let estimates = fit.as_ref().map_or_else(|| Ok(Mat::zeros(self.features, BATCH)), |fit| fit(&padded))?;
            let errors: Vec<Vec<f64>> = self.splits.iter().map(|split| split.errors(&estimates)).collect();
            for (column, &setting) in batch.iter().enumerate() {
                let estimate = estimates.col_as_slice(column);
                tables.push(match per_feature {
                    true => self.coefficients(estimate),
                    false => {
                        let error = |split: usize| errors.get(split).map_or(1.0, |errors| errors[column]);
                        self.summary(estimate, error, |truth| shrinkage(truth, setting))
                    }
                });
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
