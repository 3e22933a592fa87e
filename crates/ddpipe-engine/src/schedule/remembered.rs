//! Results in the store. Those that differ only along one key share an entry, which spares a file for each point.

use blake3::Hash;
use ddpipe_plugin::Result;
use serde_json::{Map, Value as Json};

use super::Scheduler;
use crate::store::{Shelf, Store};

/// Results by name.
fn read(store: &Store, entry: &Hash) -> Map<String, Json> {
    let sections = store.read(Shelf::Results, entry, 1);
    sections.and_then(|sections| serde_json::from_slice(&sections[0]).ok()).unwrap_or_default()
}

impl Scheduler<'_> {
    /// Gives an entry's results by name, if their arrays are stored too.
    pub(super) fn recall(&self, entry: &Hash) -> impl FnMut(&Hash) -> Option<Json> {
        let store = self.runtime.store.filter(|_| !self.force);
        let mut results = store.map(|store| read(store, entry)).unwrap_or_default();
        move |name| {
            let result = results.swap_remove(name.to_hex().as_str())?;
            handles(&result).iter().all(|handle| self.runtime.arrays.is_stored(handle)).then_some(result)
        }
    }

    /// Adds results to an entry. If two runs do so at once, those of one are later computed again.
    pub(super) fn remember(&self, entry: &Hash, results: impl IntoIterator<Item = (Hash, Json)>) -> Result<()> {
        let Some(store) = self.runtime.store else { return Ok(()) };
        let mut all = read(store, entry);
        for (name, result) in results {
            handles(&result).iter().try_for_each(|handle| self.runtime.arrays.persist(handle))?;
            all.insert(name.to_string(), result);
        }
        store.write(Shelf::Results, entry, &[&serde_json::to_vec(&all)?])
    }
}

/// The arrays that a value refers to.
fn handles(value: &Json) -> Vec<&str> {
    match value {
        Json::Array(items) => items.iter().flat_map(handles).collect(),
        Json::Object(fields) => match fields.get("handle").and_then(Json::as_str) {
            Some(handle) => vec![handle],
            None => fields.values().flat_map(handles).collect(),
        },
        _ => Vec::new(),
    }
}
