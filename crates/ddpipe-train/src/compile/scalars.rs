//! The numbers that each member is given at each step, and where they lie.

use serde::Serialize;

use crate::recipe::{COEFFICIENTS, Tuning};

pub const STEP: usize = 0;
pub const RATE: usize = 1;
pub const BATCH_SIZE: usize = 2;

/// Which output a row of the Jacobian is for.
pub const OUTPUT: usize = 3;
/// The optimiser's coefficients.
pub const TUNING: usize = 4;
/// The rate of each trainable parameter. The network's constants follow.
pub const RATES: usize = TUNING + COEFFICIENTS;

#[derive(Serialize)]
pub struct Numbers {
    pub rate: f64,
    pub tuning: Tuning,
    /// For each trainable parameter.
    pub rates: Vec<f64>,
    pub constants: Vec<f64>,
}

impl Numbers {
    /// `factor` is the schedule's.
    pub fn scalars(&self, step: u64, factor: f64, examples: usize, output: usize) -> Vec<f32> {
        let mut fixed = [0.0; RATES];
        fixed[STEP] = step as f64;
        fixed[RATE] = self.rate * factor;
        fixed[BATCH_SIZE] = examples as f64;
        fixed[TUNING..].copy_from_slice(&self.tuning.coefficients(step));
        fixed[OUTPUT] = output as f64;
        let rates = self.rates.iter().map(|rate| rate * factor);
        fixed.into_iter().chain(rates).chain(self.constants.iter().copied()).map(|number| number as f32).collect()
    }
}
