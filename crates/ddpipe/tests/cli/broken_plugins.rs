//! Each fault of a plugin is reported with its file and its cause.

#![cfg(unix)]

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;

use serde_json::{Value, json};

use crate::outside::cargo;
use crate::plugins::CANNED;
use crate::project::{Project, assert_has, printed, source};

const TRAINING: &str = r#"plugins = ["plugins"]
nodes.c.use = "canned"
nodes.images = { use = "digits", train_size = 20 }
nodes.net = { use = "mlp", hidden = [2] }
nodes.train = { use = "train", data = "images", model = "net", epochs = 1, optimiser = { kind = "sgd", rate = 0.1 } }
"#;

/// Runs a node of one `kind`, whose calls execute the C statements in `run`.
#[track_caller]
fn refused(kind: &str, run: &str, status: i32, why: &str) {
    let (pipeline, wiring) = match kind {
        "regulariser" => (TRAINING, "--set nodes.train.regularisers=['c']".to_owned()),
        "model" | "stopper" | "data" => (TRAINING, format!("--set nodes.train.{kind}='c'")),
        _ => (CANNED, String::new()),
    };
    let project = Project::new(pipeline);
    let nodes = format!(r#"NODES=NODE("canned", "{kind}")"#);
    let file = project.compile_canned("plugins/c", &[&nodes, &format!("RUN={run}")]);
    assert_has(&project.expect(status, &format!("run p.toml --device cpu {wiring}")), &[&file, why]);
}

#[test]
fn a_file_that_is_missing_or_no_library() {
    let file = format!("c{DLL_SUFFIX}");
    let project = Project::new(&CANNED.replace("'plugins'", &format!("'{file}'")));
    assert_has(&project.expect(2, "check p.toml"), &[&file, "No such file", "p.toml:1:"]);
    let whole = fs::read(project.path(project.compile_canned("whole", &[]))).unwrap();
    for contents in [b"", &b"not a library"[..], &whole[..whole.len() / 3]] {
        fs::write(project.path(&file), contents).unwrap();
        assert_has(&project.expect(2, "check p.toml"), &[&file, "isn't a shared library"]);
    }
}

#[test]
fn a_library_that_cannot_be_loaded() {
    let project = Project::new(CANNED);
    let undefined = ("RUN=void absent(void); absent()", "undefined symbol: absent");
    let faults = [
        ("ENTRY=other", "no entry symbol `ddpipe_plugin_entry`"),
        ("RETURNED=NULL", "returned null"),
        ("TABLE=99, sizeof plugin, describe, call", "ABI version 99"),
        ("TABLE=DDPIPE_ABI_VERSION, 8, describe, call", "too short"),
        ("TABLE=DDPIPE_ABI_VERSION, sizeof plugin, describe, NULL", "is null"),
        ("DESCRIPTION=NULL", "reply is malformed"),
        (r#"DESCRIPTION=JSON({"Ok": {}})"#, "missing field `nodes`"),
        (r#"NODES=NODE("canned", "tabel")"#, "unknown variant `tabel`"),
        (r#"NODES=JSON({"name": "a", "output": "table", "schema": 1})"#, "the schema of its node `a`"),
        (r#"NODES=NODE("a", "table") "," NODE("a", "data")"#, "`a` is a duplicate of one from the same file"),
        (r#"NODES=NODE("l2", "table")"#, "`l2` is a duplicate"),
        (r#"NODES=NODE("train", "table")"#, "`train` is a duplicate of one from the host"),
    ];
    // Other systems' linkers refuse an undefined symbol.
    for (definition, why) in faults.into_iter().chain(cfg!(target_os = "linux").then_some(undefined)) {
        let file = project.compile_canned("plugins/c", &[definition]);
        assert_has(&project.expect(2, "check p.toml"), &[&file, why]);
    }
    let files = [project.compile_canned("plugins/c", &[]), project.compile_canned("plugins/d", &["RUN="])];
    assert_has(&project.expect(2, "check p.toml"), &[&files[0], &files[1], "`canned` is a duplicate"]);
}

#[test]
fn a_reply_that_is_missing_or_malformed() {
    for (run, why) in [
        ("", "gave no reply"),
        (r#"REPLY({"Ok": [)"#, "reply is malformed"),
        (r#"REPLY({"columns": []})"#, "unknown variant `columns`"),
        (r#"REPLY({"Ok": null})"#, "wrong shape"),
        (r#"PUT("nowhere/-", 1); REPLY({"Ok": null})"#, "can't put `1` at `/argument/nowhere/-`"),
        (r#"ddpipe_put(host, "", "1"); REPLY({"Ok": null})"#, "wrong shape"),
        (r#"REPLY({"Err": {"cause": "failure", "message": "out of luck"}})"#, "out of luck"),
    ] {
        refused("table", run, 1, why);
    }
}

#[test]
fn a_network_of_the_wrong_shape() {
    let vector =
        r#"ddpipe_put(host, "/argument/%s", "%d", PUT("operations/-", [{"index": {"dims": [3], "axis": 0}}, []]))"#;
    for (kind, run, why) in [
        ("model", r#"PUT("output", 0)"#, "the output has shape [batch, 1, 8, 8], but must have [batch, 10]"),
        ("regulariser", &vector.replace("%s", "penalties/-"), "a penalty has shape [3], but must have []"),
        ("regulariser", &vector.replace("%s", "input"), "its input must stay the data's"),
        ("regulariser", r#"PUT("output", 0); PUT("targets", 0)"#, "its targets [batch, 10]"),
        ("regulariser", r#"PUT("penalties/-", 999)"#, "operation 999"),
        ("regulariser", r#"PUT("operations/-", [{"binary": "add"}, [0]])"#, "can't take"),
    ] {
        refused(kind, &format!(r#"{run}; REPLY({{"Ok": null}})"#), 2, why);
    }
    refused("regulariser", r#"REPLY({"Ok": {}})"#, 1, "missing field");
    let values = r#"PUT("parameters/1/init", {"values": {"dtype": "f32", "shape": [2], "handle": "x"}})"#;
    refused("regulariser", &format!(r#"{values}; REPLY({{"Ok": null}})"#), 1, "the host has no array x");
}

#[test]
fn invalid_wgsl() {
    let run = r#"int w = PUT("operations/-", [{"parameter": {"name": "fc1.bias", "dims": [2]}}, []]),
        numbers = PUT("operations/-", ["rate", []]),
        kernel = ddpipe_put(host, "/argument/operations/-",
            JSON([{"wgsl": {"file": "k.wgsl", "text": "fn update(", "numbers": []}}, [%d, %d, %d]]), w, numbers, w);
        ddpipe_put(host, "/argument/updates/-", "[%d, %d]", w, kernel);
        REPLY({"Ok": null})"#;
    refused("regulariser", &run.replace('\n', ""), 2, "invalid WGSL");
}

#[test]
fn a_table_figure_or_verdict_of_the_wrong_shape() {
    let ragged = r#"[{"name": "x", "cells": {"numbers": [1]}}, {"name": "y", "cells": {"text": []}}]"#;
    refused("table", &format!(r#"REPLY({{"Ok": {{"columns": {ragged}}}}})"#), 1, "column `y` has 0 rows, not 1");
    let twins = r#"[{"name": "x", "cells": {"numbers": []}}, {"name": "x", "cells": {"text": []}}]"#;
    refused("table", &format!(r#"REPLY({{"Ok": {{"columns": {twins}}}}})"#), 1, "two columns are named `x`");
    let figure = r#"REPLY({"Ok": {"numbers": {"columns": []}, "files": [["svg", {"dtype": "u8", "shape": [4]}]]}})"#;
    refused("figure", figure, 1, "it has no handle");
    refused("stopper", r#"REPLY({"Ok": {"stop": 5, "report": 0}})"#, 1, "doesn't fit a history of length 1");
    refused("stopper", r#"REPLY({"Ok": true})"#, 1, "wrong shape");
}

#[test]
fn data_with_the_wrong_arrays() {
    // Every handle names the same two `u32`s, 0 and 7.
    let array = |dtype: &str, shape: &[u64]| json!({ "dtype": dtype, "shape": shape, "handle": "%1$.64s" });
    let split = json!({ "inputs": array("f32", &[2, 1]), "rows": null, "targets": array("u32", &[2]) });
    let sound = json!({ "train": split, "test": split, "classes": 8, "normalisation": null });
    let faults: [(&str, Value, &str); 10] = [
        ("/test/inputs/shape", json!([3, 1]), "holds 8 bytes, in the test split"),
        ("/train/inputs/handle", json!("x"), "the host has no array x"),
        ("/train/inputs/shape", json!([2]), "not [n, features]"),
        ("/train/inputs", json!({ "dtype": "u8", "shape": [1u64 << 62, 8] }), "past the limit"),
        ("/test/inputs", array("u8", &[2, 4]), "differs from the training split's"),
        ("/train/inputs/shape", json!([1, 2]), "don't match its inputs"),
        ("/train/rows", array("u32", &[2]), "don't match its inputs"),
        ("/train/targets/dtype", json!("f32"), "labels must be"),
        ("/classes", json!(7), "outside the 7 classes"),
        ("/normalisation", json!({ "mean": [], "deviation": [1] }), "normalisation"),
    ];
    for (place, value, why) in faults {
        let mut data = sound.clone();
        *data.pointer_mut(place).unwrap() = value;
        let store = "host->store(host->context, (DdpipeBytes){(char *)(uint32_t[]){0, 7}, 8}).start";
        let run = format!(r#"ddpipe_put(host, "/argument", JSON({data}), {store}); REPLY({{"Ok": null}})"#);
        refused("data", &run, 1, why);
    }
}

const PANICKING: &str = r#"use ddpipe_plugin::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Canned {}

impl Node for Canned {
    const NAME: &str = "canned";
    type Output = Table;

    fn run(self, _: &dyn Host) -> Result<Table> {
        panic!("out of luck")
    }
}

ddpipe_plugin::plugin!(node Canned);
"#;

#[test]
fn a_panic_is_one_message_with_its_line() {
    // With the Rust example's manifest and folder for builds, the dependencies are compiled only once.
    let project = Project::new(CANNED);
    let (example, sdk) = (source("tests/outside/group_lasso"), source("crates/ddpipe-plugin"));
    fs::create_dir_all(project.path("plugins/src")).unwrap();
    for file in ["Cargo.toml", "Cargo.lock"] {
        let text = fs::read_to_string(example.join(file)).unwrap().replace("group_lasso", "panicking");
        let text = text.replace("../../../crates/ddpipe-plugin", sdk.to_str().unwrap());
        fs::write(project.path("plugins").join(file), text).unwrap();
    }
    fs::write(project.path("plugins/src/lib.rs"), PANICKING).unwrap();
    cargo("build", &project.path("plugins"), "panicking", &project.path("plugins"));
    let file = format!("{DLL_PREFIX}panicking{DLL_SUFFIX}");

    let run = |backtrace| printed(1, &project.command("run p.toml").env("RUST_BACKTRACE", backtrace).output().unwrap());
    let message = run("0");
    assert!(message.starts_with("error: the plugin panicked at src/lib.rs:11:9: out of luck"), "{message}");
    assert_has(&message, &[&file]);
    assert_has(&run("1"), &["stack backtrace"]);
}
