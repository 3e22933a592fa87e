//! Results on disk, each under a hash of what determines it.
//!
//! Files are only ever replaced whole, by renaming, so any number of runs can share a store
//! with no locks.

mod arrays;
mod entry;
mod files;
mod hashing;
mod trainings;
mod upkeep;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use arrays::Arrays;
use blake3::Hash;
use ddpipe_plugin::Result;
pub use entry::write_atomically;
pub use files::hash_file;
pub use hashing::{digest, feed};
pub use upkeep::Usage;

use crate::console::warn;
use crate::problem::{as_input, cannot};

/// The subfolder for this version of the format.
const VERSION: &str = "v1";
/// How closely an entry's modification time follows its last use.
const USE_RESOLUTION: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shelf {
    Trainings,
    Results,
    Arrays,
    /// The hashes of large input files.
    Files,
}

impl Shelf {
    const ALL: [Self; 4] = [Self::Trainings, Self::Results, Self::Arrays, Self::Files];

    fn name(self) -> &'static str {
        match self {
            Self::Trainings => "trainings",
            Self::Results => "results",
            Self::Arrays => "arrays",
            Self::Files => "files",
        }
    }
}

#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
}

/// Makes a folder, and shows that it takes files, before any long work counts on it.
pub fn ensure_writable(folder: &Path) -> Result<()> {
    let probe = || {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().prefix(entry::UNFINISHED).tempfile_in(folder)?;
        io::Write::write_all(&mut file, &[1; 4096])
    };
    probe().map_err(cannot("write in", folder)).map_err(as_input)
}

impl Store {
    pub(crate) fn ensure_writable(&self) -> Result<()> {
        ensure_writable(&self.folder.join(VERSION))
    }

    fn shelf(&self, shelf: Shelf) -> PathBuf {
        self.folder.join(VERSION).join(shelf.name())
    }

    fn path(&self, shelf: Shelf, key: &Hash) -> PathBuf {
        let name = key.to_hex();
        self.shelf(shelf).join(&name[..2]).join(name.as_str())
    }

    /// Opens an entry, and notes that it is in use.
    fn open(&self, shelf: Shelf, key: &Hash) -> io::Result<File> {
        let file = File::open(self.path(shelf, key))?;
        if file.metadata()?.modified()?.elapsed().is_ok_and(|age| age > USE_RESOLUTION) {
            _ = file.set_modified(SystemTime::now());
        }
        Ok(file)
    }

    pub(crate) fn has(&self, shelf: Shelf, key: &Hash) -> bool {
        self.open(shelf, key).is_ok()
    }

    /// An entry's first `count` sections. A damaged entry is removed, with a warning.
    pub(crate) fn read(&self, shelf: Shelf, key: &Hash, count: usize) -> Option<Vec<Vec<u8>>> {
        let read = self.open(shelf, key).and_then(|file| entry::read(&file, key, count));
        let report = |error: &io::Error| {
            let path = self.path(shelf, key);
            match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => {}
                ErrorKind::InvalidData | ErrorKind::UnexpectedEof => {
                    warn(format!("{} is damaged, and will be computed again", path.display()));
                    _ = fs::remove_file(path);
                }
                _ => warn(format!("can't read {} ({error}), so it will be computed again", path.display())),
            }
        };
        read.inspect_err(report).ok()
    }

    pub(crate) fn write(&self, shelf: Shelf, key: &Hash, sections: &[&[u8]]) -> Result<()> {
        let path = self.path(shelf, key);
        entry::write(&path, key, sections).map_err(cannot("write", &path))
    }
}
