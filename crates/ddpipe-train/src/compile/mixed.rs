//! Moves a program's convolutions to mixed precision.

use std::collections::HashMap;

use ddpipe_plugin::graph::{Op, Reduction, Tensor};

use super::graph::Graph;
use crate::backend::{Kernel, Matrices, Mixed, Pass};

/// Rewrites `roots`, which are already differentiated. Passes that share an operand pack it once.
pub fn mix(graph: &mut Graph, roots: &[Tensor]) -> Vec<Tensor> {
    let mut packs: HashMap<(Tensor, Matrices), [Tensor; 2]> = HashMap::new();
    Tensor::rewrite(roots, |_, copy| {
        let (pass, conv) = match graph.kernel_of(&copy) {
            Some(&Kernel::Conv(conv)) => (Pass::Forward, conv),
            Some(&Kernel::ConvInputGradient(conv)) => (Pass::InputGradient, conv),
            Some(&Kernel::ConvWeightGradient(conv)) => (Pass::WeightGradient, conv),
            _ => return copy,
        };
        let (operands, bias) = copy.inputs().split_at(2);
        let packed = operands.iter().zip(pass.tensors(&conv)).flat_map(|(operand, matrices)| {
            packs.entry((operand.clone(), matrices)).or_insert_with(|| pack(graph, operand, matrices)).clone()
        });
        let inputs: Vec<Tensor> = packed.chain(bias.iter().cloned()).collect();
        graph.kernel(Kernel::Mixed(Mixed::Product(pass, conv)), inputs, copy.shape())
    })
}

/// The packed tensor, and its largest magnitude.
fn pack(graph: &mut Graph, tensor: &Tensor, matrices: Matrices) -> [Tensor; 2] {
    let (axes, batch) = ((0..tensor.dims().len()).collect(), tensor.shape().batched);
    let largest = Tensor::new(Op::Reduce { reduction: Reduction::Max, axes, batch }, [tensor.abs()]);
    [graph.kernel(Kernel::Mixed(Mixed::Pack(matrices)), [tensor.clone(), largest.clone()], &matrices.packed()), largest]
}
