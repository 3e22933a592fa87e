//! Solves (G + shift·I)x = b for any number of shifts, from one reduction G = QBQᵀ in which B is a band.
//!
//! That is the first stage of a two-stage eigendecomposition (Bischof, Lang and Sun, 2000), and all that is needed.
//! Unlike a reduction to three diagonals, it consists of matrix products.

use ddpipe_plugin::Result;
use faer::Accum;
use faer::linalg::householder::make_householder_in_place;
use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, StrictTriangularUpper, TriangularLower};
use faer::linalg::matmul::{matmul, triangular};
use faer::prelude::*;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::{is_sound, singular};

/// How many diagonals B has below its main one. More make the reduction faster, and each shift slower.
const BAND: usize = 24;
/// How many shifts are solved side by side, in a vector's lanes.
const LANES: usize = 8;

/// The orthogonal matrix I − UVᵀ, which acts on the last rows of a matrix.
struct Reflections {
    u: Mat<f64>,
    v: Mat<f64>,
}

impl Reflections {
    /// Those whose transpose makes `panel` upper triangular. Only that triangle of it is then meaningful.
    fn triangularise(mut panel: MatMut<f64>) -> Self {
        let count = BAND.min(panel.nrows());
        let (mut v, mut taus) = (Mat::identity(panel.nrows(), count), Col::zeros(count));
        for j in 0..count {
            let (column, rest) = panel.as_mut().get_mut(j.., j..).split_at_col_mut(1);
            let (mut head, mut tail) = column.col_mut(0).split_at_row_mut(1);
            taus[j] = make_householder_in_place(&mut head[0], tail.as_mut()).tau;
            v.get_mut(j + 1.., j).copy_from(tail);
            let v = v.get(j.., j..j + 1);
            let overlaps = v.transpose() * &rest;
            matmul(rest, Accum::Add, v, overlaps, -taus[j].recip(), Par::Seq);
        }
        // U = VT⁻¹, where T has the taus on its diagonal and VᵀV above it.
        let (mut t, mut inverse) = (v.transpose() * &v, Mat::identity(count, count));
        t.diagonal_mut().column_vector_mut().copy_from(taus);
        t.solve_upper_triangular_in_place(&mut inverse);
        Self { u: &v * inverse, v }
    }

    /// Replaces the lower triangle of A by that of QᵀAQ = A − VWᵀ − WVᵀ.
    fn conjugate(&self, a: MatMut<f64>) {
        let (Self { u, v }, count) = (self, self.v.ncols());
        let mut vwv = Mat::zeros(v.nrows(), 3 * count);
        let mut w = vwv.subcols_mut(count, count);
        for (half, structure) in [(a.as_ref(), TriangularLower), (a.as_ref().transpose(), StrictTriangularUpper)] {
            triangular::matmul(&mut w, Rectangular, Accum::Add, half, structure, u, Rectangular, 1.0, Par::Seq);
        }
        let overlaps = u.transpose() * &w;
        matmul(w, Accum::Add, v, overlaps, -0.5, Par::Seq);
        [0, 2 * count].into_iter().for_each(|first| vwv.subcols_mut(first, count).copy_from(v));
        let (vw, wv) = (vwv.subcols(0, 2 * count), vwv.subcols(count, 2 * count));
        triangular::matmul(
            a,
            TriangularLower,
            Accum::Add,
            vw,
            Rectangular,
            wv.transpose(),
            Rectangular,
            -1.0,
            Par::Seq,
        );
    }
}

/// Multiplies the last rows of `x` by I − PRᵀ.
fn reflect(p: &Mat<f64>, r: &Mat<f64>, x: MatMut<f64>) {
    let first = x.nrows() - p.nrows();
    let last = x.get_mut(first.., ..);
    let overlaps = r.transpose() * &last;
    matmul(last, Accum::Add, p, overlaps, -1.0, Par::Seq);
}

pub struct ShiftedSystems {
    /// Each column of B, from its diagonal down.
    band: Vec<[f64; BAND + 1]>,
    /// Q is their product.
    reflections: Vec<Reflections>,
    /// Qᵀb.
    rotated: Col<f64>,
}

impl ShiftedSystems {
    /// Reads the lower triangle of G.
    pub fn new(mut gram: Mat<f64>, b: ColRef<f64>) -> Self {
        let (size, mut rotated, mut reflections) = (gram.nrows(), b.to_owned(), Vec::new());
        for first in (BAND..size).step_by(BAND) {
            let (panel, rest) = gram.get_mut(first.., first - BAND..).split_at_col_mut(BAND);
            let step = Reflections::triangularise(panel);
            step.conjugate(rest);
            reflect(&step.v, &step.u, rotated.as_mat_mut());
            reflections.push(step);
        }
        let column = |j| std::array::from_fn(|below| if j + below < size { gram[(j + below, j)] } else { 0.0 });
        Self { band: (0..size).map(column).collect(), reflections, rotated }
    }

    /// A column for each shift.
    pub fn solve(&self, shifts: &[f64]) -> Result<Mat<f64>> {
        let mut solutions = Mat::zeros(self.band.len(), shifts.len());
        for (shifts, first) in shifts.chunks(LANES).zip((0..).step_by(LANES)) {
            let padded = std::array::from_fn(|lane| shifts[lane.min(shifts.len() - 1)]);
            let x = dispatch!(Level::new(), simd => self.solve_band(simd, padded))?;
            let x = MatRef::from_row_major_slice(x.as_flattened(), x.len(), LANES);
            solutions.subcols_mut(first, shifts.len()).copy_from(x.subcols(0, shifts.len()));
        }
        self.reflections.iter().rev().for_each(|step| reflect(&step.u, &step.v, solutions.as_mut()));
        Ok(solutions)
    }

    /// Solves (B + shift·I)x = Qᵀb by Gaussian elimination, which needs no pivoting on a positive definite matrix.
    #[inline(always)]
    fn solve_band<S: Simd>(&self, simd: S, shifts: [f64; LANES]) -> Result<Vec<[f64; LANES]>> {
        let zero = f64x8::splat(simd, 0.0);
        let (mut columns, mut x) = (vec![[zero; BAND + 1]; self.band.len()], vec![zero; self.band.len()]);
        let scale = self.band.iter().map(|column| column[0]).fold(0.0, f64::max);
        for j in 0..x.len() {
            let mut column = [zero; BAND + 1];
            for (entry, &given) in column.iter_mut().zip(&self.band[j]) {
                *entry = f64x8::splat(simd, given);
            }
            column[0] += f64x8::load_array_ref(simd, &shifts);
            let mut known = f64x8::splat(simd, self.rotated[j]);
            // Each finished column has the reciprocal of its pivot in the pivot's place.
            for back in 1..=BAND.min(j) {
                let earlier = &columns[j - back];
                let multiple = -(earlier[back] * earlier[0]);
                for (entry, &other) in column.iter_mut().zip(&earlier[back..]) {
                    *entry = multiple.mul_add(other, *entry);
                }
                known = multiple.mul_add(x[j - back], known);
            }
            if !(0..LANES).all(|lane| is_sound(column[0][lane], scale + shifts[lane])) {
                return Err(singular());
            }
            column[0] = f64x8::splat(simd, 1.0) / column[0];
            (columns[j], x[j]) = (column, known);
        }
        for (j, column) in columns.iter().enumerate().rev() {
            let mut sum = zero;
            for (&entry, &known) in column[1..].iter().zip(&x[j + 1..]) {
                sum = entry.mul_add(known, sum);
            }
            x[j] = (x[j] - sum) * column[0];
        }
        Ok(x.into_iter().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests {
    use ddpipe_plugin::Random;

    use super::super::{gram, solve};
    use super::*;

    #[test]
    fn every_shift_matches_a_factorisation_of_its_own() {
        let shifts: Vec<f64> = (0..11).map(|power| 0.01 * 3f64.powi(power)).collect();
        for size in [1, 2, BAND, BAND + 1, BAND + 2, 2 * BAND, 2 * BAND + 1, 131] {
            let draw = |i: usize, j: usize| Random::new(0, "matrix").stream(i as u64).normal(j as u64);
            let b = Col::from_fn(size, |i| draw(i, 1000));
            let full = Mat::from_fn(size, 2 * size, draw);
            let low_rank = Mat::from_fn(size, 3, |i, j| if i % 5 == 0 { 0.0 } else { draw(i, j) });
            for root in [full, low_rank, Mat::identity(size, size), Mat::zeros(size, 1)] {
                let found = ShiftedSystems::new(gram(root.as_ref()), b.as_ref()).solve(&shifts).unwrap();
                for (found, &shift) in found.col_iter().zip(&shifts) {
                    let expected = solve(gram(root.as_ref()), |_| shift, b.as_ref()).unwrap();
                    assert!((found - &expected).norm_l2() < 1e-10 * expected.norm_l2(), "size {size}, shift {shift}");
                }
            }
        }
    }

    #[test]
    fn a_singular_matrix_is_refused() {
        let root = Mat::from_fn(70, 40, |i, j| Random::new(0, "matrix").stream(i as u64).normal(j as u64));
        assert!(ShiftedSystems::new(gram(root.as_ref()), root.col(0)).solve(&[1.0, 0.0]).is_err());
    }
}
