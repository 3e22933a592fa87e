mod cifar;
mod download;
mod npz;
mod transformations;

use std::fmt::Debug;

use ddpipe_plugin::testing::TestHost;
use ddpipe_plugin::value::{Data, Split};
use ddpipe_plugin::{Error, Result};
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
