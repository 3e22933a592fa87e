//! The matrix product behind every forward pass and input gradient: weights times vectors.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::lanes::{Lanes, is_wide, splat};

/// The columns that are multiplied together.
pub const COLUMNS: usize = 4;

/// One row of those columns.
pub type Strip = [Lanes; COLUMNS];

/// A matrix read where it lies: entry (row, k) is `values[row * row_stride + offsets[k]]`.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub offsets: &'a [u32],
}

/// `result[row] = Σ weights(row, k) · strips[k]`, in the first `columns` columns.
#[simd]
pub fn multiply<S: Simd>(simd: S, weights: Weights, strips: &[Strip], columns: usize, result: &mut [Strip]) {
    let mut row = 0;
    while row < result.len() {
        let weights = Weights { values: &weights.values[row * weights.row_stride..], ..weights };
        let rest = &mut result[row..];
        row += match rest.len() {
            1 => rows::<S, 1>(simd, weights, strips, columns, rest),
            2 | 3 => rows::<S, 2>(simd, weights, strips, columns, rest),
            4 | 5 | 8 => rows::<S, 4>(simd, weights, strips, columns, rest),
            _ => rows::<S, 6>(simd, weights, strips, columns, rest),
        };
    }
}

#[inline(always)]
fn rows<S: Simd, const ROWS: usize>(
    simd: S,
    weights: Weights,
    strips: &[Strip],
    columns: usize,
    result: &mut [Strip],
) -> usize {
    if is_wide::<S>() && columns == COLUMNS {
        tile::<S, ROWS, COLUMNS>(simd, weights, strips, 0, result);
    } else if is_wide::<S>() && columns == 3 {
        tile::<S, ROWS, 3>(simd, weights, strips, 0, result);
    } else {
        for column in 0..columns.min(COLUMNS) {
            tile::<S, ROWS, 1>(simd, weights, strips, column, result);
        }
    }
    ROWS
}

/// Keeps all its sums in registers.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    weights: Weights,
    strips: &[Strip],
    first: usize,
    result: &mut [Strip],
) {
    // With rows of one length, one bounds check serves them all.
    let span = weights.values.len() - (ROWS - 1) * weights.row_stride;
    let mut lines = [&weights.values[..span]; ROWS];
    for (row, line) in lines.iter_mut().enumerate() {
        *line = &weights.values[row * weights.row_stride..][..span];
    }
    let mut sums = [[splat(simd, 0.0); WIDTH]; ROWS];
    for (strip, &offset) in strips.iter().zip(weights.offsets) {
        for (sums, line) in sums.iter_mut().zip(&lines) {
            let weight = splat(simd, line[offset as usize]);
            for (sum, lanes) in sums.iter_mut().zip(&strip[first..]) {
                *sum = lanes.load(simd).mul_add(weight, *sum);
            }
        }
    }
    for (strip, sums) in result[..ROWS].iter_mut().zip(&sums) {
        for (lanes, &sum) in strip[first..][..WIDTH].iter_mut().zip(sums) {
            lanes.store(sum);
        }
    }
}
