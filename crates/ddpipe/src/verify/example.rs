//! Runs a node's example in a small pipeline.

use std::path::PathBuf;

use ddpipe_engine::{Interrupt, Machine, NodeType, Pipeline, Registry, Request, Result, Store, inline_toml};
use ddpipe_plugin::Error;
use ddpipe_plugin::value::Kind;
use serde_json::{Value, json};

use crate::devices::Hardware;
use crate::setup;

/// Nothing is kept, in the user's store or anywhere else.
pub fn run(node: &NodeType, keys: &Value, registry: Registry, devices: &Hardware) -> Result<()> {
    let mut example = json!({ "use": node.name });
    for (key, value) in keys.as_object().ok_or_else(|| Error::input("an example is a table of keys"))? {
        example[key] = value.clone();
    }
    let example = inline_toml(&example).ok_or_else(|| Error::input("an example can't hold null"))?;
    let port = match node.output {
        Kind::Model => Some("nodes.train.model=example"),
        Kind::Regulariser => Some("nodes.train.regularisers=['example']"),
        Kind::Stopper => Some("nodes.train.stopper=example"),
        _ => None,
    };
    let settings = [format!("nodes.example={example}")].into_iter().chain(port.map(str::to_owned)).collect();
    let (file, working_folder) = (PathBuf::from("scaffold.toml"), setup::working_folder()?);
    let texts = [(working_folder.join(&file), include_str!("scaffold.toml").to_owned())].into();
    let request = Request { file, settings, working_folder, texts, profile: None };

    let scratch = tempfile::tempdir().map_err(Error::failure)?;
    let store = Store { folder: scratch.path().join("store") };
    let machine = Machine { store, devices, interrupt: Interrupt::default(), force: false };
    Pipeline::load(request, registry, setup::data_folder()?)?.run(&machine, &scratch.path().join("out")).map(drop)
}
