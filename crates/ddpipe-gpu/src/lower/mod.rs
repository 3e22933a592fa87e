//! Turns launches into dispatches.
//!
//! Algorithms, tiles and splits follow from one member's shapes and the `Target`. They
//! never see the size of the group, so a member sums in the same order alone or in company.

mod conv;
mod dispatch;
mod expression;
mod map;
mod mixed;
mod norm;
mod pairs;
mod reduce;
mod tiles;
mod winograd;

use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::{BufferId, Expression, Gather, Instruction, Kernel, Launch, Plan, Source, Wgsl};
pub use dispatch::{Dispatch, Place};

use crate::Target;
use crate::rows::{page_rows, row_bytes};

/// Buffers that carry values between the dispatches of one launch.
#[derive(Clone, Copy)]
enum Scratch {
    /// Partial sums, and the sums of those if there are very many.
    Parts,
    FewerParts,
    /// The operands and result of Winograd's products.
    Left,
    Right,
    Products,
}

const SCRATCH_BUFFERS: usize = Scratch::Products as usize + 1;

pub struct Lowered {
    /// By program and launch. Where a dispatch does several launches, it is listed under the first.
    pub programs: Vec<Vec<Vec<Dispatch>>>,
    /// What a member takes of each of the plan's buffers, and then of each scratch buffer.
    pub member_bytes: Vec<usize>,
}

impl Lowered {
    /// Checks that every dispatch stays within its buffers, since the shaders don't.
    pub fn new(plan: &Plan, target: Target) -> Result<Self> {
        let binding_bytes = target.binding_bytes;
        let mut floats = plan.buffers.clone();
        floats.resize(plan.buffers.len() + SCRATCH_BUFFERS, 0);
        let mut programs = Vec::new();
        for program in &plan.programs {
            if program.block != program.batch || program.batch == 0 || program.batch % 4 != 0 {
                return Err(Error::failure("a program's batch is not one block of vectors"));
            }
            program.launches.iter().try_for_each(|launch| check_scalars(&launch.kernel, plan.scalars))?;
            let mut launches = Vec::new();
            while let rest @ [launch, ..] = &program.launches[launches.len()..] {
                let (quads, first_scratch) = (program.batch / 4, plan.buffers.len());
                let mut lowering = Lowering { quads, target, first_scratch, dispatches: Vec::new() };
                let done = lowering.next(rest)?;
                for operand in lowering.dispatches.iter().flat_map(|dispatch| &dispatch.operands) {
                    let Place::Buffer(buffer) = operand.place else { continue };
                    if buffer < first_scratch && operand.floats > floats[buffer] {
                        return Err(Error::failure(format!("{} overruns its buffer", launch.kernel.label())));
                    }
                    floats[buffer] = floats[buffer].max(operand.floats);
                    fit(operand.floats, binding_bytes, || format!("a tensor of {}", launch.kernel.label()))?;
                }
                launches.push(lowering.dispatches);
                launches.extend(vec![Vec::new(); done - 1]);
            }
            programs.push(launches);
        }
        floats.iter().try_for_each(|&floats| fit(floats, binding_bytes, || "a tensor".to_owned()))?;
        // Members start on cache lines.
        let member_bytes = floats.iter().map(|floats| (4 * floats).max(1).next_multiple_of(128)).collect();
        Ok(Self { programs, member_bytes })
    }
}

fn check_scalars(kernel: &Kernel, scalars: usize) -> Result<()> {
    let missing = |instruction: &_| matches!(instruction, &Instruction::Scalar(n) if n >= scalars);
    match kernel {
        Kernel::Expression(expression) if expression.code.iter().any(missing) => {
            Err(Error::failure(format!("{} reads a scalar that no step gives", kernel.label())))
        }
        _ => Ok(()),
    }
}

fn fit(floats: usize, binding_bytes: usize, what: impl Fn() -> String) -> Result<()> {
    if floats <= binding_bytes / 4 {
        return Ok(());
    }
    let (needed, limit) = (floats.div_ceil(1 << 18), binding_bytes >> 20);
    Err(Error::input(format!(
        "{} takes {needed} MiB, past this GPU's limit of {limit} MiB for one buffer; use a smaller batch or model",
        what()
    )))
}

/// Collects the dispatches of one launch.
struct Lowering {
    /// The batch, in vectors of four examples.
    quads: usize,
    target: Target,
    first_scratch: usize,
    dispatches: Vec<Dispatch>,
}

impl Lowering {
    /// Lowers the first launch, and any that follow which can share its dispatches. Returns how many.
    fn next(&mut self, launches: &[Launch]) -> Result<usize> {
        if let [first, second, ..] = launches
            && self.pair(first, second)?
        {
            return Ok(2);
        }
        match self.maps(launches) {
            0 => self.launch(&launches[0]).map(|()| 1),
            done => Ok(done),
        }
    }

    fn launch(&mut self, Launch { kernel, reads, write }: &Launch) -> Result<()> {
        match (kernel, &reads[..]) {
            (Kernel::Gather(gather), [] | [_]) => self.gather(gather, reads.first().copied(), *write),
            (Kernel::Expression(expression @ Expression { reduce: Some(reduce), .. }), _) => {
                self.reduction(expression, reduce, reads, *write)
            }
            (Kernel::Conv(conv), &[x, weight] | &[x, weight, _]) => {
                self.conv(conv, x, weight, reads.get(2).copied(), *write)
            }
            (Kernel::ConvInputGradient(conv), &[dy, weight]) => self.conv_input_gradient(conv, dy, weight, *write),
            (Kernel::ConvWeightGradient(conv), &[x, dy]) => self.conv_weight_gradient(conv, x, dy, *write),
            (Kernel::Moments(planes), &[x]) => self.moments(planes, x, *write),
            (Kernel::Norm(norm) | Kernel::NormSums(norm) | Kernel::NormGradient(norm), _) => {
                return self.norm(kernel, norm, reads, *write, None);
            }
            (&Kernel::Mixed(kernel), _) => return self.mixed(kernel, reads, *write, None),
            (Kernel::Wgsl(kernel), &[old, numbers]) => self.plugin(kernel, old, numbers, *write),
            _ => return Err(Error::failure(format!("{} has the wrong operands", kernel.label()))),
        }
        Ok(())
    }

    fn scratch(&self, scratch: Scratch) -> BufferId {
        self.first_scratch + scratch as usize
    }

    fn batch(&self) -> usize {
        4 * self.quads
    }

    fn plugin(&mut self, kernel: &Wgsl, old: BufferId, numbers: BufferId, new: BufferId) {
        let elements = kernel.rows * kernel.columns;
        let mut dispatch = Dispatch::new("plugin", kernel.rows, Wgsl::THREADS)
            .floats("old", old, elements)
            .floats("numbers", numbers, kernel.source.numbers.len())
            .floats("new", new, elements);
        dispatch.shader.plugin = Some(kernel.clone());
        self.dispatches.push(dispatch);
    }

    fn gather(&mut self, gather: &Gather, affine: Option<BufferId>, result: BufferId) {
        const RUN: usize = 8;
        let planes = gather.planes;
        let dispatch = Dispatch::covering("gather", planes.elements().div_ceil(RUN) * self.batch())
            .with([("CHANNELS", planes.channels), ("HEIGHT", planes.height), ("WIDTH", planes.width)])
            .with([
                ("BATCH", self.batch()),
                ("RUN", RUN),
                ("PAGE_ROWS", page_rows(row_bytes(gather), self.target.binding_bytes)),
            ])
            .with([("BYTES", gather.bytes), ("INPUTS", gather.source == Source::Inputs), ("AFFINE", affine.is_some())])
            .rows(gather.source)
            .floats_if_any("affine", affine, 2 * planes.channels)
            .floats("result", result, planes.elements() * self.batch());
        self.dispatches.push(dispatch);
    }
}
