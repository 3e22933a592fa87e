use ddpipe_plugin::prelude::*;

use crate::algebra::decay;

/// The distribution that generated some data.
pub struct Truth {
    /// s².
    pub variances: Vec<f64>,
    /// θ*.
    pub coefficients: Vec<f64>,
    /// σ².
    pub noise_variance: f64,
    /// n.
    pub samples: f64,
}

/// The shares of a coefficient that an estimator keeps (k) and loses (1 − k), on average.
#[derive(Clone, Copy)]
pub struct Shrinkage {
    pub kept: f64,
    pub lost: f64,
}

impl Truth {
    /// None if the data doesn't say.
    pub fn of(data: &Data, host: &dyn Host) -> Result<Option<Self>> {
        let facts =
            ["deviations", "coefficients", "noise"].map(|name| data.facts.get(name).map(|fact| fact.to_f64(host)));
        let [Some(deviations), Some(coefficients), Some(noise)] = facts else { return Ok(None) };
        let (deviations, coefficients, noise) = (deviations?, coefficients?, noise?);
        if data.train.input_shape() != [deviations.len()] || coefficients.len() != deviations.len() || noise.len() != 1
        {
            return Err(Error::input("the data's true coefficients don't match its features").at("data"));
        }
        let variances = deviations.iter().map(|deviation| deviation * deviation).collect();
        Ok(Some(Self {
            variances,
            coefficients,
            noise_variance: noise[0].powi(2),
            samples: data.train.examples() as f64,
        }))
    }

    pub fn required(data: &Data, host: &dyn Host) -> Result<Self> {
        let unknown = || Error::input("the formulas need data from `gaussian_linear`, whose true model is known");
        Self::of(data, host)?.ok_or_else(|| unknown().at("data"))
    }

    pub fn features(&self) -> usize {
        self.variances.len()
    }

    pub fn ridge(&self, penalties: &[f64]) -> Vec<Shrinkage> {
        let shrinkage = |(&variance, &penalty): (&f64, &f64)| match variance == 0.0 || penalty.is_infinite() {
            true => Shrinkage { kept: 0.0, lost: 1.0 },
            false => Shrinkage { kept: variance / (variance + penalty), lost: penalty / (variance + penalty) },
        };
        self.variances.iter().zip(penalties).map(shrinkage).collect()
    }

    pub fn gradient_descent(&self, rates: &[f64], steps: f64) -> Vec<Shrinkage> {
        let shares = self.variances.iter().zip(rates).map(|(variance, rate)| decay(rate * variance, steps));
        shares.map(|(lost, kept)| Shrinkage { kept, lost }).collect()
    }

    /// Each feature's bias and variance in the approximate risk.
    pub fn terms(&self, shrinkage: &[Shrinkage]) -> Vec<[f64; 2]> {
        let term = |(i, Shrinkage { kept, lost }): (usize, &Shrinkage)| {
            [
                self.variances[i] * (self.coefficients[i] * lost).powi(2),
                self.noise_variance / self.samples * kept * kept,
            ]
        };
        shrinkage.iter().enumerate().map(term).collect()
    }

    /// Each feature's part in the exact excess risk of an estimate.
    pub fn excess_risks(&self, estimate: &[f64]) -> Vec<f64> {
        (0..self.features()).map(|i| self.variances[i] * (estimate[i] - self.coefficients[i]).powi(2)).collect()
    }
}

/// A table with a row for each feature, counted from 1.
pub fn by_feature(features: usize, about: &[String]) -> Table {
    crate::rows::titled(about).with_key("feature", (1..=features).map(|i| i as f64).collect::<Vec<_>>())
}
