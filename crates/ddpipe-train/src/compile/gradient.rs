//! Reverse-mode differentiation of a lowered graph.

use std::collections::{HashMap, HashSet};

use ddpipe_plugin::graph::{Binary, Op, Reduction, Shape, Tensor, Unary};

use super::graph::{Graph, HostOp};
use crate::backend::{Kernel, Norm};

/// The gradient of the scalar `loss` with respect to each of `parameters`.
pub fn gradients(graph: &mut Graph, loss: &Tensor, parameters: &[Tensor]) -> Vec<Tensor> {
    let order = Tensor::in_order([loss]);
    let mut varying: HashSet<&Tensor> = parameters.iter().collect();
    for &tensor in &order {
        if tensor.inputs().iter().any(|input| varying.contains(input)) {
            varying.insert(tensor);
        }
    }

    let mut totals: HashMap<&Tensor, Tensor> = HashMap::from([(loss, 1.0.into())]);
    for &tensor in order.iter().rev() {
        let Some(upstream) = totals.get(tensor).cloned() else { continue };
        for (input, gradient) in tensor.inputs().iter().zip(backward(graph, tensor, &upstream)) {
            let Some(gradient) = gradient.filter(|_| varying.contains(input)) else { continue };
            let gradient = graph.expand(sum_down_to(gradient, input.shape()), input.shape());
            totals.entry(input).and_modify(|total| *total = &*total + &gradient).or_insert(gradient);
        }
    }
    let total = |parameter: &Tensor| {
        totals.get(parameter).cloned().unwrap_or_else(|| graph.expand(0.0.into(), parameter.shape()))
    };
    parameters.iter().map(total).collect()
}

/// Undoes the broadcasting of a tensor of this shape.
fn sum_down_to(gradient: Tensor, shape: &Shape) -> Tensor {
    let rank = gradient.dims().len().max(shape.dims.len());
    let gradient = gradient.reshape(gradient.shape().padded(rank));
    let sizes = shape.padded(rank);
    let axes: Vec<usize> = (0..rank).filter(|&axis| sizes[axis] == 1 && gradient.dims()[axis] > 1).collect();
    let batch = gradient.shape().batched && !shape.batched;
    let summed = match (axes.is_empty(), batch) {
        (true, false) => gradient,
        _ => Tensor::new(Op::Reduce { reduction: Reduction::Sum, axes, batch }, [gradient]),
    };
    summed.reshape(&summed.dims()[rank - shape.dims.len()..])
}

/// The gradients of `y`'s first inputs, up to broadcasting, given its own.
fn backward(graph: &mut Graph, y: &Tensor, dy: &Tensor) -> Vec<Option<Tensor>> {
    let inputs = y.inputs();
    match y.op() {
        Op::Unary(op) => vec![unary(*op, &inputs[0], y, dy)],
        Op::Binary(op) => binary(*op, &inputs[0], &inputs[1], y, dy).into_iter().flatten().map(Some).collect(),
        Op::Select => vec![None, Some(inputs[0].select(dy, 0.0)), Some(inputs[0].select(0.0, dy))],
        Op::Reshape(_) => vec![Some(dy.reshape(inputs[0].dims()))],
        Op::Reduce { reduction: Reduction::Sum, .. } => vec![Some(dy.clone())],
        Op::Reduce { reduction: Reduction::Max, axes, batch } => {
            let largest = inputs[0].equal(y);
            let ties = Tensor::new(
                Op::Reduce { reduction: Reduction::Sum, axes: axes.clone(), batch: *batch },
                [largest.clone()],
            );
            vec![Some(dy * largest / ties)]
        }
        Op::Host { .. } => match graph.host_op(y).cloned() {
            Some(HostOp::Kernel(Kernel::Conv(conv))) => {
                let (x, weight) = (&inputs[0], &inputs[1]);
                let dx = graph.kernel(Kernel::ConvInputGradient(conv), [dy.clone(), weight.clone()], x.shape());
                let dweight = graph.kernel(Kernel::ConvWeightGradient(conv), [x.clone(), dy.clone()], weight.shape());
                let dbias = (!sums_to_zero(graph, dy))
                    .then(|| sum_down_to(dy.clone(), &Shape::single([y.dims()[0], 1, 1])).flatten());
                vec![Some(dx), Some(dweight), dbias]
            }
            Some(HostOp::Kernel(Kernel::Norm(norm))) => normalised(graph, norm, y, dy),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

fn unary(op: Unary, x: &Tensor, y: &Tensor, dy: &Tensor) -> Option<Tensor> {
    Some(match op {
        Unary::Negate => -dy,
        Unary::Abs => dy * x.sign(),
        Unary::Sign => return None,
        Unary::Sqrt => y.select(dy / (2.0 * y), 0.0),
        Unary::Exp => dy * y,
        Unary::Log => dy / x,
        Unary::Relu => y.select(dy, 0.0),
        Unary::Tanh => dy * (1.0 - y.square()),
        Unary::Sigmoid => dy * y * (1.0 - y),
    })
}

fn binary(op: Binary, a: &Tensor, b: &Tensor, y: &Tensor, dy: &Tensor) -> Option<[Tensor; 2]> {
    Some(match op {
        Binary::Add => [dy.clone(), dy.clone()],
        Binary::Subtract => [dy.clone(), -dy],
        Binary::Multiply => [dy * b, dy * a],
        Binary::Divide => [dy / b, -(dy * y / b)],
        Binary::Maximum => [(a, b), (b, a)].map(|(this, other)| dy * (other.less(this) + 0.5 * this.equal(other))),
        Binary::Less | Binary::Equal => return None,
    })
}

fn normalised(graph: &mut Graph, norm: Norm, y: &Tensor, dy: &Tensor) -> Vec<Option<Tensor>> {
    let (x, rest) = (&y.inputs()[0], &y.inputs()[1..]);
    let mut inputs = [&[x.clone(), dy.clone()], rest].concat();
    let mut gradients = vec![None];
    if let Some(moments) = rest.first() {
        let sums = graph.kernel(Kernel::NormSums(norm), inputs.clone(), moments.shape());
        gradients.extend([None, Some(graph.row(&sums, 1)), Some(graph.row(&sums, 0))]);
        // The sums are the path through the batch's moments, which running moments don't have.
        inputs.push(if graph.kernel_of(moments).is_some() { sums } else { graph.expand(0.0.into(), moments.shape()) });
    }
    gradients[0] = Some(graph.kernel(Kernel::NormGradient(norm), inputs, x.shape()));
    gradients
}

/// Batch norm removes each channel's mean, so a bias before it has no gradient.
fn sums_to_zero(graph: &Graph, dy: &Tensor) -> bool {
    let through_moments = dy.inputs().last().and_then(|sums| graph.kernel_of(sums));
    matches!((graph.kernel_of(dy), through_moments), (Some(Kernel::NormGradient(_)), Some(Kernel::NormSums(_))))
}
