use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Op, Shape, Tensor, Unary};
use crate::Result;
use crate::keys::Patterns;
use crate::value::Array;

/// How a parameter starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Init {
    Constant(f64),
    /// Between minus and plus this bound.
    Uniform(f64),
    /// With mean zero and this deviation.
    Normal(f64),
    Values(Array),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub dims: Vec<usize>,
    pub init: Init,
    /// False for running statistics.
    pub trainable: bool,
}

impl Parameter {
    pub fn tensor(&self) -> Tensor {
        Op::Parameter { name: self.name.clone(), dims: self.dims.clone() }.into()
    }
}

/// A model, with what regularisers have added to it.
#[derive(Clone)]
pub struct Network {
    pub parameters: Vec<Parameter>,
    pub input: Tensor,
    pub output: Tensor,
    /// What training compares the output with. Evaluation uses the data's own targets.
    pub targets: Tensor,
    /// Whether the targets are numbers, and not one-hot labels.
    pub regression: bool,
    /// Scalars that are added to the training loss.
    pub penalties: Vec<Tensor>,
    /// Parameters, each with a value to give it after the optimiser's step. They apply in
    /// order, and each sees the parameters as the one before left them.
    pub updates: Vec<(Tensor, Tensor)>,
    /// Parameters, each with a scalar strength. Just before the optimiser's step, and after the
    /// gradient is taken, the parameter is multiplied by 1 − its rate · strength.
    pub decays: Vec<(Tensor, Tensor)>,
    /// See [`Table::about`](crate::value::Table::about).
    pub about: Vec<String>,
}

impl Network {
    /// A network with no layers yet.
    pub fn new(input: &[usize], outputs: usize) -> Self {
        let targets = Tensor::from(Op::Targets(Shape::batched([outputs])));
        Self {
            parameters: Vec::new(),
            input: Op::Input(Shape::batched(input)).into(),
            output: targets.clone(),
            targets,
            regression: false,
            penalties: Vec::new(),
            updates: Vec::new(),
            decays: Vec::new(),
            about: Vec::new(),
        }
    }

    /// The number of classes, or of regression targets.
    pub fn outputs(&self) -> usize {
        self.targets.shape().elements()
    }

    pub fn parameter(&mut self, name: impl Into<String>, dims: impl Into<Vec<usize>>, init: Init) -> Tensor {
        self.add(Parameter { name: name.into(), dims: dims.into(), init, trainable: true })
    }

    fn add(&mut self, parameter: Parameter) -> Tensor {
        let tensor = parameter.tensor();
        self.parameters.push(parameter);
        tensor
    }

    /// Its parameters, less the running statistics.
    pub fn trainable_parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.trainable)
    }

    /// The trainable parameters that match.
    pub fn trainable(&self, patterns: &Patterns) -> Result<Vec<Tensor>> {
        let names: Vec<&str> = self.trainable_parameters().map(|parameter| parameter.name.as_str()).collect();
        let chosen: HashSet<&str> = patterns.select(&names)?.into_iter().collect();
        Ok(self
            .trainable_parameters()
            .filter(|parameter| chosen.contains(parameter.name.as_str()))
            .map(Parameter::tensor)
            .collect())
    }

    /// `name.weight` and `name.bias`, initialised as PyTorch's layers are.
    fn weight_and_bias(&mut self, name: &str, dims: &[usize], bias: bool) -> (Tensor, Option<Tensor>) {
        let init = Init::Uniform(1.0 / (Shape::single(&dims[1..]).elements() as f64).sqrt());
        let weight = self.parameter(format!("{name}.weight"), dims, init.clone());
        (weight, bias.then(|| self.parameter(format!("{name}.bias"), [dims[0]], init)))
    }

    /// PyTorch's `Linear`, on the flattened input.
    pub fn linear(&mut self, name: &str, x: &Tensor, outputs: usize, bias: bool) -> Tensor {
        let (weight, bias) = self.weight_and_bias(name, &[outputs, x.shape().elements()], bias);
        x.linear(&weight, bias.as_ref())
    }

    /// PyTorch's `Conv2d`, with a square kernel and a padding of half its size.
    pub fn conv(
        &mut self,
        name: &str,
        x: &Tensor,
        channels: usize,
        kernel: usize,
        stride: usize,
        bias: bool,
    ) -> Tensor {
        let (weight, bias) = self.weight_and_bias(name, &[channels, channels_of(x), kernel, kernel], bias);
        x.conv(&weight, bias.as_ref(), stride, kernel / 2)
    }

    /// PyTorch's `BatchNorm1d` or `BatchNorm2d`, with its defaults.
    pub fn batch_norm(&mut self, name: &str, x: &Tensor) -> Tensor {
        let parts =
            [("weight", 1.0, true), ("bias", 0.0, true), ("running_mean", 0.0, false), ("running_var", 1.0, false)];
        let parameters = parts.map(|(part, start, trainable)| {
            let name = format!("{name}.{part}");
            self.add(Parameter { name, dims: vec![channels_of(x)], init: Init::Constant(start), trainable })
        });
        Tensor::new(Op::BatchNorm { momentum: 0.1, epsilon: 1e-5 }, [std::slice::from_ref(x), &parameters].concat())
    }

    /// The results of the model's activation functions, from input to output.
    pub fn activations(&self) -> Vec<Tensor> {
        let is_activation = |tensor: &&Tensor| {
            tensor.shape().batched && matches!(tensor.op(), Op::Unary(Unary::Relu | Unary::Tanh | Unary::Sigmoid))
        };
        Tensor::in_order([&self.output]).into_iter().filter(is_activation).cloned().collect()
    }

    /// Passes each of `tensors` through `change` on its way to whatever reads it.
    pub fn insert_after(&mut self, tensors: &[Tensor], mut change: impl FnMut(&Tensor) -> Tensor) {
        let chosen: HashSet<&Tensor> = tensors.iter().collect();
        self.rewrite(|tensor, copy| if chosen.contains(tensor) { change(&copy) } else { copy });
    }

    /// Applies [`Tensor::rewrite`] to all that the network computes.
    pub fn rewrite(&mut self, change: impl FnMut(&Tensor, Tensor) -> Tensor) {
        let mut roots: Vec<&mut Tensor> = [&mut self.output, &mut self.targets]
            .into_iter()
            .chain(&mut self.penalties)
            .chain(self.updates.iter_mut().chain(&mut self.decays).map(|(_, value)| value))
            .collect();
        let old: Vec<Tensor> = roots.iter().map(|root| (**root).clone()).collect();
        let new = Tensor::rewrite(&old, change);
        roots.iter_mut().zip(new).for_each(|(root, new)| **root = new);
    }
}

fn channels_of(x: &Tensor) -> usize {
    x.dims().first().copied().unwrap_or(1)
}
