//! Opens users' files, and blames them by name.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use ddpipe_plugin::{Error, Result};

pub fn bad(path: &Path, cause: impl Display) -> Error {
    Error::input(format!("{} {cause}", path.display()))
}

pub fn unreadable(path: &Path, error: impl Display) -> Error {
    bad(path, format!("can't be read: {error}"))
}

/// Refuses a folder, a pipe that may never end, and a file of more than `limit` bytes.
pub fn open(path: &Path, limit: u64) -> Result<File> {
    let unreadable = |error: io::Error| unreadable(path, error);
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(bad(path, "isn't a file"));
    }
    if metadata.len() > limit {
        return Err(bad(path, format!("is larger than the limit of {limit} bytes")));
    }
    File::open(path).map_err(unreadable)
}

/// Whether these first bytes of a file look like HTML.
pub fn is_web_page(start: &[u8]) -> bool {
    start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start().starts_with(b"<")
}

/// What figures call the data in a file or folder.
pub fn title(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
