//! Rewrites a network in terms of states, scalars and kernels.

use std::collections::{BTreeMap, HashMap};

use ddpipe_plugin::graph::{Network, Op, Shape, Tensor, Unary};

use super::graph::{Graph, HostOp, Start, index};
use super::scalars;
use crate::backend::{BufferId, Conv, Gather, Kernel, Norm, Planes, Source, Wgsl};
use crate::blueprint::{Blueprint, constants};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Training,
    Evaluating,
}

/// A state, and the tensor that reads it.
pub type Held = (BufferId, Tensor);

pub struct Lowering<'a> {
    blueprint: &'a Blueprint,
    runs_wgsl: bool,
    pub graph: Graph,
    pub trainable: Vec<Held>,
    /// What takes the place of each of the network's leaves.
    leaves: HashMap<Tensor, Tensor>,

    /// Each batch norm's `[2, channels]` statistics, by the name of the mean.
    running: HashMap<&'a str, Held>,
    /// The values that training gives those statistics.
    pub running_updates: BTreeMap<BufferId, Tensor>,
    /// The data's own targets.
    pub targets: Tensor,
    pub scalars: usize,
}

fn name_of(parameter: &Tensor) -> &str {
    match parameter.op() {
        Op::Parameter { name, .. } => name,
        _ => unreachable!("checked when the training was prepared"),
    }
}

impl<'a> Lowering<'a> {
    pub fn new(blueprint: &'a Blueprint, runs_wgsl: bool) -> Self {
        let network = &blueprint.network;
        let mut graph = Graph::default();
        let tensors = network.tensors();
        let places: HashMap<&str, usize> =
            network.parameters.iter().map(|parameter| parameter.name.as_str()).zip(0..).collect();

        let (mut parameters, mut running, mut trainable) = (HashMap::new(), HashMap::new(), Vec::new());
        for norm in tensors.iter().filter(|tensor| matches!(tensor.op(), Op::BatchNorm { .. })) {
            let names = [3, 4].map(|input| name_of(&norm.inputs()[input]));
            running.entry(names[0]).or_insert_with(|| {
                let held = graph.state(
                    Shape::single([2, norm.dims()[0]]),
                    Start::Parameters(names.map(|name| places[name]).into()),
                );
                parameters.extend((0..2).map(|row| (names[row], graph.row(&held.1, row))));
                held
            });
        }
        for (place, parameter) in network.parameters.iter().enumerate() {
            parameters.entry(&parameter.name).or_insert_with(|| {
                let held = graph.state(Shape::single(parameter.dims.clone()), Start::Parameters(vec![place]));
                trainable.extend(parameter.trainable.then(|| held.clone()));
                held.1
            });
        }

        let (input, targets) = batch(&mut graph, blueprint);
        let first_constant = scalars::RATES + trainable.len();
        let constants = constants(network).into_iter().zip(first_constant..);
        let mut leaves: HashMap<Tensor, Tensor> =
            constants.map(|((constant, _), slot)| (constant, graph.scalar(slot))).collect();
        let scalars = first_constant + leaves.len();
        let mut streams = 0..;
        for tensor in tensors {
            let shape = tensor.shape().clone();
            let replacement = match tensor.op() {
                Op::Input(_) => input.clone(),
                Op::Targets(_) => targets.clone(),
                Op::Parameter { name, .. } => parameters[name.as_str()].clone(),
                Op::Initial { name, .. } => graph.state(shape, Start::Parameters(vec![places[name.as_str()]])).1,
                Op::Uniform(_) => graph.add(HostOp::Uniform { stream: streams.next().unwrap_or(0) }, [], shape),
                _ => continue,
            };
            leaves.insert(tensor.clone(), replacement);
        }
        let running_updates = BTreeMap::new();
        Self { blueprint, runs_wgsl, graph, trainable, leaves, running, running_updates, targets, scalars }
    }

    /// The network, in terms of what backends run.
    pub fn network(&mut self, mode: Mode) -> Network {
        let mut network = self.blueprint.network.clone();
        for (parameter, _) in network.updates.iter_mut().chain(&mut network.decays) {
            *parameter = self.leaves[parameter].clone();
        }
        // First, so that a batch norm in the branch not taken updates nothing.
        network.rewrite(|_, copy| match copy.op() {
            Op::IfTraining => copy.inputs()[usize::from(mode == Mode::Evaluating)].clone(),
            _ => copy,
        });
        network.rewrite(|original, copy| self.operation(original, copy, mode));
        network
    }

    fn operation(&mut self, original: &Tensor, copy: Tensor, mode: Mode) -> Tensor {
        if let Some(replacement) = self.leaves.get(original) {
            return replacement.clone();
        }
        let inputs = copy.inputs();
        // A norm that hasn't pooled yet can take on the ReLU or the pooling that follows it.
        let open_norm = inputs.first().and_then(|x| match self.graph.kernel_of(x) {
            Some(&Kernel::Norm(norm)) if norm.window == [1, 1] => Some((norm, x.inputs())),
            _ => None,
        });
        let (norm, inputs) = match (copy.op(), open_norm) {
            (&Op::Conv { stride, padding }, _) => {
                let (input, output) = (Planes::of(inputs[0].dims()), Planes::of(copy.dims()));
                let conv = Conv { input, output, kernel: [inputs[1].dims()[2], inputs[1].dims()[3]], stride, padding };
                return self.graph.kernel(Kernel::Conv(conv), inputs, copy.shape());
            }
            (Op::Wgsl(source), _) if self.runs_wgsl => {
                return self.graph.kernel(Kernel::Wgsl(Wgsl::new(source, copy.shape())), &inputs[..2], copy.shape());
            }
            (Op::Wgsl(_), _) => return inputs[2].clone(),
            (&Op::BatchNorm { momentum, epsilon }, _) => {
                let moments = self.moments(&inputs[0], name_of(&original.inputs()[3]), momentum, mode);
                let norm =
                    Norm { input: Planes::of(copy.dims()), epsilon: Some(epsilon as f32), relu: false, window: [1, 1] };
                (norm, vec![inputs[0].clone(), moments, inputs[1].clone(), inputs[2].clone()])
            }
            (Op::Unary(Unary::Relu), Some((norm, inputs))) => (Norm { relu: true, ..norm }, inputs.to_vec()),
            (Op::MaxPool { window: [1, 1] }, _) => return inputs[0].clone(),
            (&Op::MaxPool { window }, Some((norm, inputs))) => (Norm { window, ..norm }, inputs.to_vec()),
            (&Op::MaxPool { window }, None) => {
                (Norm { input: Planes::of(inputs[0].dims()), epsilon: None, relu: false, window }, inputs.to_vec())
            }
            _ => return copy,
        };
        self.graph.kernel(Kernel::Norm(norm), inputs, copy.shape())
    }

    /// The moments that a batch norm divides by. In training they also move the running ones.
    fn moments(&mut self, x: &Tensor, name: &str, momentum: f64, mode: Mode) -> Tensor {
        let (buffer, running) = self.running[name].clone();
        if mode == Mode::Evaluating {
            return running;
        }
        let planes = Planes::of(x.dims());
        let moments = self.graph.kernel(Kernel::Moments(planes), [x.clone()], running.shape());
        let count = Tensor::from(Op::BatchSize) * planes.pixels() as f64;
        let unbiased = &moments * index([2, 1], 0).select(&count / (&count - 1.0), 1.0);
        let update = self.running_updates.entry(buffer).or_insert(running);
        *update = (1.0 - momentum) * &*update + momentum * unbiased;
        moments
    }
}

/// The batch's inputs and targets.
fn batch(graph: &mut Graph, blueprint: &Blueprint) -> (Tensor, Tensor) {
    let (shape, outputs) = (blueprint.network.input.shape(), blueprint.network.outputs());
    let planes = Planes::of(&shape.dims);
    let affine = graph.state(Shape::single([2, planes.channels]), Start::Affine).1;
    let gather = Gather { source: Source::Inputs, bytes: blueprint.settings.byte_inputs, planes };
    let input = graph.kernel(Kernel::Gather(gather), [affine], shape);

    let classifies = blueprint.settings.objective.classifies;
    let stored = Shape::batched([if classifies { 1 } else { outputs }]);
    let gather = Gather { source: Source::Targets, bytes: false, planes: Planes::of(&stored.dims) };
    let targets = graph.kernel(Kernel::Gather(gather), [], &stored);
    (input, if classifies { targets.equal(index([outputs], 0)) } else { targets })
}
