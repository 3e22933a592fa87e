//! Against real Slurm, as `.ci/slurm` starts it.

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
