//! Finds plugins, and knows every kind of node.

mod library;

use std::collections::HashSet;
use std::env::consts::{DLL_EXTENSION, DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use ddpipe_plugin::message::{Description, NodeKind};
use ddpipe_plugin::value::Kind;
use ddpipe_plugin::{Error, Result, abi};
use indexmap::IndexMap;
use library::Library;

use crate::problem::{as_input, cannot};
use crate::schema::Schema;
use crate::store::hash_file;

/// A plugin that is linked into the executable, and may also lie beside it as a shared library.
pub struct Bundled {
    /// Its crate's name, with underscores.
    pub name: &'static str,
    pub entry: abi::Entry,
}

/// Something that `use` can name.
pub struct NodeType {
    pub name: String,
    pub output: Kind,
    /// Where its code came from, in words.
    pub origin: String,
    pub(crate) gathers_all: bool,
    pub(crate) schema: Schema,
    /// Changes whenever its code does.
    pub(crate) build: String,
    /// None for `train`.
    pub(crate) library: Option<Library>,
}

impl NodeType {
    /// The first paragraph of its documentation.
    pub fn headline(&self) -> String {
        self.schema.description.split("\n\n").next().unwrap_or_default().replace('\n', " ")
    }

    pub fn manual(&self) -> String {
        self.schema.manual()
    }
}

pub struct Registry {
    types: IndexMap<String, NodeType>,
    /// Files that have been tried, so that naming one twice is harmless.
    seen: HashSet<PathBuf>,
}

impl Registry {
    /// Takes each bundled plugin from `folder` if a library built from the same sources is there.
    pub fn new(bundled: &[Bundled], folder: &Path) -> Result<Self> {
        let mut registry = Self { types: IndexMap::new(), seen: HashSet::new() };
        registry.add_type(ddpipe_train::describe(), None, "the host", env!("CARGO_PKG_VERSION"))?;
        for Bundled { name, entry } in bundled {
            let linked = Library::enter(*entry)?;
            let description = linked.describe()?;
            let path = folder.join(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"));
            let shared = Library::open(&path, &format!("{name}_entry"))
                .ok()
                .filter(|library| library.describe().is_ok_and(|shared| shared.source_hash == description.source_hash));
            let origin = match shared {
                Some(_) => path.display().to_string(),
                None if path.exists() => {
                    format!("the executable, since {} doesn't match it", path.display())
                }
                None => "the executable".to_owned(),
            };
            registry.seen.extend(path.canonicalize());
            let build = description.source_hash.clone().unwrap_or_default();
            registry.add_library(shared.unwrap_or(linked), description, &origin, &build)?;
        }
        Ok(registry)
    }

    /// Loads a shared library, or all those in a folder.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        let unreadable = |error| as_input(cannot("load plugins from", path)(error));
        let mut files = vec![path.to_owned()];
        if path.is_dir() {
            let entries = fs::read_dir(path).map_err(unreadable)?;
            files = entries.flatten().map(|entry| entry.path()).collect();
            files.retain(|file| file.extension().is_some_and(|extension| extension == DLL_EXTENSION));
            files.sort();
        }
        for file in files {
            let file = file.canonicalize().map_err(unreadable)?;
            if self.seen.insert(file.clone()) {
                self.load_file(&file)
                    .map_err(|why| Error::input(format!("can't use the plugin {}: {why}", file.display())))?;
            }
        }
        Ok(())
    }

    fn load_file(&mut self, file: &Path) -> Result<()> {
        if !file.is_file() {
            return Err(Error::input("it isn't a file"));
        }
        let library = Library::open(file, abi::ENTRY_SYMBOL)?;
        let build = hash_file(file)?.to_hex();
        self.add_library(library, library.describe()?, &file.display().to_string(), &build)
    }

    fn add_library(&mut self, library: Library, description: Description, origin: &str, build: &str) -> Result<()> {
        description.nodes.into_iter().try_for_each(|kind| self.add_type(kind, Some(library), origin, build))
    }

    fn add_type(&mut self, kind: NodeKind, library: Option<Library>, origin: &str, build: &str) -> Result<()> {
        let NodeKind { name, output, gathers_all, schema } = kind;
        if let Some(other) = self.types.get(&name) {
            return Err(Error::input(format!("its node `{name}` is a duplicate of one from {}", other.origin)));
        }
        let schema = Schema::new(&schema);
        if schema.forms().iter().any(|form| form.fields().is_none()) {
            return Err(Error::input(format!("the schema of its node `{name}` isn't of type \"object\"")));
        }
        let (origin, build) = (origin.to_owned(), build.to_owned());
        self.types.insert(name.clone(), NodeType { name, output, origin, gathers_all, schema, build, library });
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<&NodeType> {
        self.types.get(name).ok_or_else(|| Error::unknown("node kind", name, self.types.keys()))
    }

    pub fn types(&self) -> impl Iterator<Item = &NodeType> {
        self.types.values()
    }
}
