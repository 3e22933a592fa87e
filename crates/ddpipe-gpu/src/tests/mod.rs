//! Single launches against plain loops in f64, and the session's promises.

mod cases;
mod kernels;
mod reference;
mod sessions;
mod shaders;

use std::sync::{Arc, LazyLock};

use ddpipe_train::backend::{Dataset, Rows};

use crate::{Gpu, Limits, adapters};

fn open() -> Gpu {
    adapters().first().expect("this test needs a GPU adapter").open(Limits::Default).unwrap()
}

static GPU: LazyLock<Gpu> = LazyLock::new(open);

/// The same rows as inputs and as targets.
fn dataset(parts: Vec<Vec<u8>>, row_bytes: usize) -> Dataset<'static> {
    let parts: Vec<_> = parts.into_iter().map(|part| Arc::new(part) as _).collect();
    Dataset { inputs: Rows { parts: parts.clone(), row_bytes }, targets: Rows { parts, row_bytes } }
}
