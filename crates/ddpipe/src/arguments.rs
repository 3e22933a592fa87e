//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;
use ddpipe_engine::Shard;

const OVERVIEW: &str = "\
Examples:
  ddpipe new pipeline fig1
  ddpipe run fig1.toml
  ddpipe nodes train
  ddpipe new plugin my_penalty

Environment:
  DDPIPE_CACHE        the folder of the result store
  DDPIPE_DATA         the folder of downloaded data sets
  DDPIPE_PLUGIN_PATH  further plugins, as files or folders
  NO_COLOR            turns colour off";

const RUN: &str = "\
Examples:
  ddpipe run fig1.toml
  ddpipe run fig1.toml --set vars.width=16 --set 'sweep.seed=[1,2,3]' --out out/wider
  ddpipe run fig1.toml --profile cifar --dry-run

The exit status is 2 for bad input, 1 for a failure, 130 if interrupted, and otherwise 0.";

const NEW: &str = "\
Examples:
  ddpipe new pipeline
  ddpipe new pipeline fig4
  ddpipe new plugin my_penalty";

const VERIFY: &str = "\
Examples:
  ddpipe verify target/release

A plugin is native code that runs with your rights, here as anywhere.";

const SCHEMA: &str = "\
Examples:
  ddpipe schema > ddpipe.schema.json

Then start a pipeline with the line `#:schema ./ddpipe.schema.json`.";

const COMPLETIONS: &str = "\
Examples:
  ddpipe completions bash > ddpipe.bash

Then `source` that file in your shell's start-up file.";

#[derive(Parser)]
#[command(version, about, after_help = OVERVIEW)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print no progress: only answers, warnings, errors and divergences
    #[arg(short, long, global = true, display_order = 100)]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a shipped pipeline, or the start of a plugin
    #[command(subcommand, after_help = NEW)]
    New(New),
    /// Compute what isn't stored yet, and write the tables and figures
    #[command(after_help = RUN)]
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
    Nodes {
        /// A kind of node, such as train
        kind: Option<String>,
        /// Describe them all, as the manual does
        #[arg(long, conflicts_with = "kind")]
        markdown: bool,
    },
    /// Check a plugin's interface, schemas, examples, gradients and backends
    #[command(after_help = VERIFY)]
    Verify {
        /// Shared libraries, or folders of them [default: every loaded node that has an example]
        plugins: Vec<PathBuf>,
        /// The GPU to compare the CPU with, or cpu to compare none [default: any adapter]
        #[arg(long)]
        device: Option<String>,
    },
    /// List the devices that can train
    Devices,
    /// Show the size of the result store, or prune it
    Store {
        #[command(subcommand)]
        action: Option<StoreAction>,
    },
    /// Print a JSON Schema of pipelines, with which editors complete them
    #[command(after_help = SCHEMA)]
    Schema,
    /// Print a script with which a shell completes ddpipe's commands
    #[command(after_help = COMPLETIONS)]
    Completions { shell: Shell },
    /// What the scripts of `run --slurm` call
    #[command(hide = true)]
    Job {
        batch: PathBuf,
        #[arg(long)]
        shard: Option<Shard>,
    },
}

#[derive(Subcommand)]
pub enum New {
    /// Write NAME.toml and the files that it needs, or list the names
    Pipeline { name: Option<String> },
    /// Write the folder NAME, with a regulariser in Rust, its test and a pipeline that sweeps it
    Plugin { name: PathBuf },
    /// Write ddpipe_plugin.h, for a plugin in C
    Header,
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
