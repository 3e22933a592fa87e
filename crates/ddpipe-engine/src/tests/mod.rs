//! The engine on toy nodes. `crates/ddpipe/tests` has the whole program on real ones.

mod errors;
mod format;
mod properties;
mod store;
mod toys;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::document::Document;
use crate::host::Runtime;
use crate::plan::Plan;
use crate::schedule::{Scheduler, Work};
use crate::{Bundled, Registry, Request, Result, Store, outputs};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    Registry::new(&[Bundled { name: "toys", entry: toys::entry }], Path::new("/nonexistent")).unwrap()
});

/// A folder with its own store.
struct Bench {
    folder: TempDir,
    profile: Option<&'static str>,
    settings: Vec<&'static str>,
}

impl Bench {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), profile: None, settings: Vec::new() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn store(&self) -> Store {
        Store { folder: self.path("store") }
    }

    /// Rehearses a pipeline and, given a store, runs it.
    fn evaluate(&self, text: &str, store: Option<&Store>) -> Result<()> {
        let document = Document::load(&mut Request {
            file: "p.toml".into(),
            profile: self.profile.map(str::to_owned),
            settings: self.settings.iter().map(ToString::to_string).collect(),
            working_folder: self.folder.path().to_owned(),
            texts: [(self.path("p.toml"), text.to_owned())].into(),
        })?;
        let plan = Plan::new(&document, &REGISTRY)?;
        let rehearsal = Runtime::new(&REGISTRY, self.folder.path(), None);
        Scheduler::new(&plan, &rehearsal, Work::All, false).run(None)?;
        if store.is_some() {
            let runtime = Runtime::new(&REGISTRY, self.folder.path(), store);
            let mut scheduler = Scheduler::new(&plan, &runtime, Work::All, false);
            scheduler.run(None)?;
            _ = fs::remove_dir_all(self.path("out"));
            outputs::write(&self.path("out"), &mut scheduler, serde_json::json!({}))?;
        }
        Ok(())
    }

    #[track_caller]
    fn run(&self, text: &str) -> &Self {
        if let Err(problem) = self.evaluate(text, Some(&self.store())) {
            panic!("{problem}");
        }
        self
    }

    /// A node's CSV, with `|` between its lines.
    fn csv(&self, node: &str) -> String {
        let text = fs::read_to_string(self.path(&format!("out/{node}.csv")));
        text.map_or("not written".to_owned(), |text| text.trim().replace('\n', "|"))
    }

    fn calls(&self, kind: &str) -> usize {
        fs::read(self.path(kind)).map_or(0, |marks| marks.len())
    }
}

#[track_caller]
fn csv(text: &str, node: &str) -> String {
    Bench::new().run(text).csv(node)
}
