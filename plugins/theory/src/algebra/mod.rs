//! Dense algebra in f64, on one thread: the host runs a sweep's points side by side.

mod shifted;

use ddpipe_plugin::{Error, Result};
use faer::Accum;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::prelude::*;
pub use shifted::ShiftedSystems;

/// How many solutions share a matrix product. Short batches are padded to this, so that rounding never depends on
/// which other points of a sweep are computed at the same time.
pub const BATCH: usize = 16;

/// 2 GiB.
const MAX_ENTRIES: usize = 1 << 28;

/// Refuses a matrix that is too large to allocate.
pub fn check_size(what: &str, rows: usize, columns: usize) -> Result<()> {
    if rows.saturating_mul(columns) > MAX_ENTRIES {
        return Err(Error::input(format!("{what} would be {rows} × {columns}; the limit is {MAX_ENTRIES} numbers")));
    }
    Ok(())
}

/// Adds AAᵀ to the lower triangle of `sum`.
pub fn add_gram(sum: &mut Mat<f64>, a: MatRef<f64>) {
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(sum, lower, Accum::Add, a, full, a.transpose(), full, 1.0, Par::Seq);
}

/// The lower triangle of AAᵀ.
pub fn gram(a: MatRef<f64>) -> Mat<f64> {
    let mut sum = Mat::zeros(a.nrows(), a.nrows());
    add_gram(&mut sum, a);
    sum
}

/// (1 − rate)^steps and its complement, each accurate however small.
pub fn decay(rate: f64, steps: f64) -> (f64, f64) {
    if rate < 1.0 {
        let exponent = steps * (-rate).ln_1p();
        (exponent.exp(), -exponent.exp_m1())
    } else {
        let left = (1.0 - rate).powf(steps);
        (left, 1.0 - left)
    }
}

/// The sum of (1 − rate)^t over t < steps: how far gradient descent moves, in units of its first step.
pub fn travel(rate: f64, steps: f64) -> f64 {
    if rate == 0.0 { steps } else { decay(rate, steps).1 / rate }
}

fn singular() -> Error {
    Error::input("the features are linearly dependent, to within rounding; this needs a larger penalty")
}

/// Whether a pivot is more than the rounding error of a factorisation with entries of this size.
fn is_sound(pivot: f64, scale: f64) -> bool {
    pivot > 16.0 * f64::EPSILON * scale
}

/// Solves (G + diag(shifts))x = b by Cholesky's method, from the lower triangle of G.
pub fn solve(mut gram: Mat<f64>, shifts: impl Fn(usize) -> f64, b: ColRef<f64>) -> Result<Col<f64>> {
    let size = gram.nrows();
    let diagonal = Col::from_fn(size, |i| gram[(i, i)] + shifts(i));
    gram.diagonal_mut().column_vector_mut().copy_from(&diagonal);
    let mut memory = MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(size, Par::Seq, default()));
    let stack = MemStack::new(&mut memory);
    llt::factor::cholesky_in_place(gram.as_mut(), default(), Par::Seq, stack, default()).map_err(|_| singular())?;
    if !(0..size).all(|i| is_sound(gram[(i, i)].powi(2), diagonal[i])) {
        return Err(singular());
    }
    let mut x = b.to_owned();
    llt::solve::solve_in_place(gram.as_ref(), x.as_mat_mut(), Par::Seq, stack);
    Ok(x)
}
