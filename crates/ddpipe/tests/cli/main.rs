//! The real executable, as users run it.

mod broken_plugins;
mod c_plugins;
mod cc;
mod commands;
mod outside;
mod plugins;
mod project;
mod resume;
mod searches;
mod shipped;
mod slurm;
mod weights;
