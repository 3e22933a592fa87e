//! The matrix product behind every forward pass and input gradient: weights times vectors.
//!
//! All three matrices are used where they lie, so a direct convolution copies nothing.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::ahead::{Ahead, prefetch};
use crate::lanes::{Lanes, Vector, is_wide, splat};

/// The columns that are multiplied together.
pub const COLUMNS: usize = 4;

/// One term of a sum: where its factors are, along a column of vectors and a row of weights.
#[derive(Clone, Copy)]
pub struct Term {
    pub source: u32,
    pub weight: u32,
}

/// Where a column starts, in the target and in the source.
#[derive(Clone, Copy, Default)]
pub struct Column {
    pub target: usize,
    pub source: usize,
}

/// Row r of a column's result is `bias[r]` plus the sum over `terms`.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub weights: &'a [f32],
    pub bias: Option<&'a [f32]>,
    pub source: &'a [Lanes],
    pub terms: &'a [Term],
    /// At most [`COLUMNS`].
    pub columns: &'a [Column],
    pub rows: usize,
    /// From one row to the next.
    pub weight_stride: usize,
    pub target_stride: usize,
}

#[simd]
pub fn multiply<S: Simd>(simd: S, product: &Product, target: &mut [Lanes], ahead: &mut Ahead) {
    let mut row = 0;
    while row < product.rows {
        row += match product.rows - row {
            1 => rows::<S, 1>(simd, product, row, target, ahead),
            2 | 3 => rows::<S, 2>(simd, product, row, target, ahead),
            4 | 5 | 8 => rows::<S, 4>(simd, product, row, target, ahead),
            _ => rows::<S, 6>(simd, product, row, target, ahead),
        };
    }
}

#[inline(always)]
fn rows<S: Simd, const ROWS: usize>(
    simd: S,
    product: &Product,
    first: usize,
    target: &mut [Lanes],
    ahead: &mut Ahead,
) -> usize {
    match *product.columns {
        [a, b, c, d] if is_wide::<S>() => tile::<S, ROWS, 4>(simd, product, first, [a, b, c, d], target, ahead),
        [a, b, c] if is_wide::<S>() => tile::<S, ROWS, 3>(simd, product, first, [a, b, c], target, ahead),
        [a, b] if is_wide::<S>() => tile::<S, ROWS, 2>(simd, product, first, [a, b], target, ahead),
        _ => {
            for &column in product.columns {
                tile::<S, ROWS, 1>(simd, product, first, [column], target, ahead);
            }
        }
    }
    ROWS
}

/// Slices from each of `starts` that have one length, so that one bounds check serves them all.
#[inline(always)]
fn lines<T, const N: usize>(values: &[T], start: impl Fn(usize) -> usize) -> [&[T]; N] {
    let span = values.len() - (0..N).map(&start).fold(0, usize::max);
    let mut lines = [&values[..span]; N];
    for (place, line) in lines.iter_mut().enumerate() {
        *line = &values[start(place)..][..span];
    }
    lines
}

/// Keeps all its sums in registers.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    product: &Product,
    first: usize,
    columns: [Column; WIDTH],
    target: &mut [Lanes],
    ahead: &mut Ahead,
) {
    let weights = lines::<_, ROWS>(product.weights, |row| (first + row) * product.weight_stride);
    let sources = lines::<_, WIDTH>(product.source, |column| columns[column].source);
    let mut sums = [[splat(simd, 0.0); WIDTH]; ROWS];
    if let Some(bias) = product.bias {
        for (sums, &bias) in sums.iter_mut().zip(&bias[first..][..ROWS]) {
            *sums = [splat(simd, bias); WIDTH];
        }
    }

    let addresses = ahead.take(product.terms.len());
    for (term, &address) in product.terms.iter().zip(addresses) {
        prefetch(address);
        add_term(simd, term, &weights, &sources, &mut sums);
    }
    for term in &product.terms[addresses.len()..] {
        add_term(simd, term, &weights, &sources, &mut sums);
    }
    for (row, sums) in sums.iter().enumerate() {
        for (column, &sum) in columns.iter().zip(sums) {
            target[column.target + (first + row) * product.target_stride].store(sum);
        }
    }
}

#[inline(always)]
fn add_term<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    term: &Term,
    weights: &[&[f32]; ROWS],
    sources: &[&[Lanes]; WIDTH],
    sums: &mut [[Vector<S>; WIDTH]; ROWS],
) {
    let mut vectors = [splat(simd, 0.0); WIDTH];
    for (vector, source) in vectors.iter_mut().zip(sources) {
        *vector = source[term.source as usize].load(simd);
    }
    for (sums, weights) in sums.iter_mut().zip(weights) {
        let weight = splat(simd, weights[term.weight as usize]);
        for (sum, vector) in sums.iter_mut().zip(&vectors) {
            *sum = vector.mul_add(weight, *sum);
        }
    }
}
