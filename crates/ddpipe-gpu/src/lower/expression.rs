//! The straight-line code of expressions, and the buffers that it reads.

use ddpipe_plugin::graph::{Binary, Unary};
use ddpipe_train::backend::{BufferId, Expression, Instruction, View};

use super::{Dispatch, Lowering};
use crate::shader::Element;

/// The dimensions of an expression, each counted by the shader's `outer` or by its `inner`.
pub struct Counters<'a> {
    pub dims: &'a [usize],
    pub reduced: Vec<bool>,
}

impl<'a> Counters<'a> {
    pub fn of(expression: &'a Expression) -> Self {
        let dims = &expression.shape.dims;
        let reduced = |axis: usize| expression.reduce.as_ref().is_some_and(|reduce| reduce.into.strides[axis] == 0);
        Self { dims, reduced: (0..dims.len()).map(reduced).collect() }
    }

    pub fn axes(&self, reduced: bool) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.dims.len()).filter(move |&axis| self.reduced[axis] == reduced)
    }

    pub fn count(&self, reduced: bool) -> usize {
        self.axes(reduced).map(|axis| self.dims[axis]).product()
    }

    /// WGSL for a view's position.
    pub fn position(&self, view: &View) -> String {
        let mut terms = vec![format!("{}u", view.offset)];
        for (counter, reduced) in [("outer", false), ("inner", true)] {
            // Dimensions that the view steps through evenly need no division between them.
            let mut runs: Vec<(usize, usize)> = Vec::new();
            for axis in self.axes(reduced).rev() {
                match runs.last_mut() {
                    Some((size, stride)) if *size * *stride == view.strides[axis] => *size *= self.dims[axis],
                    _ => runs.push((self.dims[axis], view.strides[axis])),
                }
            }
            let mut below = 1;
            for (size, stride) in runs {
                let wrap = if below * size < self.count(reduced) { format!(" % {size}") } else { String::new() };
                terms.extend((stride > 0).then(|| format!("{counter} / {below}{wrap} * {stride}")));
                below *= size;
            }
        }
        terms.join(" + ")
    }

    /// One past a view's last position.
    pub fn extent(&self, view: &View) -> usize {
        view.offset + self.dims.iter().zip(&view.strides).map(|(size, stride)| (size - 1) * stride).sum::<usize>() + 1
    }

    fn wgsl(&self, instruction: &Instruction, names: &[String]) -> String {
        match instruction {
            Instruction::Read(n, view) if view.batched => {
                format!("{}(({}) * QUADS + quad)", names[*n], self.position(view))
            }
            Instruction::Read(n, view) => format!("Value({}({}))", names[*n], self.position(view)),
            Instruction::Position(view) => format!("Value(f32({}))", self.position(view)),
            Instruction::Uniform(stream, view) if view.batched => {
                format!("random({stream}u, examples_of(quad) * {} + {})", view.elements, self.position(view))
            }
            Instruction::Uniform(stream, view) => {
                format!("random({stream}u, Bits({}))", self.position(view))
            }
            Instruction::Literal(value) => format!("from_bits({:#x}u)", value.to_bits()),
            Instruction::Scalar(index) => format!("Value(scalar({index}))"),
            Instruction::Unary(unary, a) => {
                let function = match unary {
                    Unary::Negate => "-",
                    Unary::Abs => "abs",
                    Unary::Sign => "sign",
                    Unary::Sqrt => "sqrt",
                    Unary::Exp => "exp",
                    Unary::Log => "log",
                    Unary::Relu => "relu",
                    Unary::Tanh => "safe_tanh",
                    Unary::Sigmoid => "sigmoid",
                };
                format!("{function}(v{a})")
            }
            Instruction::Binary(binary, a, b) => match binary {
                Binary::Add => format!("v{a} + v{b}"),
                Binary::Subtract => format!("v{a} - v{b}"),
                Binary::Multiply => format!("v{a} * v{b}"),
                Binary::Divide => format!("v{a} / v{b}"),
                Binary::Maximum => format!("max(v{a}, v{b})"),
                Binary::Less => format!("truth(v{a} < v{b})"),
                Binary::Equal => format!("truth(v{a} == v{b})"),
            },
            Instruction::Select(condition, a, b) => {
                format!("select(v{a}, v{b}, v{condition} == Value(0))")
            }
        }
    }
}

/// What a shader calls its nth output.
pub fn output_name(place: usize) -> String {
    format!("result_{place}")
}

impl Lowering {
    /// How many elements of a buffer each position of a tensor takes.
    pub(super) fn per_position(&self, batched: bool) -> usize {
        if batched { self.quads } else { 1 }
    }

    /// Gives a dispatch the code of expressions that are all batched or all not, and binds their reads.
    ///
    /// A buffer can't be bound twice if it is written, so any of `outputs` is read through its later binding.
    pub(super) fn evaluating(
        &self,
        dispatch: Dispatch,
        expressions: &[(&Expression, &[BufferId])],
        outputs: &[BufferId],
    ) -> Dispatch {
        let mut inputs: Vec<(BufferId, Element, usize)> = Vec::new();
        let mut codes: Vec<Vec<String>> = Vec::new();
        for &(expression, reads) in expressions {
            let (counters, mut names) = (Counters::of(expression), vec![String::new(); reads.len()]);
            for instruction in &expression.code {
                let Instruction::Read(n, view) = instruction else { continue };
                if let Some(place) = outputs.iter().position(|&output| output == reads[*n]) {
                    names[*n] = output_name(place);
                    continue;
                }
                let place = inputs.iter().position(|input| input.0 == reads[*n]).unwrap_or_else(|| {
                    inputs.push((reads[*n], Element::of(view.batched), 0));
                    inputs.len() - 1
                });
                inputs[place].2 = inputs[place].2.max(counters.extent(view) * self.per_position(view.batched));
                names[*n] = format!("operand_{place}");
            }
            codes.push(expression.code.iter().map(|instruction| counters.wgsl(instruction, &names)).collect());
        }
        let batched = expressions[0].0.shape.batched;
        let dispatch = dispatch.with([("codes", codes)]).with([("BATCHED", batched)]);
        let dispatch = dispatch.with([("QUADS", self.per_position(batched))]);
        inputs.into_iter().enumerate().fold(dispatch, |dispatch, (place, (buffer, element, count))| {
            dispatch.bind(&format!("operand_{place}"), element, buffer, count)
        })
    }
}
