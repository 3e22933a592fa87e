//! A fitted model's excess risk over the whole sphere, from its expansion in Gegenbauer polynomials.

use faer::Accum;
use faer::linalg::matmul::matmul;
use faer::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Setting;
use super::activation::Block;
use super::features::{TILE, Tile};
use super::quadrature::Quadrature;
use crate::algebra::BATCH;

/// The coefficients of T_0 to T_degree, lowest power first.
fn gegenbauer(dim: usize, degree: usize) -> Vec<Vec<f64>> {
    let unit = |power: usize| (0..=degree).map(|k| f64::from(k == power)).collect();
    let mut polynomials: Vec<Vec<f64>> = vec![unit(0), unit(1)];
    for l in 1..degree {
        let raised = |k: usize| k.checked_sub(1).map_or(0.0, |k| polynomials[l][k]);
        let next =
            |k: usize| ((2 * l + dim - 2) as f64 * raised(k) - l as f64 * polynomials[l - 1][k]) / (l + dim - 2) as f64;
        polynomials.push((0..=degree).map(next).collect());
    }
    polynomials
}

/// Replaces each x by a polynomial's value there.
#[inline(always)]
fn evaluate<const N: usize>(polynomial: &[f64], xs: &mut [f64; N]) {
    let mut values = [0.0; N];
    for coefficient in polynomial.iter().rev() {
        for (value, x) in values.iter_mut().zip(&*xs) {
            *value = *value * x + coefficient;
        }
    }
    *xs = values;
}

struct Expansion {
    /// c_l for each degree.
    coefficients: Vec<f64>,
    /// The energy of all higher degrees.
    tail: f64,
}

impl Expansion {
    fn of(block: &Block, dim: usize, polynomials: &[Vec<f64>], sphere: &Quadrature) -> Self {
        let d = dim as f64;
        let (mut binomial, mut coefficients) = (1.0, Vec::new());
        for (polynomial, l) in polynomials.iter().zip((0..).map(f64::from)) {
            let harmonics = binomial * (2.0 * l + d - 2.0) / (d - 2.0);
            let projection = sphere.mean(|t| {
                let mut value = [t / d.sqrt()];
                evaluate(polynomial, &mut value);
                block.rise(t) * value[0]
            });
            coefficients.push(harmonics.sqrt() * projection);
            binomial *= (l + d - 2.0) / (l + 1.0);
        }
        let tail = sphere.mean(|t| block.rise(t).powi(2)) - coefficients.iter().map(|c| c * c).sum::<f64>();
        coefficients[0] += block.at_zero();
        Self { coefficients, tail: tail.max(0.0) }
    }
}

pub struct ExactRisk<'a> {
    setting: &'a Setting,
    dim: usize,
    polynomials: Vec<Vec<f64>>,
    expansions: Vec<Expansion>,
}

impl<'a> ExactRisk<'a> {
    pub fn new(setting: &'a Setting, dim: usize) -> Self {
        // Distinct directions overlap by about 1/√d, so low dimensions need higher degrees.
        let polynomials = gegenbauer(dim, if dim >= 100 { 8 } else { 24 });
        let sphere = Quadrature::sphere(dim);
        let expansions = setting.blocks.iter().map(|block| Expansion::of(block, dim, &polynomials, &sphere)).collect();
        Self { setting, dim, polynomials, expansions }
    }

    /// The risk of each model. `weights` has a matrix for each tile, with a column for each model, in whole batches.
    pub fn of(&self, tiles: &[Tile], weights: &[Mat<f64>], models: usize) -> Vec<f64> {
        let mut risks = self.linear_part(tiles, weights, models);
        let (mut kernel, mut product) = (Mat::zeros(TILE, TILE), Mat::zeros(TILE, BATCH));
        for (i, left) in tiles.iter().enumerate() {
            let by_row = left.directions.transpose().to_owned();
            for (k, right) in tiles[..=i].iter().enumerate() {
                matmul(&mut kernel, Accum::Replace, &by_row, &right.directions, 1.0, Par::Seq);
                self.nonlinear_kernel(left, right, i == k, &mut kernel);
                let copies = if i == k { 1.0 } else { 2.0 };
                for first in (0..models).step_by(BATCH) {
                    matmul(&mut product, Accum::Replace, &kernel, weights[k].subcols(first, BATCH), copies, Par::Seq);
                    for (column, risk) in risks[first..].iter_mut().take(BATCH).enumerate() {
                        *risk += weights[i].col(first + column).transpose() * product.col(column);
                    }
                }
            }
        }
        risks
    }

    /// The error in degrees 0 and 1, where the truth lies. By symmetry, β is along the first axis.
    fn linear_part(&self, tiles: &[Tile], weights: &[Mat<f64>], models: usize) -> Vec<f64> {
        let mut risks = Vec::new();
        for first in (0..models).step_by(BATCH) {
            let mut constants = [self.setting.offset; BATCH];
            let mut slopes = Mat::from_fn(self.dim, BATCH, |axis, _| if axis == 0 { self.setting.signal } else { 0.0 });
            for (tile, weights) in tiles.iter().zip(weights) {
                let (c, weights) = (&self.expansions[tile.block].coefficients, weights.subcols(first, BATCH));
                constants.iter_mut().zip(weights.col_iter()).for_each(|(constant, a)| *constant -= c[0] * a.sum());
                matmul(&mut slopes, Accum::Add, &tile.directions, weights, -c[1], Par::Seq);
            }
            risks.extend(constants.iter().zip(slopes.col_iter()).map(|(c, slope)| c * c + slope.squared_norm_l2()));
        }
        risks.truncate(models);
        risks
    }

    /// Turns the overlaps of two tiles' directions into their features' covariances in degrees 2 and up.
    fn nonlinear_kernel(&self, left: &Tile, right: &Tile, same: bool, kernel: &mut Mat<f64>) {
        let (a, b) = (&self.expansions[left.block], &self.expansions[right.block]);
        let degrees = self.polynomials.len();
        let term = |power: usize| {
            (2..degrees).map(|l| a.coefficients[l] * b.coefficients[l] * self.polynomials[l][power]).sum()
        };
        let polynomial: Vec<f64> = (0..degrees).map(term).collect();
        for column in 0..TILE {
            dispatch!(Level::new(), _ => for overlaps in kernel.col_as_slice_mut(column).as_chunks_mut::<32>().0 {
                evaluate(&polynomial, overlaps);
            });
            if same {
                kernel[(column, column)] += a.tail;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use ddpipe_plugin::Random;
    use serde_json::json;

    use super::super::features::tiles;
    use super::*;

    #[test]
    fn the_expansion_matches_the_closed_form_for_relu() {
        for (dim, tolerance) in [(3, 1e-3), (11, 1e-7), (101, 1e-7), (301, 1e-9)] {
            let scales = [2.0, 0.5];
            let setting: Setting = serde_json::from_value(json!({
                "samples_over_dim": 1, "features_over_samples": [1], "signal": 1.5, "offset": 0.2,
                "blocks": scales.map(|scale| json!({ "activation": "relu", "input_scale": scale })),
            }))
            .unwrap();
            let tiles = tiles(&setting.blocks, &[2 * TILE, TILE], &Mat::zeros(dim, 1), Random::new(0, "tiles"));
            let weight = |t: usize, i: usize| 0.1 * Random::new(0, "weights").normal((t * TILE + i) as u64);
            let weights: Vec<_> = (0..3).map(|t| Mat::from_fn(TILE, BATCH, |i, _| weight(t, i))).collect();
            let found = ExactRisk::new(&setting, dim).of(&tiles, &weights, 1)[0];

            // E relu(t), whose ratio of gamma functions is a product for odd d.
            let kappa = (dim as f64).sqrt() / 2.0 * (1..=dim / 2).map(|k| (k as f64 - 0.5) / k as f64).product::<f64>();
            let feature = |t: usize, i| (weight(t, i) * scales[tiles[t].block], tiles[t].directions.col(i));
            let features: Vec<_> = (0..3 * TILE).map(|i| feature(i / TILE, i % TILE)).collect();
            let mut expected = 0.2f64.powi(2) + 1.5f64.powi(2);
            for (w, theta) in &features {
                expected -= w * (2.0 * 0.2 * kappa + 1.5 * theta[0]);
                for (other_w, other) in &features {
                    let rho = f64::clamp(theta.transpose() * other, -1.0, 1.0);
                    expected += w * other_w * ((1.0 - rho * rho).sqrt() + (PI - rho.acos()) * rho) / (2.0 * PI);
                }
            }
            assert!((found / expected - 1.0).abs() < tolerance, "d = {dim}: {found}, not {expected}");
        }
    }
}
