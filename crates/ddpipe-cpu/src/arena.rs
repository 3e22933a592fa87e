//! One member's buffers, in one mapping.

use std::ops::Range;

use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::{BufferId, Plan};
use memmap2::MmapMut;

use crate::lanes::{LANES, Lanes};
use crate::memory;

pub struct Arena {
    memory: MmapMut,
    buffers: Vec<Range<usize>>,
}

impl Arena {
    pub fn new(plan: &Plan) -> Result<Self> {
        let mut end = 0;
        let mut place = |floats: &usize| {
            let start = end;
            end += floats.div_ceil(LANES);
            start..end
        };
        let buffers = plan.buffers.iter().map(&mut place).collect();
        let memory = memory::map(end).map_err(|error| Error::failure(format!("no memory for a network: {error}")))?;
        Ok(Self { memory, buffers })
    }

    /// The buffer to write, and a way to read the others. It reads as empty itself.
    pub fn split<'a>(&'a mut self, written: BufferId) -> (&'a mut [Lanes], impl Fn(BufferId) -> &'a [Lanes]) {
        let (buffers, Range { start, end }) = (&self.buffers, self.buffers[written].clone());
        let (before, rest) = bytemuck::cast_slice_mut(&mut self.memory).split_at_mut(start);
        let (written, after) = rest.split_at_mut(end - start);
        let (before, after): (&[Lanes], &[Lanes]) = (before, after);
        (written, move |buffer: BufferId| match &buffers[buffer] {
            read if read.start < start => &before[read.clone()],
            read if read.start < end => &[],
            read => &after[read.start - end..read.end - end],
        })
    }
}
