//! The SDK for ddpipe's plugins.
//!
//! A node is a struct whose fields are its keys in a pipeline file. It implements one of
//! [`Node`], [`Model`], [`Regulariser`] and [`Stopper`], and [`plugin!`] exports it:
//!
//! ```
//! use ddpipe_plugin::prelude::*;
//!
//! /// Adds `strength` times the sum of |θ| to the loss.
//! #[derive(Deserialize, JsonSchema)]
//! struct Lasso {
//!     #[schemars(range(min = 0))]
//!     strength: f64,
//! }
//!
//! impl Regulariser for Lasso {
//!     const NAME: &str = "lasso";
//!
//!     fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
//!         for weights in network.trainable(&Patterns::default())? {
//!             network.penalties.push(weights.abs().sum() * self.strength);
//!         }
//!         Ok(())
//!     }
//! }
//!
//! ddpipe_plugin::plugin!(regulariser Lasso);
//! ```

pub mod abi;
mod error;
#[doc(hidden)]
pub mod export;
#[cfg(feature = "formula")]
pub mod formula;
pub mod graph;
mod host;
pub mod keys;
pub mod message;
mod node;
mod random;
pub mod statistics;
pub mod testing;
pub mod value;

pub use error::{Cause, Error, Result};
pub use host::{Blob, Host};
pub use node::{Model, Node, Regulariser, Stopper, Verdict};
pub use random::Random;

/// What most plugins need.
pub mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::Deserialize;

    pub use crate::graph::{Init, Network, Shape, Tensor};
    pub use crate::keys::{Along, At, File, Over, Patterns};
    pub use crate::value::*;
    pub use crate::{Error, Host, Model, Node, Random, Regulariser, Result, Stopper, Verdict};
}
