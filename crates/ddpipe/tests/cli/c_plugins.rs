//! The example in C, and the frozen plugin.

#![cfg(unix)]

use std::fs;

use crate::project::{Project, assert_has, source};

const ELASTIC_NET: &str = "tests/outside/elastic_net/elastic_net.c";
const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];

const TRAINING: &str = r#"plugins = ["."]
nodes.images = { use = "digits", train_size = 48 }
nodes.net = { use = "cnn5", width = 2 }
nodes.elastic = { use = "elastic_net", strength = 0.04, mix = 0.25 }
nodes.lasso = { use = "l1", strength = 0.01 }
nodes.ridge = { use = "l2", strength = 0.03 }

[nodes.train]
use = "train"
data = "images"
model = "net"
regularisers = ["elastic"]
epochs = 2
batch_size = 16
optimiser = { kind = "sgd", rate = 0.1 }
metrics = ["weight_norm"]
"#;

fn the_elastic_net_is_l1_plus_l2(device: &str) {
    let project = Project::new(TRAINING);
    project.compile("elastic_net", ELASTIC_NET, &[&STRICT[..], &["-std=c99"]].concat());
    for model in ["{use='cnn5',width=2}", "{use='mlp',hidden=[5]}"] {
        let results = |regularisers: &str| {
            let choices = format!("--set nodes.net={model} --set nodes.train.regularisers={regularisers}");
            project.expect(0, &format!("run p.toml --device {device} {choices}"));
            let cells = ["train_loss", "weight_norm"].map(|column| project.column("train", column)).concat();
            Vec::from_iter(cells.iter().map(|cell| cell.parse::<f64>().unwrap()))
        };
        let found = results("['elastic']");
        let gap = |other: Vec<f64>| other.iter().zip(&found).map(|(a, b)| (a / b - 1.0).abs()).fold(0.0, f64::max);
        let (same, different) = (gap(results("['lasso','ridge']")), gap(results("['ridge']")));
        assert!(found.len() == 4 && same < 1e-5 && different > 1e-3, "{model}: {found:?}, {same}, {different}");
    }
}

fn longer_training_makes_no_more_calls(device: &str) {
    let [short, long] = [1, 6].map(|epochs| {
        let project = Project::new(TRAINING);
        project.compile("counted", "crates/ddpipe/tests/cli/c/counted.c", &[]);
        project.expect(0, &format!("run p.toml --device {device} --set nodes.train.epochs={epochs}"));
        assert_eq!(project.column("train", "epoch").len(), epochs);
        project.read("calls").len()
    });
    assert_eq!(short, long);
}

#[test]
fn a_penalty_in_c_runs_on_the_cpu_without_calls_per_step() {
    the_elastic_net_is_l1_plus_l2("cpu");
    longer_training_makes_no_more_calls("cpu");
}

#[test]
#[ignore = "needs a wgpu adapter; a software one will do"]
fn a_penalty_in_c_runs_on_a_gpu_without_calls_per_step() {
    the_elastic_net_is_l1_plus_l2("gpu");
    longer_training_makes_no_more_calls("gpu");
}

#[test]
fn the_example_draws_its_figure_when_built_as_cpp_with_hidden_symbols() {
    let project = Project::new(&fs::read_to_string(source("tests/outside/elastic_net/example.toml")).unwrap());
    project.compile("elastic_net", ELASTIC_NET, &[&STRICT[..], &["-fvisibility=hidden", "-x", "c++"]].concat());
    project.run("--set nodes.train.epochs=2 --set nodes.train.evaluate=[2]");
    assert_has(&project.read("out/p/figure.svg"), &["<svg", "mix"]);
}

#[test]
fn a_plugin_for_version_1_still_works() {
    let project = Project::new(
        r#"plugins = ["."]
        nodes.points.use = "v1_points"
        nodes.line.use = "v1_line"
        nodes.ridge = { use = "v1_ridge", strength = 0.5 }
        nodes.stop.use = "v1_stop"
        nodes.report = { use = "v1_report", data = "points", stopper = "stop" }

        [nodes.train]
        use = "train"
        data = "points"
        model = "line"
        regularisers = ["ridge"]
        stopper = "stop"
        epochs = 9
        optimiser = { kind = "sgd", rate = 0.25 }
        "#,
    );
    project.compile("version_1", "crates/ddpipe/tests/cli/c/version_1.c", &STRICT);
    project.run("");
    assert_eq!(project.read("out/p/report.csv"), "first,stops\n2,yes\n");
    // The gradient of (w − 2)² + w²/2 takes w from 1 to 1.25, 1.3125 and 1.328125.
    assert_eq!(project.column("train", "test_error"), ["0.5625", "0.47265625", "0.451416015625"]);
    assert_eq!(project.column("train", "status"), ["ok", "ok", "stopped"]);
    let refusal = project.expect(2, "check p.toml --set nodes.ridge.strength=-1");
    assert_has(&refusal, &["that would reward size", "nodes.ridge.strength"]);
}
