//! Runs trainings on backends.

mod estimate;
mod evaluation;
mod examples;
mod group;
mod member;
mod queue;
mod snapshots;
mod trainer;

pub use estimate::{Estimate, KernelTime, estimate};
pub use queue::{check_fit, train};
