use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use ddpipe_plugin::Random;

use crate::project::{Project, SECOND_ROUND, SWEEP, assert_has, printed, wait_until};

fn start(project: &Project, options: &str) -> Child {
    let mut command = project.command(&format!("run p.toml --device cpu {options}"));
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn only_what_is_new_is_trained() {
    let project = Project::new(SWEEP);
    project.run("--set sweep.lambda=[0.1,0] --set nodes.train.epochs=2");
    assert_has(&project.run("--set nodes.train.epochs=2"), &["training 2 networks"]);
    assert_has(&project.run(""), &["training 6 networks", "6 resumed"]);
    assert_eq!(project.outputs(), project.undisturbed(""));

    let reworded =
        SWEEP.replace("decay", "penalty").replace("epochs = 4", "epochs = 4.0 # enough").replace('\n', "\r\n");
    fs::write(project.path("p.toml"), reworded).unwrap();
    for edit in ["", "--set nodes.figure.y=train_loss", "--set nodes.train.epochs=3"] {
        assert_has(&project.run(edit), &["found 6 trainings in the store"]);
    }
    for change in ["--force", "--set nodes.images.train_size=99", "--set nodes.train.optimiser.rate=0.06"] {
        let printed = project.run(change);
        assert!(printed.contains("training 6 networks") && !printed.contains("resumed"), "{printed}");
    }
}

/// If this fails, users' stored trainings will all be redone. That should follow only from a new `NUMERICS_VERSION`.
#[test]
fn a_training_keeps_its_key() {
    let project = Project::new(SWEEP);
    project.run("--set sweep.lambda=[0.1,0] --set sweep.seed=[1]");
    let stored = project.files("store/v1/trainings");
    let names: Vec<_> = stored.iter().map(|file| file.file_name().unwrap()).collect();
    assert_eq!(
        names,
        [
            "a2d56e665df7b36a431d1f165aeed2ca418e0658bf9975ec821d44961add4643",
            "e2dc94a707659942b91ce91aba0ae35bb2760664fb501ae27c90549d4b45b255"
        ]
    );
}

#[test]
fn a_damaged_store_is_repaired_with_a_warning() {
    let project = Project::new(SWEEP);
    project.run("");
    let sound = project.outputs();
    for shelf in ["arrays", "results", "trainings"] {
        for file in project.files(&format!("store/v1/{shelf}")) {
            let mut bytes = fs::read(&file).unwrap();
            bytes.iter_mut().skip(60).take(1).for_each(|byte| *byte ^= 1);
            fs::write(file, bytes).unwrap();
        }
        assert_has(&project.run(""), &["warning:", "is damaged"]);
        assert_eq!(project.outputs(), sound);
        assert!(!project.run("").contains("warning"));
    }
}

#[test]
fn two_runs_can_share_a_store() {
    let project = Project::new(SWEEP);
    for run in [start(&project, ""), start(&project, "")] {
        assert!(!printed(0, &run.wait_with_output().unwrap()).contains("warning"));
    }
    assert_eq!(project.outputs(), project.undisturbed(""));
}

#[test]
fn shards_divide_each_round_between_them() {
    let project = Project::new(&format!("{SWEEP}{SECOND_ROUND}"));
    let trained = ["2/2", "2/2", "1/2", "2/2"].map(|shard| {
        let printed = project.run(&format!("--shard {shard}"));
        printed.lines().filter_map(|line| line.strip_prefix("training ")?.get(..1)).collect::<Vec<_>>().join("+")
    });
    assert_eq!(trained, ["3", "", "3+1", "1"]);
    assert!(!project.path("out").exists());
    assert!(!project.run("").contains("network"));
    assert_eq!(project.outputs(), project.undisturbed(""));
}

#[test]
fn part_of_a_sweep_is_plotted_as_partial() {
    let project = Project::new(SWEEP);
    project.run("--shard 1/2");
    assert_has(&project.expect(0, "plot p.toml --device cpu"), &["partial, with 3 trainings unfinished"]);
    assert_eq!(project.column("final", "seed").len(), 3);
    assert_has(&project.read("out/p/figure.svg").to_lowercase(), &["partial"]);
    project.run("");
    assert_eq!(project.outputs(), project.undisturbed(""));
}

#[test]
#[cfg(unix)]
fn a_signal_saves_the_trainings_and_draws_what_there_is() {
    for signal in ["-INT", "-TERM"] {
        let project = Project::new(SWEEP);
        // The first training ends at once, which shows that the endless ones have begun.
        let options = "--set sweep.seed=[1] --set sweep.lambda=[1e30,0] --set nodes.train.epochs=100000";
        let run = start(&project, options);
        wait_until("a training is stored", || !project.files("store/v1/trainings").is_empty());
        std::thread::sleep(Duration::from_millis(300));
        assert!(Command::new("kill").args([signal, &run.id().to_string()]).status().unwrap().success());
        assert_has(&printed(130, &run.wait_with_output().unwrap()), &["partial", "wrote out/p/train.csv"]);

        let reached = project.column("train", "epoch").len();
        let longer = format!("{options} --set nodes.train.epochs={}", reached + 2);
        project.run(&longer);
        assert_eq!(project.outputs(), project.undisturbed(&longer));
    }
}

/// `DDPIPE_KILLS` and `DDPIPE_KILL_EPOCHS` make it a longer trial.
#[test]
fn a_sweep_killed_at_random_moments_ends_as_an_undisturbed_one() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (kills, epochs) = (setting("DDPIPE_KILLS", 8), setting("DDPIPE_KILL_EPOCHS", 100));
    let options = format!("--set sweep.seed={{range=[1,8]}} --set nodes.train.epochs={epochs}");
    let project = Project::new(SWEEP);
    let started = std::time::Instant::now();
    let expected = project.undisturbed(&options);
    let longest = started.elapsed() * 3 / kills as u32;
    for kill in 0..kills {
        let mut run = start(&project, &options);
        std::thread::sleep(longest.mul_f64(Random::new(1, "kills").uniform(kill)));
        run.kill().unwrap();
        run.wait().unwrap();
    }
    assert!(!project.run(&options).contains("warning"));
    assert_eq!(project.outputs(), expected);
}
