//! A folder with a pipeline, a store and a data folder of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const EXECUTABLE: &str = env!("CARGO_BIN_EXE_ddpipe");

/// Six small trainings, their summary and a figure.
pub const SWEEP: &str = r#"format = 1

[sweep]
lambda = [0.1, 0.01, 0]
seed = { range = [1, 2] }

[nodes.images]
use = "digits"
train_size = 100
seed = "$seed"

[nodes.net]
use = "mlp"
hidden = [8]

[nodes.decay]
use = "l2"
strength = "$lambda"

[nodes.train]
use = "train"
data = "images"
model = "net"
regularisers = ["decay"]
epochs = 4
batch_size = 33
optimiser = { kind = "sgd", rate = 0.05, momentum = 0.9 }
seed = "$seed"

[nodes.final]
use = "reduce"
table = "train"

[nodes.figure]
use = "plot"
y = "test_error"
x_scale = "log"
panels = [
  { table = "final", x = "1/lambda" },
  { table = "train", x = "epoch", at = { lambda = 0 } },
]
"#;

/// A second round, which trains a wider network at the best λ of the first.
pub const SECOND_ROUND: &str = r#"
[nodes.best]
use = "select"
table = "final"
over = ["lambda", "seed"]
minimise = "train_loss"

[nodes.wide]
use = "mlp"
hidden = [16]

[nodes.again]
use = "train"
data = "images"
model = "wide"
regularisers = ["decay"]
epochs = 2
optimiser = { kind = "sgd", rate = 0.05 }
at = { lambda = "$best.lambda" }
"#;

/// A path from the repository's root.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub struct Project {
    _temporary: TempDir,
    folder: PathBuf,
    pub executable: PathBuf,
}

impl Project {
    /// Every path has spaces, accents and characters that a shell would act on.
    pub fn new(pipeline: &str) -> Self {
        let temporary = TempDir::new().unwrap();
        let folder = temporary.path().join("l'étude $(exit 1); %j");
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("p.toml"), pipeline).unwrap();
        Self { _temporary: temporary, folder, executable: EXECUTABLE.into() }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).with_file_name("")).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Its arguments are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.executable);
        command.args(arguments.split_whitespace()).current_dir(&self.folder).env_remove("DDPIPE_PLUGIN_PATH");
        command.env("DDPIPE_CACHE", self.path("store")).env("DDPIPE_DATA", self.path("data"));
        command
    }

    /// Returns all that it printed, errors first.
    #[track_caller]
    pub fn expect(&self, status: i32, arguments: &str) -> String {
        printed(status, &self.command(arguments).output().unwrap())
    }

    /// Runs the pipeline on the CPU. Paths that it prints have `/` on every system.
    #[track_caller]
    pub fn run(&self, options: &str) -> String {
        self.expect(0, &format!("run p.toml --device cpu {options}")).replace(MAIN_SEPARATOR, "/")
    }

    /// The tables and figures that a run wrote.
    pub fn outputs(&self) -> BTreeMap<PathBuf, String> {
        let mut outputs = self.files("out/p");
        outputs.retain(|file| file.extension().is_some_and(|extension| extension == "csv" || extension == "svg"));
        assert!(!outputs.is_empty());
        outputs.iter().map(|file| (file.file_name().unwrap().into(), fs::read_to_string(file).unwrap())).collect()
    }

    /// What a run in an empty store writes.
    pub fn undisturbed(&self, options: &str) -> BTreeMap<PathBuf, String> {
        let fresh = Self::new(&self.read("p.toml"));
        fresh.run(options);
        fresh.outputs()
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let all = walkdir::WalkDir::new(self.path(folder)).sort_by_file_name().into_iter().flatten();
        all.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
    }

    pub fn column(&self, node: &str, name: &str) -> Vec<String> {
        let mut csv = csv::Reader::from_path(self.path(format!("out/p/{node}.csv"))).unwrap();
        let index = csv.headers().unwrap().iter().position(|header| header == name).expect(name);
        csv.records().map(|record| record.unwrap()[index].to_owned()).collect()
    }
}

#[track_caller]
pub fn printed(status: i32, output: &Output) -> String {
    let text = String::from_utf8_lossy(&[&output.stderr[..], &output.stdout].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{text}");
    text
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

/// The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
