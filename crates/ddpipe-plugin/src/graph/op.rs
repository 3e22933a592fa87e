//! The operations, and the shapes that they give.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::WgslSource;

const MAX_RANK: usize = 6;
/// Keeps every index within 32 bits.
const MAX_ELEMENTS: usize = 1 << 30;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub dims: Vec<usize>,
    /// Whether there is a value of these dimensions for each example of the batch.
    pub batched: bool,
}

impl Shape {
    pub fn batched(dims: impl Into<Vec<usize>>) -> Self {
        Self { dims: dims.into(), batched: true }
    }

    pub fn single(dims: impl Into<Vec<usize>>) -> Self {
        Self { dims: dims.into(), batched: false }
    }

    /// How many numbers it holds, for each example if it is batched.
    pub fn elements(&self) -> usize {
        self.dims.iter().fold(1, |product, &size| size.saturating_mul(product))
    }

    /// Its dimensions with ones in front, as broadcasting aligns them.
    pub fn padded(&self, rank: usize) -> Vec<usize> {
        std::iter::repeat_n(1, rank - self.dims.len()).chain(self.dims.iter().copied()).collect()
    }

    fn broadcast(&self, other: &Self) -> Option<Self> {
        let rank = self.dims.len().max(other.dims.len());
        let pairs = self.padded(rank).into_iter().zip(other.padded(rank));
        let dims = pairs.map(|(a, b)| (a == b || a == 1 || b == 1).then_some(a.max(b))).collect::<Option<_>>()?;
        Some(Self { dims, batched: self.batched || other.batched })
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let batch = self.batched.then(|| "batch".to_owned());
        let sizes: Vec<_> = batch.into_iter().chain(self.dims.iter().map(usize::to_string)).collect();
        write!(f, "[{}]", sizes.join(", "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unary {
    Negate,
    Abs,
    Sign,
    /// Its gradient at zero is taken as zero, so that a norm's is PyTorch's.
    Sqrt,
    Exp,
    Log,
    Relu,
    Tanh,
    Sigmoid,
}

/// Comparisons give one or zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Maximum,
    Less,
    Equal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reduction {
    Sum,
    Max,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// The batch's inputs, augmented and normalised.
    Input(Shape),
    /// The batch's targets, with labels one-hot.
    Targets(Shape),
    Parameter {
        name: String,
        dims: Vec<usize>,
    },
    /// A parameter's value before training.
    Initial {
        name: String,
        dims: Vec<usize>,
    },
    /// Members of a sweep that differ only in these still train as one group.
    Constant(f64),
    /// The number of steps taken.
    Step,
    /// The scheduled step size.
    Rate,
    /// The number of examples in this batch.
    BatchSize,
    /// Each element's position along `axis`.
    Index {
        dims: Vec<usize>,
        axis: usize,
    },
    /// Fresh numbers in [0, 1) at each step.
    Uniform(Shape),
    Unary(Unary),
    Binary(Binary),
    /// The second input where the first is not zero, else the third.
    Select,
    /// The first input while training, and the second while evaluating.
    IfTraining,
    /// Its input, with no gradient.
    Detach,
    Reshape(Vec<usize>),
    /// Leaves `axes` with size one. With `batch`, reduces over the examples too.
    Reduce {
        reduction: Reduction,
        axes: Vec<usize>,
        batch: bool,
    },
    /// Takes images, a `[out, in, height, width]` weight, and optionally a bias.
    Conv {
        stride: usize,
        padding: usize,
    },
    /// Takes an input, then the weight, bias, running mean and running variance parameters.
    BatchNorm {
        momentum: f64,
        epsilon: f64,
    },
    /// Over windows that don't overlap; what is left over is dropped.
    MaxPool {
        window: [usize; 2],
    },
    /// A plugin's own kernel. Takes a tensor that isn't batched, a tensor with an element for each
    /// of the kernel's numbers, and optionally the result as an expression, for the CPU.
    Wgsl(WgslSource),
    /// The host's own operations, which never cross the interface.
    #[doc(hidden)]
    #[serde(skip)]
    Host {
        index: usize,
        shape: Shape,
    },
}

impl Op {
    /// The shape of its result, or why it can't take `inputs`.
    pub(super) fn shape(&self, inputs: &[&Shape]) -> Result<Shape, String> {
        let listed = || inputs.iter().map(|shape| shape.to_string()).collect::<Vec<_>>().join(" and ");
        let shape = self.infer(inputs).ok_or_else(|| format!("{self:?} can't take {}", listed()))?;
        if shape.elements() == 0 {
            return Err(format!("{self:?} leaves nothing of {}", listed()));
        }
        if shape.elements() > MAX_ELEMENTS || shape.dims.len() > MAX_RANK {
            return Err(format!(
                "a tensor of shape {shape} is past the limit of 2³⁰ elements in {MAX_RANK} dimensions"
            ));
        }
        Ok(shape)
    }

    fn infer(&self, inputs: &[&Shape]) -> Option<Shape> {
        let per_channel = |shape: &&Shape, channels: usize| **shape == Shape::single([channels]);
        match (self, inputs) {
            (Self::Input(shape) | Self::Targets(shape) | Self::Uniform(shape), []) | (Self::Host { shape, .. }, _) => {
                Some(shape.clone())
            }
            (Self::Parameter { dims, .. } | Self::Initial { dims, .. }, []) => Some(Shape::single(dims.clone())),
            (Self::Constant(value), []) => value.is_finite().then(Shape::default),
            (Self::Step | Self::Rate | Self::BatchSize, []) => Some(Shape::default()),
            (Self::Index { dims, axis }, []) => (*axis < dims.len()).then(|| Shape::single(dims.clone())),
            (Self::Unary(_) | Self::Detach, &[x]) => Some(x.clone()),
            (Self::Binary(_), [a, b]) => a.broadcast(b),
            (Self::Select, [condition, a, b]) => condition.broadcast(a)?.broadcast(b),
            (Self::IfTraining, &[a, b]) => (a == b).then(|| a.clone()),
            (Self::Reshape(dims), [x]) => {
                Some(Shape { dims: dims.clone(), batched: x.batched }).filter(|shape| shape.elements() == x.elements())
            }
            (Self::Reduce { axes, batch, .. }, [x]) if x.batched || !batch => {
                let mut dims = x.dims.clone();
                for &axis in axes {
                    *dims.get_mut(axis)? = 1;
                }
                Some(Shape { dims, batched: x.batched && !batch })
            }
            (&Self::Conv { stride, padding }, [x, weight, bias @ ..])
                if x.batched && !weight.batched && bias.len() < 2 =>
            {
                let (&[channels, height, width], &[outputs, inputs, rows, columns]) = (&x.dims[..], &weight.dims[..])
                else {
                    return None;
                };
                let extent = |size: usize, kernel: usize| {
                    Some(padding.checked_mul(2)?.checked_add(size)?.checked_sub(kernel)?.checked_div(stride)? + 1)
                };
                let fits = channels == inputs && bias.iter().all(|bias| per_channel(bias, outputs));
                fits.then_some(Shape::batched([outputs, extent(height, rows)?, extent(width, columns)?]))
            }
            (Self::BatchNorm { .. }, &[x, ref rest @ ..]) if x.batched && rest.len() == 4 => {
                let fits = matches!(x.dims.len(), 1 | 3) && rest.iter().all(|shape| per_channel(shape, x.dims[0]));
                fits.then(|| x.clone())
            }
            (Self::MaxPool { window }, [x]) if x.batched => {
                let &[channels, height, width] = &x.dims[..] else { return None };
                Some(Shape::batched([channels, height.checked_div(window[0])?, width.checked_div(window[1])?]))
            }
            (Self::Wgsl(source), &[x, numbers, ref equivalent @ ..]) if !x.batched && !numbers.batched => {
                let fits = numbers.elements() == source.numbers.len().max(1);
                (fits && (equivalent.is_empty() || equivalent == [x])).then(|| x.clone())
            }
            _ => None,
        }
    }
}
