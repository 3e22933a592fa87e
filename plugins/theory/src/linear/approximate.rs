//! Formulas that hold when there are far more examples than features.

use ddpipe_plugin::prelude::*;

use super::keys::{Penalties, Rates, scaled, whole_steps};
use super::truth::{Shrinkage, Truth, by_feature};
use crate::rows::{titled, with_rows, with_status};

fn risk_table(truth: &Truth, shrinkage: &[Shrinkage], per_feature: bool, about: &[String]) -> Table {
    let terms = truth.terms(shrinkage);
    if per_feature {
        let rows: Vec<_> = terms.iter().map(|&[bias, variance]| [bias, variance, bias + variance]).collect();
        return with_rows(by_feature(rows.len(), about), ["bias", "variance", "excess_risk"], &rows);
    }
    let [bias, variance] = [0, 1].map(|part| terms.iter().map(|term| term[part]).sum::<f64>());
    let row = [bias, variance, bias + variance, bias + variance + truth.noise_variance];
    with_rows(titled(about), ["bias", "variance", "excess_risk", "risk"], &[row])
}

/// The risk of ridge or Tikhonov regression, by a formula that holds with far more examples than features.
///
/// Gives `bias`, `variance`, their sum `excess_risk`, and `risk`, which adds the noise's variance.
#[derive(Deserialize, JsonSchema)]
pub struct RidgeTheory {
    /// Data from `gaussian_linear`. Only its model and its size matter.
    data: Data,
    #[serde(flatten)]
    penalties: Penalties,
    /// Gives each feature's terms in a row of its own, with the column `feature`.
    #[serde(default)]
    per_feature: bool,
    /// Other points at which to read the ports.
    #[serde(default)]
    pub at: At,
}

impl Node for RidgeTheory {
    const NAME: &str = "ridge_theory";
    type Output = Vec<Table>;

    fn run(self, host: &dyn Host) -> Result<Vec<Table>> {
        let truth = Truth::required(&self.data, host)?;
        let scales = self.penalties.scales(truth.features(), host)?;
        let table =
            |&lambda| risk_table(&truth, &truth.ridge(&scaled(lambda, &scales)), self.per_feature, &self.data.about);
        Ok(self.penalties.lambda.0.iter().map(table).collect())
    }
}

/// The risk of least squares after some steps of gradient descent from zero, by the approximation of `ridge_theory`.
///
/// Gives the same columns, and `status`.
#[derive(Deserialize, JsonSchema)]
pub struct GradientDescentTheory {
    /// Data from `gaussian_linear`. Only its model and its size matter.
    data: Data,
    /// How many steps.
    #[schemars(range(min = 0))]
    steps: Along,
    #[serde(flatten)]
    rates: Rates,
    /// Gives each feature's terms in a row of its own, with the column `feature`.
    #[serde(default)]
    per_feature: bool,
    /// Other points at which to read `data`.
    #[serde(default)]
    pub at: At,
}

impl Node for GradientDescentTheory {
    const NAME: &str = "gradient_descent_theory";
    type Output = Vec<Table>;

    fn run(self, host: &dyn Host) -> Result<Vec<Table>> {
        let truth = Truth::required(&self.data, host)?;
        let rates = self.rates.per_feature(truth.features())?;
        let table =
            |&steps| risk_table(&truth, &truth.gradient_descent(&rates, steps), self.per_feature, &self.data.about);
        Ok(whole_steps(&self.steps)?.iter().map(table).map(with_status).collect())
    }
}

/// The penalty for each feature that minimises `ridge_theory`'s risk (Proposition 1 of Yilmaz and Heckel).
///
/// Gives `feature` and `penalty`, which is infinite where the true coefficient is 0.
#[derive(Deserialize, JsonSchema)]
pub struct OptimalPenalties {
    /// Data from `gaussian_linear`.
    data: Data,
    /// Divides all penalties by that of this feature, counted from 1. A reader's `lambda` is then its penalty.
    #[schemars(range(min = 1))]
    relative_to: Option<usize>,
    /// Other points at which to read `data`.
    #[serde(default)]
    pub at: At,
}

impl Node for OptimalPenalties {
    const NAME: &str = "optimal_penalties";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        let truth = Truth::required(&self.data, host)?;
        let numerator = match self.relative_to.map(|feature| truth.coefficients.get(feature - 1)) {
            None => truth.noise_variance / truth.samples,
            Some(Some(&theta)) if theta != 0.0 || host.checking() => theta * theta,
            Some(_) => {
                let message = format!("expected one of the {} features whose coefficient isn't 0", truth.features());
                return Err(Error::input(message).at("relative_to"));
            }
        };
        let penalty = |theta: &f64| {
            if theta * theta == 0.0 { f64::INFINITY } else { numerator / (theta * theta) }
        };
        let penalties: Vec<f64> = truth.coefficients.iter().map(penalty).collect();
        Ok(by_feature(truth.features(), &self.data.about).with("penalty", penalties))
    }
}

/// The penalty for each feature that gives the approximate risk of stopping gradient descent early (Proposition 2 of
/// Yilmaz and Heckel).
///
/// Gives `feature` and `penalty`.
#[derive(Deserialize, JsonSchema)]
pub struct EquivalentPenalties {
    /// Data from `gaussian_linear`.
    data: Data,
    /// How many steps of gradient descent.
    #[schemars(range(min = 0))]
    steps: u64,
    #[serde(flatten)]
    rates: Rates,
    /// Other points at which to read `data`.
    #[serde(default)]
    pub at: At,
}

impl Node for EquivalentPenalties {
    const NAME: &str = "equivalent_penalties";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        let truth = Truth::required(&self.data, host)?;
        let rates = self.rates.per_feature(truth.features())?;
        if let Some(i) = (0..rates.len()).find(|&i| rates[i] * truth.variances[i] > 1.0) {
            let message =
                format!("no penalty matches a step that overshoots: feature {}'s rate × variance is over 1", i + 1);
            return Err(Error::input(message).at("rate"));
        }
        let penalty = |(Shrinkage { kept, lost }, variance): (Shrinkage, &f64)| {
            if kept == 0.0 { f64::INFINITY } else { variance * lost / kept }
        };
        let shrinkage = truth.gradient_descent(&rates, self.steps as f64);
        let penalties: Vec<f64> = shrinkage.into_iter().zip(&truth.variances).map(penalty).collect();
        Ok(by_feature(truth.features(), &self.data.about).with("penalty", penalties))
    }
}

/// How far one data set's ridge risk lies from `ridge_theory`'s, which is `ridge_fit`'s column `gap`.
///
/// Gives `gap_deviation`, the gap's standard deviation to leading order. For comparison it gives Theorem 1 of Yilmaz
/// and Heckel: `published_bound`, without its unstated constant, and `published_probability`. That bound falls as 1/n
/// but the gap as 1/√n, so no constant makes it hold.
#[derive(Deserialize, JsonSchema)]
pub struct RidgeGap {
    /// Data from `gaussian_linear`. Only its model and its size matter.
    data: Data,
    /// The strength λ of the penalty, as in `ridge_theory`.
    #[schemars(range(min = 0, max = 1e100))]
    lambda: f64,
    /// Other points at which to read `data`.
    #[serde(default)]
    pub at: At,
}

impl Node for RidgeGap {
    const NAME: &str = "ridge_gap";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        let truth = Truth::required(&self.data, host)?;
        let (n, d, noise) = (truth.samples, truth.features() as f64, truth.noise_variance);
        let shrinkage = truth.ridge(&vec![self.lambda; truth.features()]);
        let signal = |i: usize| truth.variances[i] * truth.coefficients[i].powi(2);
        // [b, b], [h, b] and [h, h].
        let [bb, hb, hh] = [0, 1, 2].map(|power| {
            shrinkage.iter().enumerate().map(|(i, k)| signal(i) * k.lost.powi(2) * k.kept.powi(power)).sum::<f64>()
        });
        let deviation = 2.0 * ((hh * (bb + noise) + hb * hb) / n).sqrt();

        let variances = truth.variances.iter().copied();
        let spread = variances.clone().fold(0.0, f64::max) / (variances.fold(f64::INFINITY, f64::min) + self.lambda);
        let strength = (0..truth.features()).map(signal).sum::<f64>().sqrt();
        let bracket = (1.0 / spread + 1.0) * strength + (noise / n).sqrt() * d * d.ln();
        let bound = spread.powi(4) * d / n * bracket.powi(2) + noise * d.sqrt() / n;
        let probability = 1.0 - 2.0 * d.powi(-5) - 2.0 * d * (-n / 8.0).exp() - (-d).exp() - 2.0 * (-32f64).exp();

        let names = ["gap_deviation", "published_bound", "published_probability"];
        Ok(with_rows(titled(&self.data.about), names, &[[deviation, bound, probability.max(0.0)]]))
    }
}
