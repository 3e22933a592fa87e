//! The three passes of a convolution.

use ddpipe_train::backend::{BufferId, Conv, Planes};

use super::tiles::{GradientTiles, PointwiseTiles, ProductTiles};
use super::{Dispatch, Lowering, Scratch};
use crate::shader::Element::{Float, Vector};

/// Convolutions of one shape, side by side in their buffers.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// Its `input` is what is read, and its `output` what is written, even when transposed.
    pub conv: Conv,
    pub transposed: bool,
    pub matrices: usize,
    pub quads: usize,
}

fn is_pointwise(conv: &Conv) -> bool {
    conv.taps() == 1 && conv.stride == 1 && conv.padding == 0
}

impl Product {
    pub fn new(conv: &Conv, transposed: bool, matrices: usize, quads: usize) -> Self {
        let mut conv = if transposed { Conv { input: conv.output, output: conv.input, ..*conv } } else { *conv };
        if is_pointwise(&conv) {
            // Pixels don't mix, so strips may run on from row to row.
            let flat = |planes: Planes| Planes { height: 1, width: planes.pixels(), ..planes };
            conv = Conv { input: flat(conv.input), output: flat(conv.output), ..conv };
        }
        Self { conv, transposed, matrices, quads }
    }

    /// How many taps the sum for one output has.
    pub fn depth(&self) -> usize {
        self.conv.input.channels * self.conv.taps()
    }

    /// How many threads' worth of pixels and examples there are, in strips of `pixels`.
    pub fn columns(&self, pixels: usize) -> usize {
        self.conv.output.height * self.conv.output.width.div_ceil(pixels) * self.quads
    }

    fn weights(&self) -> usize {
        self.matrices * self.conv.output.channels * self.depth()
    }

    fn vectors(&self, planes: Planes) -> usize {
        self.matrices * planes.elements() * self.quads
    }

    /// Describes strips of `pixels` pixels, summed in lines of `span` taps, and binds the source.
    fn reading(&self, dispatch: Dispatch, pixels: usize, span: usize, source: BufferId) -> Dispatch {
        let Conv { input, output, kernel, stride, padding } = self.conv;
        let strips = output.width.div_ceil(pixels);
        let [step, padding, last_x, last_tap, reach] =
            [stride, padding, (strips - 1) * pixels, kernel[1] - span, span - 1].map(|n| n as i64);
        // A transposed strip's loads start this many taps back, which is on a pixel of the source.
        let back = if self.transposed && pixels.is_multiple_of(stride) && span == kernel[1] {
            reach - (reach - padding).rem_euclid(step)
        } else {
            0
        };
        let [leftmost, rightmost, loads] = if self.transposed {
            [
                (padding - back - last_tap) / step,
                (last_x + padding - back) / step,
                (pixels as i64 - 1 + back) / step + 1,
            ]
        } else {
            [-padding, last_x * step + last_tap - padding, (pixels as i64 - 1) * step + reach + 1]
        };
        dispatch
            .with([("SOURCE_CHANNELS", input.channels), ("SOURCE_HEIGHT", input.height), ("SOURCE_WIDTH", input.width)])
            .with([("CHANNELS", output.channels), ("HEIGHT", output.height), ("WIDTH", output.width)])
            .with([
                ("KERNEL_HEIGHT", kernel[0]),
                ("KERNEL_WIDTH", kernel[1]),
                ("MATRICES", self.matrices),
                ("QUADS", self.quads),
            ])
            .with([("PIXELS", pixels), ("STRIPS", strips), ("SPAN", span), ("LINES", self.depth() / span)])
            .with([("TRANSPOSED", self.transposed)])
            .with([("STRIDE", step), ("PADDING", padding), ("BACK", back)])
            .with([("LEFTMOST", leftmost), ("RIGHTMOST", rightmost), ("LOADS", loads)])
            .vectors("source", source, self.vectors(input))
    }

    /// A dispatch of `conv.wgsl` with its inputs bound, and how many splits it writes.
    fn dispatch(
        &self,
        tiles: ProductTiles,
        source: BufferId,
        weight: BufferId,
        bias: Option<BufferId>,
    ) -> (Dispatch, usize) {
        let output = self.conv.output;
        let channel_blocks = output.channels.div_ceil(tiles.bands * tiles.channels);
        let column_blocks = self.columns(tiles.pixels).div_ceil(tiles.columns);
        let lines = self.depth() / tiles.span;
        let stages = lines.div_ceil(tiles.splits).div_ceil(tiles.most_depth());
        let depth = lines.div_ceil(tiles.splits * stages).next_multiple_of(tiles.ahead);
        let splits = lines.div_ceil(stages * depth);

        let groups = splits * self.matrices * column_blocks * channel_blocks;
        let dispatch = Dispatch::new("conv", groups, tiles.bands * tiles.columns)
            .with([
                ("TILE", tiles.channels),
                ("BANDS", tiles.bands),
                ("COLUMNS", tiles.columns),
                ("AHEAD", tiles.ahead),
            ])
            .with([("DEPTH", depth), ("STAGES", stages), ("SPLITS", splits)])
            .with([("CHANNEL_BLOCKS", channel_blocks), ("COLUMN_BLOCKS", column_blocks)])
            .with([("MOMENTS", tiles.moments), ("BIAS", bias.is_some())]);
        let dispatch = self
            .reading(dispatch, tiles.pixels, tiles.span, source)
            .floats("weight", weight, self.weights())
            .floats_if_any("bias", bias, output.channels);
        (dispatch, splits)
    }
}

impl Lowering {
    pub(super) fn conv(&mut self, conv: &Conv, x: BufferId, weight: BufferId, bias: Option<BufferId>, y: BufferId) {
        if self.suits_winograd(conv) {
            self.winograd(conv, false, x, weight, bias, y);
        } else {
            self.product(Product::new(conv, false, 1, self.quads), x, weight, bias, y);
        }
    }

    /// Lowers a convolution and the moments of its result, if it is direct, and says whether it was.
    pub(super) fn conv_with_moments(
        &mut self,
        conv: &Conv,
        reads: &[BufferId],
        y: BufferId,
        moments: BufferId,
    ) -> bool {
        let (&[x, weight] | &[x, weight, _]) = reads else { return false };
        let product = Product::new(conv, false, 1, self.quads);
        let tiles = ProductTiles::choose(&product);
        // Split sums aren't whole until a later dispatch.
        if tiles.splits > 1 || self.suits_winograd(conv) {
            return false;
        }
        let parts = product.columns(tiles.pixels).div_ceil(tiles.columns);
        let dispatch = product
            .dispatch(ProductTiles { moments: true, ..tiles }, x, weight, reads.get(2).copied())
            .0
            .vectors("parts", self.scratch(Scratch::Parts), conv.output.channels * parts)
            .vectors("result", y, product.vectors(conv.output));
        self.dispatches.push(dispatch.outputs(2));
        self.moments_from_parts(&conv.output, y, parts, moments);
        true
    }

    pub(super) fn conv_input_gradient(&mut self, conv: &Conv, dy: BufferId, weight: BufferId, dx: BufferId) {
        if self.suits_winograd(conv) {
            self.winograd(conv, true, dy, weight, None, dx);
        } else {
            self.product(Product::new(conv, true, 1, self.quads), dy, weight, None, dx);
        }
    }

    pub(super) fn conv_weight_gradient(&mut self, conv: &Conv, x: BufferId, dy: BufferId, result: BufferId) {
        if self.suits_winograd(conv) {
            self.winograd_weight_gradient(conv, x, dy, result);
        } else {
            self.product_gradient(Product::new(conv, false, 1, self.quads), x, dy, result);
        }
    }

    pub(super) fn product(
        &mut self,
        product: Product,
        source: BufferId,
        weight: BufferId,
        bias: Option<BufferId>,
        result: BufferId,
    ) {
        let (dispatch, splits) = product.dispatch(ProductTiles::choose(&product), source, weight, bias);
        self.summed(dispatch, Vector, splits, product.vectors(product.conv.output), result);
    }

    pub(super) fn product_gradient(&mut self, product: Product, x: BufferId, dy: BufferId, result: BufferId) {
        if is_pointwise(&product.conv) {
            return self.pointwise_gradient(product, x, dy, result);
        }
        let tiles = GradientTiles::choose(&product);
        let output = product.conv.output;
        let channel_blocks = output.channels.div_ceil(tiles.bands * tiles.channels);
        let line_blocks = (product.depth() / tiles.span).div_ceil(tiles.line_bands * tiles.lines);
        let splits = product.columns(tiles.pixels).div_ceil(tiles.lanes * tiles.rounds);

        let groups = splits * product.matrices * channel_blocks * line_blocks;
        let dispatch = Dispatch::new("conv_weight_gradient", groups, tiles.bands * tiles.line_bands * tiles.lanes)
            .with([("TILE", tiles.channels), ("TILE_LINES", tiles.lines), ("LANES", tiles.lanes), ("RUN", tiles.run)])
            .with([("BANDS", tiles.bands), ("LINE_BANDS", tiles.line_bands), ("ROUNDS", tiles.rounds)])
            .with([("CHANNEL_BLOCKS", channel_blocks), ("LINE_BLOCKS", line_blocks)]);
        let dispatch =
            product.reading(dispatch, tiles.pixels, tiles.span, x).vectors("dy", dy, product.vectors(output));
        self.summed(dispatch, Float, splits, product.weights(), result);
    }

    fn pointwise_gradient(&mut self, product: Product, x: BufferId, dy: BufferId, result: BufferId) {
        let PointwiseTiles { threads, sums, depth, stages } = PointwiseTiles::choose(&product);
        let (Conv { input, output, .. }, items) = (product.conv, product.columns(1));
        let blocks = [output.channels.div_ceil(threads[0] * sums[0]), input.channels.div_ceil(threads[1] * sums[1])];
        let splits = items.div_ceil(stages * depth);

        let groups = splits * product.matrices * blocks[0] * blocks[1];
        let dispatch = Dispatch::new("pointwise_weight_gradient", groups, threads[0] * threads[1])
            .with([("SOURCE_CHANNELS", input.channels), ("CHANNELS", output.channels), ("ITEMS", items)])
            .with([("DOWN", threads[0]), ("ACROSS", threads[1]), ("TILE_DOWN", sums[0]), ("TILE_ACROSS", sums[1])])
            .with([("BLOCKS_DOWN", blocks[0]), ("BLOCKS_ACROSS", blocks[1]), ("MATRICES", product.matrices)])
            .with([("DEPTH", depth), ("STAGES", stages), ("SPLITS", splits)])
            .vectors("source", x, product.vectors(input))
            .vectors("dy", dy, product.vectors(output));
        self.summed(dispatch, Float, splits, product.weights(), result);
    }
}
