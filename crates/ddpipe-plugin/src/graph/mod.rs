//! The tensor language in which models, losses, penalties and updates are written.
//!
//! Shapes are PyTorch's, less the batch dimension, which is implicit: a batched tensor has a
//! value of its shape for each example. A shape error doesn't panic. It spoils whatever is
//! computed from it, and is reported when the network is handed over.

mod dropout;
mod network;
mod op;
mod tensor;
mod wgsl;
mod wire;

pub use network::{Init, Network, Parameter};
pub use op::{Binary, Op, Reduction, Shape, Unary};
pub use tensor::Tensor;
pub use wgsl::{Wgsl, WgslSource};
