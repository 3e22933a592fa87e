//! Convolution of any shape, as matrix products that leave out the taps that fall on padding.

use std::collections::BTreeMap;

use ddpipe_train::backend::{Conv, Planes};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::dots::{self, Operand};
use super::product::{COLUMNS, Strip, Weights, multiply};
use crate::lanes::{Lanes, Scratch, grain};

/// How many pairs of pixels one round of dot products covers.
const PAIRS: usize = 64;

pub struct Direct {
    conv: Conv,
    pub forward: Pass,
    pub backward: Pass,
    /// For each tap, the output and input pixels that it joins.
    joined: Vec<Vec<[u32; 2]>>,
}

/// Computes target planes from source planes: outputs from inputs, or gradients the other way.
pub struct Pass {
    source: Planes,
    target: Planes,
    row_stride: usize,
    classes: Vec<Class>,
}

/// The target pixels that have the same taps: the interior, an edge or a corner.
struct Class {
    /// Each target pixel, with the first source pixel that it reads.
    pixels: Vec<(usize, usize)>,
    /// For each source channel and tap, where the source is, from that first pixel.
    sources: Vec<usize>,
    /// And where the weight is.
    offsets: Vec<u32>,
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
        let joined: Vec<Vec<[u32; 2]>> =
            (0..conv.taps()).map(|tap| (0..output.pixels()).filter_map(|pixel| join(tap, pixel)).collect()).collect();
        let strides = [input.channels * conv.taps(), conv.taps()];
        let (forward, backward) =
            (Pass::new([output, input], strides, &joined, 0), Pass::new([output, input], strides, &joined, 1));
        Self { conv, forward, backward, joined }
    }

    /// Vector operations for one pass over one block.
    pub fn cost(&self) -> usize {
        self.joined.iter().map(Vec::len).sum::<usize>() * self.conv.input.channels * (self.conv.output.channels + 2)
    }

    pub fn weight_gradient<S: Simd>(&self, simd: S, x: &[Lanes], dy: &[Lanes], blocks: usize, dweight: &mut [f32]) {
        let (Conv { input, output, .. }, tiles) = (self.conv, dots::tiles(&self.conv));
        let sums = dots::sum_over_blocks(self.joined.len() * tiles, blocks, output.pixels(), |blocks, sums| {
            let operand = |values, planes: Planes| Operand { values, stride: planes.pixels(), rows: planes.channels };
            let together = (PAIRS / output.pixels()).max(1);
            for first in blocks.clone().step_by(together) {
                let (dy, x) =
                    (operand(&dy[first * output.elements()..], output), operand(&x[first * input.elements()..], input));
                // Every tap works on the same few rows before moving on, while they are in cache.
                for start in (0..output.pixels()).step_by(PAIRS) {
                    let taps = sums.par_chunks_mut(tiles).zip(&self.joined).with_min_len(grain(tiles * PAIRS * 4));
                    taps.for_each(|(sums, joined)| {
                        let (mut pairs, mut count) = ([[0; 2]; PAIRS], 0);
                        for block in 0..together.min(blocks.end - first) {
                            for [p, q] in joined.iter().skip(start).take(PAIRS) {
                                pairs[count] =
                                    [p + (block * output.elements()) as u32, q + (block * input.elements()) as u32];
                                count += 1;
                            }
                        }
                        dots::accumulate(simd, dy, x, &pairs[..count], sums);
                    });
                }
            }
        });
        (0..tiles).for_each(|tile| dots::unpack(&self.conv, tile, sums[tile..].iter().step_by(tiles), dweight));
    }
}

impl Pass {
    /// `planes`, `strides` (of the weight's channels) and each of `joined` hold the output's, then
    /// the input's. `side` says which is the target.
    fn new(planes: [Planes; 2], strides: [usize; 2], joined: &[Vec<[u32; 2]>], side: usize) -> Self {
        let (target, source) = (planes[side], planes[1 - side]);
        let mut reads: Vec<Vec<(usize, usize)>> = vec![Vec::new(); target.pixels()];
        for (tap, joined) in joined.iter().enumerate() {
            joined.iter().for_each(|pair| reads[pair[side] as usize].push((tap, pair[1 - side] as usize)));
        }
        let mut classes: BTreeMap<_, Vec<(usize, usize)>> = BTreeMap::new();
        for (pixel, mut reads) in reads.into_iter().enumerate() {
            let first = reads.iter().map(|&(_, from)| from).min().unwrap_or(0);
            reads.iter_mut().for_each(|(_, from)| *from -= first);
            classes.entry(reads).or_default().push((pixel, first));
        }
        let class = |(reads, pixels): (Vec<(usize, usize)>, _)| {
            let term = |channel: usize, &(tap, from): &(usize, usize)| {
                (channel * source.pixels() + from, (channel * strides[1 - side] + tap) as u32)
            };
            let (sources, offsets) =
                (0..source.channels).flat_map(|channel| reads.iter().map(move |read| term(channel, read))).unzip();
            Class { pixels, sources, offsets }
        };
        Self { source, target, row_stride: strides[side], classes: classes.into_iter().map(class).collect() }
    }

    pub fn run<S: Simd>(&self, simd: S, source: &[Lanes], weight: &[f32], bias: Option<&[f32]>, target: &mut [Lanes]) {
        // A small map's classes have too few pixels to fill the columns from one block.
        let together = if self.target.pixels() < 256 { COLUMNS } else { 1 };
        let tasks = target
            .par_chunks_mut(together * self.target.elements())
            .zip(source.par_chunks(together * self.source.elements()));
        let work = together * self.target.elements() * self.source.channels;
        tasks
            .with_min_len(grain(work))
            .for_each(|(target, source)| run_blocks(simd, self, source, weight, bias, target));
    }
}

#[simd]
fn run_blocks<S: Simd>(
    simd: S,
    pass: &Pass,
    source: &[Lanes],
    weight: &[f32],
    bias: Option<&[f32]>,
    target: &mut [Lanes],
) {
    let blocks = target.len() / pass.target.elements();
    for Class { pixels, sources, offsets } in &pass.classes {
        let mut scratch = Scratch::new((sources.len() + pass.target.channels) * COLUMNS);
        let (strips, results) = bytemuck::cast_slice_mut::<_, Strip>(&mut scratch).split_at_mut(sources.len());
        let mut columns = (0..blocks).flat_map(|block| {
            pixels
                .iter()
                .map(move |(to, from)| (block * pass.target.elements() + to, block * pass.source.elements() + from))
        });
        loop {
            let (mut places, mut count) = ([(0, 0); COLUMNS], 0);
            for (place, column) in places.iter_mut().zip(&mut columns) {
                (*place, count) = (column, count + 1);
            }
            if count == 0 {
                break;
            }
            for (strip, at) in strips.iter_mut().zip(sources) {
                for (lanes, (_, from)) in strip.iter_mut().zip(places) {
                    lanes.store(source[from + at].load(simd));
                }
            }
            multiply(simd, Weights { values: weight, row_stride: pass.row_stride, offsets }, strips, count, results);
            for (channel, strip) in results.iter().enumerate() {
                let bias = bias.map_or(0.0, |bias| bias[channel]);
                for (lanes, (to, _)) in strip.iter().zip(&places[..count]) {
                    target[channel * pass.target.pixels() + to].store(lanes.load(simd) + bias);
                }
            }
        }
    }
}
