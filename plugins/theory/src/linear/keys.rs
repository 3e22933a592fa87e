//! Keys that a formula and the solver that it approximates have in common.

use ddpipe_plugin::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct Penalties {
    /// The strength λ of the penalty, which is λ|θ|²/2 beside half the mean squared error.
    #[schemars(range(min = 0, max = 1e100))]
    pub lambda: Along,
    /// A multiple of `lambda` for each feature, which makes it Tikhonov regularisation.
    #[schemars(inner(range(min = 0)))]
    scales: Option<Vec<f64>>,
    /// Takes `scales` from a `penalty` column, such as that of `optimal_penalties` or `equivalent_penalties`.
    penalties: Option<Table>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Rates {
    /// The step size, on half the mean squared error.
    #[schemars(range(min = 0, max = 1e100))]
    rate: f64,
    /// A multiple of `rate` for each feature.
    #[schemars(inner(range(min = 0, max = 1e100)))]
    scales: Option<Vec<f64>>,
}

fn per_feature(scales: Option<&[f64]>, features: usize) -> Result<Vec<f64>> {
    match scales {
        None => Ok(vec![1.0; features]),
        Some(scales) if scales.len() == features && scales.iter().all(|&scale| scale >= 0.0) => Ok(scales.to_vec()),
        Some(_) => Err(Error::input(format!("expected a number, 0 or more, for each of the {features} features"))),
    }
}

impl Penalties {
    pub fn scales(&self, features: usize, host: &dyn Host) -> Result<Vec<f64>> {
        match (&self.scales, &self.penalties) {
            (scales, None) => per_feature(scales.as_deref(), features).map_err(|error| error.at("scales")),
            (None, Some(table)) => (table.numbers("penalty"))
                .and_then(|scales| per_feature((!host.checking()).then_some(scales), features))
                .map_err(|error| error.at("penalties")),
            _ => Err(Error::input("give `scales` or `penalties`, not both").at("scales")),
        }
    }
}

/// An infinite scale removes its feature at every λ, 0 included.
pub fn scaled(lambda: f64, scales: &[f64]) -> Vec<f64> {
    scales.iter().map(|&scale| if scale.is_infinite() { scale } else { lambda * scale }).collect()
}

impl Rates {
    pub fn per_feature(&self, features: usize) -> Result<Vec<f64>> {
        Ok(scaled(self.rate, &per_feature(self.scales.as_deref(), features).map_err(|error| error.at("scales"))?))
    }
}

pub fn whole_steps(Along(steps): &Along) -> Result<&[f64]> {
    match steps.iter().find(|steps| steps.fract() != 0.0) {
        Some(steps) => {
            Err(Error::input(format!("{steps} isn't a whole number; round it, as in \"${{round(t)}}\"")).at("steps"))
        }
        None => Ok(steps),
    }
}
