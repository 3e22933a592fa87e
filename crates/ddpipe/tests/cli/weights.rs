use std::fs;

use crate::project::{Project, SWEEP, assert_has};

fn saving() -> Project {
    let save = "[nodes.saved]\nuse = \"save_weights\"\nweights = \"train.weights\"\n";
    let training = &SWEEP[..SWEEP.find("[nodes.final]").unwrap()];
    Project::new(&format!("{training}{save}"))
}

#[test]
fn a_model_starts_from_the_weights_that_were_saved() {
    let project = saving();
    let point = "--set sweep.lambda=0.1 --set sweep.seed=2";
    let file = "out/p/saved,lambda=0.1,seed=2.safetensors";
    assert_has(&project.run(point), &[&format!("wrote {file}")]);
    let trained = project.column("train", "test_loss");

    fs::rename(project.path(file), project.path("start.safetensors")).unwrap();
    project.run(&format!("{point} --set nodes.net.weights=start.safetensors --set nodes.train.optimiser.rate=0"));
    assert_eq!(project.column("train", "test_loss")[0], trained[3]);
}

#[test]
fn each_training_that_did_not_diverge_gets_a_file_of_its_own() {
    let project = saving();
    let values = r#"[{name="../a",x=0},{name="..?A",x=0.1},{name="b",x=1e12}]"#;
    project.run(&format!("--set sweep.lambda={values} --set sweep.seed=1 --set nodes.decay.strength=$lambda.x"));
    let mut files = project.files("out");
    files.retain(|file| file.extension().unwrap() == "safetensors");
    let names = ["saved,lambda=.._A,seed=1~2", "saved,lambda=.._a,seed=1"];
    assert_eq!(files, names.map(|name| project.path(format!("out/p/{name}.safetensors"))));
    assert_eq!(project.column("saved", "status"), ["ok", "ok", "diverged"]);
}
