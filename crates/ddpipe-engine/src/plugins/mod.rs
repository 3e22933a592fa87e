//! Finds plugins, and knows every kind of node.

mod exchange;
mod library;
pub mod replies;

use std::collections::HashSet;
use std::env::consts::{DLL_EXTENSION, DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use blake3::Hash;
use ddpipe_plugin::message::{Description, NodeKind};
use ddpipe_plugin::value::Kind;
use ddpipe_plugin::{Error, Result, abi};
use indexmap::IndexMap;
use library::Library;

use crate::console::warn;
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
    /// Whether it is neither bundled nor `train`.
    pub(crate) third_party: bool,
    /// None for `train`.
    pub(crate) library: Option<Library>,
}

impl NodeType {
    /// Whether it is `train`, the one node that the host runs itself.
    pub(crate) fn trains(&self) -> bool {
        self.library.is_none()
    }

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
    /// The hashes of the files that are loaded, so that naming one twice, or a copy, is harmless.
    loaded: HashSet<Hash>,
    /// Where the bundled plugins' libraries lie, which may be beside others.
    bundled: HashSet<PathBuf>,
}

/// What the nodes of one library have in common; see [`NodeType`].
struct Provider {
    library: Option<Library>,
    origin: String,
    build: String,
    third_party: bool,
}

impl Registry {
    /// Takes each bundled plugin from `folder` if a library built from the same sources is there.
    pub fn new(bundled: &[Bundled], folder: &Path) -> Result<Self> {
        let mut registry = Self { types: IndexMap::new(), loaded: HashSet::new(), bundled: HashSet::new() };
        let (origin, build) = ("the host".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
        registry.add(vec![ddpipe_train::describe()], &Provider { library: None, origin, build, third_party: false })?;
        for Bundled { name, entry } in bundled {
            let linked = Library::enter(*entry)?;
            let Description { source_hash, nodes } = linked.describe()?;
            let path = folder.join(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"));
            let shared = Library::open(&path, &format!("{name}_entry"))
                .unwrap_or_default()
                .filter(|library| library.describe().is_ok_and(|shared| shared.source_hash == source_hash));
            let origin = match shared {
                Some(_) => path.display().to_string(),
                None if path.exists() => format!("the executable, since {} doesn't match it", path.display()),
                None => "the executable".to_owned(),
            };
            registry.bundled.extend(path.canonicalize());
            let (library, build) = (shared.or(Some(linked)), source_hash.unwrap_or_default());
            registry.add(nodes, &Provider { library, origin, build, third_party: false })?;
        }
        Ok(registry)
    }

    /// Loads a shared library, or all the plugins in a folder.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        let unusable = |file: &Path, why| Error::input(format!("can't use the plugin {}: {why}", file.display()));
        let files = libraries(path).map_err(as_input)?;
        let mut others = Vec::new();
        for file in &files {
            if !self.load_file(file).map_err(|why| unusable(file, why.message))? {
                others.push(file);
            }
        }
        // A build's folder may hold other libraries beside a plugin.
        let why = format!("it has no entry symbol `{}`", abi::ENTRY_SYMBOL);
        match others.first() {
            Some(file) if others.len() == files.len() => return Err(unusable(file, why)),
            None if files.is_empty() => warn(format!("there is no plugin in {}; has it been built?", path.display())),
            _ => others.iter().for_each(|file| warn(format!("ignoring {}, since {why}", file.display()))),
        }
        Ok(())
    }

    /// False for a library that isn't a plugin.
    fn load_file(&mut self, file: &Path) -> Result<bool> {
        if self.bundled.contains(file) {
            return Ok(true);
        }
        if !file.is_file() {
            return Err(Error::input("it isn't a file"));
        }
        let hash = hash_file(file)?;
        if self.loaded.contains(&hash) {
            return Ok(true);
        }
        let Some(library) = Library::open(file, abi::ENTRY_SYMBOL)? else { return Ok(false) };
        let (origin, build) = (file.display().to_string(), hash.to_string());
        self.add(library.describe()?.nodes, &Provider { library: Some(library), origin, build, third_party: true })?;
        self.loaded.insert(hash);
        Ok(true)
    }

    fn add(&mut self, kinds: Vec<NodeKind>, provider: &Provider) -> Result<()> {
        let &Provider { library, third_party, .. } = provider;
        for NodeKind { name, output, gathers_all, schema } in kinds {
            if let Some(NodeType { origin, .. }) = self.types.get(&name) {
                let whose = if *origin == provider.origin { "the same file" } else { origin };
                return Err(Error::input(format!("its node `{name}` is a duplicate of one from {whose}")));
            }
            let schema = Schema::new(&schema);
            if schema.forms().iter().any(|form| form.fields().is_none()) {
                return Err(Error::input(format!("the schema of its node `{name}` isn't of type \"object\"")));
            }
            let (origin, build) = (provider.origin.clone(), provider.build.clone());
            let kind =
                NodeType { name: name.clone(), output, origin, gathers_all, schema, build, third_party, library };
            self.types.insert(name, kind);
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<&NodeType> {
        self.types.get(name).ok_or_else(|| Error::unknown("node kind", name, self.types.keys()))
    }

    pub fn types(&self) -> impl Iterator<Item = &NodeType> {
        self.types.values()
    }
}

/// The file at `path`, or the shared libraries in that folder, by their canonical names.
fn libraries(path: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |path| cannot("load plugins from", path);
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        files = fs::read_dir(path).map_err(unreadable(path))?.flatten().map(|entry| entry.path()).collect();
        // On macOS, libraries are often named `.so` too.
        let is_library = |extension: &OsStr| extension == DLL_EXTENSION || (cfg!(unix) && extension == "so");
        files.retain(|file| file.extension().is_some_and(is_library));
        files.sort();
    }
    files.iter().map(|file| file.canonicalize().map_err(unreadable(file))).collect()
}
