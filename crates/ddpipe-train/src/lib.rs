//! The `train` node: differentiation, fusion, optimisers and the training loop, above any backend.
//!
//! A node's keys become a [`Training`]. Trainings that differ only in numbers, seeds and data
//! share a blueprint, which is compiled once into a [`backend::Plan`] and run in groups.

pub mod backend;
mod blueprint;
mod compile;
mod history;
mod journal;
mod recipe;
mod run;
mod training;
mod verify;

pub use journal::{Checkpoint, Journal};
pub use recipe::describe;
pub use run::{Estimate, KernelTime, check_fit, estimate, train};
pub use training::{Extra, Outcome, Training, check_kernels};
pub use verify::Specimen;
