#![cfg(unix)]

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::process::Command;

use crate::project::{EXECUTABLE, Project, SWEEP, assert_has, printed};

const CONSTANT: &str = "plugins = ['plugins']\nnodes.c.use = 'constant'";

/// Builds `plugin.c` as `name`, and returns its file's name.
fn compile(project: &Project, name: &str, definition: &str) -> String {
    let file = format!("{name}{DLL_SUFFIX}");
    fs::create_dir_all(project.path("plugins")).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/plugin.c");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-D", definition, source, "-o"]).arg(project.path(&file));
    printed(0, &cc.output().unwrap());
    file
}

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

    compile(&project, &format!("{DLL_PREFIX}ddpipe_plot"), "ENTRY=ddpipe_plot_entry");
    assert_has(&project.expect(0, "nodes plot"), &["doesn't match"]);
    project.run("");
    assert_eq!(project.outputs(), project.undisturbed(""));
}

#[test]
fn a_plugin_in_c_is_loaded_only_when_asked_and_counts_by_its_build() {
    let project = Project::new(CONSTANT);
    let file = compile(&project, "plugins/c", "UNCHANGED");
    project.run("");
    assert_eq!(project.read("out/p/c.csv"), "x,y\n1,42\n");
    compile(&project, "plugins/c", "CELLS=\"[43]\"");
    project.run("");
    assert_eq!(project.read("out/p/c.csv"), "x,y\n1,43\n");

    let mut nodes = project.command("nodes constant");
    printed(2, &nodes.current_dir(project.path("plugins")).env("DDPIPE_PLUGIN_PATH", ":").output().unwrap());
    assert_has(&printed(0, &nodes.env("DDPIPE_PLUGIN_PATH", project.path(&file)).output().unwrap()), &[&file]);
}

#[test]
fn a_broken_plugin_is_named_with_its_fault() {
    let project = Project::new(CONSTANT);
    assert_has(&project.expect(2, "check p.toml"), &["can't load plugins from", "p.toml:1:"]);
    for (definition, status, why) in [
        ("ENTRY=other", 2, "no entry symbol"),
        ("VERSION=99", 2, "ABI version 99"),
        ("NAME=\"l2\"", 2, "`l2` is a duplicate"),
        ("CELLS=\"[1,2]\"", 1, "wrong shape"),
        ("CELLS=\"[\"", 1, "malformed"),
    ] {
        let file = compile(&project, "plugins/c", definition);
        assert_has(&project.expect(status, "run p.toml"), &[&file, why]);
    }
    let file = format!("plugins/c{DLL_SUFFIX}");
    fs::write(project.path(&file), "not a library").unwrap();
    assert_has(&project.expect(2, "run p.toml"), &[&file, "isn't a shared library"]);
}
