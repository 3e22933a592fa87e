//! Pipeline files, plugins, scheduling and the result store.
//!
//! A [`Request`] is read into a `document`, which is checked against the plugins' `schema`s and
//! bound into a `plan`. The `schedule` evaluates that twice, first as a rehearsal and then with
//! the `store`, and `outputs` writes what it computed.

pub mod console;
mod document;
mod host;
mod limits;
mod outputs;
mod pipeline;
mod plan;
mod plugins;
mod problem;
mod report;
mod schedule;
mod schema;
mod slurm;
mod store;
#[cfg(test)]
mod tests;

pub use document::Request;
pub use host::Runtime;
pub use pipeline::{Ending, Machine, Pipeline};
pub use plugins::{Bundled, NodeType, Registry};
pub use problem::{Problem, Result};
pub use schedule::{Devices, Interrupt, Shard};
pub use schema::inline_toml;
pub use slurm::Batch;
pub use store::{Store, Usage};
