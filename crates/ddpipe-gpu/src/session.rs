//! A group's buffers, and the submission of its steps.

use std::collections::VecDeque;
use std::time::Instant;

use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::{BufferId, Dataset, Plan, Session, Source, Step};
use wgpu::BufferUsages;

use crate::Gpu;
use crate::lower::{Dispatch, Lowered, Place};
use crate::rows::{Pages, gathers, row_bytes};
use crate::step::StepLayout;

/// How far the host may run ahead of the device.
const QUEUED_STEPS: usize = 8;
/// The most that is read back at a time.
const STAGING_BYTES: usize = 64 << 20;
/// The spacing of the dispatches' member strides, which any adapter's alignment divides.
const STRIDES_BYTES: usize = 256;

/// A dispatch, ready to encode.
struct Bound {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    grid: [u32; 2],
}

pub struct GpuSession<'a> {
    gpu: &'a Gpu,
    plan: &'a Plan,
    lowered: Lowered,
    /// Each holds every member's copy, `Lowered::member_bytes` apart.
    buffers: Vec<wgpu::Buffer>,
    inputs: Pages,
    targets: Pages,
    step_layout: StepLayout,
    step: wgpu::Buffer,
    /// By program and launch. A program is compiled when it first runs.
    bound: Vec<Option<Vec<Vec<Bound>>>>,
    queued: VecDeque<wgpu::SubmissionIndex>,
}

impl<'a> GpuSession<'a> {
    pub fn new(gpu: &'a Gpu, plan: &'a Plan, members: usize, data: &Dataset) -> Result<Self> {
        let lowered = Lowered::new(plan, gpu.target)?;
        if plan.programs.iter().flat_map(gathers).any(|gather| data.rows(gather.source).row_bytes != row_bytes(gather))
        {
            return Err(Error::failure("the data's rows don't match the plan"));
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_DST | BufferUsages::COPY_SRC;
        let buffers = lowered.member_bytes.iter().map(|bytes| gpu.buffer(bytes * members, usage)).collect();
        let (inputs, targets) = (Pages::upload(gpu, &data.inputs)?, Pages::upload(gpu, &data.targets)?);
        let step_layout =
            StepLayout { members, scalars: plan.scalars, input_rows: inputs.rows, target_rows: targets.rows };
        let batch = plan.programs.iter().map(|program| program.batch).max().unwrap_or(0);
        let step = gpu.buffer(step_layout.bytes(batch), usage);
        gpu.check()?;
        let bound = plan.programs.iter().map(|_| None).collect();
        Ok(Self { gpu, plan, lowered, buffers, inputs, targets, step_layout, step, bound, queued: VecDeque::new() })
    }

    fn pages(&self, source: Source) -> &[wgpu::Buffer] {
        match source {
            Source::Inputs => &self.inputs.buffers,
            Source::Targets => &self.targets.buffers,
        }
    }

    fn bind(&self, program: usize) -> Result<Vec<Vec<Bound>>> {
        let paged = |dispatch: &Dispatch| dispatch.for_each_page(|source| self.pages(source).len());
        let launches = self.lowered.programs[program].iter();
        let launches: Vec<Vec<_>> = launches.map(|launch| launch.iter().flat_map(paged).collect()).collect();
        let shaders: Vec<_> = launches.iter().flatten().map(|dispatch| &dispatch.shader).collect();
        let mut pipelines = self.gpu.pipelines.get(self.gpu, &shaders)?.into_iter().enumerate();

        let strides = self.gpu.buffer(shaders.len() * STRIDES_BYTES, BufferUsages::UNIFORM | BufferUsages::COPY_DST);
        let mut stride_words = vec![[0; STRIDES_BYTES / 4]; shaders.len()];
        let mut bind = |dispatch: &Dispatch| {
            let (index, pipeline) = pipelines.next().expect("there is one for each dispatch");
            let (offset, size) = ((index * STRIDES_BYTES) as u64, wgpu::BufferSize::new(STRIDES_BYTES as u64));
            let own_strides = wgpu::BufferBinding { buffer: &strides, offset, size };
            let mut resources = vec![self.step.as_entire_binding(), wgpu::BindingResource::Buffer(own_strides)];
            for (operand, stride) in dispatch.operands.iter().zip(&mut stride_words[index]) {
                resources.push(match operand.place {
                    Place::Page(source, page) => self.pages(source)[page].as_entire_binding(),
                    Place::Buffer(buffer) => {
                        *stride = (self.lowered.member_bytes[buffer] / 16) as u32;
                        self.buffers[buffer].as_entire_binding()
                    }
                });
            }
            let entries = (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
            let bindings = self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some(dispatch.shader.template),
                layout: &pipeline.get_bind_group_layout(0),
                entries: &entries.collect::<Vec<_>>(),
            });
            Bound { pipeline, bindings, grid: dispatch.grid }
        };
        let bound = launches.iter().map(|launch| launch.iter().map(&mut bind).collect()).collect();
        self.gpu.queue.write_buffer(&strides, 0, bytemuck::cast_slice(&stride_words));
        self.gpu.check()?;
        Ok(bound)
    }

    /// Uploads a step, and returns the dispatches of each launch.
    fn prepare(&mut self, program: usize, step: &Step) -> Result<&[Vec<Bound>]> {
        let words = self.step_layout.words(step, &self.plan.programs[program])?;
        self.gpu.queue.write_buffer(&self.step, 0, bytemuck::cast_slice(&words));
        let bound = self.bound[program].take().map_or_else(|| self.bind(program), Ok)?;
        Ok(self.bound[program].insert(bound))
    }

    /// Where a member's copy of a buffer starts.
    fn offset(&self, member: usize, buffer: BufferId) -> usize {
        member * self.lowered.member_bytes[buffer]
    }
}

fn encode_pass<'a>(
    gpu: &Gpu,
    encoder: &mut wgpu::CommandEncoder,
    dispatches: impl IntoIterator<Item = &'a Bound>,
    step: &Step,
    timestamp_writes: Option<wgpu::ComputePassTimestampWrites>,
) {
    let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
    for Bound { pipeline, bindings, grid } in dispatches {
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, bindings, &[]);
        pass.dispatch_workgroups(grid[0], grid[1], step.members.len() as u32);
        gpu.count_dispatch();
    }
}

fn time_on_device(gpu: &Gpu, launches: &[&[Bound]], step: &Step) -> Result<Vec<f64>> {
    let (count, bytes) = (2 * launches.len() as u32, 16 * launches.len());
    let queries = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
    let query_set = &gpu.device.create_query_set(&queries);
    let mut encoder = gpu.encoder();
    for (first, &launch) in (0..).step_by(2).zip(launches) {
        let (beginning_of_pass_write_index, end_of_pass_write_index) = (Some(first), Some(first + 1));
        let writes =
            wgpu::ComputePassTimestampWrites { query_set, beginning_of_pass_write_index, end_of_pass_write_index };
        encode_pass(gpu, &mut encoder, launch, step, Some(writes));
    }
    // Metal can resolve zeros if that is queued before the passes have finished.
    gpu.wait(Some(gpu.submit(encoder)?))?;
    let mut encoder = gpu.encoder();
    let resolved = gpu.buffer(bytes, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
    let staging = gpu.buffer(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    encoder.resolve_query_set(query_set, 0..count, &resolved, 0);
    encoder.copy_buffer_to_buffer(&resolved, 0, &staging, 0, None);
    let ticks: Vec<[u64; 2]> = gpu.download(encoder, &staging, bytemuck::pod_collect_to_vec)?;
    let tick = f64::from(gpu.queue.get_timestamp_period()) * 1e-9;
    Ok(ticks.iter().map(|[start, end]| end.saturating_sub(*start) as f64 * tick).collect())
}

fn time_on_host(gpu: &Gpu, launch: &[Bound], step: &Step) -> Result<f64> {
    gpu.wait(None)?;
    let mut encoder = gpu.encoder();
    encode_pass(gpu, &mut encoder, launch, step, None);
    let start = Instant::now();
    gpu.wait(Some(gpu.submit(encoder)?))?;
    Ok(start.elapsed().as_secs_f64())
}

impl Session for GpuSession<'_> {
    fn write(&mut self, member: usize, buffer: BufferId, values: &[f32]) -> Result<()> {
        if values.len() > self.plan.buffers[buffer] {
            return Err(Error::failure(format!("{} values don't fit buffer {buffer}", values.len())));
        }
        let offset = self.offset(member, buffer) as u64;
        self.gpu.queue.write_buffer(&self.buffers[buffer], offset, bytemuck::cast_slice(values));
        self.gpu.check()
    }

    fn run(&mut self, program: usize, step: &Step) -> Result<()> {
        let (gpu, mut encoder) = (self.gpu, self.gpu.encoder());
        encode_pass(gpu, &mut encoder, self.prepare(program, step)?.iter().flatten(), step, None);
        self.queued.push_back(gpu.submit(encoder)?);
        if self.queued.len() > QUEUED_STEPS { gpu.wait(self.queued.pop_front()) } else { Ok(()) }
    }

    fn read(&mut self, members: &[usize], buffers: &[BufferId]) -> Result<Vec<Vec<Vec<f32>>>> {
        let empty = || buffers.iter().map(|&buffer| Vec::with_capacity(self.plan.buffers[buffer])).collect();
        let mut values: Vec<Vec<Vec<f32>>> = members.iter().map(|_| empty()).collect();
        let total = 4 * members.len() * buffers.iter().map(|&buffer| self.plan.buffers[buffer]).sum::<usize>();
        let staging = self.gpu.buffer(total.min(STAGING_BYTES), BufferUsages::MAP_READ | BufferUsages::COPY_DST);

        // Each round copies as many of the missing bytes as the staging buffer holds.
        for _ in 0..total.div_ceil(STAGING_BYTES).max(1) {
            let (mut encoder, mut filled, mut pieces) = (self.gpu.encoder(), 0, Vec::new());
            for (&member, values) in members.iter().zip(&mut values) {
                for (&buffer, values) in buffers.iter().zip(values) {
                    let bytes = (4 * (self.plan.buffers[buffer] - values.len())).min(STAGING_BYTES - filled);
                    let from = (self.offset(member, buffer) + 4 * values.len()) as u64;
                    encoder.copy_buffer_to_buffer(&self.buffers[buffer], from, &staging, filled as u64, bytes as u64);
                    pieces.push((values, filled..filled + bytes));
                    filled += bytes;
                }
            }
            self.gpu.download(encoder, &staging, |bytes| {
                for (values, range) in pieces {
                    values.extend_from_slice(bytemuck::cast_slice(&bytes[range]));
                }
            })?;
        }
        self.queued.clear();
        Ok(values)
    }

    fn time(&mut self, program: usize, step: &Step) -> Result<Vec<f64>> {
        let gpu = self.gpu;
        let launches = self.prepare(program, step)?;
        // A launch that an earlier dispatch has done takes no time, and an empty pass may write no timestamps.
        let busy: Vec<&[Bound]> = launches.iter().map(Vec::as_slice).filter(|launch| !launch.is_empty()).collect();
        let times: Vec<f64> = if gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            let chunks = busy.chunks(wgpu::QUERY_SET_MAX_QUERIES as usize / 2);
            chunks.map(|launches| time_on_device(gpu, launches, step)).collect::<Result<Vec<_>>>()?.concat()
        } else {
            busy.iter().map(|launch| time_on_host(gpu, launch, step)).collect::<Result<_>>()?
        };
        let mut times = times.into_iter();
        Ok(launches.iter().map(|launch| launch.first().and_then(|_| times.next()).unwrap_or(0.0)).collect())
    }
}
