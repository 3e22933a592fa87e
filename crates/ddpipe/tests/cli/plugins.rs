//! Where plugins are found, and what changing one invalidates.

#![cfg(unix)]

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::project::{EXECUTABLE, Project, SWEEP, assert_has, printed};

pub const CANNED: &str = "plugins = ['plugins']\nnodes.c.use = 'canned'";

/// Each node's name, and where it came from.
fn origins(project: &Project) -> Vec<(String, String)> {
    let listing = project.expect(0, "nodes");
    let families = listing.split("From ").filter_map(|family| family.split_once(":\n"));
    let nodes = families.flat_map(|(origin, lines)| {
        let names = lines.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        names.map(|name| (name.to_owned(), origin.to_owned()))
    });
    nodes.collect()
}

#[test]
fn every_node_but_train_comes_from_a_shared_library() {
    let origins = origins(&Project::new(""));
    assert!(origins.len() > 12);
    for (node, origin) in origins {
        assert_eq!(origin.ends_with(DLL_SUFFIX), node != "train", "`{node}` is from {origin}; run `cargo build` first");
    }
}

#[test]
fn a_lone_executable_has_every_node_and_ignores_a_stale_library() {
    let mut project = Project::new(SWEEP);
    let names = |project: &Project| Vec::from_iter(origins(project).into_iter().map(|(name, _)| name));
    let all = names(&project);
    project.executable = project.path("ddpipe");
    // A copy made here could still be open in another test's child, and then couldn't be run.
    printed(0, &Command::new("cp").arg(EXECUTABLE).arg(&project.executable).output().unwrap());
    assert_eq!(names(&project), all);
    assert!(origins(&project).iter().all(|(node, origin)| origin == "the executable" || node == "train"));

    project.compile_canned(&format!("{DLL_PREFIX}ddpipe_plot"), &["ENTRY=ddpipe_plot_entry"]);
    assert_has(&project.expect(0, "nodes plot"), &["doesn't match"]);
    project.run("");
    assert_eq!(project.outputs(), project.undisturbed(""));
}

#[test]
fn a_plugin_is_loaded_only_when_asked() {
    let project = Project::new("");
    let file = project.compile_canned("c", &[]);
    let mut nodes = project.command("nodes canned");
    printed(2, &nodes.env("DDPIPE_PLUGIN_PATH", ":").output().unwrap());
    assert_has(&printed(0, &nodes.env("DDPIPE_PLUGIN_PATH", project.path(&file)).output().unwrap()), &[&file]);
}

#[test]
fn a_plugin_may_be_named_twice_or_copied() {
    let project = Project::new(&CANNED.replace("'plugins'", "'plugins', './plugins/../plugins', 'copy'"));
    let file = project.compile_canned("plugins/c", &[]);
    fs::copy(project.path(&file), project.path("copy")).unwrap();
    printed(0, &project.command("check p.toml").env("DDPIPE_PLUGIN_PATH", &file).output().unwrap());
}

#[test]
fn a_folder_may_hold_other_files_and_libraries() {
    let project = Project::new(CANNED);
    fs::create_dir_all(project.path("plugins/deps")).unwrap();
    fs::write(project.path("plugins/c.d"), "").unwrap();
    assert_has(&project.expect(2, "check p.toml"), &["there is no plugin in", "unknown node kind `canned`"]);
    project.compile_canned("plugins/c", &[]);
    let other = project.compile_canned("plugins/other", &["ENTRY=other"]);
    assert_has(&project.run(""), &["ignoring", &other]);
    let beside = Path::new(EXECUTABLE).with_file_name("");
    assert!(
        !printed(0, &project.command("nodes").env("DDPIPE_PLUGIN_PATH", beside).output().unwrap()).contains("ignoring")
    );
}

#[test]
fn a_changed_table_node_is_recomputed() {
    let project = Project::new(CANNED);
    for number in [42, 43] {
        let reply =
            format!(r#"RUN=REPLY({{"Ok": {{"columns": [{{"name": "x", "cells": {{"numbers": [{number}]}}}}]}}}})"#);
        project.compile_canned("plugins/c", &[&reply]);
        project.run("");
        assert_eq!(project.read("out/p/c.csv"), format!("x\n{number}\n"));
    }
}

#[test]
fn a_changed_regulariser_retrains_only_members_whose_graph_changed() {
    let pipeline =
        SWEEP.replace("[sweep]", "plugins = ['plugins']\nnodes.c.use = 'canned'\n[sweep]\npenalty = ['decay', 'c']");
    let pipeline = pipeline.replace(r#"["decay"]"#, r#"["$penalty"]"#);
    let project = Project::new(pipeline.split("[nodes.figure]").next().unwrap());
    let run = |statements: &str| {
        let run = format!(r#"RUN={statements}; REPLY({{"Ok": null}})"#);
        let file = project.compile_canned("plugins/c", &[r#"NODES=NODE("canned", "regulariser")"#, &run]);
        (project.run("--set sweep.lambda=[0.1]"), fs::read(project.path(file)).unwrap())
    };
    let add =
        |op: &str| format!(r#"ddpipe_put(host, "/argument/penalties/-", "%d", PUT("operations/-", ["{op}", []]))"#);
    let (first, first_build) = run(&add("step"));
    assert_has(&first, &["training 4 networks"]);
    let (same, same_build) = run(&format!(r#"ddpipe_get(host, "/kind"); {}"#, add("step")));
    assert!(first_build != same_build);
    assert_has(&same, &["found 4 trainings in the store"]);
    assert_has(&run(&add("rate")).0, &["training 2 networks", "2 more already stored"]);
}
