//! Moves filters to Winograd's points, and their gradients back.

use ddpipe_train::backend::Conv;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::outer;
use super::transforms::{Filter, FilterGradient, POINTS, Transform};
use crate::lanes::{LANES, Lanes, floats};
use crate::memory::Scratch;

/// Transformed filters: a matrix for each point.
pub struct Filters {
    matrices: Scratch,
    stride: usize,
}

impl Filters {
    /// `source` gives the filter in `weight` for each place in a matrix.
    pub fn new<S: Simd>(simd: S, count: usize, weight: &[f32], source: impl Fn(usize) -> usize, turned: bool) -> Self {
        let stride = count.div_ceil(LANES) + 1;
        let mut matrices = Scratch::new(POINTS * stride);
        for vector in 0..count.div_ceil(LANES) {
            let mut taps = [Lanes::ZERO; 9];
            for (lane, place) in (0..LANES).zip(vector * LANES..count) {
                taps.iter_mut().zip(&weight[source(place) * 9..][..9]).for_each(|(tap, &value)| tap.0[lane] = value);
            }
            transform_filters(simd, &taps, turned, &mut matrices[vector..], stride);
        }
        Self { matrices, stride }
    }

    pub fn point(&self, point: usize) -> &[f32] {
        floats(&self.matrices[point * self.stride..][..self.stride])
    }
}

#[simd]
fn transform_filters<S: Simd>(simd: S, taps: &[Lanes; 9], turned: bool, matrices: &mut [Lanes], stride: usize) {
    Filter::square(
        simd,
        #[inline(always)]
        |tap| taps[if turned { 8 - tap } else { tap }].load(simd),
        #[inline(always)]
        |point, value| matrices[point * stride].store(value),
    );
}

/// `sums` holds a matrix for each point, `stride` apart.
#[simd]
pub fn restore<S: Simd>(simd: S, conv: &Conv, sums: &[Lanes], stride: usize, dweight: &mut [f32]) {
    let (groups, rows) = (outer::groups(conv.output.channels), 9 * conv.input.channels);
    let mut filters = Scratch::new(rows * groups);
    for (input, taps) in filters.chunks_mut(9 * groups).enumerate() {
        for group in 0..groups {
            FilterGradient::square(
                simd,
                #[inline(always)]
                |point| sums[point * stride + input * groups + group].load(simd),
                #[inline(always)]
                |tap, value| taps[tap * groups + group].store(value),
            );
        }
    }
    outer::unpack(simd, &filters, conv.output.channels, rows, dweight);
}
