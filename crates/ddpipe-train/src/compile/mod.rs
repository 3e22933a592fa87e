//! Turns a blueprint into a plan: lower, differentiate, fuse, and lay out memory.

mod expression;
mod fuse;
mod gradient;
mod graph;
mod lower;
mod memory;
mod mixed;
mod programs;
mod scalars;

pub use graph::Start;
pub use programs::{Compiled, compile};
pub use scalars::Numbers;
