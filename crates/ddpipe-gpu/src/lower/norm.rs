//! Batch statistics, and the fused normalisation with its gradients.

use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::{BufferId, Kernel, Norm, Planes};

use super::{Dispatch, Lowering, Scratch};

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
        let (channels, quads, parts) = (planes.channels, self.quads, self.scratch(Scratch::Parts));
        let stage = |items, most_rounds, from_parts: bool| {
            let (dispatch, chunks) = by_channel("moments", channels, items, most_rounds);
            let centre = planes.height / 2 * planes.width + planes.width / 2;
            let dispatch = dispatch.with([("PIXELS", planes.pixels()), ("CENTRE", centre), ("QUADS", quads)]);
            (dispatch.with([("FROM_PARTS", from_parts)]).vectors("x", x, planes.elements() * quads), chunks)
        };
        let (mut last, chunks) = stage(planes.pixels() * quads, SUMMED_LOADS, false);
        if chunks > 1 {
            self.dispatches.push(last.floats("result", parts, 2 * channels * chunks));
            last = stage(chunks, chunks, true).0.floats("parts", parts, 2 * channels * chunks);
        }
        self.dispatches.push(last.floats("result", result, 2 * channels));
    }

    pub(super) fn norm(&mut self, kernel: &Kernel, norm: &Norm, reads: &[BufferId], result: BufferId) -> Result<()> {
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
            .with([("NORMALISE", norm.epsilon.is_some()), ("RELU", norm.relu)])
            .with(norm.epsilon.map(|epsilon| ("EPSILON_BITS", epsilon.to_bits())));

        let (forward, normalise, channels) =
            (matches!(kernel, Kernel::Norm(_)), norm.epsilon.is_some(), input.channels);
        let operands = [
            (true, "x", 4, input.elements() * quads),
            (!forward, "dy", 4, output.elements() * quads),
            (normalise, "moments", 1, 2 * channels),
            (normalise, "weight", 1, channels),
            (normalise, "bias", 1, channels),
            (normalise && matches!(kernel, Kernel::NormGradient(_)), "sums", 1, 2 * channels),
        ];
        for ((_, name, width, elements), &buffer) in operands.into_iter().filter(|operand| operand.0).zip(reads) {
            dispatch = dispatch.bind(name, width, buffer, elements);
        }
        match kernel {
            Kernel::NormSums(_) => self.summed(dispatch, 1, chunks, 2 * channels, result),
            _ => {
                let planes = if forward { output } else { input };
                self.dispatches.push(dispatch.vectors("result", result, planes.elements() * quads));
            }
        }
        Ok(())
    }
}
