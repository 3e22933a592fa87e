//! Writes the code of one fused expression.

use std::collections::HashMap;

use ddpipe_plugin::graph::{Op, Reduction, Shape, Tensor};

use super::graph::{Graph, HostOp};
use super::scalars;
use crate::backend::{BufferId, Expression, Instruction, Kernel, Launch, Reduce, View};

/// Where a tensor's first element is stored.
#[derive(Clone, Copy)]
pub struct Place {
    pub buffer: BufferId,
    pub offset: usize,
}

/// The launch that writes `value`, or its `reduction` to a shape, into `write`. Whatever has no
/// place yet is computed on the way.
pub fn launch(
    graph: &Graph,
    places: &HashMap<Tensor, Place>,
    value: &Tensor,
    reduction: Option<(Reduction, &Shape)>,
    write: BufferId,
) -> Launch {
    let mut writer =
        Writer { graph, places, shape: value.shape(), code: Vec::new(), reads: Vec::new(), done: HashMap::new() };
    writer.instruction(value);
    let reduce = reduction.map(|(reduction, shape)| Reduce { reduction, into: writer.view(shape, 0) });
    let mut expression = Expression { shape: value.shape().clone(), code: writer.code, reduce };
    merge_dimensions(&mut expression);
    Launch { kernel: Kernel::Expression(expression), reads: writer.reads, write }
}

struct Writer<'a> {
    graph: &'a Graph,
    places: &'a HashMap<Tensor, Place>,
    shape: &'a Shape,
    code: Vec<Instruction>,
    reads: Vec<BufferId>,
    done: HashMap<Tensor, usize>,
}

impl Writer<'_> {
    /// How a tensor of `shape` is broadcast over the expression.
    fn view(&self, shape: &Shape, offset: usize) -> View {
        let mut strides = vec![0; self.shape.dims.len()];
        let mut elements = 1;
        for (stride, &size) in strides.iter_mut().rev().zip(shape.dims.iter().rev()) {
            *stride = if size == 1 { 0 } else { elements };
            elements *= size;
        }
        View { offset, strides, batched: shape.batched, elements }
    }

    fn instruction(&mut self, tensor: &Tensor) -> usize {
        if let Some(&index) = self.done.get(tensor) {
            return index;
        }
        let instruction = if let Some(place) = self.places.get(tensor) {
            if !self.reads.contains(&place.buffer) {
                self.reads.push(place.buffer);
            }
            let read = self.reads.iter().take_while(|&&buffer| buffer != place.buffer).count();
            Instruction::Read(read, self.view(tensor.shape(), place.offset))
        } else {
            let inputs: Vec<usize> = tensor.inputs().iter().map(|input| self.instruction(input)).collect();
            match (tensor.op(), self.graph.host_op(tensor)) {
                (&Op::Constant(value), _) => Instruction::Literal(value as f32),
                (Op::Step, _) => Instruction::Scalar(scalars::STEP),
                (Op::Rate, _) => Instruction::Scalar(scalars::RATE),
                (Op::BatchSize, _) => Instruction::Scalar(scalars::BATCH_SIZE),
                (Op::Index { dims, axis }, _) => {
                    let along: Vec<usize> =
                        (0..dims.len()).map(|other| if other == *axis { dims[other] } else { 1 }).collect();
                    Instruction::Position(self.view(&Shape::single(along), 0))
                }
                (&Op::Unary(op), _) => Instruction::Unary(op, inputs[0]),
                (&Op::Binary(op), _) => Instruction::Binary(op, inputs[0], inputs[1]),
                (Op::Select, _) => Instruction::Select(inputs[0], inputs[1], inputs[2]),
                (_, Some(&HostOp::Scalar(slot))) => Instruction::Scalar(slot),
                (_, Some(&HostOp::Uniform { stream })) => Instruction::Uniform(stream, self.view(tensor.shape(), 0)),
                (Op::Detach | Op::Reshape(_), _) | (_, Some(HostOp::Expand)) => return inputs[0],
                (op, _) => {
                    unreachable!("{op:?} is lowered or stored before expressions are written")
                }
            }
        };
        // Gradients repeat themselves: that of x·x is x·g + x·g.
        let index = self.code.iter().position(|earlier| *earlier == instruction).unwrap_or_else(|| {
            self.code.push(instruction);
            self.code.len() - 1
        });
        self.done.insert(tensor.clone(), index);
        index
    }
}

/// Drops dimensions of one, and joins neighbours that every view walks as one.
fn merge_dimensions(Expression { shape, code, reduce }: &mut Expression) {
    let in_code = code.iter_mut().filter_map(|instruction| match instruction {
        Instruction::Read(_, view) | Instruction::Position(view) | Instruction::Uniform(_, view) => Some(view),
        _ => None,
    });
    let mut views: Vec<&mut View> = in_code.chain(reduce.as_mut().map(|reduce| &mut reduce.into)).collect();
    let dims = &mut shape.dims;
    for axis in (0..dims.len()).rev() {
        let joins = axis + 1 < dims.len()
            && views.iter().all(|view| view.strides[axis] == view.strides[axis + 1] * dims[axis + 1]);
        if joins {
            dims[axis + 1] *= dims[axis];
        }
        if joins || dims[axis] == 1 {
            dims.remove(axis);
            views.iter_mut().for_each(|view| _ = view.strides.remove(axis));
        }
    }
}
