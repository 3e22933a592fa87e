//! The JSON messages that cross the C interface.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;
use crate::value::{Function, Kind};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    /// A hash of a bundled plugin's sources. The host hashes other plugins' files.
    #[serde(default)]
    pub source_hash: Option<String>,
    pub nodes: Vec<NodeKind>,
}

/// Something that `use` can name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeKind {
    pub name: String,
    pub output: Kind,
    /// Whether its table ports gather every axis, as a plot's do, and not just those in `over`.
    #[serde(default)]
    pub gathers_all: bool,
    /// A JSON Schema of its keys, with no references, whose `description` documents the node.
    /// [`crate::keys`] lists the keywords that ddpipe adds.
    pub schema: Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// The [`NodeKind::name`] to run.
    pub kind: String,
    /// The node's keys, with each port's value in place of the name of the node that it reads.
    pub keys: Value,
    /// The network given to a model or regulariser, or the history given to a stopper.
    #[serde(default)]
    pub argument: Value,
    pub checking: bool,
    pub data_folder: PathBuf,
}

/// A plugin's request that the host call a model, regulariser or stopper.
#[derive(Debug, Serialize, Deserialize)]
pub struct Application {
    pub function: Function,
    pub argument: Value,
}

/// `{"Ok": value}` or `{"Err": error}`.
pub type Reply = Result<Value>;
