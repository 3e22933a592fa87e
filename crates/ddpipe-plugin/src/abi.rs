//! The C interface. Everything else crosses it as JSON; see [`crate::message`].
//!
//! `include/ddpipe_plugin.h` is generated from this file, comments and all.

use std::ffi::{c_char, c_void};

/// Raised when a plugin built for an earlier version would misbehave.
pub const VERSION: u32 = 1;

/// The name of a plugin's one exported function, an [`Entry`].
pub const ENTRY_SYMBOL: &str = "ddpipe_plugin_entry";

/// Returns a table that lives as long as the library stays loaded.
pub type Entry = extern "C" fn() -> *const Plugin;

/// Borrowed bytes. Neither side frees or keeps the other's memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bytes {
    pub start: *const c_char,
    pub len: usize,
}

impl Bytes {
    pub const fn new(bytes: &[u8]) -> Self {
        Self { start: bytes.as_ptr().cast(), len: bytes.len() }
    }

    /// # Safety
    /// `start` is null, or points at `len` bytes that nothing changes or frees during `'a`.
    pub unsafe fn as_slice<'a>(self) -> &'a [u8] {
        if self.start.is_null() {
            return &[];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len) }
    }
}

/// Writes a new array's contents.
pub type Writer = unsafe extern "C" fn(state: *mut c_void, contents: *mut c_char, len: usize);

/// What the host offers during one call. Any thread may use it until that call returns.
///
/// Arguments are borrowed until the callback returns. Returned bytes belong to the host and stay
/// valid until the plugin's call returns.
#[repr(C)]
pub struct Callbacks {
    /// The size of this struct, so that fields can be added.
    pub size: u32,
    /// The first argument of each callback.
    pub context: *const c_void,
    /// Hands over the call's answer, `{"Ok": value}` or `{"Err": error}`. Called once.
    /// `{"Ok": null}` answers with the request's argument, as `put` has left it.
    pub reply: unsafe extern "C" fn(context: *const c_void, json: Bytes),
    /// An array's contents, aligned to 8 bytes; null if the handle is unknown.
    pub read: unsafe extern "C" fn(context: *const c_void, handle: Bytes) -> Bytes,
    /// Copies an array's contents and returns their handle.
    pub store: unsafe extern "C" fn(context: *const c_void, contents: Bytes) -> Bytes,
    /// Calls a model, regulariser or stopper. Takes `{"function": a port's value, "argument": value}`,
    /// and returns its answer.
    pub apply: unsafe extern "C" fn(context: *const c_void, json: Bytes) -> Bytes,
    /// Shows how many bytes of a long task, such as a download, are done.
    pub progress: unsafe extern "C" fn(context: *const c_void, task: Bytes, done: u64, total: u64),
    /// The request's value at a JSON Pointer, as compact JSON with a NUL after it; null if there is none.
    pub get: unsafe extern "C" fn(context: *const c_void, pointer: Bytes) -> Bytes,
    /// Replaces the request's value at a JSON Pointer and returns 0. A pointer that ends in `/-`
    /// appends to a list, and returns the new item's index. A mistake returns -1, and fails the call.
    pub put: unsafe extern "C" fn(context: *const c_void, pointer: Bytes, json: Bytes) -> i32,
    /// Like `store`, without the copy. It calls `write` once, on this thread, with `state` and
    /// `len` zero bytes to write to, aligned to 8.
    pub fill: unsafe extern "C" fn(context: *const c_void, len: usize, write: Writer, state: *mut c_void) -> Bytes,
}

/// What a plugin offers. The host may make calls from several threads at once.
#[repr(C)]
pub struct Plugin {
    /// The ABI's version. The host reads nothing else until it has checked this.
    pub version: u32,
    /// The size of this struct, so that fields can be added.
    pub size: u32,
    /// Replies with a description of its nodes. It may use no callback but `reply`.
    pub describe: unsafe extern "C" fn(host: *const Callbacks),
    /// Runs one node and replies with its result. The request is JSON, borrowed until it returns.
    pub call: unsafe extern "C" fn(host: *const Callbacks, request: Bytes),
}
