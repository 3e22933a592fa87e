//! Winograd's F(4×4, 3×3), after Lavin and Gray (2016): 36 matrix products in place of 144.
//!
//! y = Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A, and so dw = Gᵀ[Σ (A dy Aᵀ) ⊙ (Bᵀ x B)]G.

use ddpipe_train::backend::{BufferId, Conv, Planes};

use super::conv::Product;
use super::{Dispatch, Lowering, Scratch};

const PLANES: usize = 36;
/// Where the polynomials are evaluated, besides infinity. These round less than 0, ±1, ±2.
const POINTS: [f64; 5] = [0.0, 0.625, -0.625, 1.5, -1.5];
/// With fewer channels, moving the transforms through memory costs more than the products save.
const FEWEST_CHANNELS: usize = 64;

type Matrix = Vec<Vec<f64>>;

/// Evaluates a polynomial of `terms` coefficients at each point: A for four.
fn evaluation(terms: i32) -> Matrix {
    let finite = POINTS.iter().map(|point| (0..terms).map(|power| point.powi(power)).collect());
    finite.chain([(1..=terms).map(|term| f64::from(term == terms)).collect()]).collect()
}

/// The points other than the nth.
fn others(n: usize) -> impl Iterator<Item = f64> {
    (0..POINTS.len()).filter(move |&other| other != n).map(|other| POINTS[other])
}

/// G: the evaluation of a kernel, over the denominators of Lagrange's polynomials.
fn weight_matrix() -> Matrix {
    let mut matrix = evaluation(3);
    for (n, point) in POINTS.iter().enumerate() {
        let denominator: f64 = others(n).map(|other| point - other).product();
        matrix[n].iter_mut().for_each(|entry| *entry /= denominator);
    }
    matrix
}

/// Bᵀ: the coefficients of the numerators of Lagrange's polynomials.
fn input_matrix() -> Matrix {
    let times = |factor: Vec<f64>, root: f64| {
        (0..6).map(|i| if i > 0 { factor[i - 1] } else { 0.0 } - root * factor[i]).collect()
    };
    (0..6).map(|n| others(n).fold(vec![1.0, 0.0, 0.0, 0.0, 0.0, 0.0], times)).collect()
}

fn transpose(matrix: Matrix) -> Matrix {
    (0..matrix[0].len()).map(|column| matrix.iter().map(|row| row[column]).collect()).collect()
}

/// An image's 4×4 tiles, as if they were its pixels.
fn tiled(planes: Planes) -> Planes {
    Planes { height: planes.height.div_ceil(4), width: planes.width.div_ceil(4), ..planes }
}

fn pairs(conv: &Conv) -> usize {
    conv.input.channels * conv.output.channels
}

impl Lowering {
    pub(super) fn suits_winograd(&self, conv: &Conv) -> bool {
        let Conv { input, output, kernel, stride, padding } = *conv;
        let tiles = tiled(input).pixels();
        let largest = (input.channels.max(output.channels) * tiles * self.batch()).max(pairs(conv));
        (kernel, stride, padding) == ([3, 3], 1, 1)
            && input.channels.min(output.channels) >= FEWEST_CHANNELS
            && input.pixels() >= 9 * tiles
            && 4 * PLANES * largest <= self.target.binding_bytes
    }

    fn products(&self, conv: &Conv, transposed: bool) -> Product {
        let pointwise =
            Conv { input: tiled(conv.input), output: tiled(conv.output), kernel: [1, 1], stride: 1, padding: 0 };
        Product::new(&pointwise, transposed, PLANES, self.quads)
    }

    /// A dispatch with a thread for each tile of each example, and how many those are.
    fn over_tiles(&self, template: &'static str, planes: Planes, matrix: Matrix) -> (Dispatch, usize) {
        let (tiles, batch) = (tiled(planes), self.batch());
        let dispatch = Dispatch::covering(template, tiles.elements() * batch)
            .with([("HEIGHT", planes.height), ("WIDTH", planes.width), ("BATCH", batch)])
            .with([("DOWN", tiles.height), ("ACROSS", tiles.width)])
            .with([("matrix", matrix)]);
        (dispatch, tiles.elements() * batch)
    }

    fn transform_tiles(&mut self, planes: Planes, matrix: Matrix, padding: usize, source: BufferId, result: BufferId) {
        let (dispatch, items) = self.over_tiles("winograd_tiles", planes, matrix);
        let dispatch = dispatch.with([("PADDING", padding)]).floats("source", source, planes.elements() * self.batch());
        self.dispatches.push(dispatch.floats("result", result, PLANES * items));
    }

    pub(super) fn winograd(
        &mut self,
        conv: &Conv,
        transposed: bool,
        source: BufferId,
        weight: BufferId,
        bias: Option<BufferId>,
        result: BufferId,
    ) {
        let [left, right, products] = [Scratch::Left, Scratch::Right, Scratch::Products].map(|name| self.scratch(name));
        let (from, to) = if transposed { (conv.output, conv.input) } else { (conv.input, conv.output) };
        let mut matrix = weight_matrix();
        if transposed {
            matrix.iter_mut().for_each(|row| row.reverse());
        }
        let weights = Dispatch::covering("winograd_weights", pairs(conv)).with([("matrix", matrix)]);
        self.dispatches.push(weights.floats("weight", weight, 9 * pairs(conv)).floats(
            "result",
            left,
            PLANES * pairs(conv),
        ));
        self.transform_tiles(from, input_matrix(), 1, source, right);
        self.product(self.products(conv, transposed), right, left, None, products);

        let (image, items) = self.over_tiles("winograd_image", to, transpose(evaluation(4)));
        let image = image.with([("BIAS", bias.is_some())]).floats("source", products, PLANES * items);
        let image =
            image.floats_if_any("bias", bias, to.channels).floats("result", result, to.elements() * self.batch());
        self.dispatches.push(image);
    }

    pub(super) fn winograd_weight_gradient(&mut self, conv: &Conv, x: BufferId, dy: BufferId, result: BufferId) {
        // The same tensors share the same buffers as in the forward pass, which keeps those small.
        let [sums, inputs, gradients] =
            [Scratch::Left, Scratch::Right, Scratch::Products].map(|name| self.scratch(name));
        self.transform_tiles(conv.input, input_matrix(), 1, x, inputs);
        self.transform_tiles(conv.output, evaluation(4), 0, dy, gradients);
        self.product_gradient(self.products(conv, false), inputs, gradients, sums);
        let kernels =
            Dispatch::covering("winograd_weight_gradient", pairs(conv)).with([("matrix", transpose(weight_matrix()))]);
        self.dispatches.push(kernels.floats("source", sums, PLANES * pairs(conv)).floats(
            "result",
            result,
            9 * pairs(conv),
        ));
    }
}
