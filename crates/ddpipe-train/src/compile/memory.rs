//! Shares buffers between temporaries that are never alive together.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ddpipe_plugin::graph::Shape;

use super::fuse::Fused;
use super::graph::Graph;
use crate::backend::{BufferId, Plan, Program};

/// A program's launches, with the room that it has for examples.
pub struct Draft {
    pub fused: Fused,
    pub batch: usize,
    pub block: usize,
}

impl Draft {
    fn floats(&self, shape: &Shape) -> usize {
        shape.elements() * if shape.batched { self.batch } else { 1 }
    }
}

/// A temporary, with the first and last launch that use it, counted across programs.
struct Life {
    program: usize,
    buffer: BufferId,
    floats: usize,
    first: usize,
    last: usize,
}

pub fn lay_out(graph: &Graph, drafts: Vec<Draft>, scalars: usize) -> Plan {
    let states = graph.states.len();
    let mut buffers: Vec<usize> = graph.states.iter().map(|state| state.shape.elements()).collect();
    let mut lives: BTreeMap<(usize, BufferId), Life> = BTreeMap::new();
    let launches = drafts
        .iter()
        .enumerate()
        .flat_map(|(program, draft)| draft.fused.launches.iter().map(move |launch| (program, launch)));
    for (time, (program, launch)) in launches.enumerate() {
        let draft = &drafts[program];
        for &buffer in launch.reads.iter().chain([&launch.write]) {
            match buffer.checked_sub(states) {
                None => buffers[buffer] = buffers[buffer].max(draft.floats(&graph.states[buffer].shape)),
                Some(temporary) => {
                    let floats = draft.floats(&draft.fused.temporaries[temporary]);
                    lives
                        .entry((program, buffer))
                        .or_insert(Life { program, buffer, floats, first: time, last: time })
                        .last = time;
                }
            }
        }
    }

    // Largest first, so that small tensors fill the gaps and never make a buffer grow.
    let mut lives: Vec<Life> = lives.into_values().collect();
    lives.sort_by_key(|life| Reverse(life.floats));
    let mut bookings: Vec<BTreeMap<usize, usize>> = Vec::new();
    let mut homes = BTreeMap::new();
    for Life { program, buffer, floats, first, last } in lives {
        let is_free =
            |booked: &BTreeMap<usize, usize>| booked.range(..=last).next_back().is_none_or(|(_, &end)| end < first);
        let shared = bookings.iter().position(is_free).unwrap_or_else(|| {
            bookings.push(BTreeMap::new());
            buffers.push(floats);
            bookings.len() - 1
        });
        bookings[shared].insert(first, last);
        homes.insert((program, buffer), states + shared);
    }

    let program = |(program, Draft { fused: Fused { mut launches, .. }, batch, block })| {
        let uses = launches.iter_mut().flat_map(|launch| launch.reads.iter_mut().chain([&mut launch.write]));
        uses.filter(|buffer| **buffer >= states).for_each(|buffer| *buffer = homes[&(program, *buffer)]);
        Program { batch, block, launches }
    };
    Plan { buffers, programs: drafts.into_iter().enumerate().map(program).collect(), scalars }
}
