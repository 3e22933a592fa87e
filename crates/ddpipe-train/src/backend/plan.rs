use super::Kernel;

/// An index into [`Plan::buffers`].
pub type BufferId = usize;

/// Everything that a member runs, with its memory laid out.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Each buffer's length in `f32`, for one member. Several tensors may use a buffer in turn,
    /// each from its start.
    pub buffers: Vec<usize>,
    pub programs: Vec<Program>,
    /// How many scalars a step gives each member.
    pub scalars: usize,
}

/// Launches that run in order.
#[derive(Clone, Debug)]
pub struct Program {
    /// The most examples in a step: a multiple of `block`.
    pub batch: usize,
    /// A batched tensor is stored as `[batch / block][elements][block]`.
    ///
    /// With examples innermost, vector lanes and neighbouring GPU threads are full whatever the
    /// channel count, and all of them meet an image's edge together.
    pub block: usize,
    pub launches: Vec<Launch>,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub kernel: Kernel,
    /// In the order that the kernel lists them.
    pub reads: Vec<BufferId>,
    /// Only an expression with no reduction may write a buffer that it reads, and then it reads
    /// just the element that it writes.
    pub write: BufferId,
}

impl Program {
    /// The values of a batched tensor that fills its buffer, an example at a time.
    pub fn by_example(&self, buffer: &[f32], examples: usize) -> impl Iterator<Item = f32> {
        let elements = buffer.len() / self.batch;
        (0..examples).flat_map(move |example| {
            let first = example / self.block * elements * self.block + example % self.block;
            buffer[first..].iter().step_by(self.block).take(elements).copied()
        })
    }
}

impl Plan {
    /// The memory of one member's buffers.
    pub fn bytes(&self) -> usize {
        self.buffers.iter().sum::<usize>() * size_of::<f32>()
    }
}
