//! Runs any fused expression, and stores or reduces its result.

mod machine;
mod runs;

use ddpipe_plugin::graph::Reduction;
use ddpipe_train::backend::{Expression, MemberStep, Reduce};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use machine::{CHUNK, Machine};
use rayon::prelude::*;
use runs::each_run;

use crate::lanes::{LANES, Lanes, floats, floats_mut, grain, occupied, splat};
use crate::memory::Scratch;

/// The vectors of an unbatched result that one task computes.
const SEGMENT: usize = 64 * CHUNK;

pub fn run<S: Simd>(simd: S, expression: &Expression, reads: &[&[Lanes]], step: &MemberStep, result: &mut [Lanes]) {
    let machine = || Machine::new(expression, reads, step);
    let (batched, elements) = (expression.shape.batched, expression.shape.elements());
    let vectors = if batched { elements } else { elements.div_ceil(LANES) };
    match &expression.reduce {
        None if batched => {
            let blocks =
                result.par_chunks_mut(vectors).enumerate().with_min_len(grain(vectors * expression.code.len()));
            blocks.for_each_init(machine, |machine, (block, result)| map(simd, machine, block, 0, result));
        }
        None => {
            let segments = result[..vectors].par_chunks_mut(SEGMENT).enumerate();
            segments
                .for_each_init(machine, |machine, (segment, result)| map(simd, machine, 0, segment * SEGMENT, result));
        }
        Some(reduce) if reduce.into.batched => {
            let blocks = result
                .par_chunks_mut(reduce.into.elements)
                .enumerate()
                .with_min_len(grain(vectors * expression.code.len()));
            blocks.for_each_init(machine, |machine, (block, totals)| {
                floats_mut(totals).fill(identity(reduce.reduction));
                reduce_block(simd, machine, reduce, block, totals);
            });
        }
        Some(reduce) => {
            let (mut machine, totals) = (machine(), &mut floats_mut(result)[..reduce.into.elements]);
            totals.fill(identity(reduce.reduction));
            if batched {
                reduce_batch(simd, &mut machine, reduce, step.picks.len(), totals);
            } else {
                reduce_single(simd, &mut machine, reduce, totals);
            }
        }
    }
}

fn map<S: Simd>(simd: S, machine: &mut Machine, block: usize, first: usize, result: &mut [Lanes]) {
    for (chunk, result) in result.chunks_mut(CHUNK).enumerate() {
        let values = machine.evaluate(simd, block, first + chunk * CHUNK, result.len(), result);
        result.copy_from_slice(values);
    }
}

fn identity(reduction: Reduction) -> f32 {
    match reduction {
        Reduction::Sum => 0.0,
        Reduction::Max => f32::NEG_INFINITY,
    }
}

#[inline(always)]
fn combine(reduction: Reduction, totals: &mut [f32], values: &[f32]) {
    let pairs = totals.iter_mut().zip(values);
    match reduction {
        Reduction::Sum => pairs.for_each(|(total, value)| *total += value),
        Reduction::Max => pairs.for_each(|(total, value)| *total = total.max(*value)),
    }
}

#[inline(always)]
fn fold<S: Simd>(simd: S, reduction: Reduction, lanes: &Lanes) -> f32 {
    match reduction {
        Reduction::Sum => lanes.load(simd).reduce_sum(),
        Reduction::Max => lanes.load(simd).reduce_max(),
    }
}

/// Reduces within each example of a block, into `totals`.
#[simd]
fn reduce_block<S: Simd>(simd: S, machine: &mut Machine, reduce: &Reduce, block: usize, totals: &mut [Lanes]) {
    let shape = &machine.expression.shape;
    for first in (0..shape.elements()).step_by(CHUNK) {
        let values = machine.evaluate(simd, block, first, CHUNK.min(shape.elements() - first), &[]);
        for run in each_run(&shape.dims, &reduce.into, first, values.len()) {
            let (totals, values) = (&mut totals[run.position..], &values[run.span]);
            if run.stride == 1 {
                combine(reduce.reduction, floats_mut(totals), floats(values));
            } else {
                let mut total = totals[0];
                values.iter().for_each(|value| combine(reduce.reduction, &mut total.0, &value.0));
                totals[0] = total;
            }
        }
    }
}

#[simd]
fn reduce_batch<S: Simd>(simd: S, machine: &mut Machine, reduce: &Reduce, examples: usize, totals: &mut [f32]) {
    let mut by_lane = Scratch::new(totals.len());
    let nothing = identity(reduce.reduction);
    floats_mut(&mut by_lane).fill(nothing);
    // The last block goes first, so that what its spare lanes gave can be taken back.
    let last = examples.div_ceil(LANES) - 1;
    reduce_block(simd, machine, reduce, last, &mut by_lane);
    for lanes in by_lane.iter_mut() {
        lanes.store(occupied(simd, last, examples).select(lanes.load(simd), splat(simd, nothing)));
    }
    for block in 0..last {
        reduce_block(simd, machine, reduce, block, &mut by_lane);
    }
    for (total, lanes) in totals.iter_mut().zip(&*by_lane) {
        *total = fold(simd, reduce.reduction, lanes);
    }
}

#[simd]
fn reduce_single<S: Simd>(simd: S, machine: &mut Machine, reduce: &Reduce, totals: &mut [f32]) {
    let shape = &machine.expression.shape;
    for first in (0..shape.elements()).step_by(CHUNK * LANES) {
        let len = (CHUNK * LANES).min(shape.elements() - first);
        let values = floats(machine.evaluate(simd, 0, first / LANES, len.div_ceil(LANES), &[]));
        for run in each_run(&shape.dims, &reduce.into, first, len) {
            let values = &values[run.span];
            if run.stride == 1 {
                combine(reduce.reduction, &mut totals[run.position..], values);
            } else {
                let mut partial = Lanes([identity(reduce.reduction); LANES]);
                values.chunks(LANES).for_each(|values| combine(reduce.reduction, &mut partial.0, values));
                combine(reduce.reduction, &mut totals[run.position..], &[fold(simd, reduce.reduction, &partial)]);
            }
        }
    }
}
