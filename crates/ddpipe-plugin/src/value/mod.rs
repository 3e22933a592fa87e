//! What flows along a pipeline's edges. A key of one of these types is a port.

mod array;
mod data;
mod function;
mod table;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

pub use array::{AlignedBytes, Array, Dtype, Element, Values};
pub use data::{Data, Normalisation, Split};
pub use function::{Function, ModelPort, RegulariserPort, StopperPort};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
pub use table::{Cells, Column, Table, axes, status};

use crate::keys::{PORT, fixed_schema};

/// The type of an output or a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Data,
    Model,
    Regulariser,
    Stopper,
    Table,
    Snapshots,
    Figure,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// Named arrays at some moments of one training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshots {
    pub moments: Vec<Snapshot>,
    /// Whether the training then diverged, so that the last of them isn't its result.
    #[serde(default)]
    pub diverged: bool,
    /// See [`Table::about`].
    pub about: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// How many steps had been taken.
    pub step: u64,
    pub arrays: Vec<(String, Array)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// File extensions, such as `svg`, each with the file's bytes.
    pub files: Vec<(String, Array)>,
    /// The plotted numbers.
    pub numbers: Table,
}

/// What a [`Node`](crate::Node) can return.
pub trait Output: Serialize {
    const KIND: Kind;
}

impl Output for Data {
    const KIND: Kind = Kind::Data;
}

impl Output for Table {
    const KIND: Kind = Kind::Table;
}

impl Output for Snapshots {
    const KIND: Kind = Kind::Snapshots;
}

impl Output for Figure {
    const KIND: Kind = Kind::Figure;
}

/// What a search returns. A key with the role `search` names the variables that it chooses.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    /// Has the host call again, once the node's table has these points too.
    More {
        request: Vec<BTreeMap<String, f64>>,
    },
    Done(Table),
}

impl Output for Answer {
    const KIND: Kind = Kind::Table;
}

/// An output for each value of the node's [`Along`](crate::keys::Along) key.
impl<T: Output> Output for Vec<T> {
    const KIND: Kind = T::KIND;
}

fixed_schema!(Data, { "type": "string", PORT: Kind::Data });
fixed_schema!(Table, { "type": "string", PORT: Kind::Table });
fixed_schema!(Snapshots, { "type": "string", PORT: Kind::Snapshots });
fixed_schema!(ModelPort, { "type": "string", PORT: Kind::Model });
fixed_schema!(RegulariserPort, { "type": "string", PORT: Kind::Regulariser });
fixed_schema!(StopperPort, { "type": "string", PORT: Kind::Stopper });
