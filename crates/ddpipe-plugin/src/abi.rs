//! The C interface. Everything else crosses it as JSON; see [`crate::message`].
//!
//! Neither side frees or keeps the other's memory. The host may make calls from several
//! threads at once, and a plugin may use its callbacks from any thread until its call returns.

use std::ffi::c_void;

/// Raised when a plugin built for an earlier version would misbehave.
pub const VERSION: u32 = 1;

/// The name of a plugin's one exported function, an [`Entry`].
pub const ENTRY_SYMBOL: &str = "ddpipe_plugin_entry";

/// Returns a table that lives as long as the library stays loaded.
pub type Entry = extern "C" fn() -> *const Plugin;

/// Borrowed bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bytes {
    pub start: *const u8,
    pub len: usize,
}

impl Bytes {
    pub const fn new(bytes: &[u8]) -> Self {
        Self { start: bytes.as_ptr(), len: bytes.len() }
    }

    /// # Safety
    /// `start` is null, or points at `len` bytes that nothing changes or frees during `'a`.
    pub unsafe fn as_slice<'a>(self) -> &'a [u8] {
        if self.start.is_null() {
            return &[];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// What a plugin offers.
#[repr(C)]
pub struct Plugin {
    /// [`VERSION`]. The host reads nothing else until it has checked this.
    pub version: u32,
    /// The size of this struct, so that fields can be added.
    pub size: u32,
    /// Replies with a [`Reply`](crate::message::Reply) that holds a [`Description`](crate::message::Description).
    pub describe: unsafe extern "C" fn(host: *const Callbacks),
    /// Takes a [`Request`](crate::message::Request) and replies with a [`Reply`](crate::message::Reply).
    pub call: unsafe extern "C" fn(host: *const Callbacks, request: Bytes),
}

/// What the host offers. Arguments are borrowed until the callback returns. Returned bytes
/// belong to the host and stay valid until the plugin's call returns.
#[repr(C)]
pub struct Callbacks {
    /// The size of this struct, so that fields can be added.
    pub size: u32,
    /// The first argument of each callback.
    pub context: *const c_void,
    /// Hands over the call's answer. Called once.
    pub reply: unsafe extern "C" fn(context: *const c_void, json: Bytes),
    /// An array's contents, aligned to 8 bytes; null if the handle is unknown.
    pub read: unsafe extern "C" fn(context: *const c_void, handle: Bytes) -> Bytes,
    /// Copies an array's contents and returns their handle.
    pub store: unsafe extern "C" fn(context: *const c_void, contents: Bytes) -> Bytes,
    /// Takes an [`Application`](crate::message::Application) and returns a [`Reply`](crate::message::Reply).
    pub apply: unsafe extern "C" fn(context: *const c_void, json: Bytes) -> Bytes,
    /// Shows how many bytes of a long task, such as a download, are done.
    pub progress: unsafe extern "C" fn(context: *const c_void, task: Bytes, done: u64, total: u64),
}
