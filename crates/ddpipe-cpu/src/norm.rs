//! Batch norm, ReLU and max-pooling in one pass, and their gradients.

use ddpipe_train::backend::{Norm, Planes};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rayon::prelude::*;

use crate::lanes::{LANES, Lanes, Vector, floats, grain, occupied, splat};

/// Calls an inlined function with the usual windows as constants, so that its loops unroll.
macro_rules! with_window {
    ($norm:expr, $window:ident => $call:expr) => {
        match $norm.window {
            [1, 1] => {
                let $window = [1, 1];
                $call
            }
            [2, 2] => {
                let $window = [2, 2];
                $call
            }
            $window => $call,
        }
    };
}

/// Fills a `[2, channels]` result, a channel at a time.
fn per_channel(planes: &Planes, blocks: usize, result: &mut [f32], pair: impl Fn(usize) -> (f32, f32) + Sync) {
    let (firsts, seconds) = result[..2 * planes.channels].split_at_mut(planes.channels);
    let channels = firsts.par_iter_mut().zip(seconds).enumerate().with_min_len(grain(blocks * planes.pixels()));
    channels.for_each(|(channel, (first, second))| (*first, *second) = pair(channel));
}

/// One channel of one block.
#[inline(always)]
fn plane<'a>(tensor: &'a [Lanes], planes: &Planes, block: usize, channel: usize) -> &'a [Lanes] {
    &tensor[(block * planes.channels + channel) * planes.pixels()..][..planes.pixels()]
}

pub fn moments<S: Simd>(simd: S, planes: &Planes, x: &[Lanes], examples: usize, result: &mut [f32]) {
    per_channel(planes, examples.div_ceil(LANES), result, |channel| {
        channel_moments(simd, planes, x, examples, channel)
    });
}

#[simd]
fn channel_moments<S: Simd>(simd: S, planes: &Planes, x: &[Lanes], examples: usize, channel: usize) -> (f32, f32) {
    // Sums are taken about a rough mean, so that the variance doesn't cancel.
    let middle = plane(x, planes, 0, channel)[planes.height / 2 * planes.width + planes.width / 2];
    let centre = middle.load(simd).reduce_sum() / examples.min(LANES) as f32;
    let zero = splat(simd, 0.0);
    let (mut sum, mut squares) = (zero, zero);
    for block in 0..examples.div_ceil(LANES) {
        let mut partial = [(zero, zero); 4];
        for pixels in plane(x, planes, block, channel).chunks(4) {
            for (pixel, (sum, squares)) in pixels.iter().zip(&mut partial) {
                let offset = pixel.load(simd) - centre;
                (*sum, *squares) = (*sum + offset, offset.mul_add(offset, *squares));
            }
        }
        let ([a, b, c, d], keep) = (partial, occupied(simd, block, examples));
        sum += keep.select((a.0 + b.0) + (c.0 + d.0), zero);
        squares += keep.select((a.1 + b.1) + (c.1 + d.1), zero);
    }
    let count = (examples * planes.pixels()) as f32;
    let offset = sum.reduce_sum() / count;
    let variance = squares.reduce_sum() / count - offset * offset;
    (centre + offset, if variance < 0.0 { 0.0 } else { variance })
}

/// What one channel does to its elements.
#[derive(Clone, Copy)]
struct Channel {
    mean: f32,
    inverse_deviation: f32,
    scale: f32,
    bias: f32,
    /// Results don't fall below this.
    floor: f32,
}

impl Channel {
    /// `parameters` are the moments, the weight and the bias.
    #[inline(always)]
    fn new(norm: &Norm, parameters: &[&[Lanes]], channel: usize) -> Self {
        let floor = if norm.relu { 0.0 } else { f32::NEG_INFINITY };
        let Some(epsilon) = norm.epsilon else {
            return Self { mean: 0.0, inverse_deviation: 1.0, scale: 1.0, bias: 0.0, floor };
        };
        let (moments, weight, bias) = (floats(parameters[0]), floats(parameters[1]), floats(parameters[2]));
        let inverse_deviation = (moments[norm.input.channels + channel] + epsilon).sqrt().recip();
        Self {
            mean: moments[channel],
            inverse_deviation,
            scale: weight[channel] * inverse_deviation,
            bias: bias[channel],
            floor,
        }
    }

    /// An element less the mean, and normalised.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, x: &Lanes) -> (Vector<S>, Vector<S>) {
        let centred = x.load(simd) - self.mean;
        (centred, centred.mul_add(self.scale, self.bias))
    }

    /// The same for the first largest of the window that starts `x`.
    #[inline(always)]
    fn largest<S: Simd>(&self, simd: S, x: &[Lanes], width: usize, window: [usize; 2]) -> (Vector<S>, Vector<S>) {
        let (mut centred, mut largest) = self.apply(simd, &x[0]);
        for row in 0..window[0] {
            for element in &x[row * width..][usize::from(row == 0)..window[1]] {
                let (other_centred, other) = self.apply(simd, element);
                centred = other.simd_gt(largest).select(other_centred, centred);
                largest = largest.max(other);
            }
        }
        (centred, largest)
    }

    /// The gradient that gets back through the ReLU.
    #[inline(always)]
    fn passed<S: Simd>(&self, simd: S, largest: Vector<S>, dy: &Lanes) -> Vector<S> {
        largest.simd_gt(self.floor).select(dy.load(simd), splat(simd, 0.0))
    }
}

/// Visits each window with its place in the output and the place of its first element.
#[inline(always)]
fn each_window(input: &Planes, window: [usize; 2], mut visit: impl FnMut(usize, usize)) {
    let (rows, columns) = (input.height / window[0], input.width / window[1]);
    for row in 0..rows {
        for column in 0..columns {
            visit(row * columns + column, row * window[0] * input.width + column * window[1]);
        }
    }
}

pub fn forward<S: Simd>(simd: S, norm: &Norm, reads: &[&[Lanes]], y: &mut [Lanes]) {
    let blocks = y.par_chunks_mut(norm.output().elements()).enumerate().with_min_len(grain(norm.input.elements()));
    blocks.for_each(|(block, y)| forward_block(simd, norm, reads, block, y));
}

#[simd]
fn forward_block<S: Simd>(simd: S, norm: &Norm, reads: &[&[Lanes]], block: usize, y: &mut [Lanes]) {
    let input = norm.input;
    for (index, y) in y.chunks_mut(norm.output().pixels()).enumerate() {
        let (channel, x) = (Channel::new(norm, &reads[1..], index), plane(reads[0], &input, block, index));
        with_window!(norm, window => each_window(&input, window, #[inline(always)] |place, first| {
            y[place].store(channel.largest(simd, &x[first..], input.width, window).1.max(channel.floor));
        }));
    }
}

pub fn sums<S: Simd>(simd: S, norm: &Norm, reads: &[&[Lanes]], blocks: usize, result: &mut [f32]) {
    let output = norm.output();
    per_channel(&norm.input, blocks, result, |channel| channel_sums(simd, norm, &output, reads, blocks, channel));
}

#[simd]
fn channel_sums<S: Simd>(
    simd: S,
    norm: &Norm,
    output: &Planes,
    reads: &[&[Lanes]],
    blocks: usize,
    index: usize,
) -> (f32, f32) {
    let (input, channel, zero) = (norm.input, Channel::new(norm, &reads[2..], index), splat(simd, 0.0));
    let (mut total, mut weighted_total) = (zero, zero);
    for block in 0..blocks {
        let (x, dy) = (plane(reads[0], &input, block, index), plane(reads[1], output, block, index));
        let (mut sum, mut weighted) = (zero, zero);
        with_window!(norm, window => each_window(&input, window, #[inline(always)] |place, first| {
            let (centred, largest) = channel.largest(simd, &x[first..], input.width, window);
            let passed = channel.passed(simd, largest, &dy[place]);
            (sum, weighted) = (sum + passed, passed.mul_add(centred, weighted));
        }));
        (total, weighted_total) = (total + sum, weighted_total + weighted);
    }
    (total.reduce_sum(), weighted_total.reduce_sum() * channel.inverse_deviation)
}

pub fn gradient<S: Simd>(simd: S, norm: &Norm, reads: &[&[Lanes]], examples: usize, dx: &mut [Lanes]) {
    let blocks = dx.par_chunks_mut(norm.input.elements()).enumerate().with_min_len(grain(norm.input.elements()));
    blocks.for_each(|(block, dx)| gradient_block(simd, norm, reads, examples, block, dx));
}

#[simd]
fn gradient_block<S: Simd>(simd: S, norm: &Norm, reads: &[&[Lanes]], examples: usize, block: usize, dx: &mut [Lanes]) {
    let (input, output, zero) = (norm.input, norm.output(), splat(simd, 0.0));
    let has_leftovers = output.pixels() * norm.window[0] * norm.window[1] < input.pixels();
    let share = ((examples * input.pixels()) as f32).recip();
    for (index, dx) in dx.chunks_mut(input.pixels()).enumerate() {
        let channel = Channel::new(norm, &reads[2..], index);
        let (x, dy) = (plane(reads[0], &input, block, index), plane(reads[1], &output, block, index));
        // Through the moments, every element gets slope · (x − mean) + offset.
        let through = |place: usize| reads.get(5).map_or(0.0, |sums| -channel.scale * share * floats(sums)[place]);
        let (offset, slope) = (through(index), through(input.channels + index) * channel.inverse_deviation);
        if has_leftovers {
            for (dx, x) in dx.iter_mut().zip(x) {
                dx.store(channel.apply(simd, x).0.mul_add(slope, offset));
            }
        }
        with_window!(norm, window => each_window(&input, window, #[inline(always)] |place, first| {
            let largest = channel.largest(simd, &x[first..], input.width, window).1;
            let mut unclaimed = channel.passed(simd, largest, &dy[place]) * channel.scale;
            for row in 0..window[0] {
                let start = first + row * input.width;
                for (dx, x) in dx[start..][..window[1]].iter_mut().zip(&x[start..][..window[1]]) {
                    let (centred, value) = channel.apply(simd, x);
                    let claims = value.simd_eq(largest);
                    dx.store(centred.mul_add(slope, offset) + claims.select(unclaimed, zero));
                    unclaimed = claims.select(zero, unclaimed);
                }
            }
        }));
    }
}
