//! Batch statistics, and the fused normalisation with its gradients.

use ddpipe_plugin::graph::Reduction;
use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::{BufferId, Kernel, Norm, Planes};

use super::{Dispatch, Lowering, Scratch};
use crate::shader::Element::{Float, Vector};

/// A thread walks its whole window, and software adapters cap a thread's iterations.
const LARGEST_WINDOW: usize = 128 * 128;
/// How many vectors a thread loads when it only maps them, and when it sums them.
const MAPPED_LOADS: usize = 4;
const SUMMED_LOADS: usize = 16;

/// Shares each channel's items among workgroups, and returns how many each channel gets.
fn by_channel(template: &'static str, channels: usize, items: usize, most_rounds: usize) -> (Dispatch, usize) {
    let threads = items.next_power_of_two().clamp(32, 256);
    let chunks = items.div_ceil(threads * most_rounds.max(1));
    let rounds = items.div_ceil(threads * chunks);
    let values = [("CHANNELS", channels), ("ITEMS", items), ("CHUNKS", chunks), ("ROUNDS", rounds)];
    (Dispatch::new(template, channels * chunks, threads).with(values), chunks)
}

impl Lowering {
    pub(super) fn moments(&mut self, planes: &Planes, x: BufferId, result: BufferId) {
        let (dispatch, chunks) = self.moments_stage(planes, planes.pixels() * self.quads, SUMMED_LOADS);
        let dispatch = dispatch.with([("FROM_PARTS", false)]).vectors("x", x, planes.elements() * self.quads);
        if chunks == 1 {
            return self.dispatches.push(dispatch.floats("result", result, 2 * planes.channels));
        }
        self.dispatches.push(dispatch.vectors("result", self.scratch(Scratch::Parts), planes.channels * chunks));
        self.moments_from_parts(planes, x, chunks, result);
    }

    /// Finishes moments of which an earlier dispatch left `parts` for each channel.
    pub(super) fn moments_from_parts(&mut self, planes: &Planes, x: BufferId, parts: usize, result: BufferId) {
        let dispatch = self
            .moments_stage(planes, parts, parts)
            .0
            .with([("FROM_PARTS", true)])
            .vectors("x", x, planes.elements() * self.quads)
            .sparsely()
            .vectors("parts", self.scratch(Scratch::Parts), planes.channels * parts);
        self.dispatches.push(dispatch.floats("result", result, 2 * planes.channels));
    }

    fn moments_stage(&self, planes: &Planes, items: usize, most_rounds: usize) -> (Dispatch, usize) {
        let (dispatch, chunks) = by_channel("moments", planes.channels, items, most_rounds);
        let centre = planes.height / 2 * planes.width + planes.width / 2;
        (dispatch.with([("PIXELS", planes.pixels()), ("CENTRE", centre), ("QUADS", self.quads)]), chunks)
    }

    /// One whose result is batched can give its `largest` magnitude too.
    pub(super) fn norm(
        &mut self,
        kernel: &Kernel,
        norm: &Norm,
        reads: &[BufferId],
        result: BufferId,
        largest: Option<BufferId>,
    ) -> Result<()> {
        let (input, output, [rows, columns], quads) = (norm.input, norm.output(), norm.window, self.quads);
        if rows * columns > LARGEST_WINDOW {
            return Err(Error::input(format!(
                "a pooling window of {rows}×{columns} is past a GPU's limit of {LARGEST_WINDOW} pixels; pool in two stages"
            )));
        }
        let (template, loads, [down, across]) = match kernel {
            Kernel::Norm(_) => ("norm", MAPPED_LOADS, [output.height, output.width]),
            Kernel::NormSums(_) => ("norm_sums", SUMMED_LOADS, [output.height, output.width]),
            _ => ("norm_gradient", MAPPED_LOADS, [input.height.div_ceil(rows), input.width.div_ceil(columns)]),
        };
        let (dispatch, chunks) = by_channel(template, input.channels, down * across * quads, loads / (rows * columns));
        let mut dispatch = dispatch
            .with([("HEIGHT", input.height), ("WIDTH", input.width), ("QUADS", quads), ("ACROSS", across)])
            .with([("WINDOW_HEIGHT", rows), ("WINDOW_WIDTH", columns)])
            .with([("NORMALISE", norm.epsilon.is_some()), ("RELU", norm.relu), ("LARGEST", largest.is_some())])
            .with(norm.epsilon.map(|epsilon| ("EPSILON_BITS", epsilon.to_bits())));

        let (forward, normalise, channels) =
            (matches!(kernel, Kernel::Norm(_)), norm.epsilon.is_some(), input.channels);
        let operands = [
            (true, "x", Vector, input.elements() * quads),
            (!forward, "dy", Vector, output.elements() * quads),
            (normalise, "moments", Float, 2 * channels),
            (normalise, "weight", Float, channels),
            (normalise, "bias", Float, channels),
            (normalise && matches!(kernel, Kernel::NormGradient(_)), "sums", Float, 2 * channels),
        ];
        for ((_, name, element, elements), &buffer) in operands.into_iter().filter(|operand| operand.0).zip(reads) {
            dispatch = dispatch.bind(name, element, buffer, elements);
        }
        match kernel {
            Kernel::NormSums(_) => self.summed(dispatch, Float, chunks, 2 * channels, result),
            _ => {
                let planes = if forward { output } else { input };
                let parts = largest.map(|_| self.scratch(Scratch::Parts));
                let dispatch =
                    dispatch.floats_if_any("parts", parts, channels * chunks).outputs(1 + parts.iter().len());
                self.dispatches.push(dispatch.vectors("result", result, planes.elements() * quads));
                if let Some(largest) = largest {
                    self.combine_floats(Reduction::Max, channels * chunks, 1, largest);
                }
            }
        }
        Ok(())
    }
}
