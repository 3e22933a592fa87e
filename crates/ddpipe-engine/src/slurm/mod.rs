//! Runs a pipeline on a Slurm cluster: a job array of shards, then a job that decides what follows.

mod resources;
mod sbatch;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ddpipe_plugin::Error;
use ddpipe_plugin::value::Kind;
pub use resources::Resources;
use serde::{Deserialize, Serialize};

use crate::console::{count, say};
use crate::document::Request;
use crate::pipeline::{Machine, Pipeline};
use crate::problem::{Result, as_input, cannot};
use crate::report;
use crate::schedule::Work;
use crate::store::{digest, write_atomically};

/// How long before its time limit a shard is told to save. Slurm may tell it up to a minute sooner.
const WARNING_SECONDS: u32 = 20;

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
        Ok(Resources::new(&self.document)?.has_gpus())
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
        save(&shard_script, include_str!("shard.sh").replace("@COMMAND@", &command).as_bytes())?;
        save(&follow_script, format!("#!/bin/sh\nexec {command}\n").as_bytes())?;

        let name = format!("ddpipe-{}", self.request.file.file_stem().unwrap_or_default().to_string_lossy());
        let name = [format!("--job-name={name}")];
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
        let array = sbatch::submit(&[&name[..], &resources.for_shards, &own].concat(), &shard_script)?;
        let own = [format!("--dependency=afterany:{array}"), log("%j")];
        let follower = sbatch::submit(&[&name[..], &resources.for_follower, &own].concat(), &follow_script)
            .inspect_err(|_| _ = Command::new("scancel").arg(array.to_string()).status())?;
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
