//! A plugin built outside the workspace, against the executable as it is.

use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::project::{Project, printed, source};

const PIPELINE: &str = r#"format = 1
plugins = ["plugins"]
nodes.data = { use = "npz", path = "data.npz" }
nodes.net = { use = "mlp", hidden = [7] }
nodes.sparse = { use = "group_lasso", strength = 0.05, parameters = "*.weight" }

[nodes.train]
use = "train"
data = "data"
model = "net"
regularisers = ["sparse"]
steps = 10
evaluate = { range = [1, 10] }
batch_size = 8
optimiser = { kind = "sgd", rate = 0.1 }
"#;

/// Runs cargo on a plugin's crate, and puts its library in `destination`. To save time, all share one dev build's folder.
pub fn cargo(command: &str, plugin: &Path, name: &str, destination: &Path) {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside");
    let mut cargo = Command::new(env!("CARGO"));
    let said = printed(0, &cargo.arg(command).arg("--target-dir").arg(&target).current_dir(plugin).output().unwrap());
    assert!(!said.contains("warning: `"), "{said}");
    let library = format!("{DLL_PREFIX}{name}{DLL_SUFFIX}");
    fs::create_dir_all(destination).unwrap();
    fs::copy(target.join("debug").join(&library), destination.join(library)).unwrap();
}

fn group_lasso_matches_pytorch(device: &str) {
    let (tests, project) = (source("tests"), Project::new(PIPELINE));
    cargo("build", &tests.join("outside/group_lasso"), "group_lasso", &project.path("plugins"));
    fs::copy(tests.join("reference/group_lasso.npz"), project.path("data.npz")).unwrap();
    project.expect(0, &format!("run p.toml --device {device}"));

    let reference = fs::read(tests.join("reference/group_lasso.json")).unwrap();
    let reference: BTreeMap<String, Vec<f64>> = serde_json::from_slice(&reference).unwrap();
    for (column, expected) in reference {
        let found = project.column("train", &column);
        let close =
            |(found, expected): (&String, &f64)| (found.parse::<f64>().unwrap() - expected).abs() < 1e-5 * expected;
        assert!(found.len() == 10 && found.iter().zip(&expected).all(close), "{column} is {found:?}, not {expected:?}");
    }
}

#[test]
fn group_lasso_matches_pytorch_on_the_cpu() {
    group_lasso_matches_pytorch("cpu");
}

#[test]
#[ignore = "needs a wgpu adapter; a software one will do"]
fn group_lasso_matches_pytorch_on_a_gpu() {
    group_lasso_matches_pytorch("gpu");
}
