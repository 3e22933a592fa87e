//! Runs a pipeline on a Slurm cluster: a job array of shards, then a job that decides what follows.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ddpipe_plugin::Error;
use ddpipe_plugin::value::Kind;
use serde::{Deserialize, Serialize};

use crate::console::{count, say};
use crate::document::{Document, Item, Request};
use crate::pipeline::{Machine, Pipeline};
use crate::problem::{Result, as_input, cannot};
use crate::report;
use crate::schedule::Work;
use crate::store::{digest, write_atomically};

/// The keys of `[slurm]` that are options of sbatch, for every job and for the shards alone.
const PLACEMENT: [&str; 3] = ["account", "partition", "qos"];
const SIZE: [&str; 6] = ["time", "cpus_per_task", "mem", "gpus", "gres", "constraint"];
const DEFAULT_SHARDS: usize = 8;
const MAX_SHARDS: f64 = 10_000.0;
/// Slurm checks time limits every 30 seconds, so it warns between this and 30 seconds earlier.
const WARNING_SECONDS: u32 = 20;

/// Waits for a shard, which on SIGTERM saves its trainings and exits with 130. Slurm sends USR1 near
/// the time limit. The cap on restarts ends a shard that can never get further.
const SUPERVISE: &str = r#" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_MAX" &
shard=$!
signal=
trap 'signal=late; kill -TERM $shard' USR1
trap 'signal=cancelled; kill -TERM $shard' TERM
wait $shard
status=$?
if [ -n "$signal" ]; then
    wait $shard
    status=$?
fi
if [ "$signal $status" = "late 130" ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 100 ]; then
    exec scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit $status
"#;

/// The `[slurm]` table.
pub struct Resources {
    shards: usize,
    for_shards: Vec<String>,
    for_follower: Vec<String>,
    gpu: bool,
}

impl Resources {
    pub fn new(document: &Document) -> Result<Self> {
        let table = document.root.get("slurm");
        let get = |key: &str| table?.get(key);
        table.map(|table| table.allow_keys(&[&["shards", "options"][..], &PLACEMENT, &SIZE].concat())).transpose()?;
        let flags = |keys: &[&str]| {
            let stated = keys.iter().filter_map(|key| Some((key.replace('_', "-"), get(key)?)));
            let flag = |(key, item): (String, &Item)| match item.as_number() {
                Some(number) => Ok(format!("--{key}={number}")),
                None => Ok(format!("--{key}={}", item.text()?)),
            };
            stated.map(flag).collect::<Result<Vec<_>>>()
        };
        let mut for_shards = [flags(&PLACEMENT)?, flags(&SIZE)?].concat();
        for option in get("options").into_iter().flat_map(Item::items) {
            let flag = option.as_text().filter(|text| text.starts_with("--"));
            for_shards
                .push(flag.ok_or_else(|| option.is_not("an option of sbatch, such as \"--exclusive\""))?.to_owned());
        }
        let shards = get("shards").map_or(Ok(DEFAULT_SHARDS), |item| match item.number()? {
            shards if shards.fract() == 0.0 && (1.0..=MAX_SHARDS).contains(&shards) => Ok(shards as usize),
            _ => Err(item.is_not(&format!("an integer from 1 to {MAX_SHARDS}"))),
        })?;
        let gpu = get("gpus").is_some_and(|gpus| gpus.label() != "0")
            || get("gres").is_some_and(|gres| gres.label().contains("gpu"));
        Ok(Self { shards, for_shards, for_follower: [flags(&PLACEMENT)?, flags(&["time", "mem"])?].concat(), gpu })
    }
}

/// All that a submission's jobs need, so that later edits don't reach them.
#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub request: Request,
    /// A value of `--device` other than `auto`.
    pub device: String,
    pub store: PathBuf,
    pub data_folder: PathBuf,
    pub out: PathBuf,
    /// A hash of the work that was missing when the last round was submitted.
    missing: String,
}

impl Batch {
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read(path).map_err(cannot("read", path)).map_err(as_input)?;
        Ok(serde_json::from_slice(&text)
            .map_err(|error| Error::input(format!("{} is damaged: {error}", path.display())))?)
    }
}

impl Pipeline {
    /// Whether `[slurm]` asks for GPUs.
    pub fn asks_for_gpus(&self) -> Result<bool> {
        Ok(Resources::new(&self.document)?.gpu)
    }

    /// Submits the missing work, or writes the outputs if there is none. `previous` is the round
    /// that has just ended.
    pub fn submit(&self, machine: &Machine, device: &str, out: &Path, previous: Option<&Batch>) -> Result<()> {
        let (trainings, others, missing) = self.evaluate(machine, Work::Survey, Some(out), |scheduler, _| {
            let left: Vec<_> = scheduler.unfinished.iter().map(|left| (&left.key, left.done)).collect();
            let (trainings, missing) = (left.len(), digest(&left).to_string());
            let others: usize = report::tally(scheduler, |kind| matches!(kind.output, Kind::Table | Kind::Snapshots))
                .values()
                .map(|[_, ready, blocked]| ready + blocked)
                .sum();
            Ok((trainings, others, missing))
        })?;
        let jobs = if trainings == 0 && previous.is_none() { others } else { trainings };
        if jobs == 0 {
            return self.plot(machine, out);
        }
        if previous.is_some_and(|previous| previous.missing == missing) {
            self.plot(machine, out)?;
            let logs = out.join("slurm");
            return Err(Error::failure(format!(
                "the last round of jobs got no further; see the logs in {}",
                logs.display()
            ))
            .into());
        }

        let resources = Resources::new(&self.document)?;
        let absolute = |path: &Path| self.request.working_folder.join(path);
        let (store, data_folder, out) = (absolute(&machine.store.folder), absolute(&self.data_folder), absolute(out));
        let folder = out.join("slurm");
        let batch =
            Batch { request: self.request.clone(), device: device.to_owned(), store, data_folder, out, missing };
        let frozen = serde_json::to_vec_pretty(&batch).map_err(Error::from)?;
        let file = folder.join(format!("{}.json", &blake3::hash(&frozen).to_hex()[..16]));
        let executable = std::env::current_exe().map_err(cannot("find", Path::new("ddpipe")))?;
        let command = quote(&[executable.as_os_str(), "job".as_ref(), file.as_os_str()])?;
        let (shard_script, follow_script) = (file.with_extension("shard.sh"), file.with_extension("follow.sh"));
        save(&file, &frozen)?;
        save(&shard_script, format!("#!/bin/sh\n{command}{SUPERVISE}").as_bytes())?;
        save(&follow_script, format!("#!/bin/sh\nexec {command}\n").as_bytes())?;

        let name = format!("ddpipe-{}", self.request.file.file_stem().unwrap_or_default().to_string_lossy());
        let name = format!("--job-name={name}");
        // Slurm expands the % in a log's whole path, and can't be given a backslash there.
        let logs = folder.to_string_lossy().replace('%', "%%");
        if logs.contains('\\') {
            return Err(
                Error::input("Slurm can't write logs under a name with a backslash; choose another --out").into()
            );
        }
        let log = |name: &str| format!("--output={logs}/{name}.log");
        let shards = resources.shards.min(jobs);
        let own = [
            format!("--array=1-{shards}"),
            format!("--signal=B:USR1@{WARNING_SECONDS}"),
            "--requeue".into(),
            log("%A_%a"),
        ];
        let array = sbatch(&name, &[&resources.for_shards[..], &own].concat(), &shard_script)?;
        let own = [format!("--dependency=afterany:{array}"), log("%j")];
        let follower = sbatch(&name, &[&resources.for_follower[..], &own].concat(), &follow_script)
            .inspect_err(|_| _ = Command::new("scancel").arg(&array).status())?;
        say(format!("submitted {} as job array {array}, and job {follower} to follow it", count(shards, "shard")));
        say(format!("the logs are in {}; `scancel {follower} {array}` stops both", folder.display()));
        Ok(())
    }
}

fn save(path: &Path, contents: &[u8]) -> Result<(), Error> {
    write_atomically(path, |file| file.write_all(contents)).map_err(cannot("write", path))
}

fn quote(words: &[&OsStr]) -> Result<String, Error> {
    let words =
        words.iter().map(|word| word.to_str().ok_or_else(|| Error::input(format!("the path {word:?} isn't UTF-8"))));
    shlex::try_join(words.collect::<Result<Vec<_>, _>>()?).map_err(Error::input)
}

/// Submits a script, and returns the job's number.
fn sbatch(name: &str, options: &[String], script: &Path) -> Result<String, Error> {
    let mut command = Command::new("sbatch");
    command.args(["--parsable", "--open-mode=append", name]).args(options).arg(script);
    // A job that submits would otherwise pass on its own allocation's limits.
    for (variable, _) in std::env::vars_os() {
        if variable.to_str().is_some_and(|name| name.starts_with("SLURM_") && !name.starts_with("SLURM_CONF")) {
            command.env_remove(variable);
        }
    }
    let output = command.output().map_err(cannot("run", Path::new("sbatch")))?;
    if !output.status.success() {
        return Err(Error::failure(format!(
            "Slurm refused the job: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().split(';').next().unwrap_or_default().to_owned())
}
