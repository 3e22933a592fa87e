//! Tile shapes for the two convolution shaders. All fit WebGPU's default limits.

use super::conv::Product;

/// Floats of workgroup memory.
const WORKGROUP_FLOATS: usize = 4096;
/// Rows of a kernel up to this width are unrolled, and strides up to this one.
const WIDEST_SPAN: usize = 5;
const LONGEST_STRIDE: usize = 2;
/// Bounds a thread's loop, for accuracy and for software adapters, which cap its iterations.
const MOST_ROUNDS: usize = 4096;

/// How many taps of a kernel's row share their loads.
fn span(product: &Product) -> Option<usize> {
    Some(product.conv.kernel[1]).filter(|&width| width <= WIDEST_SPAN && product.conv.stride <= LONGEST_STRIDE)
}

/// The largest power of two up to `most` that covers `size` with at most an eighth to spare.
fn snug(size: usize, least: usize, most: usize) -> usize {
    let mut tile = most;
    while tile > least && 8 * size.next_multiple_of(tile) > 9 * size {
        tile /= 2;
    }
    tile
}

/// See `shaders/conv.wgsl`.
#[derive(Clone, Copy, Debug)]
pub struct ProductTiles {
    pub channels: usize,
    pub pixels: usize,
    pub span: usize,
    pub bands: usize,
    pub columns: usize,
    pub ahead: usize,
    pub splits: usize,
    /// Whether it also sums its result for batch norm.
    pub moments: bool,
}

impl ProductTiles {
    pub fn choose(product: &Product) -> Self {
        let (output, unrolled) = (product.conv.output, span(product));
        let span = unrolled.unwrap_or(1);
        let pixels = if unrolled.is_some() { snug(output.width, 1, 2) } else { 1 };
        let pixels = if product.transposed && unrolled.is_some() { pixels.max(product.conv.stride) } else { pixels };
        let channels = snug(output.channels, 4, 16 / pixels);
        let bands = snug(output.channels.div_ceil(channels), 1, 4);
        let columns = product.columns(pixels).next_power_of_two().min(128 / bands).max(32);
        let lines = product.depth() / span;
        let threads = product.matrices * product.columns(pixels) * output.channels.div_ceil(channels);
        let splits = (4096 / threads).min(lines / 32).max(lines.div_ceil(MOST_ROUNDS));
        Self { channels, pixels, span, bands, columns, ahead: if span == 1 { 4 } else { 2 }, splits, moments: false }
    }

    /// How many lines of weights a workgroup can hold.
    pub fn most_depth(&self) -> usize {
        let for_moments = if self.moments { self.bands * (12 * self.columns + self.channels) } else { 0 };
        (WORKGROUP_FLOATS - for_moments) / (self.bands * self.channels * self.span * self.ahead) * self.ahead
    }
}

/// See `shaders/conv_weight_gradient.wgsl`.
#[derive(Clone, Copy, Debug)]
pub struct GradientTiles {
    pub channels: usize,
    pub lines: usize,
    pub pixels: usize,
    pub span: usize,
    pub bands: usize,
    pub line_bands: usize,
    pub lanes: usize,
    pub run: usize,
    pub rounds: usize,
}

impl GradientTiles {
    pub fn choose(product: &Product) -> Self {
        let (output, span) = (product.conv.output, span(product).unwrap_or(1));
        let pixels = if span > 1 { snug(output.width, 1, 4) } else { 1 };
        let channels = snug(output.channels, 2, 8);
        let lines = if span == 3 { 3 } else { 8 / span }.min(product.depth() / span);
        let (all_bands, all_line_bands) =
            (output.channels.div_ceil(channels), (product.depth() / span).div_ceil(lines));
        let bands = snug(all_bands, 1, 4);
        let line_bands = snug(all_line_bands, 1, 16 / bands);
        let items = product.columns(pixels);
        let lanes = (128 / (bands * line_bands)).min(32).min(items.next_power_of_two());
        let run = if product.quads.is_multiple_of(8) { 8 } else { product.quads };
        let threads = product.matrices * all_bands * all_line_bands * lanes;
        let splits = (65_536 / threads).min(items / (lanes * 8)).max(items.div_ceil(lanes * MOST_ROUNDS));
        Self { channels, lines, pixels, span, bands, line_bands, lanes, run, rounds: items.div_ceil(lanes * splits) }
    }
}

/// See `shaders/pointwise_weight_gradient.wgsl`. Pairs are down and across.
#[derive(Clone, Copy, Debug)]
pub struct PointwiseTiles {
    pub threads: [usize; 2],
    pub sums: [usize; 2],
    pub depth: usize,
    pub stages: usize,
}

impl PointwiseTiles {
    pub fn choose(product: &Product) -> Self {
        let (height, width) = (product.conv.output.channels, product.conv.input.channels);
        let columns = snug(width, 16, 64);
        let rows = snug(height, 16, 2 * columns);
        let bands = (rows / 8).max(8);
        let line_bands = (columns / 8).max(8);
        let depth = if rows + columns > 128 { 4 } else { 8 };
        let items = product.columns(1);
        let threads = product.matrices * height.div_ceil(rows) * width.div_ceil(columns) * bands * line_bands;
        let splits = (65_536 / threads).min(items / 64).max(items.div_ceil(MOST_ROUNDS));
        Self {
            threads: [bands, line_bands],
            sums: [rows / bands, columns / line_bands],
            depth,
            stages: items.div_ceil(depth * splits),
        }
    }
}
