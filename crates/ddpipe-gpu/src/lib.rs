//! The wgpu backend.
//!
//! `lower` turns each launch into dispatches of the shaders in `shaders/`, from one member's shapes
//! alone. A `Gpu` compiles and keeps them, and a session owns a group's buffers and submits its steps.

mod adapter;
mod gpu;
mod lower;
mod pipelines;
mod rows;
mod session;
mod shader;
mod step;
mod target;
#[cfg(test)]
mod tests;
mod traffic;

pub use adapter::{Adapter, Limits, adapters};
pub use gpu::Gpu;
pub use target::Target;
pub use traffic::Traffic;
