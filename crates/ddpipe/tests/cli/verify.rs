use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;

use crate::project::{EXECUTABLE, Project, assert_has, printed};

fn verify_flawed(device: &str) -> String {
    let library = Path::new(EXECUTABLE).with_file_name("examples").join(format!("{DLL_PREFIX}flawed{DLL_SUFFIX}"));
    assert!(library.exists(), "a plain `cargo test` builds it, as does `cargo build --examples`");
    printed(1, &Project::new("").command(&format!("verify --device {device}")).arg(library).output().unwrap())
}

#[test]
fn every_bundled_model_and_regulariser_passes() {
    let project = Project::new("");
    let (listing, report) = (project.expect(0, "nodes"), project.expect(0, "verify --device cpu"));
    let rows = listing.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let nodes =
        Vec::from_iter(rows.filter(|row| matches!(row[..], [_, "model" | "regulariser", ..])).map(|row| row[0]));
    assert!(nodes.len() >= 9);
    for node in nodes {
        assert_has(&report, &[&format!("ok      {node}, example 1: its gradient matches")]);
    }
    assert_eq!(project.files("").len(), 1);
}

#[test]
fn wrong_gradients_examples_and_schemas_fail_and_kinks_do_not() {
    let report = verify_flawed("cpu");
    for example in 1..=3 {
        assert_has(&report, &[&format!("ok      penalty, example {example}: its gradient")]);
    }
    let expected = [
        "FAILED  penalty, example 4: its gradient matches finite differences\nalong `conv1.weight`, the penalty has",
        "FAILED  penalty, example 5: its gradient matches finite differences\nalong `conv1.weight`, the loss has",
        "FAILED  penalty, example 6: it runs in a pipeline\nerror: unknown form `unheard_of`",
        "FAILED  cap, example 3: its updates act",
        "skipped cap, example 1: the backends aren't compared",
        "skipped cap, example 4: it needs a GPU adapter",
        "FAILED  careless: its schema is sound\nit has no description",
        "its default is 0",
        "it has no example",
        "5 checks failed",
    ];
    assert_has(&report, &expected);
}

#[test]
#[ignore = "needs a wgpu adapter; a software one will do"]
fn a_kernel_is_compared_with_its_expression() {
    let expected = [
        "ok      cap, example 1: the CPU agrees",
        "FAILED  cap, example 2: the CPU agrees",
        "ok      cap, example 4: it runs in a pipeline",
        "6 checks failed",
    ];
    assert_has(&verify_flawed("gpu"), &expected);
}

#[test]
fn a_folder_with_no_plugin_does_not_pass() {
    assert_has(&Project::new("").expect(2, "verify ."), &["holds no node", "target/release"]);
}
