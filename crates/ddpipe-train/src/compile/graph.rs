//! The operations that the host adds to the tensor language.

use ddpipe_plugin::graph::{Op, Shape, Tensor};

use crate::backend::{BufferId, Kernel};

#[derive(Clone)]
pub enum HostOp {
    /// A buffer that lasts from one step to the next.
    State(BufferId),
    Scalar(usize),
    Uniform {
        stream: u32,
    },
    Kernel(Kernel),
    /// One row of a `[rows, n]` tensor, without copying.
    Row(usize),
    /// Its input, broadcast.
    Expand,
}

/// What a state holds before the first step.
#[derive(Clone)]
pub enum Start {
    /// The initial values of these parameters, one after another.
    Parameters(Vec<usize>),
    Zeros,
    /// The scales and offsets that normalise the inputs.
    Affine,
    /// Nothing: it is written before it is read.
    Unset,
}

pub struct State {
    pub shape: Shape,
    pub start: Start,
}

/// The table behind [`Op::Host`]. States take the first buffers of a plan.
#[derive(Default)]
pub struct Graph {
    ops: Vec<HostOp>,
    pub states: Vec<State>,
}

impl Graph {
    pub fn add(&mut self, op: HostOp, inputs: impl Into<Vec<Tensor>>, shape: Shape) -> Tensor {
        self.ops.push(op);
        Tensor::new(Op::Host { index: self.ops.len() - 1, shape }, inputs)
    }

    pub fn host_op(&self, tensor: &Tensor) -> Option<&HostOp> {
        match tensor.op() {
            Op::Host { index, .. } => Some(&self.ops[*index]),
            _ => None,
        }
    }

    pub fn kernel_of(&self, tensor: &Tensor) -> Option<&Kernel> {
        match self.host_op(tensor)? {
            HostOp::Kernel(kernel) => Some(kernel),
            _ => None,
        }
    }

    pub fn kernel(&mut self, kernel: Kernel, inputs: impl Into<Vec<Tensor>>, shape: &Shape) -> Tensor {
        self.add(HostOp::Kernel(kernel), inputs, shape.clone())
    }

    pub fn state(&mut self, shape: Shape, start: Start) -> (BufferId, Tensor) {
        let buffer = self.states.len();
        self.states.push(State { shape: shape.clone(), start });
        (buffer, self.add(HostOp::State(buffer), [], shape))
    }

    pub fn scalar(&mut self, slot: usize) -> Tensor {
        self.add(HostOp::Scalar(slot), [], Shape::default())
    }

    pub fn row(&mut self, tensor: &Tensor, row: usize) -> Tensor {
        self.add(HostOp::Row(row), [tensor.clone()], Shape::single(&tensor.dims()[1..]))
    }

    pub fn expand(&mut self, tensor: Tensor, shape: &Shape) -> Tensor {
        if tensor.shape() == shape { tensor } else { self.add(HostOp::Expand, [tensor], shape.clone()) }
    }
}

/// Each element's position along `axis`.
pub fn index(dims: impl Into<Vec<usize>>, axis: usize) -> Tensor {
    Op::Index { dims: dims.into(), axis }.into()
}
