//! Calls sbatch.

use std::env;
use std::path::Path;
use std::process::Command;

use ddpipe_plugin::{Error, Result};

use crate::problem::cannot;

/// Of the variables that start with `SLURM_`, these are settings. Others describe a job.
const SETTINGS: [&str; 6] =
    ["SLURM_CLUSTERS", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_HINT", "SLURM_JWT", "SLURM_UMASK"];
/// These would make an array of the follower, or wait for the shards before submitting it.
const UPSETTING: [&str; 2] = ["SBATCH_ARRAY_INX", "SBATCH_WAIT"];

/// Submits a script, and returns the job's number. Of two `options` of one name, the later counts.
pub fn submit(options: &[String], script: &Path) -> Result<u64> {
    let mut command = Command::new("sbatch");
    // Jobs need variables such as DDPIPE_PLUGIN_PATH, even where a site's default is to export none.
    command.args(["--parsable", "--open-mode=append", "--export=ALL"]).args(options).arg(script);
    // A job that submits would otherwise pass on its own allocation's limits.
    let inherited = |name: &str| name.starts_with("SLURM_") && !SETTINGS.contains(&name);
    for (variable, _) in env::vars_os() {
        if variable.to_str().is_some_and(|name| inherited(name) || UPSETTING.contains(&name)) {
            command.env_remove(variable);
        }
    }
    let output = command.output().map_err(cannot("run", Path::new("sbatch")))?;
    let [printed, complaint] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !output.status.success() {
        return Err(Error::failure(format!("Slurm refused the job: {}", complaint.trim())));
    }
    // It is `number` or `number;cluster`, after whatever a site's wrapper prints.
    let number = printed.trim().lines().last().and_then(|line| line.split(';').next()?.parse().ok());
    number.ok_or_else(|| Error::failure(format!("sbatch gave no job number: {printed}{complaint}")))
}
