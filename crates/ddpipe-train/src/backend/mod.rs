//! What a backend must do: hold buffers and run kernels. It knows nothing of training.

mod expression;
mod kernel;
mod mixed;
mod plan;
mod wgsl;

use ddpipe_plugin::{Blob, Result};
pub use expression::{Expression, Instruction, MAX_OPERANDS, Reduce, View, uniform};
pub use kernel::{Conv, Gather, Kernel, Norm, Planes, Source};
pub use mixed::{Matrices, Mixed, Pass};
pub use plan::{BufferId, Launch, Plan, Program};
pub use wgsl::Wgsl;

pub trait Backend: Sync {
    /// `cpu` or `gpu`. Results from one family stand in for each other.
    fn family(&self) -> &'static str;

    /// The device, in words.
    fn name(&self) -> String;

    /// Whether it runs [`Kernel::Wgsl`]. If not, it is given the equivalent expressions.
    fn runs_wgsl(&self) -> bool {
        false
    }

    /// Whether it runs [`Kernel::Mixed`].
    fn mixes_precisions(&self) -> bool {
        false
    }

    /// How many examples lie side by side in memory, for batches of up to `batch`.
    /// See [`Program::block`].
    fn block(&self, batch: usize) -> usize;

    /// How it should share out members that run `plan` on `data_bytes` of data, or why not even one fits.
    fn capacity(&self, plan: &Plan, data_bytes: usize) -> Result<Capacity>;

    /// Runs `worker` on up to `copies` threads at once, and waits for them all.
    fn serve(&self, copies: usize, worker: &(dyn Fn() + Sync));

    /// Makes room for `members` copies of the plan's buffers, and takes the data.
    fn load<'a>(&'a self, plan: &'a Plan, members: usize, data: &'a Dataset) -> Result<Box<dyn Session + 'a>>;
}

#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// The most members that a session should hold.
    pub members: usize,
    /// The most sessions that should run at once.
    pub sessions: usize,
}

/// A group of members on a device. A member's numbers never depend on the others.
pub trait Session {
    /// Sets the start of one member's buffer, after all earlier steps.
    fn write(&mut self, member: usize, buffer: BufferId, values: &[f32]) -> Result<()>;

    /// Runs a program, without waiting for it if the device can queue work.
    fn run(&mut self, program: usize, step: &Step) -> Result<()>;

    /// Waits for all steps, and returns whole buffers, by member and then by buffer.
    fn read(&mut self, members: &[usize], buffers: &[BufferId]) -> Result<Vec<Vec<Vec<f32>>>>;

    /// Runs a program, and returns the seconds that each of its launches took.
    fn time(&mut self, program: usize, step: &Step) -> Result<Vec<f64>>;
}

/// The examples that a group's members draw from.
pub struct Dataset<'a> {
    pub inputs: Rows<'a>,
    pub targets: Rows<'a>,
}

/// Rows of equal length, numbered on from one part to the next.
pub struct Rows<'a> {
    pub parts: Vec<Blob<'a>>,
    pub row_bytes: usize,
}

impl<'a> Dataset<'a> {
    pub fn rows(&self, source: Source) -> &Rows<'a> {
        match source {
            Source::Inputs => &self.inputs,
            Source::Targets => &self.targets,
        }
    }
}

impl Rows<'_> {
    pub fn slices(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().map(|part| (**part).as_ref())
    }
}

/// What changes from one run of a program to the next.
#[derive(Clone, Debug)]
pub struct Step {
    /// The number of examples, at most [`Program::batch`].
    pub examples: usize,
    /// The members that take part. The others' buffers stay as they are.
    pub members: Vec<MemberStep>,
}

#[derive(Clone, Debug)]
pub struct MemberStep {
    pub member: usize,
    /// What [`Instruction::Scalar`] reads: [`Plan::scalars`] numbers.
    pub scalars: Vec<f32>,
    /// The key of [`uniform`].
    pub key: u32,
    /// One for each example.
    pub picks: Vec<Pick>,
}

/// An example, and how it is augmented.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pick {
    pub input_row: u32,
    pub target_row: u32,
    /// Pixel (y, x) comes from (y + shift\[0\], x + shift\[1\]), after x is mirrored if `flip`.
    pub shift: [i8; 2],
    pub flip: bool,
}
