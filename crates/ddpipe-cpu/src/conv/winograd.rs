//! 3×3 convolution with a quarter of the multiplications: each 4×4 tile of output is 36
//! independent matrix products between [`super::transforms`].

use std::ops::Range;

use ddpipe_train::backend::{Conv, Planes};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::dots::{self, Operand};
use super::product::{COLUMNS, Strip, Weights, multiply};
use super::transforms::{Filter, FilterGradient, Input, Output, OutputGradient, Transform};
use crate::lanes::{LANES, Lanes, Scratch, floats, grain};

const POINTS: usize = 36;
/// Stands for a pixel beyond the edge.
const OUTSIDE: u32 = u32::MAX;
/// The tiles over which a weight gradient sums before it adds up lanes.
const TILES_PER_SUM: usize = 16;

pub struct Winograd {
    conv: Conv,
    tiles: Vec<Tile>,
    /// 0, 1, 2…, as the offsets of a plain matrix.
    counting: Vec<u32>,
}

/// Pixels, in row-major order.
struct Tile {
    /// The 6×6 that are read.
    outer: [u32; POINTS],
    /// The 4×4 that are written.
    inner: [u32; 16],
}

/// A tile, and the block that it is taken from.
type Column<'a> = (usize, &'a Tile);

/// The strips of one point of [`COLUMNS`] transformed tiles. The spare one keeps the points from
/// competing for the same cache sets.
fn point_stride(channels: usize) -> usize {
    channels + 1
}

fn panel_len(channels: usize) -> usize {
    POINTS * point_stride(channels) * COLUMNS
}

impl Winograd {
    pub fn new(conv: Conv) -> Option<Self> {
        if (conv.kernel, conv.stride, conv.padding) != ([3, 3], 1, 1) {
            return None;
        }
        let Planes { height, width, .. } = conv.input;
        let pixel = |y: usize, x: usize| {
            if y < height && x < width { (y * width + x) as u32 } else { OUTSIDE }
        };
        let tile = |top: usize, left: usize| Tile {
            outer: std::array::from_fn(|place| {
                pixel((top + place / 6).wrapping_sub(1), (left + place % 6).wrapping_sub(1))
            }),
            inner: std::array::from_fn(|place| pixel(top + place / 4, left + place % 4)),
        };
        let tiles =
            (0..height).step_by(4).flat_map(|top| (0..width).step_by(4).map(move |left| tile(top, left))).collect();
        Some(Self { conv, tiles, counting: (0..conv.input.channels.max(conv.output.channels) as u32).collect() })
    }

    /// Vector operations for one pass over one block, counting what the transforms cost.
    pub fn cost(&self) -> usize {
        let (inputs, outputs) = (self.conv.input.channels, self.conv.output.channels);
        self.tiles.len() * (POINTS * inputs * outputs + 300 * (inputs + outputs)) + 8 * inputs * outputs
    }

    /// Some of the tiles of all blocks, counted through the batch.
    fn columns(&self, range: Range<usize>) -> ([Column<'_>; COLUMNS], usize) {
        let column = |place: usize| (range.start + place).min(range.end - 1);
        (
            std::array::from_fn(|place| {
                (column(place) / self.tiles.len(), &self.tiles[column(place) % self.tiles.len()])
            }),
            range.len().min(COLUMNS),
        )
    }

    pub fn forward<S: Simd>(&self, simd: S, x: &[Lanes], weight: &[f32], bias: Option<&[f32]>, y: &mut [Lanes]) {
        let Conv { input, output, .. } = self.conv;
        let filters = Filters::new(simd, input.channels * output.channels, weight, |filter| filter, false);
        self.correlate(simd, [input, output], x, &filters, bias, y);
    }

    /// The same convolution, with each filter turned half round and the channels exchanged.
    pub fn input_gradient<S: Simd>(&self, simd: S, dy: &[Lanes], weight: &[f32], dx: &mut [Lanes]) {
        let Conv { input, output, .. } = self.conv;
        let exchanged = |filter: usize| filter % output.channels * input.channels + filter / output.channels;
        let filters = Filters::new(simd, input.channels * output.channels, weight, exchanged, true);
        self.correlate(simd, [output, input], dy, &filters, None, dx);
    }

    fn correlate<S: Simd>(
        &self,
        simd: S,
        [from, to]: [Planes; 2],
        source: &[Lanes],
        filters: &Filters,
        bias: Option<&[f32]>,
        target: &mut [Lanes],
    ) {
        let together = if self.tiles.len() < 16 && !self.tiles.len().is_multiple_of(COLUMNS) { COLUMNS } else { 1 };
        let tasks = target.par_chunks_mut(together * to.elements()).zip(source.par_chunks(together * from.elements()));
        tasks.with_min_len(grain(together * self.cost())).for_each(|(target, source)| {
            let mut scratch = Scratch::new(panel_len(from.channels) + panel_len(to.channels));
            let (inputs, products) =
                bytemuck::cast_slice_mut::<_, Strip>(&mut scratch).split_at_mut(POINTS * point_stride(from.channels));
            let total = target.len() / to.elements() * self.tiles.len();
            for first in (0..total).step_by(COLUMNS) {
                let (columns, count) = self.columns(first..total);
                transform_in::<S, 6, Input>(simd, &from, source, &columns[..count], |tile| &tile.outer, inputs);
                let points =
                    inputs.chunks(point_stride(from.channels)).zip(products.chunks_mut(point_stride(to.channels)));
                for (point, (inputs, products)) in points.enumerate() {
                    let weights = Weights {
                        values: filters.point(point),
                        row_stride: from.channels,
                        offsets: &self.counting[..from.channels],
                    };
                    multiply(simd, weights, inputs, count, &mut products[..to.channels]);
                }
                transform_out(simd, &to, products, &columns[..count], bias, target);
            }
        });
    }

    pub fn weight_gradient<S: Simd>(&self, simd: S, x: &[Lanes], dy: &[Lanes], blocks: usize, dweight: &mut [f32]) {
        let (Conv { input, output, .. }, tiles) = (self.conv, dots::tiles(&self.conv));
        let (x_len, dy_len) = (panel_len(input.channels), panel_len(output.channels));
        let pairs: [[u32; 2]; TILES_PER_SUM] =
            std::array::from_fn(|tile| [(tile / COLUMNS * (x_len + dy_len) + tile % COLUMNS) as u32; 2]);
        let sums = dots::sum_over_blocks(POINTS * (tiles + 1), blocks, self.tiles.len() * 8, |blocks, sums| {
            let (start, end) = (blocks.start * self.tiles.len(), blocks.end * self.tiles.len());
            for first in (start..end).step_by(TILES_PER_SUM) {
                let count = TILES_PER_SUM.min(end - first);
                let mut panels = Scratch::new(count.div_ceil(COLUMNS) * (x_len + dy_len));
                let each = panels.par_chunks_mut(x_len + dy_len).enumerate().with_min_len(grain(x_len + dy_len));
                each.for_each(|(panel, memory)| {
                    let (columns, count) = self.columns(first + panel * COLUMNS..end);
                    let (x_strips, dy_strips) =
                        bytemuck::cast_slice_mut::<_, Strip>(memory).split_at_mut(x_len / COLUMNS);
                    transform_in::<S, 6, Input>(simd, &input, x, &columns[..count], |tile| &tile.outer, x_strips);
                    transform_in::<S, 4, OutputGradient>(
                        simd,
                        &output,
                        dy,
                        &columns[..count],
                        |tile| &tile.inner,
                        dy_strips,
                    );
                });
                let operand = |start: usize, point: usize, rows: usize| Operand {
                    values: &panels[start + point * point_stride(rows) * COLUMNS..],
                    stride: COLUMNS,
                    rows,
                };
                sums.par_chunks_mut(tiles + 1).enumerate().with_min_len(grain(tiles * count * 4)).for_each(
                    |(point, sums)| {
                        let (dy, x) = (operand(x_len, point, output.channels), operand(0, point, input.channels));
                        dots::accumulate(simd, dy, x, &pairs[..count], &mut sums[..tiles]);
                    },
                );
            }
        });
        restore_filters(simd, &self.conv, &sums, tiles + 1, dweight);
    }
}

/// Transformed filters: a matrix for each point.
struct Filters {
    matrices: Scratch,
    stride: usize,
}

impl Filters {
    /// `source` gives the filter in `weight` for each place in a matrix.
    fn new<S: Simd>(simd: S, count: usize, weight: &[f32], source: impl Fn(usize) -> usize, turned: bool) -> Self {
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

    fn point(&self, point: usize) -> &[f32] {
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

#[simd]
fn restore_filters<S: Simd>(simd: S, conv: &Conv, sums: &[Lanes], stride: usize, dweight: &mut [f32]) {
    for tile in 0..dots::tiles(conv) {
        let mut taps = [Lanes::ZERO; 9];
        FilterGradient::square(
            simd,
            #[inline(always)]
            |point| sums[point * stride + tile].load(simd),
            #[inline(always)]
            |tap, value| taps[tap].store(value),
        );
        dots::unpack(conv, tile, taps.iter(), dweight);
    }
}

#[simd]
fn transform_in<S: Simd, const SIZE: usize, T: Transform<SIZE, 6>>(
    simd: S,
    planes: &Planes,
    source: &[Lanes],
    columns: &[Column],
    pixels: impl Fn(&Tile) -> &[u32],
    strips: &mut [Strip],
) {
    let stride = point_stride(planes.channels);
    for channel in 0..planes.channels {
        for (column, &(block, tile)) in (0..COLUMNS).zip(columns) {
            let (plane, pixels) =
                (&source[(block * planes.channels + channel) * planes.pixels()..][..planes.pixels()], pixels(tile));
            T::square(
                simd,
                #[inline(always)]
                |place| plane.get(pixels[place] as usize).unwrap_or(&Lanes::ZERO).load(simd),
                #[inline(always)]
                |point, value| strips[point * stride + channel][column].store(value),
            );
        }
    }
}

#[simd]
fn transform_out<S: Simd>(
    simd: S,
    planes: &Planes,
    strips: &[Strip],
    columns: &[Column],
    bias: Option<&[f32]>,
    target: &mut [Lanes],
) {
    let stride = point_stride(planes.channels);
    for channel in 0..planes.channels {
        let bias = bias.map_or(0.0, |bias| bias[channel]);
        for (column, &(block, tile)) in (0..COLUMNS).zip(columns) {
            let plane = &mut target[(block * planes.channels + channel) * planes.pixels()..][..planes.pixels()];
            Output::square(
                simd,
                #[inline(always)]
                |point| strips[point * stride + channel][column].load(simd),
                #[inline(always)]
                |place, value| {
                    if let Some(pixel) = plane.get_mut(tile.inner[place] as usize) {
                        pixel.store(value + bias);
                    }
                },
            );
        }
    }
}
