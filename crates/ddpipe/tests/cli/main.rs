//! The real executable, as users run it.

mod commands;
mod plugins;
mod project;
mod resume;
mod slurm;
