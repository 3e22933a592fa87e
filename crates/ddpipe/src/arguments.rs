//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use ddpipe_engine::Shard;

const EXAMPLES: &str = "\
Examples:
  ddpipe run pipelines/fig1.toml
  ddpipe run pipelines/fig1.toml --profile cifar --dry-run
  ddpipe run pipelines/fig1.toml --set nodes.net.width=16 --set 'sweep.seed=[1,2]'
  ddpipe nodes train

Environment:
  DDPIPE_CACHE        the folder of the result store
  DDPIPE_DATA         the folder of downloaded data sets
  DDPIPE_PLUGIN_PATH  further plugins, as files or folders";

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES)]
pub enum Command {
    /// Compute what isn't stored yet, and write the tables and figures
    Run {
        #[command(flatten)]
        target: Target,
        /// Say what is stored, what would run, and its time, memory and disk
        #[arg(long, group = "how")]
        dry_run: bool,
        /// Compute everything again, replacing what is stored
        #[arg(long, conflicts_with = "slurm")]
        force: bool,
        /// Do the Ith of N shares of the missing work, counting from 1, and write no outputs
        #[arg(long, value_name = "I/N", group = "how")]
        shard: Option<Shard>,
        /// Submit the work to Slurm, with the resources in the pipeline's [slurm] table
        #[arg(long, group = "how")]
        slurm: bool,
    },
    /// Find the errors in a pipeline, doing no work
    Check(Choice),
    /// Write the tables and figures as far as training has got, without training
    Plot(Target),
    /// Time each kernel of a pipeline's networks
    Profile(Target),
    /// List the kinds of node, or describe one
    Nodes { kind: Option<String> },
    /// List the devices that can train
    Devices,
    /// Show the size of the result store, or prune it
    Store {
        #[command(subcommand)]
        action: Option<StoreAction>,
    },
    /// What the scripts of `run --slurm` call
    #[command(hide = true)]
    Job {
        batch: PathBuf,
        #[arg(long)]
        shard: Option<Shard>,
    },
}

#[derive(Subcommand)]
pub enum StoreAction {
    /// Delete results that haven't been used lately
    #[group(required = true, multiple = false)]
    Prune {
        /// Delete what no run has used for this many days
        #[arg(long, value_name = "DAYS")]
        older_than: Option<u32>,
        /// Delete every result
        #[arg(long)]
        all: bool,
    },
}

// Which pipeline.
#[derive(Args)]
pub struct Choice {
    /// The pipeline, a TOML file
    pub file: PathBuf,
    /// Apply one of the file's [profiles]
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Assign or add one dotted path, such as nodes.net.width=8
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
}

// A pipeline, and where it runs.
#[derive(Args)]
pub struct Target {
    #[command(flatten)]
    pub choice: Choice,
    /// The output folder [default: out/<file name>/<profile>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// auto, cpu, gpu, or part of a name from `ddpipe devices`; join several names with +
    #[arg(long, default_value = "auto")]
    pub device: String,
}
