//! Dense algebra in f64, on one thread: the host runs a sweep's points side by side.

use ddpipe_plugin::{Error, Result};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::evd::tridiag;
use faer::linalg::householder;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::prelude::*;
use faer::{Accum, Conj};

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

/// Solves (G + shift·I)x = b for any number of shifts, from one reduction G = QTQᵀ with T tridiagonal.
///
/// That is the first half of an eigendecomposition, and all that is needed.
pub struct ShiftedSystems {
    /// T's two diagonals, and below them Q's reflections.
    reduced: Mat<f64>,
    factors: Mat<f64>,
    /// Qᵀb.
    rotated: Col<f64>,
}

impl ShiftedSystems {
    const BLOCK: usize = 32;

    pub fn new(mut gram: Mat<f64>, b: ColRef<f64>) -> Self {
        let size = gram.nrows();
        let mut factors = Mat::zeros(Self::BLOCK.min(size), size - 1);
        let mut memory = MemBuffer::new(tridiag::tridiag_in_place_scratch::<f64>(size, Par::Seq, default()));
        tridiag::tridiag_in_place(gram.as_mut(), factors.as_mut(), Par::Seq, MemStack::new(&mut memory), default());
        let mut rotated = b.to_owned();
        householder::apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj(
            gram.get(1.., ..size - 1),
            factors.as_ref(),
            Conj::No,
            rotated.as_mat_mut().get_mut(1.., ..),
            Par::Seq,
            MemStack::new(&mut Self::memory(size, 1)),
        );
        Self { reduced: gram, factors, rotated }
    }

    fn memory(size: usize, columns: usize) -> MemBuffer {
        let scratch = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>;
        MemBuffer::new(scratch(size, Self::BLOCK, columns))
    }

    /// A column for each shift.
    pub fn solve(&self, shifts: &[f64]) -> Result<Mat<f64>> {
        let size = self.reduced.nrows();
        let mut solutions = Mat::zeros(size, shifts.len());
        for (column, &shift) in shifts.iter().enumerate() {
            self.solve_tridiagonal(shift, solutions.col_as_slice_mut(column))?;
        }
        householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
            self.reduced.get(1.., ..size - 1),
            self.factors.as_ref(),
            Conj::No,
            solutions.get_mut(1.., ..),
            Par::Seq,
            MemStack::new(&mut Self::memory(size, shifts.len())),
        );
        Ok(solutions)
    }

    fn solve_tridiagonal(&self, shift: f64, x: &mut [f64]) -> Result<()> {
        let t = &self.reduced;
        let mut pivots: Vec<f64> = (0..x.len()).map(|i| t[(i, i)] + shift).collect();
        let scale = pivots.iter().copied().fold(0.0, f64::max);
        x[0] = self.rotated[0];
        for i in 1..x.len() {
            let multiple = t[(i, i - 1)] / pivots[i - 1];
            pivots[i] -= multiple * t[(i, i - 1)];
            x[i] = self.rotated[i] - multiple * x[i - 1];
        }
        if !pivots.iter().all(|&pivot| is_sound(pivot, scale)) {
            return Err(singular());
        }
        for i in (0..x.len()).rev() {
            x[i] = (x[i] - x.get(i + 1).map_or(0.0, |next| t[(i + 1, i)] * next)) / pivots[i];
        }
        Ok(())
    }
}
