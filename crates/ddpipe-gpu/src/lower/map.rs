//! Elementwise expressions. Those that update a step's many parameters share dispatches.

use std::collections::HashSet;

use ddpipe_train::backend::{BufferId, Expression, Kernel, Launch};

use super::expression::output_name;
use super::{Dispatch, Lowering};
use crate::shader::Element;

const THREADS: usize = 256;

impl Lowering {
    /// Makes one dispatch of as many maps as it can from the start of `launches`, and returns how many.
    ///
    /// That changes no arithmetic, so it may depend on the adapter's bindings.
    pub(super) fn maps(&mut self, launches: &[Launch]) -> usize {
        let mut maps: Vec<(&Expression, &[BufferId])> = Vec::new();
        let (mut outputs, mut bound) = (Vec::new(), HashSet::<BufferId>::new());
        for Launch { kernel, reads, write } in launches {
            let Kernel::Expression(map @ Expression { reduce: None, .. }) = kernel else { break };
            let independent = !bound.contains(write) && !reads.iter().any(|read| outputs.contains(read));
            bound.extend(reads.iter().chain([write]));
            let joins = |(first, _): &(&Expression, _)| {
                !first.shape.batched && !map.shape.batched && independent && bound.len() <= self.target.operands
            };
            if !maps.first().is_none_or(joins) {
                break;
            }
            maps.push((map, reads));
            outputs.push(*write);
        }
        let Some(batched) = maps.first().map(|(map, _)| map.shape.batched) else { return 0 };

        let mut groups = 0;
        let share = |(map, _): &(&Expression, _)| {
            let items = map.shape.elements() * self.per_position(batched);
            let rounds = if items >= 16 * THREADS && !batched { 4 } else { 1 };
            let first = groups;
            groups += items.div_ceil(THREADS * rounds);
            (items, rounds, first, groups)
        };
        let shares: Vec<_> = maps.iter().map(share).collect();
        let mut dispatch = self.evaluating(Dispatch::new("map", groups, THREADS), &maps, &outputs);
        for (place, (&output, (items, ..))) in outputs.iter().zip(&shares).enumerate() {
            dispatch = dispatch.bind(&output_name(place), Element::of(batched), output, *items);
        }
        self.dispatches.push(dispatch.outputs(outputs.len()).with([("shares", shares)]));
        maps.len()
    }
}
