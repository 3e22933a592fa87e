//! Each kernel as plain loops in f64. A batched tensor is `[elements][examples]`.

use ddpipe_plugin::graph::Reduction;
use ddpipe_plugin::testing::{binary, unary};
use ddpipe_train::backend::*;

use super::cases::Case;

pub fn compute(case: &Case, reads: &[Vec<f64>], step: &MemberStep, rows: &[f64]) -> Vec<f64> {
    let n = case.examples;
    let mut result = vec![0.0; case.write.elements() * if case.write.batched { n } else { 1 }];
    match &case.kernel {
        Kernel::Gather(gather) => self::gather(gather, reads, &step.picks, rows, &mut result),
        Kernel::Expression(expression) => self::expression(expression, reads, step, &mut result),
        Kernel::Conv(conv) => {
            if let Some(bias) = reads.get(2) {
                result.chunks_mut(conv.output.pixels() * n).zip(bias).for_each(|(plane, &bias)| plane.fill(bias));
            }
            each_product(conv, n, |x, w, y| result[y] += reads[0][x] * reads[1][w]);
        }
        Kernel::ConvInputGradient(conv) => each_product(conv, n, |x, w, y| result[x] += reads[0][y] * reads[1][w]),
        Kernel::ConvWeightGradient(conv) => each_product(conv, n, |x, w, y| result[w] += reads[0][x] * reads[1][y]),
        Kernel::Moments(planes) => {
            for (channel, x) in reads[0].chunks(planes.pixels() * n).enumerate() {
                let mean = x.iter().sum::<f64>() / x.len() as f64;
                result[channel] = mean;
                result[planes.channels + channel] = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
            }
        }
        Kernel::Norm(norm) | Kernel::NormSums(norm) | Kernel::NormGradient(norm) => {
            self::norm(&case.kernel, norm, reads, n, &mut result);
        }
        Kernel::Wgsl(_) => result = reads[0].iter().map(|value| value * reads[1][0]).collect(),
        Kernel::Mixed(_) => unreachable!("a case names the kernel that mixed precision stands in for"),
    }
    result
}

fn coordinates(planes: Planes) -> impl Iterator<Item = [usize; 3]> {
    (0..planes.elements()).map(move |i| [i / planes.pixels(), i / planes.width % planes.height, i % planes.width])
}

fn position(planes: Planes, channel: usize, y: usize, x: usize) -> Option<usize> {
    (y < planes.height && x < planes.width).then(|| (channel * planes.height + y) * planes.width + x)
}

/// Visits the indices of each input, weight and output that meet.
fn each_product(conv: &Conv, n: usize, mut visit: impl FnMut(usize, usize, usize)) {
    let kernel = Planes { channels: conv.input.channels, height: conv.kernel[0], width: conv.kernel[1] };
    for (output, [m, y, x]) in coordinates(conv.output).enumerate() {
        for (tap, [c, ky, kx]) in coordinates(kernel).enumerate() {
            let shifted = |at: usize, tap: usize| (at * conv.stride + tap).wrapping_sub(conv.padding);
            if let Some(input) = position(conv.input, c, shifted(y, ky), shifted(x, kx)) {
                (0..n).for_each(|i| visit(input * n + i, m * kernel.elements() + tap, output * n + i));
            }
        }
    }
}

fn gather(gather: &Gather, reads: &[Vec<f64>], picks: &[Pick], rows: &[f64], result: &mut [f64]) {
    let planes = gather.planes;
    for (i, &pick) in picks.iter().enumerate() {
        let unmoved = Pick { input_row: pick.target_row, ..Pick::default() };
        let pick = if gather.source == Source::Inputs { pick } else { unmoved };
        for (element, [c, y, x]) in coordinates(planes).enumerate() {
            let x = if pick.flip { planes.width - 1 - x } else { x };
            let at = position(
                planes,
                c,
                y.wrapping_add_signed(pick.shift[0].into()),
                x.wrapping_add_signed(pick.shift[1].into()),
            );
            let value = at.map_or(0.0, |at| rows[pick.input_row as usize * planes.elements() + at]);
            result[element * picks.len() + i] =
                reads.first().map_or(value, |affine| value * affine[c] + affine[planes.channels + c]);
        }
    }
}

fn norm(kernel: &Kernel, norm: &Norm, reads: &[Vec<f64>], n: usize, result: &mut [f64]) {
    let (channels, plane) = (norm.input.channels, norm.input.pixels() * n);
    let statistics = &reads[if matches!(kernel, Kernel::Norm(_)) { 1 } else { 2 }..];
    let scale =
        |c: usize| norm.epsilon.map_or(1.0, |epsilon| (statistics[0][channels + c] + f64::from(epsilon)).powf(-0.5));
    let unit = |i: usize| (reads[0][i] - norm.epsilon.map_or(0.0, |_| statistics[0][i / plane])) * scale(i / plane);
    let value =
        |i: usize| norm.epsilon.map_or(unit(i), |_| unit(i) * statistics[1][i / plane] + statistics[2][i / plane]);

    for (output, [c, y, x]) in coordinates(norm.output()).enumerate() {
        for i in 0..n {
            let window = coordinates(Planes { channels: 1, height: norm.window[0], width: norm.window[1] });
            let pixels = window
                .filter_map(|[_, dy, dx]| position(norm.input, c, y * norm.window[0] + dy, x * norm.window[1] + dx));
            let peak = pixels.map(|at| at * n + i).reduce(|a, b| if value(b) > value(a) { b } else { a }).unwrap();
            match kernel {
                _ if norm.relu && value(peak) <= 0.0 => {}
                Kernel::Norm(_) => result[output * n + i] = value(peak),
                Kernel::NormSums(_) => {
                    result[c] += reads[1][output * n + i];
                    result[channels + c] += reads[1][output * n + i] * unit(peak);
                }
                _ => result[peak] = reads[1][output * n + i],
            }
        }
    }
    if let (Kernel::NormGradient(_), [_, weight, _, sums]) = (kernel, statistics) {
        for (i, g) in result.iter_mut().enumerate() {
            let c = i / plane;
            *g = weight[c] * scale(c) * (*g - (sums[c] + unit(i) * sums[channels + c]) / plane as f64);
        }
    }
}

fn expression(expression: &Expression, reads: &[Vec<f64>], step: &MemberStep, result: &mut [f64]) {
    let (dims, n) = (&expression.shape.dims, if expression.shape.batched { step.picks.len() } else { 1 });
    if expression.reduce.as_ref().is_some_and(|reduce| reduce.reduction == Reduction::Max) {
        result.fill(f64::NEG_INFINITY);
    }
    for index in 0..expression.shape.elements() * n {
        let coordinate = |axis: usize| index / n / dims[axis + 1..].iter().product::<usize>() % dims[axis];
        let position = |view: &View| {
            view.offset + (0..dims.len()).map(|axis| coordinate(axis) * view.strides[axis]).sum::<usize>()
        };
        let stored = |view: &View| {
            if view.batched { position(view) * n + index % n } else { position(view) }
        };
        let mut values: Vec<f64> = Vec::new();
        for instruction in &expression.code {
            values.push(match *instruction {
                Instruction::Read(read, ref view) => reads[read][stored(view)],
                Instruction::Position(ref view) => position(view) as f64,
                Instruction::Uniform(stream, ref view) => {
                    let example = if view.batched { index % n } else { 0 };
                    uniform(step.key, stream, (example * view.elements + position(view)) as u32).into()
                }
                Instruction::Literal(value) => value.into(),
                Instruction::Scalar(scalar) => step.scalars[scalar].into(),
                Instruction::Unary(operation, a) => unary(operation, values[a]),
                Instruction::Binary(operation, a, b) => binary(operation, values[a], values[b]),
                Instruction::Select(condition, a, b) => values[if values[condition] != 0.0 { a } else { b }],
            });
        }
        let value = values[values.len() - 1];
        match &expression.reduce {
            None => result[index] = value,
            Some(Reduce { reduction: Reduction::Sum, into }) => result[stored(into)] += value,
            Some(Reduce { reduction: Reduction::Max, into }) => result[stored(into)] = result[stored(into)].max(value),
        }
    }
}
