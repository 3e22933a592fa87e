//! Opens a plugin's table.

use std::error::Error as _;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ddpipe_plugin::abi::{self, Bytes};
use ddpipe_plugin::message::{Description, Reply, Request};
use ddpipe_plugin::{Error, Host, Result};
#[cfg(unix)]
use libloading::os::unix;

use super::exchange::Exchange;

/// A plugin's table, known to be of this host's version.
#[derive(Clone, Copy)]
pub struct Library(&'static abi::Plugin);

impl Library {
    /// None if the library lacks the entry `symbol`.
    pub fn open(path: &Path, symbol: &str) -> Result<Option<Self>> {
        if is_cut_short(path).unwrap_or(false) {
            return Err(Error::input("it isn't a shared library, but only the start of one; build or copy it again"));
        }
        let library = load(path).map_err(|error| {
            let why = error.source().map_or(error.to_string(), ToString::to_string);
            Error::input(format!("it isn't a shared library that this machine can load ({why})"))
        })?;
        // Its table and its threads must outlive every call, so it is never unloaded.
        let library = Box::leak(Box::new(library));
        // SAFETY: the interface fixes this symbol's type.
        let entry = unsafe { library.get::<abi::Entry>(symbol) };
        entry.ok().map(|entry| Self::enter(*entry)).transpose()
    }

    pub fn enter(entry: abi::Entry) -> Result<Self> {
        let table = entry();
        if table.is_null() {
            return Err(Error::input("its entry function returned null"));
        }
        // SAFETY: every version's table starts with its version.
        let version = unsafe { table.cast::<u32>().read() };
        if version != abi::VERSION {
            return Err(Error::input(format!(
                "it was built for ABI version {version}, but this ddpipe has version {}; rebuild it",
                abi::VERSION
            )));
        }
        // SAFETY: this version's table has its size next.
        if (unsafe { table.cast::<u32>().add(1).read() } as usize) < size_of::<abi::Plugin>() {
            return Err(Error::input("its table is too short for its ABI version"));
        }
        // SAFETY: the table is whole, and its functions are read as plain addresses.
        let functions =
            unsafe { [*(&raw const (*table).describe).cast::<usize>(), *(&raw const (*table).call).cast()] };
        if functions.contains(&0) {
            return Err(Error::input("its table's `describe` or `call` is null"));
        }
        // SAFETY: the table is valid, and lives as long as its library, which is never unloaded.
        Ok(Self(unsafe { &*table }))
    }

    pub fn describe(self) -> Result<Description> {
        // SAFETY: the callbacks are valid throughout the call.
        let reply = Exchange::default().run(|callbacks| unsafe { (self.0.describe)(callbacks) });
        serde_json::from_value(reply?).map_err(|why| Error::input(format!("its description is malformed: {why}")))
    }

    pub fn call(self, request: &Request, host: &dyn Host) -> Reply {
        let json = serde_json::to_vec(request)?;
        // SAFETY: the callbacks and the request are valid throughout the call.
        Exchange::new(host, request).run(|callbacks| unsafe { (self.0.call)(callbacks, Bytes::new(&json)) })
    }
}

/// Whether a 64-bit ELF file ends before its table of sections. Linux's loader would crash on it.
fn is_cut_short(path: &Path) -> io::Result<bool> {
    let (mut file, mut header) = (File::open(path)?, [[0; 8]; 6]);
    file.read_exact(header.as_flattened_mut())?;
    let [magic, .., sections_start] = header;
    Ok(magic.starts_with(b"\x7fELF\x02") && file.metadata()?.len() < u64::from_ne_bytes(sections_start))
}

/// Loading runs the library's own code.
fn load(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // A symbol that is bound lazily, and turns out to be missing, would end the process.
    #[cfg(unix)]
    // SAFETY: the user chose to trust this code.
    return unsafe { unix::Library::open(Some(path), unix::RTLD_NOW | unix::RTLD_LOCAL) }.map(Into::into);
    #[cfg(not(unix))]
    // SAFETY: the user chose to trust this code.
    return unsafe { libloading::Library::new(path) };
}
