//! A plugin built outside the workspace, against the executable as it is.

use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::project::{Project, printed};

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

fn group_lasso_matches_pytorch(device: &str) {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside");
    let mut build = Command::new(env!("CARGO"));
    build.arg("build").arg("--target-dir").arg(&target).current_dir(tests.join("outside/group_lasso"));
    printed(0, &build.output().unwrap());

    let project = Project::new(PIPELINE);
    let library = format!("{DLL_PREFIX}group_lasso{DLL_SUFFIX}");
    fs::create_dir(project.path("plugins")).unwrap();
    fs::copy(target.join("debug").join(&library), project.path("plugins").join(library)).unwrap();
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
