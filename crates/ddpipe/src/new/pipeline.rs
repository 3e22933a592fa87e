//! Copies of the shipped pipelines.

use std::fs;

use ddpipe_engine::console::{columns, say, show, warn};
use ddpipe_plugin::{Error, Result};
use include_dir::{Dir, File, include_dir};

use super::{create, files};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../pipelines");

/// With no name, lists them.
pub fn pipeline(name: Option<&str>) -> Result<()> {
    let all = || SHIPPED.files().filter_map(|file| Some((file.path().to_str()?.strip_suffix(".toml")?, file)));
    let Some(name) = name.map(|name| name.strip_suffix(".toml").unwrap_or(name)) else {
        show(columns(&Vec::from_iter(all().map(|(name, file)| [name.to_owned(), headline(file)]))));
        return Ok(());
    };
    let Some((_, file)) = all().find(|(other, _)| *other == name) else {
        let unknown = Error::unknown("pipeline", name, all().map(|(name, _)| name));
        return Err(Error::input(format!("{unknown}\n`ddpipe new pipeline` lists them all")));
    };
    write(file)?;
    say(format!("`ddpipe run {name}.toml` draws it"));
    Ok(())
}

/// Writes a file, and those that it names.
fn write(file: &File) -> Result<()> {
    create(file.path(), file.contents())?;
    say(format!("wrote {}", file.path().display()));
    let text = file.contents_utf8().unwrap_or_default();
    for needed in files(&SHIPPED).into_iter().filter(|other| text.contains(&format!("= {:?}", other.path()))) {
        match fs::read(needed.path()) {
            Ok(there) if there == needed.contents() => {}
            Ok(_) => warn(format!("it reads your {}, which differs from the shipped one", needed.path().display())),
            Err(_) => write(needed)?,
        }
    }
    Ok(())
}

/// The first sentence of its opening comment.
fn headline(file: &File) -> String {
    let lines = file.contents_utf8().unwrap_or_default().lines().map_while(|line| line.strip_prefix("# "));
    let comment = Vec::from_iter(lines).join(" ");
    comment.split(". ").next().unwrap_or_default().trim_end_matches('.').to_owned()
}
