//! The services that plugins and trainings use.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use ddpipe_plugin::message::{Reply, Request};
use ddpipe_plugin::value::Function;
use ddpipe_plugin::{Blob, Cause, Error, Host, Result};
use serde_json::Value as Json;

use crate::console::Progress;
use crate::plugins::{NodeType, Registry};
use crate::store::{Arrays, Store};

pub struct Runtime<'a> {
    registry: &'a Registry,
    data_folder: &'a Path,
    /// None in a rehearsal.
    pub store: Option<&'a Store>,
    pub arrays: Arrays<'a>,
    tasks: Mutex<HashMap<String, Progress>>,
}

impl<'a> Runtime<'a> {
    pub fn new(registry: &'a Registry, data_folder: &'a Path, store: Option<&'a Store>) -> Self {
        Self { registry, data_folder, store, arrays: Arrays::new(store), tasks: Mutex::default() }
    }

    pub fn call(&self, kind: &NodeType, keys: Json, argument: Json) -> Reply {
        let library = kind
            .library
            .ok_or_else(|| Error::failure(format!("a plugin can't call `{}`", kind.name)))?;
        let (checking, data_folder) = (self.checking(), self.data_folder.to_owned());
        let request = Request { kind: kind.name.clone(), keys, argument, checking, data_folder };
        library.call(&request, self).map_err(|error| credit(kind, error))
    }
}

/// Names the plugin behind a failure, unless it was passing on another node's.
pub fn credit(kind: &NodeType, error: Error) -> Error {
    match (error.cause, &error.node) {
        (Cause::Failure, None) => {
            Error { message: format!("{error} (`{}` is from {})", kind.name, kind.origin), ..error }
        }
        _ => error,
    }
}

impl Host for Runtime<'_> {
    fn checking(&self) -> bool {
        self.store.is_none()
    }

    fn data_folder(&self) -> &Path {
        self.data_folder
    }

    fn read(&self, handle: &str) -> Result<Blob<'_>> {
        Ok(self.arrays.get(handle)?)
    }

    fn store(&self, contents: &[u8]) -> String {
        self.arrays.put(contents)
    }

    fn apply(&self, function: &Function, argument: Json) -> Reply {
        let reply = self.call(self.registry.get(&function.kind)?, function.keys.clone(), argument);
        reply.map_err(|error| Error {
            node: error.node.or_else(|| Some(function.node.clone())),
            ..error
        })
    }

    fn progress(&self, task: &str, done: u64, total: u64) {
        let mut tasks = self.tasks.lock().unwrap();
        tasks
            .entry(task.to_owned())
            .or_insert_with(|| Progress::new(task, done, total))
            .reach(done);
        if done >= total {
            tasks.remove(task);
        }
    }
}
