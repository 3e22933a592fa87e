//! Convolutions that multiply in f16 and sum in f32.

use ddpipe_plugin::graph::Shape;

use super::{Conv, Kernel};

/// The work of one launch, only for a backend that [mixes precisions](super::Backend::mixes_precisions).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mixed {
    /// `(tensor, largest) → packed`, given the tensor's largest magnitude.
    ///
    /// Rounds to f16, after scaling by the power of two that takes `largest` to between 2¹⁴ and 2¹⁵.
    /// This is loss scaling, chosen afresh for each tensor at each step: nothing can overflow, no
    /// step is skipped, and a checkpoint has nothing to keep.
    Pack(Matrices),
    /// A pass, on packed operands, each followed by its `largest`. A bias stays as it is.
    Product(Pass, Conv),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    /// `(x, weight) → y`
    Forward,
    /// `(dy, weight) → dx`
    InputGradient,
    /// `(x, dy) → dweight`
    WeightGradient,
}

/// A tensor as matrices, whose rows are its first dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrices {
    /// One for each pixel of an image, or for each tap of a weight.
    pub count: usize,
    pub rows: usize,
    /// A weight's input channels. With none, the columns are the examples.
    pub columns: Option<usize>,
}

impl Matrices {
    /// Rows and columns are padded with zeros to a multiple of this. So must a batch be.
    pub const PADDING: usize = 16;

    /// What it takes when packed, with two numbers to a float. The order is the backend's own.
    pub fn packed(&self) -> Shape {
        let padded = |size: usize| size.next_multiple_of(Self::PADDING);
        let floats = self.count * padded(self.rows) / 2 * self.columns.map_or(1, padded);
        Shape { dims: vec![floats], batched: self.columns.is_none() }
    }
}

impl Pass {
    /// The kernel that it stands in for.
    pub fn in_f32(self, conv: Conv) -> Kernel {
        match self {
            Self::Forward => Kernel::Conv(conv),
            Self::InputGradient => Kernel::ConvInputGradient(conv),
            Self::WeightGradient => Kernel::ConvWeightGradient(conv),
        }
    }

    /// Its two operands, in order, and then its result.
    pub fn tensors(self, conv: &Conv) -> [Matrices; 3] {
        let [x, y] = [conv.input, conv.output].map(|p| Matrices { count: p.pixels(), rows: p.channels, columns: None });
        let weight = Matrices { count: conv.taps(), rows: y.rows, columns: Some(x.rows) };
        match self {
            Self::Forward => [x, weight, y],
            Self::InputGradient => [y, weight, x],
            Self::WeightGradient => [x, y, weight],
        }
    }
}
