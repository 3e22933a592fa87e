//! Members' buffers, and the choice of a kernel for each launch.

use std::collections::HashMap;
use std::time::Instant;

use ddpipe_plugin::Result;
use ddpipe_train::backend::{BufferId, Conv, Dataset, Kernel, Launch, MemberStep, Plan, Session, Step};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use crate::arena::Arena;
use crate::conv::Convolution;
use crate::lanes::{LANES, Lanes, floats, floats_mut, occupied, splat};
use crate::{expression, gather, norm};

/// The most buffers that any kernel reads.
const MAX_READS: usize = 6;

/// What launches need, apart from buffers.
struct Kernels<'a> {
    level: Level,
    data: &'a Dataset<'a>,
    convolutions: HashMap<Conv, Convolution>,
}

pub struct CpuSession<'a> {
    plan: &'a Plan,
    kernels: Kernels<'a>,
    members: Vec<Arena>,
}

impl<'a> CpuSession<'a> {
    pub fn new(level: Level, plan: &'a Plan, members: usize, data: &'a Dataset) -> Result<Self> {
        let mut convolutions = HashMap::new();
        for launch in plan.programs.iter().flat_map(|program| &program.launches) {
            if let Kernel::Conv(conv) | Kernel::ConvInputGradient(conv) | Kernel::ConvWeightGradient(conv) =
                launch.kernel
            {
                convolutions.entry(conv).or_insert_with(|| Convolution::new(conv));
            }
        }
        let members = (0..members).map(|_| Arena::new(plan)).collect::<Result<_>>()?;
        Ok(Self { plan, kernels: Kernels { level, data, convolutions }, members })
    }

    fn launch(&mut self, launch: &Launch, step: &MemberStep) {
        let (written, buffer) = self.members[step.member].split(launch.write);
        let mut reads: [&[Lanes]; MAX_READS] = Default::default();
        reads.iter_mut().zip(&launch.reads).for_each(|(read, &id)| *read = buffer(id));
        let (kernels, reads) = (&self.kernels, &reads[..launch.reads.len()]);
        dispatch!(kernels.level, simd => kernels.run(simd, launch, reads, written, step));
    }
}

impl Kernels<'_> {
    /// A buffer that is both read and written is empty in `reads`.
    fn run<S: Simd>(&self, simd: S, launch: &Launch, reads: &[&[Lanes]], written: &mut [Lanes], step: &MemberStep) {
        let examples = step.picks.len();
        let blocks = examples.div_ceil(LANES);
        let batched_elements = launch.kernel.batched_elements();
        let written = match batched_elements {
            Some(elements) => &mut written[..blocks * elements],
            None => written,
        };
        match &launch.kernel {
            Kernel::Gather(kernel) => {
                gather::run(simd, kernel, self.data.rows(kernel.source), &step.picks, reads.first().copied(), written)
            }
            Kernel::Expression(kernel) => expression::run(simd, kernel, reads, step, written),
            Kernel::Conv(conv) => {
                self.convolutions[conv].forward(
                    simd,
                    reads[0],
                    floats(reads[1]),
                    reads.get(2).copied().map(floats),
                    written,
                );
            }
            Kernel::ConvInputGradient(conv) => {
                self.convolutions[conv].input_gradient(simd, reads[0], floats(reads[1]), written)
            }
            Kernel::ConvWeightGradient(conv) => {
                self.convolutions[conv].weight_gradient(simd, reads[0], reads[1], blocks, floats_mut(written));
            }
            Kernel::Moments(planes) => norm::moments(simd, planes, reads[0], examples, floats_mut(written)),
            Kernel::Norm(kernel) => norm::forward(simd, kernel, reads, written),
            Kernel::NormSums(kernel) => norm::sums(simd, kernel, reads, blocks, floats_mut(written)),
            Kernel::NormGradient(kernel) => norm::gradient(simd, kernel, reads, examples, written),
            Kernel::Wgsl(_) | Kernel::Mixed(_) => unreachable!("only a backend that offers these is given them"),
        }
        if let Some(elements) = batched_elements.filter(|_| !examples.is_multiple_of(LANES)) {
            clear_spare_lanes(simd, &mut written[(blocks - 1) * elements..], examples % LANES);
        }
    }
}

/// With zeros in the lanes that hold no example, most sums over a batch need no mask.
#[simd]
fn clear_spare_lanes<S: Simd>(simd: S, block: &mut [Lanes], examples: usize) {
    let keep = occupied(simd, 0, examples);
    for lanes in block {
        lanes.store(keep.select(lanes.load(simd), splat(simd, 0.0)));
    }
}

impl Session for CpuSession<'_> {
    fn write(&mut self, member: usize, buffer: BufferId, values: &[f32]) -> Result<()> {
        floats_mut(self.members[member].split(buffer).0)[..values.len()].copy_from_slice(values);
        Ok(())
    }

    fn run(&mut self, program: usize, step: &Step) -> Result<()> {
        for member in &step.members {
            self.plan.programs[program].launches.iter().for_each(|launch| self.launch(launch, member));
        }
        Ok(())
    }

    fn read(&mut self, members: &[usize], buffers: &[BufferId]) -> Result<Vec<Vec<Vec<f32>>>> {
        let mut read = |member: usize, buffer: BufferId| {
            floats(self.members[member].split(buffer).0)[..self.plan.buffers[buffer]].to_vec()
        };
        Ok(members.iter().map(|&member| buffers.iter().map(|&buffer| read(member, buffer)).collect()).collect())
    }

    fn time(&mut self, program: usize, step: &Step) -> Result<Vec<f64>> {
        let launches = &self.plan.programs[program].launches;
        let time = |launch| {
            let started = Instant::now();
            step.members.iter().for_each(|member| self.launch(launch, member));
            started.elapsed().as_secs_f64()
        };
        Ok(launches.iter().map(time).collect())
    }
}
