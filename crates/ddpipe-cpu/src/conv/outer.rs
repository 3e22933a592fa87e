//! The matrix product behind every weight gradient: a sum of outer products, one for each pixel
//! of each example.
//!
//! The output's gradient is transposed first, so that a vector holds sixteen channels and no sum
//! runs across lanes. The sums are then a row of such vectors for each input channel and tap.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::ahead::{Ahead, prefetch};
use super::product::{Column, Term};
use crate::lanes::{LANES, Lanes, Vector, floats, floats_mut, is_wide, splat};
use crate::memory::Scratch;

/// Sixteen channels of one pixel, with a vector for each example.
pub type Square = [Lanes; LANES];

/// The vectors that hold a number for each channel.
pub fn groups(channels: usize) -> usize {
    channels.div_ceil(LANES)
}

/// Fills a square from up to sixteen channels, which are `stride` apart.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, channels: &[Lanes], stride: usize, square: &mut Square) {
    let mut vectors = [splat(simd, 0.0); LANES];
    for (channel, vector) in vectors.iter_mut().enumerate() {
        *vector = channels.get(channel * stride).unwrap_or(&Lanes::ZERO).load(simd);
    }
    for (lanes, vector) in square.iter_mut().zip(shuffle(&shuffle(&shuffle(&shuffle(&vectors))))) {
        lanes.store(vector);
    }
}

/// A perfect shuffle of all their lanes. Four make a transposition.
#[inline(always)]
fn shuffle<S: Simd>(vectors: &[Vector<S>; LANES]) -> [Vector<S>; LANES] {
    let mut shuffled = *vectors;
    for (place, pair) in shuffled.as_chunks_mut().0.iter_mut().enumerate() {
        *pair = vectors[place].interleave(vectors[place + LANES / 2]).into();
    }
    shuffled
}

/// The two sides of a product.
#[derive(Clone, Copy)]
pub struct Factors<'a> {
    pub x: &'a [Lanes],
    /// Each has a row of the sums, at its weight's place.
    pub terms: &'a [Term],
    pub dy: &'a [Square],
    /// The squares that each pixel has, and how far apart they are.
    pub groups: usize,
    pub group_stride: usize,
    /// Each target is a pixel's first square.
    pub pixels: &'a [Column],
}

#[simd]
pub fn accumulate<S: Simd>(simd: S, factors: Factors, sums: &mut [Lanes], ahead: &mut Ahead) {
    let (height, width) = if is_wide::<S>() { (8, 2) } else { (4, 1) };
    for group in (0..factors.groups).step_by(width) {
        for terms in factors.terms.chunks(height) {
            let factors = Factors { terms, ..factors };
            match (is_wide::<S>() && terms.len() > 4, is_wide::<S>() && factors.groups - group > 1) {
                (true, true) => tile::<S, 8, 2>(simd, factors, group, sums, ahead),
                (true, false) => tile::<S, 8, 1>(simd, factors, group, sums, ahead),
                (false, true) => tile::<S, 4, 2>(simd, factors, group, sums, ahead),
                (false, false) => tile::<S, 4, 1>(simd, factors, group, sums, ahead),
            }
        }
    }
}

/// Keeps all its sums in registers. The last row repeats if there are too few.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    factors: Factors,
    group: usize,
    sums: &mut [Lanes],
    ahead: &mut Ahead,
) {
    let Factors { x, terms, dy, groups, group_stride, pixels } = factors;
    let mut starts = [0; ROWS];
    for (row, start) in starts.iter_mut().enumerate() {
        *start = terms[row.min(terms.len() - 1)].source as usize;
    }
    let mut totals = [[splat(simd, 0.0); WIDTH]; ROWS];

    for pixel in pixels {
        ahead.take(ROWS).iter().copied().for_each(prefetch);
        let mut column = [&Lanes::ZERO; ROWS];
        for (lanes, start) in column.iter_mut().zip(starts) {
            *lanes = &x[start + pixel.source];
        }
        let mut squares = [&dy[0]; WIDTH];
        for (place, square) in squares.iter_mut().enumerate() {
            *square = &dy[pixel.target + (group + place) * group_stride];
        }
        for example in 0..LANES {
            for (totals, lanes) in totals.iter_mut().zip(column) {
                let x = splat(simd, lanes.0[example]);
                for (total, square) in totals.iter_mut().zip(squares) {
                    *total = square[example].load(simd).mul_add(x, *total);
                }
            }
        }
    }
    for (place, totals) in totals.iter().enumerate() {
        let Some(term) = terms.get(place) else { break };
        for (sum, &total) in sums[term.weight as usize * groups + group..][..WIDTH].iter_mut().zip(totals) {
            sum.store(sum.load(simd) + total);
        }
    }
}

/// Sums `len` vectors over blocks, in parts that threads can share and that shapes alone decide.
pub fn sum_over_blocks(
    len: usize,
    blocks: usize,
    pixels: usize,
    add: impl Fn(Range<usize>, &mut [Lanes]) + Sync,
) -> Scratch {
    // Fewer vectors than this wouldn't repay clearing a part's sums and adding them in.
    const LEAST_PER_PART: usize = 512;
    let per_part = LEAST_PER_PART.div_ceil(pixels).max(blocks.div_ceil(8));
    let mut sums = Scratch::new(len * blocks.div_ceil(per_part));
    sums.par_chunks_mut(len).enumerate().for_each(|(part, sums)| {
        sums.fill(Lanes::ZERO);
        add(part * per_part..blocks.min((part + 1) * per_part), sums);
    });
    let (first, rest) = sums.split_at_mut(len);
    for part in rest.chunks(len) {
        floats_mut(first).iter_mut().zip(floats(part)).for_each(|(sum, more)| *sum += more);
    }
    sums
}

/// Copies sums into the weight's own layout, which has a row for each of the `outputs`.
#[simd]
pub fn unpack<S: Simd>(simd: S, sums: &[Lanes], outputs: usize, rows: usize, dweight: &mut [f32]) {
    let (groups, mut square) = (groups(outputs), [Lanes::ZERO; LANES]);
    for (group, filters) in dweight[..outputs * rows].chunks_mut(LANES * rows).enumerate() {
        for first in (0..rows).step_by(LANES) {
            transpose(simd, &sums[first * groups + group..rows * groups], groups, &mut square);
            for (filter, lanes) in filters.chunks_mut(rows).zip(&square) {
                match filter[first..].first_chunk_mut() {
                    Some(whole) => *whole = lanes.0,
                    None => filter[first..].copy_from_slice(&lanes.0[..rows - first]),
                }
            }
        }
    }
}
