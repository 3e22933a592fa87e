//! Decides which tensors are stored, and lists the launches that compute them.
//!
//! An elementwise tensor is stored only if a kernel needs it or it is a result. Otherwise each
//! expression that reads it computes it again, which is cheaper than a trip through memory.

use std::collections::{HashMap, HashSet};

use ddpipe_plugin::graph::{Op, Reduction, Shape, Tensor};

use super::expression::{self, Place};
use super::graph::{Graph, HostOp};
use crate::backend::{BufferId, Instruction, Kernel, Launch, MAX_OPERANDS};

/// Bounds both repeated work and the recursion that writes an expression.
const MAX_INLINED: usize = 64;

/// Launches, before memory is laid out. Temporary n is buffer `graph.states.len() + n`.
pub struct Fused {
    pub launches: Vec<Launch>,
    pub temporaries: Vec<Shape>,
}

/// Computes all `results` from the states as they were, then gives each to its state.
pub fn fuse(graph: &Graph, results: &[(BufferId, Tensor)]) -> Fused {
    let order = Tensor::in_order(results.iter().map(|(_, value)| value));
    let mut needed: HashSet<&Tensor> = HashSet::new();
    for &tensor in order.iter().rev() {
        if graph.kernel_of(tensor).is_some()
            || (is_view(graph, tensor) && (needed.contains(tensor) || !keeps_alignment(tensor)))
        {
            needed.extend(tensor.inputs());
        }
    }

    let fused = Fused { launches: Vec::new(), temporaries: Vec::new() };
    let mut fuser = Fuser { graph, fused, places: HashMap::new(), inlined: HashMap::new() };
    for &tensor in &order {
        fuser.visit(tensor);
        if needed.contains(tensor) {
            fuser.store(tensor);
        }
    }
    // Results come last, when little else still reads the states that they replace.
    let mut claimed = HashSet::new();
    let sources: Vec<BufferId> = results.iter().map(|(_, value)| fuser.own_buffer(value, &mut claimed)).collect();
    for ((state, value), source) in results.iter().zip(sources) {
        fuser.deliver(source, *state, value);
    }
    fuser.fused
}

fn is_view(graph: &Graph, tensor: &Tensor) -> bool {
    matches!(tensor.op(), Op::Reshape(_) | Op::Detach) || matches!(graph.host_op(tensor), Some(HostOp::Row(_)))
}

/// Whether a view broadcasts as its input does, so that the input can be computed in its place.
fn keeps_alignment(view: &Tensor) -> bool {
    let significant = |tensor: &Tensor| tensor.dims().iter().copied().skip_while(|&size| size == 1).collect::<Vec<_>>();
    significant(view) == significant(&view.inputs()[0])
}

/// What computing an unstored tensor takes.
#[derive(Default)]
struct Cost {
    reads: HashSet<BufferId>,
    operations: usize,
}

struct Fuser<'a> {
    graph: &'a Graph,
    fused: Fused,
    places: HashMap<Tensor, Place>,
    inlined: HashMap<Tensor, Cost>,
}

impl Fuser<'_> {
    fn visit(&mut self, tensor: &Tensor) {
        let inputs = tensor.inputs();
        let whole = |buffer| Place { buffer, offset: 0 };
        let place = match (tensor.op(), self.graph.host_op(tensor)) {
            (_, Some(&HostOp::State(buffer))) => whole(buffer),
            (_, Some(HostOp::Kernel(kernel))) => {
                let reads = inputs.iter().map(|input| self.unshifted(input)).collect();
                let write = self.temporary(tensor.shape());
                self.fused.launches.push(Launch { kernel: kernel.clone(), reads, write });
                whole(write)
            }
            (&Op::Reduce { reduction, .. }, _) => whole(self.compute(&inputs[0], Some((reduction, tensor.shape())))),
            (_, Some(&HostOp::Row(row))) => {
                let Place { buffer, offset } = self.store(&inputs[0]);
                Place { buffer, offset: offset + row * tensor.shape().elements() }
            }
            (Op::Reshape(_) | Op::Detach, _) if self.places.contains_key(&inputs[0]) => self.places[&inputs[0]],
            _ => {
                let mut cost = self.cost(inputs);
                if cost.reads.len() > MAX_OPERANDS || cost.operations > MAX_INLINED {
                    inputs.iter().filter(|input| !input.inputs().is_empty()).for_each(|input| _ = self.store(input));
                    cost = self.cost(inputs);
                }
                self.inlined.insert(tensor.clone(), cost);
                return;
            }
        };
        self.places.insert(tensor.clone(), place);
    }

    fn cost(&self, inputs: &[Tensor]) -> Cost {
        let mut total = Cost { operations: 1, ..Cost::default() };
        for input in inputs {
            match self.places.get(input) {
                Some(place) => _ = total.reads.insert(place.buffer),
                None => {
                    total.reads.extend(&self.inlined[input].reads);
                    total.operations += self.inlined[input].operations;
                }
            }
        }
        total
    }

    fn temporary(&mut self, shape: &Shape) -> BufferId {
        self.fused.temporaries.push(shape.clone());
        self.graph.states.len() + self.fused.temporaries.len() - 1
    }

    fn compute(&mut self, value: &Tensor, reduction: Option<(Reduction, &Shape)>) -> BufferId {
        let write = self.temporary(reduction.map_or(value.shape(), |(_, shape)| shape));
        let mut launch = expression::launch(self.graph, &self.places, value, reduction, write);
        // A tensor that was stored after its cost was counted can add a read.
        if launch.reads.len() > MAX_OPERANDS {
            value.inputs().iter().for_each(|input| _ = self.store(input));
            launch = expression::launch(self.graph, &self.places, value, reduction, write);
        }
        self.fused.launches.push(launch);
        write
    }

    fn store(&mut self, tensor: &Tensor) -> Place {
        if !self.places.contains_key(tensor) {
            let buffer = self.compute(tensor, None);
            self.places.insert(tensor.clone(), Place { buffer, offset: 0 });
        }
        self.places[tensor]
    }

    /// A buffer that starts with `tensor`.
    fn unshifted(&mut self, tensor: &Tensor) -> BufferId {
        match self.store(tensor) {
            Place { buffer, offset: 0 } => buffer,
            _ => self.compute(tensor, None),
        }
    }

    /// A temporary that holds just `value`, and no other result.
    fn own_buffer(&mut self, value: &Tensor, claimed: &mut HashSet<BufferId>) -> BufferId {
        let buffer = self.store(value).buffer;
        let shape = buffer.checked_sub(self.graph.states.len()).map(|temporary| &self.fused.temporaries[temporary]);
        let fills_it = shape.is_some_and(|shape| shape.elements() == value.shape().elements());
        if fills_it && claimed.insert(buffer) { buffer } else { self.compute(value, None) }
    }

    /// Has the launch that writes `source` write `state` instead, or copies it there at the end
    /// if that would overwrite something still to be read.
    fn deliver(&mut self, source: BufferId, state: BufferId, value: &Tensor) {
        let launches = &mut self.fused.launches;
        let first = launches.iter().take_while(|launch| launch.write != source).count();
        let later = &mut launches[first..];
        if reads_only_in_place(&later[0], state) && !later[1..].iter().any(|launch| launch.reads.contains(&state)) {
            let uses = later.iter_mut().flat_map(|launch| launch.reads.iter_mut().chain([&mut launch.write]));
            uses.filter(|buffer| **buffer == source).for_each(|buffer| *buffer = state);
        } else {
            let places = HashMap::from([(value.clone(), Place { buffer: source, offset: 0 })]);
            launches.push(expression::launch(self.graph, &places, value, None, state));
        }
    }
}

/// Whether `launch` reads no element of `buffer` but the one that it is writing.
fn reads_only_in_place(launch: &Launch, buffer: BufferId) -> bool {
    match &launch.kernel {
        Kernel::Expression(expression) if expression.reduce.is_none() => {
            expression.code.iter().all(|instruction| match instruction {
                Instruction::Read(read, view) if launch.reads[*read] == buffer => {
                    view.elements == expression.shape.elements()
                }
                _ => true,
            })
        }
        _ => !launch.reads.contains(&buffer),
    }
}
