//! The host's side of the C interface.

use std::error::Error as _;
use std::ffi::c_void;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use ddpipe_plugin::abi::{self, Bytes, Callbacks};
use ddpipe_plugin::message::{Application, Description, Reply, Request};
use ddpipe_plugin::{Blob, Error, Host, Result};

/// A plugin's table, known to be of this host's version.
#[derive(Clone, Copy)]
pub struct Library(&'static abi::Plugin);

impl Library {
    pub fn open(path: &Path, symbol: &str) -> Result<Self> {
        // SAFETY: loading runs the library's own code, which the user chose to trust.
        let library = unsafe { libloading::Library::new(path) }.map_err(|error| {
            let why = error.source().map_or(error.to_string(), ToString::to_string);
            Error::input(format!("it isn't a shared library that this machine can load ({why})"))
        })?;
        // Its table and its threads must outlive every call, so it is never unloaded.
        let library = Box::leak(Box::new(library));
        // SAFETY: the interface fixes this symbol's type.
        let entry = unsafe { library.get::<abi::Entry>(symbol) };
        Self::enter(*entry.map_err(|_| Error::input(format!("it has no entry symbol `{symbol}`")))?)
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
        // SAFETY: the table is whole, and lives as long as its library, which is never unloaded.
        Ok(Self(unsafe { &*table }))
    }

    pub fn describe(self) -> Result<Description> {
        // SAFETY: the callbacks are valid throughout the call.
        let reply = exchange(None, |callbacks| unsafe { (self.0.describe)(callbacks) });
        Ok(serde_json::from_value(reply?)?)
    }

    pub fn call(self, request: &Request, host: &dyn Host) -> Reply {
        let request = serde_json::to_vec(request)?;
        // SAFETY: the callbacks and the request are valid throughout the call.
        exchange(Some(host), |callbacks| unsafe { (self.0.call)(callbacks, Bytes::new(&request)) })
    }
}

/// The state of one call into a plugin.
struct Exchange<'a> {
    /// None while a plugin describes itself.
    host: Option<&'a dyn Host>,
    reply: OnceLock<Reply>,
    /// What the plugin has been lent, which must last until it returns.
    lent: Mutex<Vec<Blob<'a>>>,
}

const NOTHING: Bytes = Bytes { start: std::ptr::null(), len: 0 };

fn exchange(host: Option<&dyn Host>, call: impl FnOnce(&Callbacks)) -> Reply {
    let exchange = Exchange { host, reply: OnceLock::new(), lent: Mutex::default() };
    let context = (&raw const exchange).cast();
    call(&Callbacks { size: size_of::<Callbacks>() as u32, context, reply, read, store, apply, progress });
    exchange.reply.into_inner().unwrap_or_else(|| Err(Error::failure("the plugin gave no reply")))
}

impl<'a> Exchange<'a> {
    /// # Safety
    /// These are a callback's own arguments, and the result isn't kept after it returns.
    unsafe fn of(context: *const c_void, bytes: Bytes) -> (&'a Self, &'a [u8]) {
        // SAFETY: `exchange` made the context, and the plugin lends the bytes to the callback.
        unsafe { (&*context.cast(), bytes.as_slice()) }
    }

    fn lend(&self, make: impl FnOnce(&'a dyn Host) -> Option<Blob<'a>>) -> Bytes {
        let Some(blob) = self.host.and_then(make) else { return NOTHING };
        let bytes = Bytes::new((*blob).as_ref());
        self.lent.lock().unwrap().push(blob);
        bytes
    }
}

unsafe extern "C" fn reply(context: *const c_void, json: Bytes) {
    // SAFETY: this is a callback.
    let (exchange, json) = unsafe { Exchange::of(context, json) };
    exchange.reply.get_or_init(|| serde_json::from_slice(json)?);
}

unsafe extern "C" fn read(context: *const c_void, handle: Bytes) -> Bytes {
    // SAFETY: this is a callback.
    let (exchange, handle) = unsafe { Exchange::of(context, handle) };
    exchange.lend(|host| host.read(str::from_utf8(handle).ok()?).ok())
}

unsafe extern "C" fn store(context: *const c_void, contents: Bytes) -> Bytes {
    // SAFETY: this is a callback.
    let (exchange, contents) = unsafe { Exchange::of(context, contents) };
    exchange.lend(|host| Some(Arc::new(host.store(contents))))
}

unsafe extern "C" fn apply(context: *const c_void, json: Bytes) -> Bytes {
    // SAFETY: this is a callback.
    let (exchange, json) = unsafe { Exchange::of(context, json) };
    exchange.lend(|host| {
        let application = serde_json::from_slice(json).map_err(Error::from);
        let reply = application.and_then(|Application { function, argument }| host.apply(&function, argument));
        Some(Arc::new(serde_json::to_vec(&reply).ok()?))
    })
}

unsafe extern "C" fn progress(context: *const c_void, task: Bytes, done: u64, total: u64) {
    // SAFETY: this is a callback.
    let (exchange, task) = unsafe { Exchange::of(context, task) };
    if let Some(host) = exchange.host {
        host.progress(&String::from_utf8_lossy(task), done, total);
    }
}
