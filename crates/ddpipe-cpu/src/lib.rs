//! The native backend: rayon, and vector instructions chosen at run time.
//!
//! A vector holds one element of sixteen examples. Each thread takes a member of the sweep, and
//! threads that have none help with the others' kernels. How a sum is split depends only on
//! shapes, so the number of threads never changes a result.

mod arena;
mod conv;
mod expression;
mod gather;
mod lanes;
mod memory;
mod norm;
mod session;

use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::{Backend, Capacity, Dataset, Plan, Session};
use fearless_simd::Level;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sysinfo::System;

pub struct Cpu {
    pool: ThreadPool,
    level: Level,
    memory: usize,
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Cpu {
    /// Uses every core, or `RAYON_NUM_THREADS`.
    pub fn new() -> Self {
        Self::with_threads(0)
    }

    pub fn with_threads(threads: usize) -> Self {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().expect("the system refused to start threads");
        let mut system = System::new();
        system.refresh_memory();
        let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
        Self { pool, level: Level::new(), memory: memory as usize }
    }

    /// Leaves out AVX-512, so that one machine can test the kernels of narrower ones.
    pub fn without_wide_vectors(mut self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = self.level.as_avx2() {
            self.level = Level::Avx2(avx2);
        }
        self
    }
}

impl Backend for Cpu {
    fn family(&self) -> &'static str {
        "cpu"
    }

    fn name(&self) -> String {
        let level = format!("{:?}", self.level).to_uppercase();
        let instructions = level.split('(').next().unwrap_or_default();
        format!("native, {instructions}, {} threads", self.pool.current_num_threads())
    }

    fn block(&self, _: usize) -> usize {
        lanes::LANES
    }

    fn capacity(&self, plan: &Plan, data_bytes: usize) -> Result<Capacity> {
        let budget = (self.memory / 4 * 3).saturating_sub(data_bytes);
        match budget / plan.bytes() {
            0 => Err(Error::input(format!(
                "one network needs {:.1} GB, but this machine has {:.1} GB to spare; use a smaller model or batch",
                plan.bytes() as f64 / 1e9,
                budget as f64 / 1e9
            ))),
            fit => Ok(Capacity { members: 1, sessions: fit.min(self.pool.current_num_threads()) }),
        }
    }

    fn serve(&self, copies: usize, worker: &(dyn Fn() + Sync)) {
        // Unlike spawned tasks, these can't be stolen by a thread that is waiting inside a kernel.
        self.pool.broadcast(|thread| (thread.index() < copies).then(worker));
    }

    fn load<'a>(&'a self, plan: &'a Plan, members: usize, data: &'a Dataset) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(session::CpuSession::new(self.level, plan, members, data)?))
    }
}
