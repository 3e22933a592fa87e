//! `ddpipe new`: writes files that the executable carries, and never overwrites one.

mod pipeline;
mod plugin;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use ddpipe_engine::console::say;
use ddpipe_plugin::{Error, Result};
use include_dir::{Dir, DirEntry};
pub use pipeline::pipeline;
pub use plugin::plugin;

pub fn header() -> Result<()> {
    let path = Path::new("ddpipe_plugin.h");
    create(path, include_str!("../../../ddpipe-plugin/include/ddpipe_plugin.h"))?;
    say(format!("wrote {}", path.display()));
    Ok(())
}

fn create(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let made = fs::create_dir_all(path.with_file_name("")).and_then(|()| File::create_new(path));
    made.and_then(|mut file| file.write_all(contents.as_ref())).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists if path.symlink_metadata().is_ok() => exists(path),
        _ => Error::input(format!("can't write {}: {error}", path.display())),
    })
}

fn exists(path: &Path) -> Error {
    Error::input(format!("{} already exists; move it, or work in another folder", path.display()))
}

/// Those in its subfolders too.
fn files<'a>(folder: &'a Dir<'a>) -> Vec<&'a include_dir::File<'a>> {
    let within = |entry: &'a DirEntry| match entry {
        DirEntry::Dir(folder) => files(folder),
        DirEntry::File(file) => vec![file],
    };
    folder.entries().iter().flat_map(within).collect()
}
