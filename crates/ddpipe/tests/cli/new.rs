//! `ddpipe new`. The tutorial's test builds the plugin.

use std::fs;

use crate::project::{Project, assert_has, source};

#[test]
fn every_shipped_pipeline_comes_with_the_files_that_it_needs() {
    let listing = Project::new("").expect(0, "new pipeline");
    let names = Vec::from_iter(listing.lines().filter_map(|line| line.split(' ').next()));
    let shipped = fs::read_dir(source("pipelines")).unwrap().flatten();
    assert_eq!(names.len(), shipped.filter(|entry| entry.path().is_file()).count());
    for name in names {
        let project = Project::new("");
        project.expect(0, &format!("new pipeline {name}"));
        project.expect(0, &format!("check {name}.toml"));
    }
}

#[test]
fn nothing_is_overwritten() {
    let project = Project::new("");
    project.write("fig1.toml", "mine");
    assert_has(&project.expect(2, "new pipeline fig1"), &["fig1.toml already exists"]);
    assert_has(&project.expect(0, "new pipeline fig4.toml"), &["warning: it reads your fig1.toml"]);
    assert_eq!(project.read("fig1.toml"), "mine");

    project.write("taken/notes.txt", "mine");
    assert_has(&project.expect(2, "new plugin taken"), &["taken already exists"]);
    assert_eq!(project.files("taken").len(), 1);

    project.expect(0, "new header");
    assert_has(&project.read("ddpipe_plugin.h"), &["ddpipe_plugin_entry"]);
    project.expect(2, "new header");
}

#[test]
fn a_name_that_cannot_work_is_refused_and_leaves_nothing() {
    let project = Project::new("");
    for (arguments, why) in [
        ("pipeline widthwise", "did you mean `width_wise`"),
        ("pipeline ../README.md", "expected one of"),
        ("plugin L2", "already a node `l2`"),
        ("plugin train", "already a node `train`"),
        ("plugin serde", "depends on a crate of that name"),
        ("plugin ddpipe-plugin", "depends on a crate of that name"),
        ("plugin 2fast", "starts with a letter"),
        ("plugin pénalité", "ASCII"),
        ("plugin a\"b", "ASCII"),
        ("plugin ..", "starts with a letter"),
        ("plugin p.toml/inner", "can't write"),
    ] {
        assert_has(&project.expect(2, &format!("new {arguments}")), &[why]);
    }
    assert_eq!(project.files("").len(), 1);
}

#[test]
fn a_plugin_is_named_in_snake_case_and_is_its_own_workspace() {
    let project = Project::new("");
    project.write("Cargo.toml", "[workspace]");
    project.expect(0, "new plugin nested/My-Penalty2");
    assert_has(&project.read("nested/My-Penalty2/example.toml"), &["use = \"my_penalty2\""]);
    let mut metadata = std::process::Command::new(env!("CARGO"));
    metadata.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(project.path("nested/My-Penalty2"));
    assert_has(&crate::project::printed(0, &metadata.output().unwrap()), &["\"name\":\"my_penalty2\""]);
}
