//! Turns a panic into an error, since one that left the library would abort the host.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Error, Result};

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    /// Where this thread last panicked, which only a hook is told.
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Keeps the panics that [`catch`] reports from being printed too, unless a backtrace is wanted.
pub fn silence() {
    static ONCE: Once = Once::new();
    if cfg!(panic = "abort") || std::env::var_os("RUST_BACKTRACE").is_some_and(|wanted| wanted != "0") {
        return;
    }
    ONCE.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match panic.location() {
            Some(place) if CATCHING.get() => PLACE.set(Some(format!(" at {place}"))),
            _ => print(panic),
        }));
    });
}

pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let nested = CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(nested);
    let place = PLACE.take().unwrap_or_default();
    outcome.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::failure(format!("the plugin panicked{place}: {}", text.unwrap_or("no message"))))
    })
}
