use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::project::{Project, SECOND_ROUND, SWEEP, assert_has, printed};

#[test]
fn a_run_writes_its_tables_figure_and_record_and_names_them_last() {
    let project = Project::new(SWEEP);
    let printed = project.run("");
    let files = ["run.json", "train.csv", "final.csv", "figure.csv", "figure.svg"];
    assert!(printed.ends_with(&files.map(|file| format!("wrote out/p/{file}\n")).concat()), "{printed}");
    assert_has(&printed, &["training 6 networks on native"]);

    let header = "lambda,seed,epoch,train_loss,train_error,test_loss,test_error,status\n";
    assert!(project.read("out/p/train.csv").starts_with(header));
    assert_eq!(project.column("train", "epoch").join(""), "1234".repeat(6));
    assert_eq!(project.column("final", "lambda"), ["0", "0", "0.01", "0.01", "0.1", "0.1"]);
    let errors: Vec<f64> = project.column("train", "train_error").iter().map(|cell| cell.parse().unwrap()).collect();
    assert!(errors[3] < errors[0], "{errors:?}");

    let record: serde_json::Value = serde_json::from_str(&project.read("out/p/run.json")).unwrap();
    assert_eq!(record["pipeline"]["nodes"]["train"]["epochs"], 4);
    assert_eq!(record["device"]["backend"], "cpu");
    assert_ne!(record["data"]["images"][0]["blake3"], record["data"]["images"][1]["blake3"]);
}

#[test]
fn a_profile_gets_its_own_folder() {
    let project = Project::new(&format!("{SWEEP}[profiles.quick]\nnodes.train.epochs = 1"));
    assert_has(&project.run("--profile quick"), &["wrote out/p/quick/figure.svg"]);
    assert_has(&project.expect(2, "check p.toml --profile quack"), &["did you mean `quick`"]);
}

#[test]
fn a_choice_feeds_a_second_round() {
    let project = Project::new(&format!("{SWEEP}{SECOND_ROUND}"));
    assert_has(&project.run(""), &["training 6 networks", "training 2 networks"]);
    assert_eq!(project.column("again", "seed"), ["1", "1", "2", "2"]);
}

#[test]
fn further_outputs_are_computed_once() {
    let project = Project::new(&format!(
        "{SWEEP}[nodes.spread]\nuse = 'histogram'\nsnapshots = 'train.gradients'\nbins = 3\nat.lambda = 0"
    ));
    project.run("");
    let first = project.outputs();
    assert_eq!(project.column("spread", "count").len(), 6);
    assert!(!project.run("--set nodes.spread.bins=4").contains("network"));
    project.run("");
    assert_eq!(project.outputs(), first);
}

#[test]
fn mistakes_are_refused_with_their_line_before_any_work() {
    for (right, wrong, why) in [
        ("batch_size = 33", "batch_sise = 33", "did you mean `batch_size`"),
        ("epochs = 4", "epochs = \"4\"", "remove the quotes"),
        ("data = \"images\"", "data = \"net\"", "did you mean `images`"),
        ("table = \"train\"\n", "table = \"final\"\n", "cycle: final → final"),
        ("kind = \"sgd\"", "kind = \"sdg\"", "`sgd`"),
        ("momentum", "momentun", "did you mean `momentum`"),
        ("strength = \"$lambda\"", "strength = -1", "at least 0"),
        ("strength = \"$lambda\"", "parameters = \"fc9.*\"\nstrength = \"$lambda\"", "matches no parameter"),
        ("y = \"test_error\"", "y = \"test_eror\"", "did you mean `test_error`"),
        ("at = { lambda", "at = { lamda", "did you mean `lambda`"),
        ("x_scale = \"log\"", "x_scale = \"logs\"", "did you mean `log`"),
    ] {
        let line = SWEEP[..SWEEP.find(right).unwrap()].matches('\n').count() + 1;
        let project = Project::new(&SWEEP.replacen(right, wrong, 1));
        for command in ["check", "run"] {
            let printed = project.expect(2, &format!("{command} p.toml"));
            assert_has(&printed, &[&format!("p.toml:{line}:"), wrong.lines().next().unwrap(), why]);
        }
        assert_eq!(project.files("").len(), 1);
    }
}

#[test]
fn bad_arguments_have_status_2() {
    let project = Project::new(SWEEP);
    fs::write(project.path("latin.toml"), b"# caf\xe9").unwrap();
    fs::write(project.path("huge.toml"), "#".repeat(2 << 20)).unwrap();
    for (arguments, why) in [
        ("run absent.toml", "absent.toml"),
        ("run .", "isn't a file"),
        ("run latin.toml", "UTF-8"),
        ("run huge.toml", "at most"),
        ("run p.toml --device abacus", "unknown device"),
        ("run p.toml --shard 0/2", "from 1 to N"),
        ("run p.toml --out p.toml/out", "can't write in p.toml/out"),
        ("run p.toml --set nodes.net.hidden=[1e9,1e9]", "past the limit"),
        ("nodes l3", "did you mean `l2`"),
        ("store prune", "--all"),
    ] {
        assert_has(&project.expect(2, arguments), &[why]);
    }
    fs::write(project.path("store"), "").unwrap();
    assert_has(&project.expect(2, "run p.toml"), &["can't write in"]);
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_adapter_gpu_is_refused_and_auto_takes_the_cpu() {
    let project = Project::new(SWEEP);
    for (device, status, why) in [("gpu", 2, "no GPU adapter"), ("auto", 0, "on native")] {
        let mut run = project.command(&format!("run p.toml --device {device}"));
        run.env("VK_ICD_FILENAMES", project.path("absent.json")).env_remove("VK_DRIVER_FILES");
        assert_has(&printed(status, &run.output().unwrap()), &[why]);
    }
}

#[test]
fn a_run_of_many_hours_says_so() {
    let project = Project::new(SWEEP);
    let mut command =
        project.command("run p.toml --device cpu --set nodes.train.epochs=2e8 --set nodes.train.evaluate=[1]");
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(run.stderr.take().unwrap()).lines().next();
    run.kill().unwrap();
    run.wait().unwrap();
    assert_has(&first.unwrap().unwrap(), &["training will take about"]);
}

#[test]
fn label_smoothing_refuses_regression_with_several_targets() {
    let project = Project::new(SWEEP);
    project.write("rows.csv", "x,a,b\n".to_owned() + &"1.5,2.5,3.5\n2.5,1.5,0.5\n".repeat(10));
    let data = "nodes.images={use='csv',path='rows.csv',target=['a','b'],task='regression'}";
    let said = project.expect(2, &format!("check p.toml --set {data} --set nodes.decay.use=label_smoothing"));
    assert_has(&said, &["label smoothing needs labels"]);
}

#[test]
fn a_diverged_member_is_reported_and_the_others_go_on() {
    let project = Project::new(SWEEP);
    let printed = project.run("--set sweep.lambda=[1e30,0.1,0]");
    assert_eq!(printed.matches("diverged").count(), 2, "{printed}");
    assert_eq!(project.column("final", "status"), ["ok", "ok", "ok", "ok", "diverged", "diverged"]);
    assert_has(&project.read("out/p/figure.svg"), &["iverged"]);
}

#[test]
fn a_dry_run_counts_what_is_missing_and_trains_nothing() {
    let project = Project::new(SWEEP);
    project.run("--set sweep.seed=[1]");
    let stored = project.files("store/v1/trainings");
    let printed = project.run("--dry-run").split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&printed, &["train 3 3 0 final 3 0 3", "3 trainings would take about", "of memory", "of disk"]);
    assert_eq!(project.files("store/v1/trainings"), stored);
}

#[test]
fn the_other_commands_describe_the_program() {
    let project = Project::new(SWEEP);
    assert_has(&project.expect(0, "check p.toml"), &["6 nodes, 6 trainings"]);
    assert_has(&project.expect(0, "nodes l2"), &["regulariser", "strength: a number (at least 0); required"]);
    assert_has(&project.expect(0, "devices"), &["cpu", "taken by auto"]);
    assert_has(&project.expect(0, "profile p.toml --device cpu"), &["GFLOP/s", "\nall "]);
    project.run("");
    assert_has(&project.expect(0, "store"), &["trainings  6 files"]);
    assert_has(&project.expect(0, "store prune --older-than 1"), &["deleted 0 files"]);
    project.expect(0, "store prune --all");
    assert_eq!(project.files("store"), Vec::<std::path::PathBuf>::new());
}

#[test]
#[ignore = "needs a wgpu adapter; a software one will do"]
fn two_devices_share_a_sweep_and_give_what_one_does() {
    let project = Project::new(SWEEP);
    let devices = project.expect(0, "devices");
    let name =
        devices.lines().find_map(|line| line.strip_prefix("gpu")?.split_whitespace().next()).expect("an adapter");
    project.expect(0, &format!("run p.toml --device {name}"));
    let alone = project.outputs();
    assert_has(
        &project.expect(0, &format!("run p.toml --force --device {name}+{name}")),
        &["training 6 networks", " and "],
    );
    assert_eq!(project.outputs(), alone);
    assert_has(&project.run(""), &["training 6 networks"]);
}
