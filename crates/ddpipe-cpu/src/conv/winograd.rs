//! 3×3 convolution with a quarter of the multiplications: each 4×4 tile of output is 36
//! independent matrix products between [`super::transforms`]. A smaller tile needs fewer.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use ddpipe_train::backend::{Conv, Planes};
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::ahead::Ahead;
use super::filters::{self, Filters};
use super::outer::{self, Factors};
use super::product::{COLUMNS, Column, Product, Term, multiply};
use super::tiles::{self, CHANNEL_LEN, Placed, Tile, transform_gradient, transform_in, transform_out};
use super::transforms::POINTS;
use crate::lanes::{LANES, Lanes, grain};
use crate::memory::Scratch;

/// What moving one channel of a tile into or out of a panel costs, in multiplications, as measured.
const TRANSFORM_COST: usize = 400;
/// A weight gradient with more sums than this at each point, in vectors, outgrows the cache.
const CACHED_SUMS: usize = 4096;
/// It then visits them once for this many panels.
const MOST_PANELS: usize = 4;

pub struct Winograd {
    conv: Conv,
    tiles: Vec<Tile>,
    /// Those of a plain matrix times a panel.
    terms: Vec<Term>,
    zeros: Vec<Lanes>,
}

/// Moves the columns whose tiles need a point to the front, and counts them.
fn needing<const N: usize>(point: usize, mut columns: [Column; N], tiles: &[Placed]) -> ([Column; N], usize) {
    let mut count = 0;
    for (column, (_, tile)) in tiles.iter().enumerate() {
        columns[count] = columns[column];
        count += usize::from(tile.needs(point));
    }
    (columns, count)
}

impl Winograd {
    pub fn new(conv: Conv) -> Option<Self> {
        if (conv.kernel, conv.stride, conv.padding) != ([3, 3], 1, 1) {
            return None;
        }
        let channels = conv.input.channels.max(conv.output.channels) as u32;
        let terms = (0..channels).map(|weight| Term { source: weight * CHANNEL_LEN as u32, weight }).collect();
        Some(Self { conv, tiles: tiles::cut(conv.input), terms, zeros: vec![Lanes::ZERO; conv.input.width] })
    }

    /// Vector operations for one pass over one block.
    pub fn cost(&self) -> usize {
        let (inputs, outputs) = (self.conv.input.channels, self.conv.output.channels);
        let products: usize = self.tiles.iter().map(Tile::points).sum();
        (products + 8) * inputs * outputs + self.tiles.len() * TRANSFORM_COST * (inputs + outputs)
    }

    /// A tile, counted through the batch.
    fn placed(&self, tile: usize) -> Placed<'_> {
        (tile / self.tiles.len(), &self.tiles[tile % self.tiles.len()])
    }

    /// The first panel's worth of a range of tiles, and how many it has.
    fn panel(&self, range: Range<usize>) -> ([Placed<'_>; COLUMNS], usize) {
        (std::array::from_fn(|column| self.placed(range.start + column)), range.len().min(COLUMNS))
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

        let columns: [_; COLUMNS] = std::array::from_fn(|column| Column { target: column, source: column });
        let tasks = target.par_chunks_mut(together * to.elements()).zip(source.par_chunks(together * from.elements()));
        tasks.with_min_len(grain(together * self.cost())).for_each_init(Ahead::default, |ahead, (target, source)| {
            let mut scratch = Scratch::new((from.channels + to.channels) * CHANNEL_LEN);
            let (inputs, results) = scratch.split_at_mut(from.channels * CHANNEL_LEN);
            let total = target.len() / to.elements() * self.tiles.len();
            for first in (0..total).step_by(COLUMNS) {
                let ((tiles, count), (next, more)) = (self.panel(first..total), self.panel(first + COLUMNS..total));
                transform_in(simd, &from, source, &self.zeros, &tiles[..count], cast_slice_mut(inputs));
                ahead.clear();
                tiles[..count].iter().for_each(|&(block, tile)| ahead.want(target, &to, block, &tile.own));
                next[..more].iter().for_each(|&(block, tile)| ahead.want(source, &from, block, &tile.fresh));
                for point in 0..POINTS {
                    let (columns, needed) = needing(point, columns, &tiles[..count]);
                    if needed == 0 {
                        continue;
                    }
                    let product = Product {
                        weights: filters.point(point),
                        bias: None,
                        source: &inputs[point * COLUMNS..],
                        terms: &self.terms[..from.channels],
                        columns: &columns[..needed],
                        rows: to.channels,
                        weight_stride: from.channels,
                        target_stride: CHANNEL_LEN,
                    };
                    multiply(simd, &product, &mut results[point * COLUMNS..], ahead);
                }
                transform_out(simd, &to, cast_slice(results), &tiles[..count], bias, target);
            }
        });
    }

    pub fn weight_gradient<S: Simd>(&self, simd: S, x: &[Lanes], dy: &[Lanes], blocks: usize, dweight: &mut [f32]) {
        let sums = outer::sum_over_blocks(POINTS * self.sums_stride(), blocks, self.tiles.len() * 8, |blocks, sums| {
            self.add_tiles(simd, x, dy, blocks.start * self.tiles.len()..blocks.end * self.tiles.len(), sums);
        });
        filters::restore(simd, &self.conv, &sums, self.sums_stride(), dweight);
    }

    /// The vectors from one point of a transformed weight gradient to the next.
    fn sums_stride(&self) -> usize {
        self.conv.input.channels * outer::groups(self.conv.output.channels) + 1
    }

    fn add_tiles<S: Simd>(&self, simd: S, x: &[Lanes], dy: &[Lanes], range: Range<usize>, sums: &mut [Lanes]) {
        let Conv { input, output, .. } = self.conv;
        let groups = outer::groups(output.channels);
        let (x_len, dy_len) = (input.channels * CHANNEL_LEN, POINTS * groups * LANES * COLUMNS);
        let (panels, tasks) = if input.channels * groups > CACHED_SUMS { (MOST_PANELS, 18) } else { (1, COLUMNS) };
        let pixels: [_; MOST_PANELS * COLUMNS] = std::array::from_fn(|tile| Column {
            source: tile / COLUMNS * x_len + tile % COLUMNS,
            target: tile * POINTS * groups,
        });
        let mut scratch = Scratch::new(panels * (x_len + dy_len));
        let (inputs, squares) = scratch.split_at_mut(panels * x_len);
        for first in range.clone().step_by(panels * COLUMNS) {
            let end = range.end.min(first + panels * COLUMNS);
            let round: [_; MOST_PANELS * COLUMNS] = std::array::from_fn(|tile| self.placed(first + tile));
            let each = inputs.par_chunks_mut(x_len).zip(squares.par_chunks_mut(dy_len)).enumerate();
            each.for_each(|(panel, (inputs, squares))| {
                let (tiles, count) = self.panel(first + panel * COLUMNS..range.end);
                rayon::join(
                    || transform_in(simd, &input, x, &self.zeros, &tiles[..count], cast_slice_mut(inputs)),
                    || transform_gradient(simd, &output, dy, &tiles[..count], cast_slice_mut(squares)),
                );
            });
            let each = sums.par_chunks_mut(POINTS / tasks * self.sums_stride()).enumerate();
            each.with_min_len(grain(input.channels * groups * LANES)).for_each_init(
                Ahead::default,
                |ahead, (task, sums)| {
                    // Each task fetches one of the next tiles.
                    ahead.clear();
                    if let ([(block, tile), ..], 1..) = self.panel(end + task..range.end) {
                        ahead.want(x, &input, block, &tile.fresh);
                        ahead.want(dy, &output, block, &tile.own);
                    }
                    for (point, sums) in (task * POINTS / tasks..).zip(sums.chunks_mut(self.sums_stride())) {
                        let (pixels, needed) = needing(point, pixels, &round[..end - first]);
                        if needed == 0 {
                            continue;
                        }
                        let (x, dy) = (&inputs[point * COLUMNS..], &cast_slice(squares)[point..]);
                        let factors = Factors {
                            x,
                            terms: &self.terms[..input.channels],
                            dy,
                            groups,
                            group_stride: POINTS,
                            pixels: &pixels[..needed],
                        };
                        outer::accumulate(simd, factors, sums, ahead);
                    }
                },
            );
        }
    }
}
