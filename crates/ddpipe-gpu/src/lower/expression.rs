//! Expressions: their straight-line code, and the map or reduction around it.

use ddpipe_plugin::graph::{Binary, Reduction, Shape, Unary};
use ddpipe_train::backend::{BufferId, Expression, Instruction, MAX_OPERANDS, Reduce, View};

use super::{Dispatch, Lowering, Scratch};

const OPERAND_NAMES: [&str; MAX_OPERANDS] = ["first", "second", "third", "fourth", "fifth"];
const THREADS: usize = 256;
/// A reduction is shared out until it has about this many threads, or each has few terms left.
const ENOUGH_THREADS: usize = 32_768;
const FEW_TERMS: usize = 16;
const MOST_TERMS: usize = 1024;

/// The dimensions of an expression, each counted by the shader's `outer` or by its `inner`.
struct Counters<'a> {
    dims: &'a [usize],
    reduced: Vec<bool>,
}

impl Counters<'_> {
    fn axes(&self, reduced: bool) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.dims.len()).filter(move |&axis| self.reduced[axis] == reduced)
    }

    fn count(&self, reduced: bool) -> usize {
        self.axes(reduced).map(|axis| self.dims[axis]).product()
    }

    /// WGSL for a view's position.
    fn position(&self, view: &View) -> String {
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
    fn extent(&self, view: &View) -> usize {
        view.offset + self.dims.iter().zip(&view.strides).map(|(size, stride)| (size - 1) * stride).sum::<usize>() + 1
    }

    fn wgsl(&self, instruction: &Instruction, names: &[&str]) -> String {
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

fn width(batched: bool) -> usize {
    if batched { 4 } else { 1 }
}

impl Lowering {
    /// How many elements of a buffer each position of a tensor takes.
    fn per_position(&self, batched: bool) -> usize {
        if batched { self.quads } else { 1 }
    }

    pub(super) fn expression(&mut self, expression: &Expression, reads: &[BufferId], result: BufferId) {
        let Shape { dims, batched } = &expression.shape;
        let reduced = |axis: usize| expression.reduce.as_ref().is_some_and(|reduce| reduce.into.strides[axis] == 0);
        let counters = Counters { dims, reduced: (0..dims.len()).map(reduced).collect() };
        // A buffer can't be bound twice if it is written, so it is read through the output.
        let names: Vec<_> =
            reads.iter().zip(OPERAND_NAMES).map(|(&read, name)| if read == result { "result" } else { name }).collect();
        let code: Vec<_> = expression.code.iter().map(|instruction| counters.wgsl(instruction, &names)).collect();
        let quads = self.per_position(*batched);

        let mut views = vec![None; reads.len()];
        for instruction in &expression.code {
            if let Instruction::Read(n, view) = instruction {
                let extent = counters.extent(view) * self.per_position(view.batched);
                views[*n] = views[*n].max(Some((extent, width(view.batched))));
            }
        }
        let evaluating = |dispatch: Dispatch| {
            let mut dispatch = dispatch.with([("code", code)]).with([("BATCHED", *batched)]).with([("QUADS", quads)]);
            for ((&read, &name), view) in reads.iter().zip(&names).zip(views) {
                if let Some((extent, width)) = view.filter(|_| read != result) {
                    dispatch = dispatch.bind(name, width, read, extent);
                }
            }
            dispatch
        };

        let Some(reduce) = &expression.reduce else {
            let items = counters.count(false) * quads;
            let rounds = if items >= 16 * THREADS { 4 / width(*batched) } else { 1 };
            let dispatch = Dispatch::new("map", items.div_ceil(THREADS * rounds), THREADS);
            let dispatch = evaluating(dispatch.with([("ITEMS", items), ("ROUNDS", rounds)]));
            return self.dispatches.push(dispatch.bind("result", width(*batched), result, items));
        };
        self.reduction(&counters, *batched, reduce, evaluating, reads, result);
    }

    fn reduction(
        &mut self,
        counters: &Counters,
        batched: bool,
        reduce: &Reduce,
        evaluating: impl FnOnce(Dispatch) -> Dispatch,
        reads: &[BufferId],
        result: BufferId,
    ) {
        let into = &reduce.into;
        let merged = batched && !into.batched;
        let outputs = counters.count(false) * self.per_position(into.batched);
        let terms = counters.count(true) * self.per_position(merged);

        // Neighbouring threads read neighbouring memory: a team lies side by side if its terms do.
        let terms_adjoin = merged || (!into.batched && counters.reduced.last() == Some(&true));
        let wanted = (ENOUGH_THREADS / outputs).min(terms / 4).max(terms.div_ceil(MOST_TERMS)).max(1);
        let team = if terms_adjoin {
            wanted.max(terms.min(32)).next_power_of_two().min(THREADS)
        } else {
            wanted.next_power_of_two().min(THREADS / outputs.next_power_of_two().min(16))
        };
        let threads = (team * outputs.next_power_of_two()).clamp(32, THREADS);
        let splits = (wanted / team).min(terms / (team * FEW_TERMS)).max(terms.div_ceil(team * MOST_TERMS));
        let blocks = outputs.div_ceil(threads / team);

        let dispatch = Dispatch::new("reduce", splits * blocks, threads)
            .with([("OUTPUTS", outputs), ("TERMS", terms), ("SPLITS", splits), ("BLOCKS", blocks)])
            .with([("TEAM", team), ("TEAM_STRIDE", if terms_adjoin { 1 } else { threads / team })])
            .with([("ROUNDS", terms.div_ceil(team * splits))])
            .with([("MERGED", merged), ("MAXIMUM", reduce.reduction == Reduction::Max)])
            .with([("destination", counters.position(into))]);
        let dispatch = evaluating(dispatch);
        if splits == 1 {
            let extent = counters.extent(into) * self.per_position(into.batched);
            return self.dispatches.push(dispatch.bind("result", width(into.batched), result, extent));
        }
        let parts =
            self.scratch(if reads == [self.scratch(Scratch::Parts)] { Scratch::FewerParts } else { Scratch::Parts });
        self.dispatches.push(dispatch.bind("result", width(into.batched), parts, splits * outputs));
        let kept = counters.axes(false).map(|axis| (counters.dims[axis], into.strides[axis]));
        self.combine(parts, splits, kept.collect(), reduce, result);
    }

    /// Reduces `splits` dense copies of a result, whose `kept` dimensions have these sizes and strides.
    fn combine(&mut self, parts: BufferId, splits: usize, kept: Vec<(usize, usize)>, like: &Reduce, result: BufferId) {
        let (dims, strides): (Vec<_>, Vec<_>) = [(splits, 0)].into_iter().chain(kept).unzip();
        let dense = (0..dims.len()).map(|axis| dims[axis + 1..].iter().product()).collect();
        let shape = Shape { dims, batched: like.into.batched };
        let source = View { offset: 0, strides: dense, batched: shape.batched, elements: shape.elements() };
        let reduce = Reduce { reduction: like.reduction, into: View { strides, ..like.into.clone() } };
        self.expression(
            &Expression { shape, code: vec![Instruction::Read(0, source)], reduce: Some(reduce) },
            &[parts],
            result,
        );
    }

    /// Binds the output of a dispatch that writes `splits` copies of `count` elements, and adds them up.
    pub(super) fn summed(&mut self, dispatch: Dispatch, width: usize, splits: usize, count: usize, result: BufferId) {
        let parts = if splits == 1 { result } else { self.scratch(Scratch::Parts) };
        self.dispatches.push(dispatch.bind("result", width, parts, splits * count));
        if splits > 1 {
            let into = View { offset: 0, strides: vec![1], batched: false, elements: width * count };
            self.combine(parts, splits, vec![(width * count, 1)], &Reduce { reduction: Reduction::Sum, into }, result);
        }
    }
}
