use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Binary, Op, Reduction, Shape, Unary};
use crate::{Error, Result};

/// A value that the host will compute. Cloning is cheap, and clones are equal.
///
/// Arithmetic works on tensors, references to them and `f64`, and broadcasts as NumPy's does.
#[derive(Clone)]
pub struct Tensor(Arc<Node>);

struct Node {
    op: Op,
    inputs: Vec<Tensor>,
    shape: Shape,
    fault: Option<String>,
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Tensor {}

impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Drop for Node {
    // The default would recurse as deep as the network.
    fn drop(&mut self) {
        while let Some(Tensor(input)) = self.inputs.pop() {
            if let Some(mut input) = Arc::into_inner(input) {
                self.inputs.append(&mut input.inputs);
            }
        }
    }
}

impl From<f64> for Tensor {
    fn from(value: f64) -> Self {
        Op::Constant(value).into()
    }
}

impl From<&Tensor> for Tensor {
    fn from(tensor: &Tensor) -> Self {
        tensor.clone()
    }
}

impl From<Op> for Tensor {
    fn from(op: Op) -> Self {
        Self::new(op, [])
    }
}

macro_rules! unary_methods {
    ($($method:ident: $op:ident),*) => {$(
        pub fn $method(&self) -> Self {
            self.then(Op::Unary(Unary::$op))
        }
    )*};
}

macro_rules! binary_methods {
    ($($method:ident: $op:ident),*) => {$(
        pub fn $method(&self, other: impl Into<Self>) -> Self {
            Self::new(Op::Binary(Binary::$op), [self.clone(), other.into()])
        }
    )*};
}

impl Tensor {
    pub fn new(op: Op, inputs: impl Into<Vec<Self>>) -> Self {
        let inputs: Vec<Self> = inputs.into();
        let inferred = match inputs.iter().find_map(|input| input.0.fault.clone()) {
            Some(fault) => Err(fault),
            None => op.shape(&inputs.iter().map(Self::shape).collect::<Vec<_>>()),
        };
        let fault = inferred.as_ref().err().cloned();
        Self(Arc::new(Node { op, inputs, shape: inferred.unwrap_or_default(), fault }))
    }

    pub fn op(&self) -> &Op {
        &self.0.op
    }

    pub fn inputs(&self) -> &[Self] {
        &self.0.inputs
    }

    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    pub fn dims(&self) -> &[usize] {
        &self.0.shape.dims
    }

    /// Reports the first shape error in what it is computed from.
    pub fn check(&self) -> Result<()> {
        self.0.fault.as_ref().map_or(Ok(()), |fault| Err(Error::input(fault)))
    }

    fn then(&self, op: Op) -> Self {
        Self::new(op, [self.clone()])
    }

    unary_methods!(abs: Abs, sign: Sign, sqrt: Sqrt, exp: Exp, log: Log, relu: Relu, tanh: Tanh, sigmoid: Sigmoid);
    binary_methods!(maximum: Maximum, less: Less, equal: Equal);

    pub fn square(&self) -> Self {
        self * self
    }

    pub fn minimum(&self, other: impl Into<Self>) -> Self {
        -(-self).maximum(-other.into())
    }

    /// `then` where this is not zero, else `otherwise`.
    pub fn select(&self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        Self::new(Op::Select, [self.clone(), then.into(), otherwise.into()])
    }

    /// This while training, and `evaluating` otherwise.
    pub fn if_training(&self, evaluating: &Self) -> Self {
        Self::new(Op::IfTraining, [self.clone(), evaluating.clone()])
    }

    pub fn detach(&self) -> Self {
        self.then(Op::Detach)
    }

    pub fn reshape(&self, dims: impl Into<Vec<usize>>) -> Self {
        let dims = dims.into();
        if dims == self.dims() { self.clone() } else { self.then(Op::Reshape(dims)) }
    }

    /// Scalars side by side, or a single zero if there are none.
    pub fn stack(scalars: &[Self]) -> Self {
        let which = Self::from(Op::Index { dims: vec![scalars.len().max(1)], axis: 0 });
        let places = scalars.iter().zip(0..);
        places.fold(0.0.into(), |rest: Self, (scalar, place)| which.equal(f64::from(place)).select(scalar, rest))
    }

    pub fn flatten(&self) -> Self {
        self.reshape([self.shape().elements()])
    }

    /// Sums over `axes`, which keep a size of one.
    pub fn sum_over(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        self.then(Op::Reduce { reduction: Reduction::Sum, axes: axes.into_iter().collect(), batch: false })
    }

    /// The largest over `axes`, which keep a size of one.
    pub fn max_over(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        self.then(Op::Reduce { reduction: Reduction::Max, axes: axes.into_iter().collect(), batch: false })
    }

    /// The sum of its elements: of each example's, if it is batched.
    pub fn sum(&self) -> Self {
        self.sum_over(0..self.dims().len()).reshape([])
    }

    pub fn mean(&self) -> Self {
        self.sum() / self.shape().elements() as f64
    }

    pub fn batch_sum(&self) -> Self {
        self.then(Op::Reduce { reduction: Reduction::Sum, axes: Vec::new(), batch: true })
    }

    pub fn batch_mean(&self) -> Self {
        self.batch_sum() / Self::from(Op::BatchSize)
    }

    pub fn conv(&self, weight: &Self, bias: Option<&Self>, stride: usize, padding: usize) -> Self {
        Self::new(Op::Conv { stride, padding }, [self, weight].into_iter().chain(bias).cloned().collect::<Vec<_>>())
    }

    /// Flattens, then multiplies by an `[outputs, inputs]` weight.
    pub fn linear(&self, weight: &Self, bias: Option<&Self>) -> Self {
        let weight = weight.reshape([weight.dims(), &[1, 1]].concat());
        self.reshape([self.shape().elements(), 1, 1]).conv(&weight, bias, 1, 0).flatten()
    }

    pub fn max_pool(&self, window: [usize; 2]) -> Self {
        self.then(Op::MaxPool { window })
    }

    /// `roots` and all that they are computed from, each after its inputs.
    pub fn in_order<'a>(roots: impl IntoIterator<Item = &'a Self>) -> Vec<&'a Self> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        for root in roots {
            let mut stack = vec![(root, false)];
            while let Some((tensor, expanded)) = stack.pop() {
                if expanded {
                    order.push(tensor);
                } else if seen.insert(Arc::as_ptr(&tensor.0)) {
                    stack.push((tensor, true));
                    stack.extend(tensor.inputs().iter().rev().map(|input| (input, false)));
                }
            }
        }
        order
    }

    /// Copies the graph under `roots`, and returns the new roots. `change` is given each tensor
    /// and its copy with rewritten inputs, and returns what takes its place.
    pub fn rewrite(roots: &[Self], mut change: impl FnMut(&Self, Self) -> Self) -> Vec<Self> {
        let mut copies: HashMap<&Self, Self> = HashMap::new();
        for tensor in Self::in_order(roots) {
            let inputs: Vec<Self> = tensor.inputs().iter().map(|input| copies[input].clone()).collect();
            let copy = if inputs == tensor.inputs() { tensor.clone() } else { Self::new(tensor.op().clone(), inputs) };
            copies.insert(tensor, change(tensor, copy));
        }
        roots.iter().map(|root| copies[root].clone()).collect()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $op:ident),*) => {$(
        impl<T: Into<Tensor>> std::ops::$trait<T> for Tensor {
            type Output = Tensor;
            fn $method(self, other: T) -> Tensor {
                Tensor::new(Op::Binary(Binary::$op), [self, other.into()])
            }
        }

        impl<T: Into<Tensor>> std::ops::$trait<T> for &Tensor {
            type Output = Tensor;
            fn $method(self, other: T) -> Tensor {
                self.clone().$method(other)
            }
        }

        impl std::ops::$trait<Tensor> for f64 {
            type Output = Tensor;
            fn $method(self, other: Tensor) -> Tensor {
                Tensor::from(self).$method(other)
            }
        }

        impl std::ops::$trait<&Tensor> for f64 {
            type Output = Tensor;
            fn $method(self, other: &Tensor) -> Tensor {
                Tensor::from(self).$method(other)
            }
        }
    )*};
}

operators!(Add add: Add, Sub sub: Subtract, Mul mul: Multiply, Div div: Divide);

impl std::ops::Neg for &Tensor {
    type Output = Tensor;
    fn neg(self) -> Tensor {
        self.then(Op::Unary(Unary::Negate))
    }
}

impl std::ops::Neg for Tensor {
    type Output = Tensor;
    fn neg(self) -> Tensor {
        -&self
    }
}
