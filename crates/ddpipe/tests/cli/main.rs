//! The real executable, as users run it.

mod broken_plugins;
mod c_plugins;
mod cc;
mod comfort;
mod commands;
mod manual;
mod new;
mod outside;
mod pages;
mod plugins;
mod project;
mod resume;
mod searches;
mod shipped;
mod slurm;
mod verify;
mod weights;
