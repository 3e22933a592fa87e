//! Updates that a plugin writes in WGSL.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Op, Tensor};

/// A kernel that gives a tensor new values, a row at a time, on a GPU.
///
/// Its source defines `fn update(row: u32, thread: u32)`; the manual's page on kernels lists what
/// that may use. It has no gradient, so its place is in [`updates`](super::Network::updates).
///
/// ```
/// # use ddpipe_plugin::{graph::Wgsl, prelude::*};
/// # let mut network = Network::new(&[3], 2);
/// # let weights = network.parameter("weight", [2, 3], Init::Uniform(1.0));
/// let source = "
///     fn update(row: u32, thread: u32) {
///         for (var column = thread; column < COLUMNS; column += THREADS) {
///             store(column, min(load(row, column), numbers.most));
///         }
///     }";
/// let kernel = Wgsl::new("cap.wgsl", source, [("most", 0.5.into())]);
/// network.updates.push((weights.clone(), kernel.apply(&weights, Some(weights.minimum(0.5)))));
/// ```
pub struct Wgsl {
    source: WgslSource,
    numbers: Tensor,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WgslSource {
    /// What messages call it.
    pub file: String,
    pub text: String,
    /// The names of its numbers.
    pub numbers: Vec<String>,
}

impl fmt::Debug for WgslSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.file)
    }
}

impl Wgsl {
    /// The source reads each of `numbers` as `numbers.NAME`. They are scalars: constants, or
    /// expressions such as one of [`Op::Rate`]. A sweep over them still trains as one group.
    pub fn new<'a>(file: &str, text: &str, numbers: impl IntoIterator<Item = (&'a str, Tensor)>) -> Self {
        let (names, values): (Vec<String>, Vec<Tensor>) =
            numbers.into_iter().map(|(name, value)| (name.to_owned(), value)).unzip();
        Self {
            source: WgslSource { file: file.to_owned(), text: text.to_owned(), numbers: names },
            numbers: Tensor::stack(&values),
        }
    }

    /// The new value of `tensor`, whose first dimension counts the rows.
    ///
    /// The CPU computes `equivalent` instead. With none, training needs a GPU.
    pub fn apply(&self, tensor: &Tensor, equivalent: Option<Tensor>) -> Tensor {
        let inputs = [tensor.clone(), self.numbers.clone()].into_iter().chain(equivalent);
        Tensor::new(Op::Wgsl(self.source.clone()), inputs.collect::<Vec<_>>())
    }
}
