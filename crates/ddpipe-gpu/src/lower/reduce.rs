//! Reductions, and the adding up of partial results.

use ddpipe_plugin::graph::{Reduction, Shape};
use ddpipe_train::backend::{BufferId, Expression, Instruction, Reduce, View};

use super::expression::Counters;
use super::{Dispatch, Lowering, Scratch};
use crate::shader::Element;

const THREADS: usize = 256;
/// A reduction is shared out until it has about this many threads, or each has few terms left.
const ENOUGH_THREADS: usize = 32_768;
const FEW_TERMS: usize = 16;
const MOST_TERMS: usize = 1024;

impl Lowering {
    pub(super) fn reduction(&mut self, expression: &Expression, reduce: &Reduce, reads: &[BufferId], result: BufferId) {
        let (counters, batched) = (Counters::of(expression), expression.shape.batched);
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
        let dispatch = self.evaluating(dispatch, &[(expression, reads)], &[]);
        if splits == 1 {
            let extent = counters.extent(into) * self.per_position(into.batched);
            return self.dispatches.push(dispatch.bind("result", Element::of(into.batched), result, extent));
        }
        let parts =
            self.scratch(if reads == [self.scratch(Scratch::Parts)] { Scratch::FewerParts } else { Scratch::Parts });
        self.dispatches.push(dispatch.bind("result", Element::of(into.batched), parts, splits * outputs));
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
        let expression = Expression { shape, code: vec![Instruction::Read(0, source)], reduce: Some(reduce.clone()) };
        self.reduction(&expression, &reduce, &[parts], result);
    }

    /// Binds the output of a dispatch that writes `splits` copies of `count` elements, and adds them up.
    pub(super) fn summed(
        &mut self,
        dispatch: Dispatch,
        element: Element,
        splits: usize,
        count: usize,
        result: BufferId,
    ) {
        let parts = if splits == 1 { result } else { self.scratch(Scratch::Parts) };
        self.dispatches.push(dispatch.bind("result", element, parts, splits * count));
        if splits > 1 {
            self.combine_floats(Reduction::Sum, splits, element.bytes() / 4 * count, result);
        }
    }

    /// Reduces the `splits` copies of `floats` numbers that a dispatch has left in the parts.
    pub(super) fn combine_floats(&mut self, reduction: Reduction, splits: usize, floats: usize, result: BufferId) {
        let into = View { offset: 0, strides: vec![1], batched: false, elements: floats };
        self.combine(self.scratch(Scratch::Parts), splits, vec![(floats, 1)], &Reduce { reduction, into }, result);
    }
}
