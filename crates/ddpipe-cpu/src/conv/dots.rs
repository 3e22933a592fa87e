//! The matrix product behind every weight gradient: dot products of rows of vectors.

use std::ops::Range;

use ddpipe_train::backend::Conv;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rayon::prelude::*;

use crate::lanes::{LANES, Lanes, Scratch, Vector, floats, floats_mut, is_wide, splat};

/// The results for this many output channels by as many input channels fill one vector.
const SIDE: usize = 4;

/// Row r of an operand starts at `values[r * stride]`.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub values: &'a [Lanes],
    pub stride: usize,
    pub rows: usize,
}

/// The vectors that hold a number for each pair of channels.
pub fn tiles(conv: &Conv) -> usize {
    conv.output.channels.div_ceil(SIDE) * conv.input.channels.div_ceil(SIDE)
}

/// Adds Σ dy\[row\]\[p\] · x\[column\]\[q\], over the `pairs` (p, q) and all lanes, to [`tiles`].
#[simd]
pub fn accumulate<S: Simd>(simd: S, dy: Operand, x: Operand, pairs: &[[u32; 2]], tiles: &mut [Lanes]) {
    for (row, tiles) in tiles.chunks_mut(x.rows.div_ceil(SIDE)).enumerate() {
        for (column, tile) in tiles.iter_mut().enumerate() {
            let corner = [row * SIDE, column * SIDE];
            let mut sums = [splat(simd, 0.0); LANES];
            if is_wide::<S>() {
                square::<S, SIDE>(simd, dy, x, pairs, corner, [0, 0], &mut sums);
            } else {
                for within in [[0, 0], [0, 2], [2, 0], [2, 2]] {
                    square::<S, 2>(simd, dy, x, pairs, corner, within, &mut sums);
                }
            }
            let totals = halve::<S, 1>(&halve::<S, 2>(&halve::<S, 4>(&halve::<S, 8>(&sums))))[0];
            tile.store(tile.load(simd) + totals);
        }
    }
}

/// Adds neighbouring lanes, and packs two vectors' sums into one.
#[inline(always)]
fn halve<S: Simd, const HALF: usize>(vectors: &[Vector<S>]) -> [Vector<S>; HALF] {
    let mut sums = [vectors[0]; HALF];
    for (place, sum) in sums.iter_mut().enumerate() {
        let (even, odd) = vectors[2 * place].deinterleave(vectors[2 * place + 1]);
        *sum = even + odd;
    }
    sums
}

impl<'a> Operand<'a> {
    /// Rows of one length, so that one bounds check serves them all. The last repeats if need be.
    #[inline(always)]
    fn lines<const N: usize>(&self, first: usize) -> [&'a [Lanes]; N] {
        let span = self.values.len() - (self.rows - 1) * self.stride;
        let mut lines = [&self.values[..span]; N];
        for (row, line) in lines.iter_mut().enumerate() {
            *line = &self.values[(first + row).min(self.rows - 1) * self.stride..][..span];
        }
        lines
    }
}

#[inline(always)]
fn square<S: Simd, const N: usize>(
    simd: S,
    dy: Operand,
    x: Operand,
    pairs: &[[u32; 2]],
    corner: [usize; 2],
    within: [usize; 2],
    result: &mut [Vector<S>; LANES],
) {
    let (dy, x) = (dy.lines::<N>(corner[0] + within[0]), x.lines::<N>(corner[1] + within[1]));
    let mut sums = [[splat(simd, 0.0); N]; N];
    for &[p, q] in pairs {
        for (sums, dy) in sums.iter_mut().zip(dy) {
            let dy = dy[p as usize].load(simd);
            for (sum, x) in sums.iter_mut().zip(x) {
                *sum = x[q as usize].load(simd).mul_add(dy, *sum);
            }
        }
    }
    for (row, sums) in sums.iter().enumerate() {
        result[(within[0] + row) * SIDE + within[1]..][..N].copy_from_slice(sums);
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

/// Copies one tile's value of each tap into the weight's own layout.
#[inline(always)]
pub fn unpack<'a>(conv: &Conv, tile: usize, taps: impl Iterator<Item = &'a Lanes> + Clone, dweight: &mut [f32]) {
    let (outputs, inputs) = (conv.output.channels, conv.input.channels);
    let (row, column) = (tile / inputs.div_ceil(SIDE) * SIDE, tile % inputs.div_ceil(SIDE) * SIDE);
    for output in row..outputs.min(row + SIDE) {
        if let ([1, 1], Some(tap), true) = (conv.kernel, taps.clone().next(), column + SIDE <= inputs) {
            dweight[output * inputs + column..][..SIDE].copy_from_slice(&tap.0[(output - row) * SIDE..][..SIDE]);
            continue;
        }
        for input in column..inputs.min(column + SIDE) {
            let lane = ((output - row) * SIDE + input - column) % LANES;
            let filter = &mut dweight[(output * inputs + input) * conv.taps()..][..conv.taps()];
            filter.iter_mut().zip(taps.clone()).for_each(|(weight, tap)| *weight = tap.0[lane]);
        }
    }
}
