//! An open device.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::{Backend, Capacity, Dataset, Plan, Session};
use wgpu::{BufferUsages, DeviceType};

use crate::lower::Lowered;
use crate::pipelines::Pipelines;
use crate::session::GpuSession;
use crate::target::{MatrixUnit, Target};

const MIB: usize = 1 << 20;
/// Past this, a larger group is no faster.
const MOST_MEMBERS: usize = 256;

pub struct Gpu {
    name: String,
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) target: Target,
    pub(crate) pipelines: Pipelines,
    /// The first error that wgpu has reported since the last check.
    fault: Arc<Mutex<Option<String>>>,
    dispatches: AtomicU64,
}

impl Gpu {
    pub(crate) fn new(name: String, device: wgpu::Device, queue: wgpu::Queue, matrices: Option<MatrixUnit>) -> Self {
        let fault = Arc::new(Mutex::new(None));
        let reporter = || {
            let fault = fault.clone();
            move |message: String| _ = fault.lock().expect("no holder panics").get_or_insert(message)
        };
        let (report_error, report_loss) = (reporter(), reporter());
        device.on_uncaptured_error(Arc::new(move |error| report_error(error.to_string())));
        device.set_device_lost_callback(move |_, message| report_loss(format!("the device was lost. {message}")));
        let target = Target::new(&device.limits(), matrices);
        Self { name, target, pipelines: Pipelines::default(), device, queue, fault, dispatches: AtomicU64::new(0) }
    }

    /// How many dispatches it has been given so far.
    pub fn dispatches(&self) -> u64 {
        self.dispatches.load(Ordering::Relaxed)
    }

    pub(crate) fn count_dispatch(&self) {
        self.dispatches.fetch_add(1, Ordering::Relaxed);
    }

    /// What a group may take. wgpu can't tell how much memory there is, so this suits a modest card.
    fn memory_budget(&self) -> usize {
        match self.device.adapter_info().device_type {
            DeviceType::DiscreteGpu => 4096 * MIB,
            _ => 1024 * MIB,
        }
    }

    /// Fails if wgpu has reported an error.
    pub(crate) fn check(&self) -> Result<()> {
        let fault = self.fault.lock().expect("no holder panics").take();
        fault.map_or(Ok(()), |message| Err(Error::failure(format!("{} failed: {}", self.name, message.trim()))))
    }

    /// An earlier report says more than the error that follows from it.
    pub(crate) fn failure(&self, error: impl std::fmt::Display) -> Error {
        self.check().err().unwrap_or_else(|| Error::failure(format!("{} failed: {error}", self.name)))
    }

    pub(crate) fn buffer(&self, bytes: usize, usage: BufferUsages) -> wgpu::Buffer {
        let size = bytes.max(1).next_multiple_of(16) as u64;
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    pub(crate) fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    pub(crate) fn submit(&self, encoder: wgpu::CommandEncoder) -> Result<wgpu::SubmissionIndex> {
        let submission = self.queue.submit([encoder.finish()]);
        self.check()?;
        submission.ok_or_else(|| self.failure("it refused work"))
    }

    pub(crate) fn wait(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None }).map_err(|e| self.failure(e))?;
        self.check()
    }

    /// Submits `encoder`, which fills `staging`, and waits to look at it.
    pub(crate) fn download<T>(
        &self,
        encoder: wgpu::CommandEncoder,
        staging: &wgpu::Buffer,
        look: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        self.submit(encoder)?;
        let (sender, receiver) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |outcome| _ = sender.send(outcome));
        self.wait(None)?;
        receiver.recv().map_err(|e| self.failure(e))?.map_err(|e| self.failure(e))?;
        let seen = look(&staging.get_mapped_range(..).map_err(|e| self.failure(e))?);
        staging.unmap();
        Ok(seen)
    }
}

impl Backend for Gpu {
    fn family(&self) -> &'static str {
        "gpu"
    }

    fn name(&self) -> String {
        self.name.clone()
    }

    fn runs_wgsl(&self) -> bool {
        true
    }

    fn mixes_precisions(&self) -> bool {
        self.target.matrices.is_some()
    }

    fn block(&self, batch: usize) -> usize {
        batch.next_multiple_of(4)
    }

    fn capacity(&self, plan: &Plan, data_bytes: usize) -> Result<Capacity> {
        let lowered = Lowered::new(plan, self.target)?;
        let by_binding = self.target.binding_bytes / lowered.member_bytes.iter().copied().max().unwrap_or(1);
        // The data leaves the members at least half, and one member may always try.
        let budget = self.memory_budget() - data_bytes.min(self.memory_budget() / 2);
        let by_memory = (budget / lowered.member_bytes.iter().sum::<usize>().max(1)).max(1);
        Ok(Capacity { members: by_binding.min(by_memory).min(MOST_MEMBERS), sessions: 1 })
    }

    fn serve(&self, _copies: usize, worker: &(dyn Fn() + Sync)) {
        worker();
    }

    fn load<'a>(&'a self, plan: &'a Plan, members: usize, data: &'a Dataset) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(GpuSession::new(self, plan, members, data)?))
    }
}
