//! Input files count by their contents.

use std::fs::{File, Metadata};
use std::path::Path;
use std::time::Duration;

use blake3::{Hash, Hasher};
use ddpipe_plugin::{Error, Result};
use walkdir::WalkDir;

use super::{Shelf, Store};
use crate::problem::{as_input, cannot};

const MAX_FILES: usize = 2_000_000;
/// Smaller files are hashed as quickly as a note of their hash is read.
const LARGE: u64 = 1 << 20;
/// A file that changed more recently may change again with no new timestamp.
const SETTLED: Duration = Duration::from_secs(3);

pub fn hash_file(path: &Path) -> Result<Hash> {
    let hash = File::open(path).and_then(|file| Ok(Hasher::new().update_reader(file)?.finalize()));
    hash.map_err(cannot("read", path)).map_err(as_input)
}

/// Changes whenever a file is written or replaced.
fn stamp(metadata: &Metadata) -> String {
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = metadata.created().ok();
    format!("{} {:?} {identity:?}", metadata.len(), metadata.modified().ok())
}

impl Store {
    /// Hashes a file, or every file in a folder. What can't be found is left for its reader to report.
    pub(crate) fn hash_input(&self, path: &Path) -> Result<Hash> {
        let mut hasher = Hasher::new();
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for (count, entry) in walk.filter_entry(|entry| entry.path() != self.folder).flatten().enumerate() {
            if count > MAX_FILES {
                return Err(Error::input(format!("{} holds more than {MAX_FILES} files", path.display())));
            }
            if let Some(metadata) = entry.metadata().ok().filter(Metadata::is_file) {
                hasher.update(blake3::hash(entry.path().as_os_str().as_encoded_bytes()).as_bytes());
                hasher.update(self.hash_or_recall(entry.path(), &metadata)?.as_bytes());
            }
        }
        Ok(hasher.finalize())
    }

    fn hash_or_recall(&self, path: &Path, metadata: &Metadata) -> Result<Hash> {
        let settled = metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > SETTLED));
        if metadata.len() < LARGE || !settled {
            return hash_file(path);
        }
        let key = blake3::hash(format!("{path:?} {}", stamp(metadata)).as_bytes());
        if let Some(hash) = self.read(Shelf::Files, &key, 1).and_then(|note| Hash::from_slice(&note[0]).ok()) {
            return Ok(hash);
        }
        let hash = hash_file(path)?;
        // The note only saves time, so a store that can't take it is no fault here.
        _ = self.write(Shelf::Files, &key, &[hash.as_bytes()]);
        Ok(hash)
    }
}
