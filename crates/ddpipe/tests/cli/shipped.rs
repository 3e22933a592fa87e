//! The pipelines in `pipelines/`.

use std::fs;
use std::path::PathBuf;

use crate::project::{Project, printed, source};

fn folder() -> PathBuf {
    source("pipelines")
}

#[test]
fn every_pipeline_and_profile_passes_the_check_without_a_warning() {
    let project = Project::new("");
    let files = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let mut profiles_seen = 0;
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "toml")) {
        let text = fs::read_to_string(&file).unwrap();
        let profiles = text.lines().filter_map(|line| line.strip_prefix("[profiles.")?.strip_suffix(']'));
        let profiles = profiles.filter(|name| !name.contains('.')).inspect(|_| profiles_seen += 1);
        for options in profiles.map(|name| format!("--profile {name}")).chain([String::new()]) {
            let said = printed(0, &project.command(&format!("check {options}")).arg(&file).output().unwrap());
            assert!(said.contains("is valid") && !said.contains("warning"), "{} {options}: {said}", file.display());
        }
    }
    assert!(profiles_seen >= 8, "Figures 1, 4, 5 and 6 each have two");
}

/// Four of its points, on seeds that it doesn't use.
#[test]
fn figure_1_falls_rises_and_falls_again() {
    let project = Project::new(&fs::read_to_string(folder().join("fig1.toml")).unwrap());
    let said =
        project.run("--set sweep.lambda=[0.4,0.28,0.05,0.004] --set sweep.seed=[101,102] --set nodes.net.width=8");
    assert!(said.trim_end().ends_with("fig1.svg"), "{said}");
    let (lambdas, errors) = (project.column("final", "lambda"), project.column("final", "test_error"));
    let [collapsed, first, peak, second] = ["0.4", "0.28", "0.05", "0.004"].map(|lambda| {
        let rows = lambdas.iter().zip(&errors).filter(|(other, _)| *other == lambda);
        rows.map(|(_, error)| error.parse::<f64>().unwrap() / 2.0).sum::<f64>()
    });
    assert!(collapsed > first + 0.1 && peak > first.max(second) + 0.015, "{errors:?}");
}
