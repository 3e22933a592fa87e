//! The host, as a plugin reaches it through the callbacks.

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, from_slice, to_vec};

use crate::abi::{Bytes, Callbacks};
use crate::message::{Application, Reply};
use crate::value::Function;
use crate::{Blob, Error, Host, Result};

pub struct ForeignHost<'a> {
    pub callbacks: &'a Callbacks,
    pub checking: bool,
    pub data_folder: &'a Path,
}

// SAFETY: the interface lets any thread use the callbacks until the call returns.
unsafe impl Sync for ForeignHost<'_> {}

impl ForeignHost<'_> {
    fn exchange(&self, callback: unsafe extern "C" fn(*const c_void, Bytes) -> Bytes, bytes: &[u8]) -> Option<&[u8]> {
        // SAFETY: `bytes` outlives the callback, and what that returns stays valid until the
        // plugin's call ends, which `self` doesn't outlive.
        unsafe {
            let returned = callback(self.callbacks.context, Bytes::new(bytes));
            (!returned.start.is_null()).then(|| returned.as_slice())
        }
    }
}

type Closure<'a> = &'a mut dyn FnMut(&mut [u8]);

unsafe extern "C" fn call_closure(state: *mut c_void, contents: *mut c_char, len: usize) {
    // SAFETY: `fill` made the state, and the host lends it these initialised bytes alone.
    unsafe { (*state.cast::<Closure>())(std::slice::from_raw_parts_mut(contents.cast(), len)) }
}

impl Host for ForeignHost<'_> {
    fn checking(&self) -> bool {
        self.checking
    }

    fn data_folder(&self) -> &Path {
        self.data_folder
    }

    fn read(&self, handle: &str) -> Result<Blob<'_>> {
        let contents = self.exchange(self.callbacks.read, handle.as_bytes());
        Ok(Arc::new(contents.ok_or_else(|| Error::failure(format!("the host has no array {handle}")))?))
    }

    fn store(&self, contents: &[u8]) -> String {
        String::from_utf8_lossy(self.exchange(self.callbacks.store, contents).unwrap_or_default()).into_owned()
    }

    fn fill(&self, len: usize, write: &mut dyn FnMut(&mut [u8])) -> String {
        // A panic mustn't unwind through the host, so it waits here.
        let mut outcome = Ok(());
        let mut guarded = |contents: &mut [u8]| outcome = catch_unwind(AssertUnwindSafe(|| write(contents)));
        let mut state: Closure = &mut guarded;
        // SAFETY: `state` is what `call_closure` expects, and outlives the callback. The handle is copied at once.
        let handle = unsafe {
            let handle = (self.callbacks.fill)(self.callbacks.context, len, call_closure, (&raw mut state).cast());
            String::from_utf8_lossy(handle.as_slice()).into_owned()
        };
        outcome.map_or_else(|panic| resume_unwind(panic), |()| handle)
    }

    fn apply(&self, function: &Function, argument: Value) -> Reply {
        let request = to_vec(&Application { function: function.clone(), argument })?;
        from_slice(self.exchange(self.callbacks.apply, &request).unwrap_or_default())?
    }

    fn progress(&self, task: &str, done: u64, total: u64) {
        // SAFETY: `task` outlives the callback, which gets the host's own context.
        unsafe { (self.callbacks.progress)(self.callbacks.context, Bytes::new(task.as_bytes()), done, total) }
    }
}
