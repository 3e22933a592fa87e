//! The tensor language in plain `f64`: slow, but exact enough to take finite differences of.

use std::collections::HashMap;

use crate::graph::{Binary, Op, Reduction, Shape, Tensor, Unary};
use crate::{Error, Result};

/// A moment of training, at which tensors have values. All values are row-major, an example at a time.
#[derive(Clone, Default)]
pub struct Point {
    /// By name.
    pub parameters: HashMap<String, Vec<f64>>,
    /// The same before training.
    pub initial: HashMap<String, Vec<f64>>,
    /// The size of the batch.
    pub examples: usize,
    pub inputs: Vec<f64>,
    pub targets: Vec<f64>,
    pub step: f64,
    pub rate: f64,
}

type Operand<'a> = (&'a Shape, &'a [f64]);

impl Point {
    /// Gives a parameter its values.
    pub fn with(mut self, parameter: &str, values: impl Into<Vec<f64>>) -> Self {
        self.parameters.insert(parameter.to_owned(), values.into());
        self
    }

    /// A tensor's values here. Random numbers have none, and a kernel has its equivalent's.
    pub fn evaluate(&self, tensor: &Tensor) -> Result<Vec<f64>> {
        tensor.check()?;
        let mut known: HashMap<&Tensor, Vec<f64>> = HashMap::new();
        for tensor in Tensor::in_order([tensor]) {
            let inputs: Vec<Operand> = tensor.inputs().iter().map(|input| (input.shape(), &known[input][..])).collect();
            let count = self.count(tensor.shape());
            let values = self.compute(tensor.op(), tensor.shape(), &inputs);
            let values = values.filter(|values| count > 0 && values.len() == count);
            let lacking = || Error::input(format!("the point has no values that fit {:?}", tensor.op()));
            known.insert(tensor, values.ok_or_else(lacking)?);
        }
        Ok(known.remove(tensor).unwrap_or_default())
    }

    fn count(&self, shape: &Shape) -> usize {
        shape.elements() * if shape.batched { self.examples } else { 1 }
    }

    /// For each value of the shape `whole`, the place of the one of `part` that is broadcast to it.
    fn places(&self, part: &Shape, whole: &Shape) -> Vec<usize> {
        let batch = if whole.batched { self.examples } else { 1 };
        let mut places: Vec<usize> = (0..batch).map(|example| example * usize::from(part.batched)).collect();
        for (own, &size) in part.padded(whole.dims.len()).into_iter().zip(&whole.dims) {
            places = places.iter().flat_map(|place| (0..size).map(move |index| place * own + index % own)).collect();
        }
        places
    }

    fn spread<'a>(&self, (own, values): Operand<'a>, shape: &Shape) -> impl Iterator<Item = f64> + use<'a> {
        self.places(own, shape).into_iter().map(|place| values[place])
    }

    fn compute(&self, op: &Op, shape: &Shape, inputs: &[Operand]) -> Option<Vec<f64>> {
        let spread = |input: usize| self.spread(inputs[input], shape);
        Some(match op {
            Op::Input(_) => self.inputs.clone(),
            Op::Targets(_) => self.targets.clone(),
            Op::Parameter { name, .. } => self.parameters.get(name)?.clone(),
            Op::Initial { name, .. } => self.initial.get(name)?.clone(),
            Op::Constant(value) => vec![*value],
            Op::Step => vec![self.step],
            Op::Rate => vec![self.rate],
            Op::BatchSize => vec![self.examples as f64],
            Op::Index { dims, axis } => {
                let inner: usize = dims[axis + 1..].iter().product();
                (0..shape.elements()).map(|place| (place / inner % dims[*axis]) as f64).collect()
            }
            Op::Unary(op) => inputs[0].1.iter().map(|&x| unary(*op, x)).collect(),
            Op::Binary(op) => spread(0).zip(spread(1)).map(|(a, b)| binary(*op, a, b)).collect(),
            Op::Select => {
                spread(0).zip(spread(1).zip(spread(2))).map(|(test, (a, b))| if test != 0.0 { a } else { b }).collect()
            }
            Op::IfTraining | Op::Detach | Op::Reshape(_) => inputs[0].1.to_vec(),
            Op::Reduce { reduction, .. } => self.reduce(*reduction, inputs[0], shape),
            Op::Conv { stride, padding } => self.conv(inputs, *stride, *padding, shape),
            Op::BatchNorm { epsilon, .. } => self.batch_norm(inputs, *epsilon),
            Op::MaxPool { window } => self.max_pool(inputs[0], *window, shape),
            Op::Wgsl(_) => inputs.get(2)?.1.to_vec(),
            Op::Uniform(_) | Op::Host { .. } => return None,
        })
    }

    fn reduce(&self, reduction: Reduction, (whole, values): Operand, shape: &Shape) -> Vec<f64> {
        let (start, op) = match reduction {
            Reduction::Sum => (0.0, Binary::Add),
            Reduction::Max => (f64::NEG_INFINITY, Binary::Maximum),
        };
        let mut totals = vec![start; self.count(shape)];
        for (place, &value) in self.places(shape, whole).into_iter().zip(values) {
            totals[place] = binary(op, totals[place], value);
        }
        totals
    }

    fn batch_norm(&self, inputs: &[Operand], epsilon: f64) -> Vec<f64> {
        let ((shape, x), weight, bias) = (inputs[0], inputs[1].1, inputs[2].1);
        let channels = Shape::single(&[weight.len(), 1, 1][..shape.dims.len()]);
        let mean = |values: &[f64]| {
            let sums = self.reduce(Reduction::Sum, (shape, values), &channels);
            Vec::from_iter(sums.iter().map(|sum| sum * weight.len() as f64 / x.len() as f64))
        };
        let (places, means) = (self.places(&channels, shape), mean(x));
        let centred = || x.iter().zip(&places).map(|(x, &channel)| (x - means[channel], channel));
        let variances = mean(&Vec::from_iter(centred().map(|(x, _)| x * x)));
        centred()
            .map(|(x, channel)| x / (variances[channel] + epsilon).sqrt() * weight[channel] + bias[channel])
            .collect()
    }

    /// Each value's example, channel, row and column, in a batch of images.
    fn pixels(&self, shape: &Shape) -> impl Iterator<Item = [usize; 4]> + use<> {
        let [channels, height, width] = last(shape);
        (0..self.count(shape)).map(move |place| {
            let plane = place / (height * width);
            [plane / channels, plane % channels, place / width % height, place % width]
        })
    }

    fn conv(&self, inputs: &[Operand], stride: usize, padding: usize, shape: &Shape) -> Vec<f64> {
        let ((images, x), (kernel, weights)) = (inputs[0], inputs[1]);
        let ([channels, height, width], [_, rows, columns]) = (last(images), last(kernel));
        let output = |[example, filter, top, left]: [usize; 4]| {
            let mut sum = inputs.get(2).map_or(0.0, |(_, bias)| bias[filter]);
            for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
                let [down, across] = [top * stride + row, left * stride + column].map(|at| at.wrapping_sub(padding));
                for channel in (0..channels).filter(|_| down < height && across < width) {
                    sum += x[((example * channels + channel) * height + down) * width + across]
                        * weights[((filter * channels + channel) * rows + row) * columns + column];
                }
            }
            sum
        };
        self.pixels(shape).map(output).collect()
    }

    fn max_pool(&self, (images, x): Operand, [rows, columns]: [usize; 2], shape: &Shape) -> Vec<f64> {
        let [channels, height, width] = last(images);
        let output = |[example, channel, top, left]: [usize; 4]| {
            let corner = ((example * channels + channel) * height + top * rows) * width + left * columns;
            let window = (0..rows).flat_map(|row| &x[corner + row * width..][..columns]);
            window.copied().fold(f64::NEG_INFINITY, f64::max)
        };
        self.pixels(shape).map(output).collect()
    }
}

/// The last three dimensions.
fn last(shape: &Shape) -> [usize; 3] {
    shape.dims.last_chunk().copied().unwrap_or_default()
}

/// What an operation makes of one number.
pub fn unary(op: Unary, x: f64) -> f64 {
    match op {
        Unary::Negate => -x,
        Unary::Abs => x.abs(),
        Unary::Sign => f64::from(x > 0.0) - f64::from(x < 0.0),
        Unary::Sqrt => x.sqrt(),
        Unary::Exp => x.exp(),
        Unary::Log => x.ln(),
        Unary::Relu => x.max(0.0),
        Unary::Tanh => x.tanh(),
        Unary::Sigmoid => 1.0 / (1.0 + (-x).exp()),
    }
}

/// What an operation makes of two numbers.
pub fn binary(op: Binary, a: f64, b: f64) -> f64 {
    match op {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::Maximum => a.max(b),
        Binary::Less => f64::from(a < b),
        Binary::Equal => f64::from(a == b),
    }
}
