//! The risk as n, N and d grow together, in the real form of `docs/theory.md`, whose symbols these are.

use ddpipe_plugin::prelude::*;

use super::Setting;
use super::activation::Block;
use super::quadrature::Quadrature;
use crate::rows::with_rows;

/// The limiting risk of ridge regression on several blocks of random features (Meng, Yao and Cao, 2024).
///
/// Inputs and weights are uniform on a sphere, and labels are linear with noise. Gives `excess_risk`, its parts `bias`
/// and `variance`, and the mean squared `train_error`.
#[derive(Deserialize, JsonSchema)]
pub struct MrfTheory {
    #[serde(flatten)]
    setting: Setting,
    /// The penalty λ, in |y − Za|² + dλ|a|².
    #[schemars(range(min = 1e-20, max = 1e30))]
    lambda: f64,
}

#[derive(Clone, Copy)]
struct Moments {
    /// μ1.
    slope: f64,
    /// μ*².
    residual: f64,
}

impl Moments {
    fn of(block: &Block, gaussian: &Quadrature) -> Self {
        let (mean, slope) = (gaussian.mean(|x| block.rise(x)), gaussian.mean(|x| x * block.rise(x)));
        Self { slope, residual: gaussian.mean(|x| (block.rise(x) - mean - slope * x).powi(2)) }
    }
}

struct System {
    /// ψ_j with its block's moments.
    blocks: Vec<(f64, Moments)>,
    /// ψ_n.
    samples: f64,
    lambda: f64,
}

/// Newton's method from below on a concave rising function only ever rises, until rounding stops it.
fn climb(start: f64, next: impl Fn(f64) -> f64) -> f64 {
    let rising = std::iter::successors(Some(start), |&value| Some(next(value)).filter(|&next| next > value));
    rising.take(500).last().unwrap_or(start)
}

impl System {
    /// Σ ψ_j f(p_j, q_j, r_j, A_j).
    fn sum(&self, u: f64, g: f64, f: impl Fn(f64, f64, f64, f64) -> f64) -> f64 {
        let term = |&(psi, Moments { slope, residual }): &(f64, Moments)| {
            let a = slope * slope;
            let r = 1.0 / (1.0 + residual * u + a * u * g);
            psi * f(residual * u * r, a * u * g * r, r, a)
        };
        self.blocks.iter().map(term).sum()
    }

    /// The root of P.
    fn g(&self, u: f64) -> f64 {
        climb(0.0, |g| {
            let excess = g + self.sum(u, g, |_, q, _, _| q) - 1.0;
            g - excess / (1.0 + u * self.sum(u, g, |p, _, r, a| a * r * (p + r)))
        })
    }

    /// e, Δ and W²/(C + W).
    fn slopes(&self, u: f64, g: f64) -> [f64; 3] {
        let (c, w) = (g + self.sum(u, g, |p, q, _, _| p * q), self.sum(u, g, |_, q, r, _| q * r));
        let e = c / (c + w);
        [e, self.lambda * u + self.sum(u, g, |p, q, r, _| r * (p + e * q)), w * w / (c + w)]
    }

    /// The root of Q along P = 0.
    fn u(&self) -> f64 {
        let energy: f64 =
            self.blocks.iter().map(|(psi, moments)| psi * (moments.slope.powi(2) + moments.residual)).sum();
        climb(self.samples / (self.lambda + energy), |u| {
            let g = self.g(u);
            let excess = self.lambda * u + self.sum(u, g, |p, q, _, _| p + q) - self.samples;
            u - u * excess / self.slopes(u, g)[1]
        })
    }

    /// The factors of |β|² and τ² in the excess risk, and the ratio of training to test error.
    fn factors(&self) -> [f64; 3] {
        let u = self.u();
        let g = self.g(u);
        let [e, delta, cross] = self.slopes(u, g);
        let variance = (self.sum(u, g, |p, q, _, _| (p + q).powi(2)) + cross) / delta;
        [self.samples * g * e / delta, variance, (self.lambda * u / self.samples).powi(2)]
    }
}

impl Node for MrfTheory {
    const NAME: &str = "mrf_theory";
    type Output = Vec<Table>;

    fn run(self, _: &dyn Host) -> Result<Vec<Table>> {
        let Self { setting, lambda } = self;
        let (fractions, gaussian) = (setting.fractions()?, Quadrature::gaussian());
        let moments: Vec<Moments> = setting.blocks.iter().map(|block| Moments::of(block, &gaussian)).collect();
        let fits_constants = setting.blocks.iter().any(|block| block.share > 0.0 && !block.is_odd());
        let (samples, noise) = (setting.samples_over_dim, setting.noise.powi(2));

        let titled = setting.table();
        let table = |&ratio: &f64| {
            let blocks =
                fractions.iter().map(|fraction| fraction * ratio * samples).zip(moments.iter().copied()).collect();
            let [bias, variance, train_share] = System { blocks, samples, lambda }.factors();
            // A constant that the features can't fit is missed, and also acts as noise.
            let missed = if fits_constants && ratio > 0.0 { 0.0 } else { setting.offset.powi(2) };
            let (bias, variance) = (setting.signal.powi(2) * bias + missed * (1.0 + variance), noise * variance);
            let row = [bias + variance, bias, variance, train_share * (bias + variance + noise)];
            with_rows(titled.clone(), ["excess_risk", "bias", "variance", "train_error"], &[row])
        };
        Ok(setting.features_over_samples.0.iter().map(table).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn the_moments_and_the_fixed_point_match_the_reference_cases() {
        let file: Value = serde_json::from_str(include_str!("../../tests/theory/mrf_cases.json")).unwrap();
        let (gaussian, number) = (Quadrature::gaussian(), |value: &Value| value.as_f64().unwrap());
        for case in file["cases"].as_array().unwrap() {
            let (inputs, expected) = (&case["inputs"], &case["expected"]);
            let check = |what: &str, found: f64, expected: &Value| {
                let tolerance = match number(expected) {
                    0.0 => number(&file["absolute_tolerance_where_expected_is_zero"]),
                    expected => expected.abs() * number(&file["relative_tolerance"][what]),
                };
                assert!(
                    (found - number(expected)).abs() <= tolerance,
                    "{} {what}: {found}, not {expected}",
                    case["name"]
                );
            };
            let mut blocks = Vec::new();
            for (j, part) in inputs["components"].as_array().unwrap().iter().enumerate() {
                let keys = json!({ "activation": part["base"], "input_scale": part["input_scale"], "output_scale": part["output_scale"] });
                let block: Block = from_value(keys).unwrap();
                let (moments, expected) = (Moments::of(&block, &gaussian), &expected["moments"][j]);
                check("moments", block.at_zero() + gaussian.mean(|x| block.rise(x)), &expected["mu0"]);
                check("moments", moments.slope, &expected["mu1"]);
                check("moments", moments.residual, &expected["mu_star_sq"]);
                assert_eq!(block.is_odd(), number(&expected["mu0"]) == 0.0);
                blocks.push((number(&part["features_over_d"]), moments));
            }
            let system =
                System { blocks, samples: number(&inputs["samples_over_d"]), lambda: number(&inputs["lambda"]) };
            let ([bias, variance, _], u, root) = (system.factors(), system.u(), system.lambda.sqrt());
            let g = system.g(u);
            for (what, found) in [("bias_factor", bias), ("variance_factor", variance), ("u", u), ("g", g)] {
                check(what, found, &expected[what]);
            }
            for (j, &block) in system.blocks.iter().enumerate() {
                let alone = System { blocks: vec![block], ..system };
                check("nu_imag", alone.sum(u, g, |_, _, r, _| r) / root, &expected["nu_imag"][j]);
            }
            check("nu_imag", root * u, &expected["nu_imag"][system.blocks.len()]);
        }
    }
}
