//! Nodes that reach the parts of the tensor language that no shipped plugin does.

use ddpipe_plugin::graph::Op;
use ddpipe_plugin::prelude::*;

use crate::max_norm::MaxNorm;
use crate::wgsl::AnyKernel;

ddpipe_plugin::plugin!(
    model Stack,
    model NormOnly,
    regulariser AnyKernel,
    regulariser EveryEffect,
    regulariser MaxNorm,
    stopper StopAt,
);

/// The counterpart of `Stack` in `reference/operations.py`.
#[derive(Deserialize, JsonSchema)]
struct Stack {
    layers: Vec<Layer>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Layer {
    Conv { channels: usize, kernel: [usize; 2], stride: usize, padding: usize, bias: bool },
    Linear(usize),
    BatchNorm,
    MaxPool([usize; 2]),
    Mean(Vec<usize>),
    Max(Vec<usize>),
    Residual(Vec<Layer>),
    Tie,
    Centre,
    NormalisedWeight,
    ManyOperands,
    Relu,
    Tanh,
    Sigmoid,
    Abs,
    Exp,
    Log,
    Sqrt,
    Negate,
    Subtract,
    Divide,
    Maximum,
    Minimum,
    Select,
}

fn parameter(network: &mut Network, dims: &[usize]) -> Tensor {
    let count = network.parameters.iter().filter(|parameter| parameter.trainable).count();
    network.parameter(format!("p{count}"), dims, Init::Uniform(1.0))
}

fn apply(layers: &[Layer], network: &mut Network, x: &Tensor) -> Tensor {
    layers.iter().fold(x.clone(), |x, layer| layer.apply(network, &x))
}

impl Layer {
    fn apply(&self, network: &mut Network, x: &Tensor) -> Tensor {
        let dims = x.dims();
        let mut new = |dims: &[usize]| parameter(network, dims);
        match self {
            &Self::Conv { channels, kernel, stride, padding, bias } => x.conv(
                &new(&[channels, dims[0], kernel[0], kernel[1]]),
                bias.then(|| new(&[channels])).as_ref(),
                stride,
                padding,
            ),
            &Self::Linear(outputs) => x.linear(&new(&[outputs, x.shape().elements()]), Some(&new(&[outputs]))),
            Self::BatchNorm => {
                let mut inputs = vec![x.clone(), new(&dims[..1]), new(&dims[..1])];
                let usual = network.batch_norm("bn", x);
                network.parameters.retain(|parameter| !["bn.weight", "bn.bias"].contains(&parameter.name.as_str()));
                inputs.extend_from_slice(&usual.inputs()[3..]);
                Tensor::new(usual.op().clone(), inputs)
            }
            &Self::MaxPool(window) => x.max_pool(window),
            Self::Mean(axes) => x.sum_over(axes.clone()) / axes.iter().map(|&axis| dims[axis] as f64).product::<f64>(),
            Self::Max(axes) => x.max_over(axes.clone()),
            Self::Residual(layers) => x + apply(layers, network, x),
            Self::Tie => x - x.detach() + x.sign(),
            Self::Centre => x - x.batch_mean(),
            Self::NormalisedWeight => {
                let weight = new(dims);
                x * &weight / weight.square().sum_over([0, 2]).sqrt() * weight.max_over([2])
            }
            Self::ManyOperands => (0..9).fold(x.clone(), |x, _| x * new(dims) + new(dims)),
            Self::Relu => x.relu(),
            Self::Tanh => x.tanh(),
            Self::Sigmoid => x.sigmoid(),
            Self::Abs => x.abs(),
            Self::Exp => x.exp(),
            Self::Log => (x.square() + 0.5).log(),
            Self::Sqrt => (x.square() + 0.5).sqrt(),
            Self::Negate => -x,
            Self::Subtract => x - new(&[dims[1], 1]),
            Self::Divide => x / (new(&[dims[2]]) + 2.0),
            Self::Maximum => x.maximum(new(&[dims[1], 1])),
            Self::Minimum => x.minimum(new(&[dims[1], 1])),
            Self::Select => x.less(0.25).select(x.square(), new(&[dims[0], 1, 1])),
        }
    }
}

impl Model for Stack {
    const NAME: &str = "stack";

    fn build(self, network: &mut Network, _: &dyn Host) -> Result<Tensor> {
        let input = network.input.clone();
        let x = &input * parameter(network, input.dims()) + parameter(network, input.dims());
        Ok(apply(&self.layers, network, &x).flatten())
    }
}

/// Penalties on activations, initial values and pairs of parameters, and updates that chain.
#[derive(Deserialize, JsonSchema)]
struct EveryEffect {}

impl Regulariser for EveryEffect {
    const NAME: &str = "every_effect";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let [weight1, bias1, weight2, bias2] = [0, 1, 2, 3].map(|place| network.parameters[place].tensor());
        let start = Tensor::from(Op::Initial { name: "fc2.weight".to_owned(), dims: weight2.dims().to_vec() });
        let activity = network.activations()[0].sum().batch_mean();
        network.penalties.extend([0.1 * activity, (weight2 - start).square().sum(), 0.2 * bias1.sum() * bias2.sum()]);
        let clipped = &weight1 * (0.5 / weight1.square().sum_over([1]).sqrt()).minimum(1.0);
        network.updates.extend([(weight1.clone(), clipped), (bias2.clone(), bias2 + 0.01 * weight1.sum())]);
        Ok(())
    }
}

/// Stops at a row, and reports the one before.
#[derive(Deserialize, JsonSchema)]
struct StopAt {
    row: usize,
}

impl Stopper for StopAt {
    const NAME: &str = "stop_at";

    fn judge(self, history: &Table) -> Result<Verdict> {
        assert!(history.column("test_error").is_err(), "a stopper saw test data");
        Ok(Verdict { stop: (history.rows() > self.row).then_some(self.row), report: history.rows().min(self.row) - 1 })
    }
}

#[derive(Deserialize, JsonSchema)]
struct NormOnly {}

impl Model for NormOnly {
    const NAME: &str = "norm_only";

    fn build(self, network: &mut Network, _: &dyn Host) -> Result<Tensor> {
        Ok(network.batch_norm("bn", &network.input.clone()).flatten())
    }
}
