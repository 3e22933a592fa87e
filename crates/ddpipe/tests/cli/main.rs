//! The real executable, as users run it.

mod commands;
mod outside;
mod plugins;
mod project;
mod resume;
mod searches;
mod slurm;
mod weights;
