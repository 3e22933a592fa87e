//! Arrays by the hash of their contents: in memory while they fit, and otherwise in the store.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use blake3::Hash;
use ddpipe_plugin::value::AlignedBytes;
use ddpipe_plugin::{Error, Result};

use super::{Shelf, Store, digest};

/// How many bytes of arrays that nothing is using are kept in memory.
const BUDGET: usize = 1 << 30;

pub struct Arrays<'a> {
    /// None in a rehearsal.
    store: Option<&'a Store>,
    /// Where scratch space finds the arrays that aren't its own.
    outer: Option<&'a Self>,
    memory: Mutex<Memory>,
    /// The arrays that couldn't be read. It is held while reading, so that threads which want one
    /// large array read it once.
    lost: Mutex<HashSet<Hash>>,
}

#[derive(Default)]
struct Memory {
    alive: HashMap<Hash, Weak<AlignedBytes>>,
    kept: Vec<Arc<AlignedBytes>>,
    kept_bytes: usize,
}

impl<'a> Arrays<'a> {
    pub fn new(store: Option<&'a Store>) -> Self {
        Self { store, outer: None, memory: Mutex::default(), lost: Mutex::default() }
    }

    /// Space for arrays that are never stored or compared, and so are numbered instead of hashed.
    pub fn scratch(&self) -> Arrays<'_> {
        Arrays { outer: Some(self), ..Arrays::new(None) }
    }

    fn in_memory(&self, hash: &Hash) -> Option<Arc<AlignedBytes>> {
        self.memory.lock().unwrap().alive.get(hash)?.upgrade()
    }

    fn fits(&self, contents: &[u8]) -> bool {
        self.memory.lock().unwrap().kept_bytes + contents.len() <= BUDGET
    }

    fn hold(&self, hash: Hash, contents: AlignedBytes, keep: bool) -> Arc<AlignedBytes> {
        let (len, array) = (contents.as_ref().len(), Arc::new(contents));
        let mut memory = self.memory.lock().unwrap();
        if let Some(earlier) = memory.alive.get(&hash).and_then(Weak::upgrade) {
            return earlier;
        }
        memory.alive.insert(hash, Arc::downgrade(&array));
        if keep {
            memory.kept_bytes += len;
            memory.kept.push(array.clone());
        }
        array
    }

    pub fn put(&self, array: impl AsRef<[u8]> + Into<AlignedBytes>) -> String {
        static SCRATCH_ARRAYS: AtomicU64 = AtomicU64::new(0);
        let contents = array.as_ref();
        let hash = match self.outer {
            Some(_) => digest(&("scratch", SCRATCH_ARRAYS.fetch_add(1, Ordering::Relaxed))),
            None => blake3::hash(contents),
        };
        if self.in_memory(&hash).is_none()
            && (self.fits(contents) || self.save(&hash, contents).is_none_or(|saved| saved.is_err()))
        {
            self.hold(hash, array.into(), true);
        }
        hash.to_string()
    }

    pub fn get(&self, handle: &str) -> Result<Arc<AlignedBytes>> {
        let missing = || Error::failure(format!("the host has no array {handle}"));
        let hash = Hash::from_hex(handle).map_err(|_| missing())?;
        let read = || {
            let mut lost = self.lost.lock().unwrap();
            self.in_memory(&hash).or_else(|| {
                let sections = self.store?.read(Shelf::Arrays, &hash, 1);
                lost.extend(sections.is_none().then_some(hash));
                sections.map(|sections| self.hold(hash, sections[0][..].into(), self.fits(&sections[0])))
            })
        };
        match (self.in_memory(&hash), self.outer) {
            (None, Some(outer)) => outer.get(handle),
            (found, _) => found.or_else(read).ok_or_else(missing),
        }
    }

    fn save(&self, hash: &Hash, contents: &[u8]) -> Option<Result<()>> {
        let store = self.store?;
        Some(if store.has(Shelf::Arrays, hash) { Ok(()) } else { store.write(Shelf::Arrays, hash, &[contents]) })
    }

    pub fn is_stored(&self, handle: &str) -> bool {
        self.store.zip(Hash::from_hex(handle).ok()).is_some_and(|(store, hash)| store.has(Shelf::Arrays, &hash))
    }

    /// Makes sure that an array outlasts this run.
    pub fn persist(&self, handle: &str) -> Result<()> {
        if self.is_stored(handle) {
            return Ok(());
        }
        let array = self.get(handle)?;
        Hash::from_hex(handle).ok().and_then(|hash| self.save(&hash, (*array).as_ref())).unwrap_or(Ok(()))
    }

    /// How many stored arrays have turned out to be damaged or gone.
    pub fn lost(&self) -> usize {
        self.lost.lock().unwrap().len()
    }
}
