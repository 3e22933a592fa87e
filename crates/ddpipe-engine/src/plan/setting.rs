//! A key that isn't a port. Most points of a sweep share its value, so each value is checked and hashed once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use blake3::Hash;
use foldhash::fast::RandomState;
use serde_json::Value as Json;

use super::expression::Expression;
use super::{Meaning, Variable, VariableId};
use crate::document::Item;
use crate::problem::Result;
use crate::schema::Schema;
use crate::store::digest;

pub struct Setting<'a> {
    key: String,
    pub value: Expression,
    schema: &'a Schema,
    /// The axes that decide its value. None if results or a search have a say.
    axes: Option<Vec<VariableId>>,
    /// By the indices on those axes.
    known: Mutex<HashMap<Vec<usize>, Arc<Checked>, RandomState>>,
}

/// A value as a plugin gets it.
pub struct Checked {
    pub json: Json,
    pub digest: Hash,
    /// The files that it names.
    pub files: Vec<PathBuf>,
}

impl<'a> Setting<'a> {
    /// Checks a constant at once.
    pub fn new(key: &str, value: Expression, schema: &'a Schema, variables: &[Variable]) -> Result<Self> {
        let is_fixed = |&axis: &VariableId| matches!(variables[axis].meaning, Meaning::Axis(_));
        let axes = value.axes().filter(|axes| axes.iter().all(is_fixed)).map(Vec::from_iter);
        let setting = Self { key: key.to_owned(), value, schema, axes, known: Mutex::default() };
        setting.value.constant().map(|item| setting.check(item, |_| 0)).transpose()?;
        Ok(setting)
    }

    /// Its value where each axis is at `index`, if that has been checked.
    pub fn recall(&self, index: impl Fn(VariableId) -> usize) -> Option<Arc<Checked>> {
        let indices = self.indices(index)?;
        self.known.lock().unwrap().get(&indices).cloned()
    }

    /// Checks `item`, which is its value where each axis is at `index`.
    pub fn check(&self, item: &Item, index: impl Fn(VariableId) -> usize) -> Result<Arc<Checked>> {
        let mut files = Vec::new();
        let json = self.schema.check(&self.key, item, &mut files)?;
        let checked = Arc::new(Checked { digest: digest(&json), json, files });
        self.known.lock().unwrap().extend(self.indices(index).map(|indices| (indices, checked.clone())));
        Ok(checked)
    }

    fn indices(&self, index: impl Fn(VariableId) -> usize) -> Option<Vec<usize>> {
        Some(self.axes.as_ref()?.iter().copied().map(index).collect())
    }
}
