//! Reads a pipeline file with those that it extends, and applies a profile and `--set`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, read_to_string};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ddpipe_plugin::Error;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Entries, Item, Value, overlay, syntax};
use crate::limits;
use crate::problem::{Problem, Result, Source, Span, as_input, cannot};

const SECTIONS: [&str; 5] = ["sweep", "vars", "nodes", "plugins", "slurm"];

/// Which pipeline the user asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub file: PathBuf,
    pub profile: Option<String>,
    /// Each is `KEY=VALUE`.
    pub settings: Vec<String>,
    pub working_folder: PathBuf,
    /// Files' texts by their paths. Loading fills it, so that a saved request is a frozen pipeline.
    pub texts: BTreeMap<PathBuf, String>,
}

pub struct Document {
    /// A table of the [`SECTIONS`].
    pub root: Item,
    /// The files that the user's file extends.
    inherited: Vec<Arc<Source>>,
}

impl Document {
    pub fn load(request: &mut Request) -> Result<Self> {
        let mut files = vec![read(&request.file.clone(), None, request)?];
        while let Some(parent) = files[files.len() - 1].get("extends") {
            let extender = Path::new(&parent.span.source.name);
            let path = extender.with_file_name("").join(parent.text()?);
            if files.len() > limits::EXTENDS {
                return Err(parent.span.error("these files extend each other in a cycle; remove an `extends`"));
            }
            files.push(read(&path, Some(&parent.span), request)?);
        }
        let start = files[0].span.within(0..0);
        let inherited = files[1..].iter().map(|file| file.span.source.clone()).collect();

        let mut entries = Entries::new();
        for file in files.iter().rev() {
            overlay::merge(&mut entries, file.entries()?.clone());
        }
        let profiles = entries.shift_remove("profiles");
        if let Some(name) = &request.profile {
            for profile in lineage(name, profiles.as_ref())?.into_iter().rev() {
                overlay::merge(&mut entries, profile.entries()?.clone());
            }
        }
        entries.retain(|key, _| SECTIONS.contains(&key.as_str()));
        let mut root = Item::new(Value::Table(entries.into()), &start);
        for setting in &request.settings {
            overlay::set(&mut root, setting, &request.working_folder)?;
        }
        root.allow_keys(&SECTIONS)?;
        let document = Self { root, inherited };
        document.check_names()?;
        Ok(document)
    }

    /// The entries of `sweep`, `vars` or `nodes`.
    pub fn section(&self, name: &str) -> impl Iterator<Item = (&String, &Item)> {
        self.root.get(name).and_then(|section| section.entries().ok()).into_iter().flatten()
    }

    /// Whether the user's own file says anything of this node, or `--set` adds it.
    pub fn owns(&self, node: &Item) -> bool {
        let inherited = |item: &Item| self.inherited.iter().any(|source| Arc::ptr_eq(source, &item.span.source));
        node.get("use").is_some_and(|kind| !inherited(kind))
            || node.any(&|item| Arc::ptr_eq(&item.span.source, &self.root.span.source))
    }

    fn check_names(&self) -> Result<()> {
        for section in ["sweep", "vars", "nodes"].into_iter().filter_map(|name| self.root.get(name)) {
            if section.entries()?.len() > limits::NAMES {
                return Err(section.key.error(format!("this table takes at most {} names", limits::NAMES)));
            }
            section.entries()?.iter().try_for_each(|(name, item)| check_name(name, item))?;
        }
        let swept = |name: &str| self.root.get("sweep").is_some_and(|sweep| sweep.get(name).is_some());
        if let Some((name, item)) = self.section("vars").find(|(name, _)| swept(name)) {
            return Err(item.key.error(format!("`{name}` is in both [sweep] and [vars]; keep one")));
        }
        if self.section("nodes").next().is_none() {
            return Err(self.root.span.error("a pipeline needs a node, such as [nodes.images] with use = \"digits\""));
        }
        Ok(())
    }
}

/// Names become file names, and a dot after one picks a part.
fn check_name(name: &str, item: &Item) -> Result<()> {
    if (1..=100).contains(&name.len()) && !name.contains(|c: char| c.is_control() || "./\\".contains(c)) {
        return Ok(());
    }
    Err(item.key.error("a name has 1 to 100 characters, and no dot or slash"))
}

/// A profile, then those that it extends.
fn lineage<'a>(name: &str, profiles: Option<&'a Item>) -> Result<Vec<&'a Item>> {
    let find = |name: &str| {
        let names = profiles.and_then(|all| all.entries().ok()).into_iter().flat_map(Entries::keys);
        profiles.and_then(|all| all.get(name)).ok_or_else(|| Error::unknown("profile", name, names))
    };
    let mut lineage = vec![find(name)?];
    while let Some(parent) = lineage[lineage.len() - 1].get("extends") {
        if lineage.len() > limits::EXTENDS {
            return Err(parent.span.error("these profiles extend each other in a cycle; remove an `extends`"));
        }
        lineage.push(find(parent.text()?).map_err(|error| parent.span.blame(error))?);
    }
    Ok(lineage)
}

fn read_text(path: &Path) -> io::Result<String> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it isn't a file"));
    }
    if metadata.len() > limits::FILE_BYTES {
        return Err(io::Error::other(format!("a pipeline has at most {} bytes", limits::FILE_BYTES)));
    }
    read_to_string(File::open(path)?)
}

fn read(path: &Path, named_at: Option<&Span>, request: &mut Request) -> Result<Item> {
    let full = request.working_folder.join(path);
    let text = match request.texts.get(&full) {
        Some(text) => text.clone(),
        None => read_text(&full).map_err(cannot("read", path)).map_err(|error| match named_at {
            Some(span) => span.error(error),
            None => Problem::from(as_input(error)),
        })?,
    };
    let source = Source { name: path.display().to_string(), text: text.clone(), folder: full.with_file_name("") };
    request.texts.insert(full, text);
    let start = Span { source: Arc::new(source), range: 0..0 };
    let table = DeTable::parse(&start.source.text).map_err(|error| syntax::explain(&error, &start))?;
    let table = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    let file = Item::from_toml(&table, &|range| start.within(range), 0)?;

    if let Some(format) = file.get("format").filter(|format| format.as_number() != Some(1.0)) {
        return Err(format.is_not("1, the only format that this ddpipe reads"));
    }
    file.allow_keys(&[&["format", "extends", "profiles"], &SECTIONS[..]].concat())?;
    for (name, profile) in file.get("profiles").map(Item::entries).transpose()?.into_iter().flatten() {
        check_name(name, profile)?;
        profile.allow_keys(&[&["extends"], &SECTIONS[..]].concat())?;
    }
    Ok(file)
}
