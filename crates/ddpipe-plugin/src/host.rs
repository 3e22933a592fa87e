use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::Result;
use crate::value::{AlignedBytes, Function};

/// An array's contents, aligned to 8 bytes.
pub type Blob<'a> = Arc<dyn AsRef<[u8]> + Send + Sync + 'a>;

/// The services that a node can use while it runs.
///
/// Most are reached through [`Array`](crate::value::Array) and the types of ports.
pub trait Host: Sync {
    /// Whether this is the rehearsal that precedes all work.
    ///
    /// A node then reports whatever is wrong with its keys, and may skip slow work by returning
    /// an outline: [`Array::outline`](crate::value::Array::outline) or
    /// [`Table::outline`](crate::value::Table::outline). Its inputs may be outlines too, so it
    /// must not complain of their values.
    fn checking(&self) -> bool;

    /// Where downloaded data sets are kept.
    fn data_folder(&self) -> &Path;

    fn read(&self, handle: &str) -> Result<Blob<'_>>;

    /// Keeps a copy of `contents` and returns its handle. Equal handles mean equal contents.
    fn store(&self, contents: &[u8]) -> String;

    /// Like [`store`](Self::store), for `len` zero bytes as `write` leaves them. It may save the copy.
    fn fill(&self, len: usize, write: &mut dyn FnMut(&mut [u8])) -> String {
        self.store(AlignedBytes::filled(len, write).as_ref())
    }

    /// Calls a model, regulariser or stopper.
    fn apply(&self, function: &Function, argument: Value) -> Result<Value>;

    /// Shows how many bytes of a long task are done.
    fn progress(&self, task: &str, done: u64, total: u64);
}
