//! Single launches against plain loops in f64, and the session's promises.

mod cases;
mod fusion;
mod kernels;
mod reference;
mod sessions;
mod shaders;

use std::sync::{Arc, LazyLock};

use ddpipe_train::backend::{Backend, Dataset, Rows};

use crate::{Gpu, Limits, Target, adapters};

fn open(limits: Limits) -> Gpu {
    adapters().first().expect("this test needs a GPU adapter").open(limits).unwrap()
}

/// Skips the test if the adapter has no cooperative matrices, unless `DDPIPE_TEST_MIXED` insists.
fn with_matrices(test: impl FnOnce(&Gpu)) {
    let gpu = open(Limits::Adapter);
    if gpu.mixes_precisions() || std::env::var_os("DDPIPE_TEST_MIXED").is_some() {
        test(&gpu);
    } else {
        eprintln!("skipped: {} has no cooperative matrices", gpu.name());
    }
}

fn default_target() -> Target {
    Target::new(&wgpu::Limits::default(), None)
}

static GPU: LazyLock<Gpu> = LazyLock::new(|| open(Limits::Default));

/// The same rows as inputs and as targets.
fn dataset(parts: Vec<Vec<u8>>, row_bytes: usize) -> Dataset<'static> {
    let parts: Vec<_> = parts.into_iter().map(|part| Arc::new(part) as _).collect();
    Dataset { inputs: Rows { parts: parts.clone(), row_bytes }, targets: Rows { parts, row_bytes } }
}
