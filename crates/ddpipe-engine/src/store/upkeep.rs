//! Measures and prunes the store. Only files that ddpipe wrote count.

use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::Duration;

use blake3::Hash;
use ddpipe_plugin::Result;
use walkdir::WalkDir;

use super::{Shelf, Store, entry};
use crate::problem::cannot;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub files: usize,
    pub bytes: u64,
}

impl Usage {
    fn add(&mut self, metadata: &Metadata) {
        self.files += 1;
        self.bytes += metadata.len();
    }
}

fn is_ours(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_header =
        || File::open(path).and_then(|mut file| entry::take(&mut file)).is_ok_and(|start| start == *entry::HEADER);
    name.starts_with(entry::UNFINISHED) || Hash::from_hex(&*name).is_ok() && has_header()
}

impl Store {
    fn entries(&self, shelf: Shelf) -> impl Iterator<Item = (PathBuf, Metadata)> {
        let found = WalkDir::new(self.shelf(shelf)).min_depth(2).max_depth(2).into_iter().flatten();
        let ours = found.filter(|entry| entry.file_type().is_file() && is_ours(entry.path()));
        ours.filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?)))
    }

    /// The size of each kind of entry.
    pub fn usage(&self) -> Vec<(&'static str, Usage)> {
        let measure = |shelf: Shelf| {
            let mut usage = Usage::default();
            self.entries(shelf).for_each(|(_, metadata)| usage.add(&metadata));
            (shelf.name(), usage)
        };
        Shelf::ALL.map(measure).into()
    }

    /// Deletes the entries that no run has used for this long.
    pub fn prune(&self, unused_for: Duration) -> Result<Usage> {
        let mut freed = Usage::default();
        for (path, metadata) in Shelf::ALL.into_iter().flat_map(|shelf| self.entries(shelf)) {
            let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
            if age.unwrap_or_default() >= unused_for {
                fs::remove_file(&path).map_err(cannot("delete", &path))?;
                freed.add(&metadata);
            }
        }
        Ok(freed)
    }
}
