//! What a node gives, and the keys that it is called with.

use std::collections::BTreeMap;
use std::sync::Arc;

use blake3::{Hash, Hasher};
use ddpipe_plugin::value::{Cells, Data, Figure, Kind, Snapshots, Table};
use ddpipe_plugin::{Error, Result};
use ddpipe_train::{Extra, Outcome};
use serde::Deserialize;
use serde_json::{Value as Json, to_value};

use super::calls::Batch;
use super::search::Requested;
use crate::plan::Checked;
use crate::store::feed;

pub struct Output {
    pub content: Content,
    /// Stands for the content in the keys of the nodes that read it.
    pub digest: Hash,
    /// Whether it comes from trainings that haven't finished.
    pub partial: bool,
    pub extras: BTreeMap<Extra, Arc<Output>>,
}

pub enum Content {
    Table(Table),
    /// The points at which a search wants its input, before it can give a table.
    Request(Vec<Requested>),
    /// The call that makes some data, for each reader to make when it runs.
    Recipe(Box<Batch>),
    /// Anything else, which the scheduler only passes on.
    Json(Json),
}

impl Content {
    /// Checks that a plugin's reply is what it promised.
    pub fn new(kind: Kind, json: &Json) -> Result<Self> {
        let wrong =
            |why: &dyn std::fmt::Display| Error::failure(format!("the plugin's {kind} has the wrong shape: {why}"));
        if let (Kind::Table, Some(points)) = (kind, json.get("request")) {
            return Vec::deserialize(points).map(Self::Request).map_err(|error| wrong(&error));
        }
        let table = match kind {
            Kind::Table => Table::deserialize(json),
            Kind::Figure => Figure::deserialize(json).map(|figure| figure.numbers),
            Kind::Data => Data::deserialize(json).map(|_| Table::default()),
            _ => Snapshots::deserialize(json).map(|_| Table::default()),
        };
        let table = table.map_err(|error| wrong(&error))?;
        if let Some(column) = table.columns.iter().find(|column| column.cells.rows() != table.rows()) {
            return Err(wrong(&format!(
                "column `{}` has {} rows, not {}",
                column.name,
                column.cells.rows(),
                table.rows()
            )));
        }
        Ok(if kind == Kind::Table { Self::Table(table) } else { Self::Json(json.clone()) })
    }

    fn digest(&self) -> Hash {
        let mut hasher = Hasher::new();
        match self {
            Self::Json(json) => feed(&mut hasher, json),
            Self::Request(points) => feed(&mut hasher, points),
            Self::Recipe(batch) => _ = hasher.update(batch.id.as_bytes()),
            Self::Table(table) => {
                feed(&mut hasher, &(&table.about, table.rows()));
                for column in &table.columns {
                    feed(&mut hasher, &(&column.name, column.key, matches!(column.cells, Cells::Text(_))));
                    match &column.cells {
                        Cells::Text(text) => feed(&mut hasher, text),
                        // A NaN's sign and payload don't survive the store.
                        Cells::Numbers(numbers) => {
                            let plain: Vec<f64> =
                                numbers.iter().map(|&x| if x.is_nan() { f64::NAN } else { x }).collect();
                            hasher.update(bytemuck::cast_slice(&plain));
                        }
                    }
                }
            }
        }
        hasher.finalize()
    }
}

impl Output {
    pub fn new(content: Content, partial: bool) -> Self {
        Self { digest: content.digest(), content, partial, extras: BTreeMap::new() }
    }

    pub fn of_training(outcome: Outcome, partial: bool) -> Result<Self> {
        let partial = partial || !outcome.finished;
        let mut output = Self::new(Content::Table(outcome.history), partial);
        for (extra, snapshots) in outcome.extras {
            output.extras.insert(extra, Arc::new(Self::new(Content::Json(to_value(snapshots)?), partial)));
        }
        Ok(output)
    }

    pub fn table(&self) -> Option<&Table> {
        if let Content::Table(table) = &self.content { Some(table) } else { None }
    }
}

/// A node's keys at one point, with inputs in its ports.
pub enum Argument {
    Value(Arc<Checked>),
    Input(Arc<Output>),
    List(Vec<Argument>),
    /// In the order of the names.
    Table(Vec<(String, Argument)>),
}

impl Argument {
    pub fn to_json(&self) -> Result<Json> {
        Ok(match self {
            Self::Value(value) => value.json.clone(),
            Self::Input(input) => match &input.content {
                Content::Table(table) => to_value(table)?,
                Content::Request(points) => to_value(points)?,
                Content::Json(json) => json.clone(),
                Content::Recipe(_) => unreachable!("data is made before its readers are called"),
            },
            Self::List(items) => items.iter().map(Self::to_json).collect::<Result<_>>()?,
            Self::Table(entries) => {
                entries.iter().map(|(key, value)| Ok((key.clone(), value.to_json()?))).collect::<Result<_>>()?
            }
        })
    }

    /// The inputs that have yet to be made.
    pub fn recipes(&mut self) -> Vec<&mut Arc<Output>> {
        match self {
            Self::Input(input) if matches!(input.content, Content::Recipe(_)) => vec![input],
            Self::Input(_) | Self::Value(_) => Vec::new(),
            Self::List(items) => items.iter_mut().flat_map(Self::recipes).collect(),
            Self::Table(entries) => entries.iter_mut().flat_map(|(_, value)| value.recipes()).collect(),
        }
    }

    pub fn feed(&self, hasher: &mut Hasher) {
        match self {
            Self::Value(value) => _ = hasher.update(b"v").update(value.digest.as_bytes()),
            Self::Input(input) => _ = hasher.update(b"i").update(input.digest.as_bytes()),
            Self::List(items) => {
                hasher.update(b"l").update(&items.len().to_le_bytes());
                items.iter().for_each(|item| item.feed(hasher));
            }
            Self::Table(entries) => {
                hasher.update(b"t").update(&entries.len().to_le_bytes());
                for (key, value) in entries {
                    hasher.update(&key.len().to_le_bytes()).update(key.as_bytes());
                    value.feed(hasher);
                }
            }
        }
    }
}
