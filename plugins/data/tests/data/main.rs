mod cifar;
mod csv;
mod download;
mod fuzz;
mod idx;
mod image_folder;
mod npz;
mod results;
mod transformations;

use std::fmt::Debug;

use ddpipe_plugin::testing::TestHost;
use ddpipe_plugin::value::{Data, Split};
use ddpipe_plugin::{Error, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

fn host() -> TestHost {
    TestHost::default().with::<ddpipe_data::Nodes>()
}

fn load(host: &TestHost, kind: &str, keys: Value) -> Result<Data> {
    host.run(kind, keys)
}

fn targets(split: &Split, host: &TestHost) -> Vec<f64> {
    split.targets.to_f64(host).unwrap()
}

#[track_caller]
fn refused<T: Debug>(result: Result<T>, phrase: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.message.contains(phrase), "`{phrase}` isn't in: {error}");
    error
}

/// Runs a node whose `path` is a file with these contents.
fn run_on<T: DeserializeOwned>(host: &TestHost, kind: &str, contents: impl AsRef<[u8]>, mut keys: Value) -> Result<T> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.csv");
    std::fs::write(&path, contents).unwrap();
    keys["path"] = path.to_str().into();
    host.run(kind, keys)
}

fn inputs(split: &Split, host: &TestHost) -> Vec<f64> {
    split.inputs.to_f64(host).unwrap()
}
