//! Convolution of any shape, as matrix products that leave out the taps that fall on padding.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use ddpipe_train::backend::{Conv, Planes};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::ahead::Ahead;
use super::outer::{self, Factors, Square};
use super::product::{COLUMNS, Column, Product, Term, multiply};
use crate::lanes::{LANES, Lanes, grain};
use crate::memory::Scratch;

/// How many pixels one round of outer products covers.
const PIXELS: usize = 8;

pub struct Direct {
    conv: Conv,
    pub forward: Pass,
    pub backward: Pass,
    /// The pairs of an output pixel and a tap that lies on the input.
    taps_inside: usize,
}

/// Computes target planes from source planes: outputs from inputs, or gradients the other way.
pub struct Pass {
    source: Planes,
    target: Planes,
    weight_stride: usize,
    classes: Vec<Class>,
}

/// The target pixels that have the same taps: the interior, an edge or a corner.
struct Class {
    pixels: Vec<Pixel>,
    /// One for each source channel and tap.
    terms: Vec<Term>,
}

struct Pixel {
    target: u32,
    /// The first source pixel that it reads, from which terms count.
    source: u32,
    /// The source pixels that no earlier one of its class reads.
    fresh: Vec<u32>,
}

impl Direct {
    pub fn new(conv: Conv) -> Self {
        let Conv { input, output, kernel, stride, padding } = conv;
        let source =
            |at: usize, tap: usize, size: usize| (at * stride + tap).checked_sub(padding).filter(|&at| at < size);
        let join = |tap: usize, pixel: usize| {
            let y = source(pixel / output.width, tap / kernel[1], input.height)?;
            Some([pixel as u32, (y * input.width + source(pixel % output.width, tap % kernel[1], input.width)?) as u32])
        };
        // For each tap, the output and input pixels that it joins.
        let joined: Vec<Vec<[u32; 2]>> =
            (0..conv.taps()).map(|tap| (0..output.pixels()).filter_map(|pixel| join(tap, pixel)).collect()).collect();
        let strides = [input.channels * conv.taps(), conv.taps()];
        let [forward, backward] = [0, 1].map(|side| Pass::new([output, input], strides, &joined, side));
        Self { conv, forward, backward, taps_inside: joined.iter().map(Vec::len).sum() }
    }

    /// Vector operations for one pass over one block.
    pub fn cost(&self) -> usize {
        self.taps_inside * self.conv.input.channels * self.conv.output.channels
    }

    pub fn weight_gradient<S: Simd>(&self, simd: S, x: &[Lanes], dy: &[Lanes], blocks: usize, dweight: &mut [f32]) {
        let Conv { input, output, .. } = self.conv;
        let (groups, rows) = (outer::groups(output.channels), input.channels * self.conv.taps());
        let sums = outer::sum_over_blocks(rows * groups, blocks, output.pixels(), |blocks, sums| {
            let mut scratch = Scratch::new(PIXELS * groups * LANES);
            let squares = bytemuck::cast_slice_mut(&mut scratch);
            let (pass, mut ahead) = (&self.forward, Ahead::default());
            for Class { pixels, terms } in &pass.classes {
                let mut upcoming = placed(pixels, blocks.clone()).skip(PIXELS);
                pass.each_round::<PIXELS>(pixels, blocks.clone(), |columns| {
                    ahead.clear();
                    for (block, pixel) in upcoming.by_ref().take(PIXELS) {
                        ahead.want(x, &input, block, &pixel.fresh);
                        ahead.want(dy, &output, block, &[pixel.target]);
                    }
                    transpose_pixels(simd, &output, dy, columns, squares);
                    let mut pixels = [Column::default(); PIXELS];
                    for (place, (pixel, column)) in pixels.iter_mut().zip(columns).enumerate() {
                        *pixel = Column { target: place * groups, ..*column };
                    }
                    let factors =
                        Factors { x, terms, dy: squares, groups, group_stride: 1, pixels: &pixels[..columns.len()] };
                    outer::accumulate(simd, factors, sums, &mut ahead);
                });
            }
        });
        outer::unpack(simd, &sums, output.channels, rows, dweight);
    }
}

/// Each of the pixels, with each block.
fn placed(pixels: &[Pixel], blocks: Range<usize>) -> impl Iterator<Item = (usize, &Pixel)> {
    blocks.flat_map(move |block| pixels.iter().map(move |pixel| (block, pixel)))
}

#[simd]
fn transpose_pixels<S: Simd>(simd: S, planes: &Planes, dy: &[Lanes], columns: &[Column], squares: &mut [Square]) {
    for (squares, column) in squares.chunks_mut(outer::groups(planes.channels)).zip(columns) {
        let channels = &dy[column.target..][..=planes.elements() - planes.pixels()];
        for (square, channels) in squares.iter_mut().zip(channels.chunks(LANES * planes.pixels())) {
            outer::transpose(simd, channels, planes.pixels(), square);
        }
    }
}

impl Pass {
    /// `planes`, `strides` (of the weight's channels) and each of `joined` hold the output's, then
    /// the input's. `side` says which is the target.
    fn new(planes: [Planes; 2], strides: [usize; 2], joined: &[Vec<[u32; 2]>], side: usize) -> Self {
        let (target, source) = (planes[side], planes[1 - side]);
        let mut reads: Vec<Vec<(usize, u32)>> = vec![Vec::new(); target.pixels()];
        for (tap, joined) in joined.iter().enumerate() {
            joined.iter().for_each(|pair| reads[pair[side] as usize].push((tap, pair[1 - side])));
        }
        let mut classes: BTreeMap<_, (Vec<Pixel>, HashSet<u32>)> = BTreeMap::new();
        for (target, reads) in (0..).zip(reads) {
            let source = reads.iter().map(|&(_, from)| from).min().unwrap_or(0);
            let relative: Vec<_> = reads.iter().map(|&(tap, from)| (tap, from - source)).collect();
            let (pixels, seen) = classes.entry(relative).or_default();
            let fresh = reads.iter().map(|&(_, from)| from).filter(|&from| seen.insert(from)).collect();
            pixels.push(Pixel { target, source, fresh });
        }
        let class = |(reads, (pixels, _)): (Vec<(usize, u32)>, _)| {
            let term = |channel: usize, &(tap, from): &(usize, u32)| Term {
                source: (channel * source.pixels()) as u32 + from,
                weight: (channel * strides[1 - side] + tap) as u32,
            };
            let terms = (0..source.channels).flat_map(|channel| reads.iter().map(move |read| term(channel, read)));
            Class { pixels, terms: terms.collect() }
        };
        Self { source, target, weight_stride: strides[side], classes: classes.into_iter().map(class).collect() }
    }

    /// Visits these pixels of each block, up to `N` at a time.
    fn each_round<const N: usize>(&self, pixels: &[Pixel], blocks: Range<usize>, mut visit: impl FnMut(&[Column])) {
        let (mut columns, mut count) = ([Column::default(); N], 0);
        for (block, pixel) in placed(pixels, blocks) {
            let (target, source) = (block * self.target.elements(), block * self.source.elements());
            columns[count] = Column { target: target + pixel.target as usize, source: source + pixel.source as usize };
            count = (count + 1) % N;
            if count == 0 {
                visit(&columns);
            }
        }
        if count > 0 {
            visit(&columns[..count]);
        }
    }

    pub fn run<S: Simd>(&self, simd: S, source: &[Lanes], weights: &[f32], bias: Option<&[f32]>, target: &mut [Lanes]) {
        // A small map's classes have too few pixels to fill the columns from one block.
        let together = if self.target.pixels() < 256 { COLUMNS } else { 1 };
        let tasks = target
            .par_chunks_mut(together * self.target.elements())
            .zip(source.par_chunks(together * self.source.elements()));
        let work = together * self.target.elements() * self.source.channels;
        let (rows, weight_stride, target_stride) = (self.target.channels, self.weight_stride, self.target.pixels());
        tasks.with_min_len(grain(work)).for_each(|(target, source)| {
            let blocks = 0..target.len() / self.target.elements();
            for Class { pixels, terms } in &self.classes {
                self.each_round::<COLUMNS>(pixels, blocks.clone(), |columns| {
                    let product = Product { weights, bias, source, terms, columns, rows, weight_stride, target_stride };
                    multiply(simd, &product, target, &mut Ahead::default());
                });
            }
        });
    }
}
