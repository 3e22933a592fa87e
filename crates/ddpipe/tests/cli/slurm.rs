//! Against real Slurm, as `.ci/slurm` starts it.

#![cfg(unix)]

use std::fs;
use std::process::Command;

use crate::project::{Project, SECOND_ROUND, SWEEP, assert_has, printed, wait_until};

/// Long enough to be caught running, and to be signalled again and again.
const LONG: &str = "--set nodes.train.epochs=60000 --set nodes.train.evaluate=[1,10]";

fn slurm(command: &str) -> String {
    assert!(std::env::var_os("SLURM_CONF").is_some(), "first run: eval \"$(.ci/slurm)\"");
    let mut words = command.split(' ');
    printed(0, &Command::new(words.next().unwrap()).args(words).output().unwrap())
}

/// Returns the numbers of the array and of the job that follows it.
fn submit(project: &Project, options: &str) -> [String; 2] {
    slurm("scontrol ping");
    let printed = project.expect(0, &format!("run p.toml --slurm {options}"));
    ["job array ", "and job "]
        .map(|before| printed.split_once(before).expect(&printed).1.chars().take_while(char::is_ascii_digit).collect())
}

fn logs(project: &Project, prefix: &str) -> String {
    let mut files = project.files("out/p/slurm");
    files.retain(|file| file.extension().is_some_and(|extension| extension == "log"));
    files.retain(|file| file.file_name().unwrap().to_string_lossy().starts_with(prefix));
    files.iter().map(|file| fs::read_to_string(file).unwrap()).collect()
}

/// The number of each job that is queued or running in the project's folder, and why it waits.
fn jobs(project: &Project) -> Vec<String> {
    let folder = project.path("p.toml").canonicalize().unwrap().with_file_name("");
    let suffix = format!("|{}", folder.to_str().unwrap().trim_end_matches('/'));
    let queue = slurm("squeue --noheader --format=%F|%r|%Z");
    queue.lines().filter_map(|job| job.strip_suffix(&suffix)).map(str::to_owned).collect()
}

fn wait_for_all_jobs(project: &Project) {
    wait_until("the jobs end", || jobs(project).is_empty());
}

#[test]
#[ignore = "needs Slurm: eval \"$(.ci/slurm)\""]
fn a_frozen_pipeline_runs_round_by_round() {
    let project = Project::new(&format!("{SWEEP}{SECOND_ROUND}[slurm]\nshards = 2\ntime = 10\noptions = ['--hold']"));
    let expected = project.undisturbed("");
    submit(&project, "");
    fs::write(project.path("p.toml"), "no longer a pipeline").unwrap();
    wait_until("the jobs end", || {
        let jobs = jobs(&project);
        for held in jobs.iter().filter_map(|job| job.strip_suffix("|JobHeldUser")) {
            slurm(&format!("scontrol release {held}"));
        }
        jobs.is_empty()
    });
    assert_eq!(project.outputs(), expected, "{}", logs(&project, ""));
}

#[test]
#[ignore = "needs Slurm: eval \"$(.ci/slurm)\""]
fn a_job_out_of_time_and_a_cancelled_one_lose_nothing() {
    let project = Project::new(&format!("{SWEEP}[slurm]\nshards = 2\ntime = 10"));
    let options = format!("{LONG} --set sweep.seed=[1] --set sweep.lambda=[0.1,0]");
    let [array, _] = submit(&project, &options);
    let log = |shard| logs(&project, &format!("{array}_{shard}"));
    // This is the signal that Slurm sends near the limit, without the minute's wait.
    for (shard, how) in [(1, "--batch --signal=USR1"), (2, "--quiet")] {
        wait_until("a shard trains", || log(shard).contains("training 1 network"));
        std::thread::sleep(std::time::Duration::from_millis(100));
        slurm(&format!("scancel {how} {array}_{shard}"));
    }
    wait_for_all_jobs(&project);
    assert_has(&log(1), &["1 resumed"]);
    assert_has(&log(2), &["CANCELLED"]);
    assert_eq!(logs(&project, "").matches("1 resumed").count(), 2, "{}", logs(&project, ""));
    assert_eq!(project.outputs(), project.undisturbed(&options));
}

#[test]
#[ignore = "needs Slurm: eval \"$(.ci/slurm)\""]
fn jobs_that_get_nowhere_are_not_submitted_for_ever() {
    let project = Project::new(&format!("{SWEEP}[slurm]\nshards = 1"));
    submit(&project, "--device abacus");
    wait_for_all_jobs(&project);
    assert_has(&logs(&project, ""), &["unknown device `abacus`", "got no further"]);
}

#[test]
#[ignore = "needs Slurm: eval \"$(.ci/slurm)\""]
fn a_refusal_shows_sbatchs_own_message() {
    slurm("scontrol ping");
    let project = Project::new(&format!("{SWEEP}[slurm]\npartition = 'nowhere; $(true)'"));
    assert_has(&project.expect(1, "run p.toml --slurm"), &["invalid partition specified: nowhere; $(true)"]);
}

#[test]
#[ignore = "needs Slurm: eval \"$(.ci/slurm)\""]
fn jobs_find_plugins_whatever_a_sites_defaults() {
    slurm("scontrol ping");
    let slurm = "[slurm]\nshards = 1\nfollower_options = ['--job-name=follower']";
    let project = Project::new(&format!("{SWEEP}[nodes.c]\nuse = 'canned'\n{slurm}"));
    let mut command = project.command("run p.toml --slurm");
    command.env("DDPIPE_PLUGIN_PATH", project.compile_canned("c", &[]));
    printed(0, &command.env("SBATCH_EXPORT", "NONE").env("SBATCH_ARRAY_INX", "1-3").output().unwrap());
    wait_for_all_jobs(&project);
    assert_eq!(project.read("out/p/c.csv"), "x\n42\n");
    let is_log = |file: &&std::path::PathBuf| file.extension().is_some_and(|extension| extension == "log");
    assert_eq!(project.files("out/p/slurm").iter().filter(is_log).count(), 2, "{}", logs(&project, ""));
}

/// Submits to a stand-in for sbatch, and returns the arguments of each job and the device.
fn submitted(table: &str) -> (Vec<String>, String) {
    let project = Project::new(&format!("{SWEEP}[slurm]\n{table}"));
    // A script written here could still be open in another test's child, and then couldn't be run.
    let write = r#"printf '%s\n' '#!/bin/sh' 'echo "$@" >>jobs; echo "7;cluster"' >sbatch; chmod +x sbatch"#;
    printed(0, &Command::new("sh").args(["-c", write]).current_dir(project.path("")).output().unwrap());
    printed(0, &project.command("run p.toml --slurm").env("PATH", project.path("")).output().unwrap());
    let mut files = project.files("out/p/slurm").into_iter();
    let batch = files.find(|file| file.extension().is_some_and(|extension| extension == "json")).unwrap();
    let batch: serde_json::Value = serde_json::from_slice(&fs::read(batch).unwrap()).unwrap();
    (project.read("jobs").lines().map(str::to_owned).collect(), batch["device"].as_str().unwrap().to_owned())
}

#[test]
fn each_job_gets_its_own_options() {
    let (jobs, _) = submitted("partition = 'a'\ngpus = 1\noptions = ['--nice']\nfollower_options = ['--partition=b']");
    assert_has(&jobs[0], &["--partition=a --gpus=1 --nice --array=1-6"]);
    assert_has(&jobs[1], &["--partition=a --partition=b --dependency=afterany:7 "]);
}

#[test]
fn the_backend_follows_the_request_for_gpus() {
    for (table, device) in [
        ("gpus = 'volta:2'", "gpu"),
        ("gres = 'scratch:9,gpu'", "gpu"),
        ("options = ['--gpus-per-node=1']", "gpu"),
        ("gres = 'gpu:0'", "cpu"),
        ("gres = 'gpumem:8'\ngpus = 0", "cpu"),
    ] {
        assert_eq!(submitted(table).1, device, "{table}");
    }
}

#[test]
fn what_slurm_would_refuse_or_ignore_is_refused_first() {
    for (table, why) in [
        ("shards = 1001", "from 1 to 1000"),
        ("options = ['--array=1-9%2']", "`--array` would upset"),
        ("follower_options = ['--nice 10']", "--nice=10"),
    ] {
        assert_has(&Project::new(&format!("{SWEEP}[slurm]\n{table}")).expect(2, "check p.toml"), &[why]);
    }
}

#[test]
#[ignore = "needs a wgpu adapter; a software one will do"]
fn a_job_that_was_given_a_gpu_takes_no_software_adapter() {
    let project = Project::new(SWEEP);
    let status = if project.expect(0, "devices").contains("hardware") { 0 } else { 2 };
    let mut command = project.command("run p.toml --device gpu");
    let text = printed(status, &command.env("SLURM_JOB_ID", "1").env("SLURM_JOB_GPUS", "0").output().unwrap());
    assert_eq!(text.contains("no GPU adapter was found"), status == 2, "{text}");
}
