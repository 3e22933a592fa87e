//! What the program takes from its surroundings: plugins, folders and signals.

use std::env;
use std::path::PathBuf;

use ddpipe_engine::{Bundled, Interrupt, Registry, Store};
use ddpipe_plugin::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

macro_rules! bundled {
    ($($name:ident),*) => { [$(Bundled { name: stringify!($name), entry: $name::entry }),*] };
}

pub fn registry() -> Result<Registry> {
    let bundled = bundled![
        ddpipe_data,
        ddpipe_models,
        ddpipe_regularisers,
        ddpipe_evaluators,
        ddpipe_searches,
        ddpipe_theory,
        ddpipe_plot
    ];
    let executable = env::current_exe().map_err(Error::failure)?;
    let mut registry = Registry::new(&bundled, &executable.with_file_name(""))?;
    // An empty entry would otherwise mean the working folder.
    let paths = env::var_os("DDPIPE_PLUGIN_PATH").unwrap_or_default();
    env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()).try_for_each(|path| registry.load(&path))?;
    Ok(registry)
}

fn folder(variable: &str, default: Option<PathBuf>) -> Result<PathBuf> {
    let chosen = env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let path = chosen.or(default.map(|base| base.join("ddpipe")));
    let path = path.ok_or_else(|| Error::input(format!("there is no home folder, so set {variable}")))?;
    std::path::absolute(path).map_err(Error::failure)
}

pub fn working_folder() -> Result<PathBuf> {
    env::current_dir().map_err(Error::failure)
}

pub fn store() -> Result<Store> {
    Ok(Store { folder: folder("DDPIPE_CACHE", dirs::cache_dir())? })
}

pub fn data_folder() -> Result<PathBuf> {
    folder("DDPIPE_DATA", dirs::data_dir())
}

/// Mesa's layer for ordering GPUs looks for a display, and on a server prints errors that mean nothing.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn quieten_mesa() {
    if ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"].iter().all(|name| env::var_os(name).is_none()) {
        // SAFETY: the caller's promise.
        unsafe { env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// Has Ctrl-C and SIGTERM end the process, after a checkpoint if it is training.
pub fn interrupt() -> Result<Interrupt> {
    let interrupt = Interrupt::default();
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, interrupt.harmless.clone()).map_err(Error::failure)?;
        flag::register(signal, interrupt.requested.clone()).map_err(Error::failure)?;
    }
    Ok(interrupt)
}
