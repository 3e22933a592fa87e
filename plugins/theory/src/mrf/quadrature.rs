//! Expectations of activations. Gauss–Hermite rules miss their kink at 0, so these use Gauss–Legendre panels that
//! shrink towards it.

use std::f64::consts::{FRAC_PI_2, PI};

const ORDER: usize = 20;

/// Points and weights that stand for a distribution.
pub struct Quadrature(Vec<(f64, f64)>);

impl Quadrature {
    /// The standard normal distribution.
    pub fn gaussian() -> Self {
        Self::symmetric(f64::INFINITY, |x| (x, (-0.5 * x * x).exp()))
    }

    /// One coordinate of a uniform point on the sphere of radius √d.
    pub fn sphere(dim: usize) -> Self {
        // Integrating over the arc length keeps the density smooth at the poles.
        let radius = (dim as f64).sqrt();
        Self::symmetric(radius * FRAC_PI_2, |arc| {
            (radius * (arc / radius).sin(), (arc / radius).cos().powi(dim as i32 - 2))
        })
    }

    /// `place` maps a position in [0, end] to a point and its unnormalised density.
    fn symmetric(end: f64, place: impl Fn(f64) -> (f64, f64)) -> Self {
        let edges = [0.0].into_iter().chain((-24..0).map(|power| 2f64.powi(power))).chain((1..=12).map(f64::from));
        let edges: Vec<f64> = edges.map(|edge| edge.min(end)).collect();
        let (rule, mut points) = (gauss_legendre(), Vec::new());
        for panel in edges.windows(2) {
            let half = 0.5 * (panel[1] - panel[0]);
            for (node, weight) in rule {
                let (x, density) = place(panel[0] + half * (1.0 + node));
                points.extend([x, -x].map(|x| (x, half * weight * density)));
            }
        }
        let total: f64 = points.iter().map(|point| point.1).sum();
        Self(points.into_iter().map(|(x, weight)| (x, weight / total)).collect())
    }

    pub fn mean(&self, f: impl Fn(f64) -> f64) -> f64 {
        // Adding each point to its mirror image first makes an odd function's mean exactly 0.
        self.0.chunks(2).map(|pair| pair[0].1 * (f(pair[0].0) + f(pair[1].0))).sum()
    }
}

/// Nodes and weights on [−1, 1], by Newton's method on the Legendre polynomial.
fn gauss_legendre() -> [(f64, f64); ORDER] {
    let order = ORDER as f64;
    let value_and_slope = |x: f64| {
        let step = |(lower, upper): (f64, f64), l: f64| (upper, ((2.0 * l + 1.0) * x * upper - l * lower) / (l + 1.0));
        let (lower, upper) = (1..ORDER).map(|l| l as f64).fold((1.0, x), step);
        (upper, order * (lower - x * upper) / (1.0 - x * x))
    };
    std::array::from_fn(|index| {
        let mut x = (PI * (index as f64 + 0.75) / (order + 0.5)).cos();
        for _ in 0..6 {
            let (value, slope) = value_and_slope(x);
            x -= value / slope;
        }
        (x, 2.0 / ((1.0 - x * x) * value_and_slope(x).1.powi(2)))
    })
}
