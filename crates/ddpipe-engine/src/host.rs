//! The services that plugins and trainings use.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use blake3::Hash;
use ddpipe_plugin::message::{Reply, Request};
use ddpipe_plugin::value::{AlignedBytes, Function, Kind};
use ddpipe_plugin::{Blob, Cause, Error, Host, Result};
use serde_json::Value as Json;

use crate::console::Progress;
use crate::plugins::{NodeType, Registry, replies};
use crate::store::{Arrays, Store, digest};

const RECENT_NETWORKS: usize = 64;

pub struct Runtime<'a> {
    registry: &'a Registry,
    data_folder: &'a Path,
    /// None in a rehearsal.
    pub store: Option<&'a Store>,
    pub arrays: Arrays<'a>,
    tasks: Mutex<HashMap<String, Progress>>,
    /// What models and regularisers have lately returned, since most points of a sweep ask the same.
    networks: Mutex<HashMap<Hash, Arc<Json>>>,
}

impl<'a> Runtime<'a> {
    pub fn new(registry: &'a Registry, data_folder: &'a Path, store: Option<&'a Store>) -> Self {
        Self {
            registry,
            data_folder,
            store,
            arrays: Arrays::new(store),
            tasks: Mutex::default(),
            networks: Mutex::default(),
        }
    }

    /// A runtime whose new arrays last only as long as it does.
    pub fn scratch(&self) -> Runtime<'_> {
        Runtime { arrays: self.arrays.scratch(), ..Runtime::new(self.registry, self.data_folder, self.store) }
    }

    pub fn call(&self, kind: &NodeType, keys: Json, argument: Json) -> Reply {
        let library = kind.library.ok_or_else(|| Error::failure(format!("`{}` isn't from a plugin", kind.name)))?;
        let (checking, data_folder) = (self.checking(), self.data_folder.to_owned());
        let request = Request { kind: kind.name.clone(), keys, argument, checking, data_folder };
        let reply = library.call(&request, self).map_err(|error| credit(kind, error))?;
        if kind.third_party {
            replies::check(kind.output, &request.argument, &reply, self).map_err(|error| credit(kind, error))?;
        }
        Ok(reply)
    }

    fn network(&self, kind: &NodeType, keys: &Json, argument: Json) -> Reply {
        let name = digest(&(&kind.name, keys, &argument));
        let known = self.networks.lock().unwrap().get(&name).cloned();
        if let Some(network) = known {
            return Ok((*network).clone());
        }
        let network = self.call(kind, keys.clone(), argument)?;
        let copy = Arc::new(network.clone());
        let mut networks = self.networks.lock().unwrap();
        if networks.len() >= RECENT_NETWORKS {
            networks.clear();
        }
        networks.insert(name, copy);
        Ok(network)
    }
}

/// Names the plugin behind an error that may be its own fault, unless it was passing on another node's.
pub fn credit(kind: &NodeType, error: Error) -> Error {
    let suspect = error.cause == Cause::Failure || (kind.third_party && error.key.is_none());
    if !suspect || error.node.is_some() {
        return error;
    }
    Error { message: format!("{error} (`{}` is from {})", kind.name, kind.origin), ..error }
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

    fn fill(&self, len: usize, write: &mut dyn FnMut(&mut [u8])) -> String {
        self.arrays.put(AlignedBytes::filled(len, write))
    }

    fn apply(&self, function: &Function, argument: Json) -> Reply {
        let kind = self.registry.get(&function.kind)?;
        let reply = match kind.output {
            Kind::Stopper => self.call(kind, function.keys.clone(), argument),
            Kind::Model | Kind::Regulariser => self.network(kind, &function.keys, argument),
            _ => return Err(Error::failure(format!("`{}` isn't a model, regulariser or stopper", kind.name))),
        };
        reply.map_err(|error| Error { node: error.node.or_else(|| Some(function.node.clone())), ..error })
    }

    fn progress(&self, task: &str, done: u64, total: u64) {
        let mut tasks = self.tasks.lock().unwrap();
        tasks.entry(task.to_owned()).or_insert_with(|| Progress::new(task, done, total)).reach(done);
        if done >= total {
            tasks.remove(task);
        }
    }
}
