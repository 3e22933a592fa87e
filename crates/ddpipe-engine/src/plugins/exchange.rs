//! One call into a plugin, and the callbacks that serve it.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock};

use ddpipe_plugin::abi::{Bytes, Callbacks, Writer};
use ddpipe_plugin::message::{Application, Reply, Request};
use ddpipe_plugin::{Blob, Error, Host, Result};
use serde_json::{Value as Json, json};

const NOTHING: Bytes = Bytes { start: std::ptr::null(), len: 0 };

#[derive(Default)]
pub struct Exchange<'a> {
    /// None while a plugin describes itself, and likewise the request.
    host: Option<&'a dyn Host>,
    request: Option<&'a Request>,
    /// A copy of the request, made once the plugin looks into it or edits it.
    draft: Mutex<Option<Json>>,
    /// The first reply, or a mistake that came before it.
    reply: OnceLock<Reply>,
    /// What the plugin has been lent, which must last until it returns.
    lent: Mutex<Vec<Blob<'a>>>,
}

impl<'a> Exchange<'a> {
    pub fn new(host: &'a dyn Host, request: &'a Request) -> Self {
        Self { host: Some(host), request: Some(request), ..Self::default() }
    }

    /// The callbacks are valid until `call` returns.
    pub fn run(mut self, call: impl FnOnce(&Callbacks)) -> Reply {
        let (size, context) = (size_of::<Callbacks>() as u32, (&raw const self).cast());
        call(&Callbacks { size, context, reply, read, store, apply, progress, get, put, fill });
        match self.reply.take().ok_or_else(|| Error::failure("the plugin gave no reply"))?? {
            Json::Null => Ok(self.with_draft(|draft| draft.get_mut("argument").map(Json::take).unwrap_or_default())),
            value => Ok(value),
        }
    }

    /// # Safety
    /// These are a callback's own arguments, and the result isn't kept after it returns.
    unsafe fn of(context: *const c_void, bytes: Bytes) -> (&'a Self, &'a [u8]) {
        // SAFETY: `run` made the context, and the plugin lends the bytes to the callback.
        unsafe { (&*context.cast(), bytes.as_slice()) }
    }

    fn lend(&self, make: impl FnOnce(&'a dyn Host) -> Option<Blob<'a>>) -> Bytes {
        let Some(blob) = self.host.and_then(make) else { return NOTHING };
        let bytes = Bytes::new((*blob).as_ref());
        self.lent.lock().unwrap().push(blob);
        bytes
    }

    fn with_draft<T>(&self, work: impl FnOnce(&mut Json) -> T) -> T {
        work(self.draft.lock().unwrap().get_or_insert_with(|| json!(self.request)))
    }
}

/// Replaces the value at `pointer`, or appends to a list and returns the new index.
fn edit(draft: &mut Json, pointer: &str, json: &[u8]) -> Result<usize> {
    let value = serde_json::from_slice(json)?;
    if let Some(list) = pointer.strip_suffix("/-").and_then(|list| draft.pointer_mut(list)?.as_array_mut()) {
        list.push(value);
        return Ok(list.len() - 1);
    }
    *draft.pointer_mut(pointer).ok_or_else(|| Error::failure("the request has no such place"))? = value;
    Ok(0)
}

unsafe extern "C" fn reply(context: *const c_void, json: Bytes) {
    // SAFETY: this is a callback.
    let (exchange, json) = unsafe { Exchange::of(context, json) };
    let malformed = |why| Error::failure(format!("the plugin's reply is malformed: {why}"));
    exchange.reply.get_or_init(|| serde_json::from_slice(json).map_err(malformed)?);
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

unsafe extern "C" fn fill(context: *const c_void, len: usize, write: Writer, state: *mut c_void) -> Bytes {
    // SAFETY: this is a callback.
    let (exchange, _) = unsafe { Exchange::of(context, NOTHING) };
    // SAFETY: the plugin gets its own state back, and bytes that nothing else can reach until it returns.
    let mut write = |contents: &mut [u8]| unsafe { write(state, contents.as_mut_ptr().cast(), contents.len()) };
    exchange.lend(|host| Some(Arc::new(host.fill(len, &mut write))))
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

unsafe extern "C" fn get(context: *const c_void, pointer: Bytes) -> Bytes {
    // SAFETY: this is a callback.
    let (exchange, pointer) = unsafe { Exchange::of(context, pointer) };
    let terminated = exchange.lend(|_| {
        let pointer = str::from_utf8(pointer).ok()?;
        Some(Arc::new(exchange.with_draft(|draft| Some(format!("{}\0", draft.pointer(pointer)?)))?))
    });
    Bytes { len: terminated.len.saturating_sub(1), ..terminated }
}

unsafe extern "C" fn put(context: *const c_void, pointer: Bytes, json: Bytes) -> i32 {
    // SAFETY: this is a callback, and both are its arguments.
    let ((exchange, pointer), json) = unsafe { (Exchange::of(context, pointer), json.as_slice()) };
    let pointer = String::from_utf8_lossy(pointer);
    match exchange.with_draft(|draft| edit(draft, &pointer, json)) {
        Ok(index) => index as i32,
        Err(why) => {
            let json = String::from_utf8_lossy(json);
            _ = exchange.reply.set(Err(Error::failure(format!("can't put `{json:.200}` at `{pointer}`: {why}"))));
            -1
        }
    }
}
