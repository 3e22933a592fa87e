//! For a plugin's own tests: a host, and the values of tensors.

mod point;

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use point::{Point, binary, unary};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::export::{Exported, Library, find};
use crate::value::{AlignedBytes, Function};
use crate::{Blob, Error, Host, Result};

/// Keeps arrays in memory, and calls the nodes of the libraries that it is given.
#[derive(Default)]
pub struct TestHost {
    pub checking: bool,
    pub data_folder: PathBuf,
    nodes: Vec<Exported>,
    arrays: Mutex<HashMap<String, Blob<'static>>>,
}

impl TestHost {
    /// Adds the `Nodes` that [`plugin!`](crate::plugin) defined.
    pub fn with<L: Library>(mut self) -> Self {
        self.nodes.extend(L::NODES);
        self
    }

    /// Runs a [`Node`](crate::Node) on keys given as JSON.
    pub fn run<T: DeserializeOwned>(&self, kind: &str, keys: Value) -> Result<T> {
        Ok(serde_json::from_value(self.apply(&function(kind, keys), Value::Null)?)?)
    }
}

/// `keys`, with those of `changes` added or replaced. Both must be objects.
pub fn with(keys: impl Borrow<Value>, changes: Value) -> Value {
    let entries = [keys.borrow(), &changes].map(|keys| keys.as_object().expect("keys are an object").clone());
    entries.into_iter().flatten().collect()
}

/// What a port gets from a model, regulariser or stopper with these keys.
pub fn function(kind: &str, keys: Value) -> Function {
    Function { node: kind.to_owned(), kind: kind.to_owned(), keys }
}

impl Host for TestHost {
    fn checking(&self) -> bool {
        self.checking
    }

    fn data_folder(&self) -> &Path {
        &self.data_folder
    }

    fn read(&self, handle: &str) -> Result<Blob<'_>> {
        let contents = self.arrays.lock().unwrap().get(handle).cloned();
        contents.ok_or_else(|| Error::failure(format!("the host has no array {handle}")))
    }

    fn store(&self, contents: &[u8]) -> String {
        let handle = format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(contents));
        self.arrays.lock().unwrap().insert(handle.clone(), Arc::new(AlignedBytes::from(contents)));
        handle
    }

    fn apply(&self, function: &Function, argument: Value) -> Result<Value> {
        (find(&self.nodes, &function.kind)?.call)(function.keys.clone(), argument, self)
    }

    fn progress(&self, _: &str, _: u64, _: u64) {}
}
