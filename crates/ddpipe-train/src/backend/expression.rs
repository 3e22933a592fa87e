use ddpipe_plugin::graph::{Binary, Reduction, Shape, Unary};

/// The most buffers that an expression reads, which leaves room within WebGPU's eight bindings.
pub const MAX_OPERANDS: usize = 5;

/// Fused elementwise operations, and perhaps a reduction of their result.
#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    /// The code runs once for each element of this. No dimension is one.
    pub shape: Shape,
    /// An instruction refers to earlier ones by index. The last is the result.
    pub code: Vec<Instruction>,
    /// With none, the result is stored in row-major order.
    pub reduce: Option<Reduce>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Instruction {
    /// An element of the launch's nth read.
    Read(usize, View),
    /// The view's position, as a number.
    Position(View),
    /// [`uniform`] in this stream, at example · `elements` + position if the view is batched,
    /// else at its position.
    Uniform(u32, View),
    /// Always finite.
    Literal(f32),
    /// One of [`MemberStep::scalars`](super::MemberStep::scalars).
    Scalar(usize),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    Select(usize, usize, usize),
}

/// Maps an element of an expression's shape to a position in a tensor: the offset, plus each
/// coordinate times its stride.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub offset: usize,
    pub strides: Vec<usize>,
    pub batched: bool,
    /// The size of the tensor, for one example.
    pub elements: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reduce {
    pub reduction: Reduction,
    /// Where each element goes: reduced dimensions have stride zero. If the expression is
    /// batched and this is not, the step's examples are reduced too.
    pub into: View,
}

/// A number in [0, 1) that every backend computes alike. The mixer is Chris Wellons's `lowbias32`.
#[inline(always)]
pub fn uniform(key: u32, stream: u32, index: u32) -> f32 {
    #[inline(always)]
    fn mix(mut bits: u32) -> u32 {
        bits = (bits ^ (bits >> 16)).wrapping_mul(0x7feb_352d);
        bits = (bits ^ (bits >> 15)).wrapping_mul(0x846c_a68b);
        bits ^ (bits >> 16)
    }
    let bits = mix(mix(index ^ key).wrapping_add(mix(key.wrapping_add(stream))));
    (bits >> 8) as i32 as f32 / (1 << 24) as f32
}
