mod keys;

use std::collections::{HashMap, HashSet};

use ddpipe_plugin::graph::Op;
use ddpipe_plugin::prelude::*;

use self::keys::{Block, Conv, Entry, Layer, Window};
use crate::weights;

/// Your own network, as a list of layers that act and start as PyTorch's do.
///
/// A layer without a `name` is numbered within its kind, from 1: `conv1`, `bn1`, `fc1`. Its
/// parameters are `<name>.weight` and `<name>.bias`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "layers": [
    { "kind": "conv", "channels": 4 }, { "kind": "sigmoid" }, { "kind": "average_pool" }, { "kind": "linear" },
] }]))]
pub struct Layers {
    /// From input to output. The last gives a value for each class or target.
    #[schemars(length(min = 1, max = 1000))]
    layers: Vec<Entry>,
    /// What figures call the network.
    title: Option<String>,
    /// A safetensors file of initial weights, in PyTorch's layouts.
    weights: Option<File>,
}

impl Model for Layers {
    const NAME: &str = "layers";

    fn build(self, network: &mut Network, host: &dyn Host) -> Result<Tensor> {
        let input = network.input.clone();
        let mut builder = Builder { network, counts: HashMap::new(), names: HashSet::new() };
        let output = builder.chain("layers", &self.layers, &input, Builder::entry)?.flatten();
        let (given, needed) = (output.shape().elements(), network.outputs());
        if given != needed {
            let message = format!(
                "the last layer gives {given} values, but the data needs {needed}; \
                 end with {{ kind = \"linear\" }}"
            );
            return Err(Error::input(message).at(self.layers.len().saturating_sub(1)).at("layers"));
        }
        network.about.extend(self.title);
        weights::load(self.weights, network, host)?;
        Ok(output)
    }
}

struct Builder<'a> {
    network: &'a mut Network,
    /// How many layers there are of each kind that has parameters.
    counts: HashMap<&'static str, usize>,
    names: HashSet<String>,
}

impl Builder<'_> {
    /// Applies the list under `key` in order. An error names the layer at fault.
    fn chain<T>(
        &mut self,
        key: &str,
        layers: &[T],
        input: &Tensor,
        apply: impl Fn(&mut Self, &T, &Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        layers.iter().enumerate().try_fold(input.clone(), |x, (place, layer)| {
            apply(self, layer, &x).and_then(|y| y.check().map(|()| y)).map_err(|error| {
                let message = format!("layer {} of `{key}`: {error}", place + 1);
                Error { message, ..error }.at(place).at(key)
            })
        })
    }

    fn entry(&mut self, entry: &Entry, x: &Tensor) -> Result<Tensor> {
        match entry {
            Entry::Layer(layer) => self.layer(layer, x),
            Entry::Block(Block::Residual { layers, shortcut }) => {
                let main = self.chain("layers", layers, x, Self::layer)?;
                let other = self.chain("shortcut", shortcut, x, Self::layer)?;
                if main.dims() != other.dims() {
                    return Err(Error::input(format!(
                        "the residual block's `layers` give {:?}, but its `shortcut` gives {:?}",
                        main.dims(),
                        other.dims()
                    )));
                }
                Ok(main + other)
            }
        }
    }

    fn layer(&mut self, layer: &Layer, x: &Tensor) -> Result<Tensor> {
        Ok(match layer {
            Layer::Conv(conv) => self.conv(conv, x)?,
            Layer::Linear { outputs, bias, name } => {
                let name = self.name("fc", name)?;
                self.network.linear(&name, x, outputs.unwrap_or(self.network.outputs()), *bias)
            }
            Layer::BatchNorm { name } => {
                let name = self.name("bn", name)?;
                self.network.batch_norm(&name, x)
            }
            Layer::Relu => x.relu(),
            Layer::Tanh => x.tanh(),
            Layer::Sigmoid => x.sigmoid(),
            &Layer::MaxPool(Window { size }) => {
                image(x, "max_pool", size)?;
                x.max_pool([size, size])
            }
            &Layer::AveragePool(Window { size }) => average_pool(x, image(x, "average_pool", size)?, size),
            Layer::GlobalMaxPool => {
                let [_, height, width] = image(x, "global_max_pool", 1)?;
                x.max_pool([height, width]).flatten()
            }
            Layer::GlobalAveragePool => {
                let [_, height, width] = image(x, "global_average_pool", 1)?;
                (x.sum_over([1, 2]) / (height * width) as f64).flatten()
            }
            Layer::Flatten => x.flatten(),
            Layer::Dropout { rate } => x.dropout(*rate),
        })
    }

    fn conv(&mut self, conv: &Conv, x: &Tensor) -> Result<Tensor> {
        let &Conv { channels, kernel, stride, bias, .. } = conv;
        let padding = conv.padding.unwrap_or(kernel / 2);
        if padding >= kernel {
            let message = format!("the padding must be less than the kernel's size, {kernel}");
            return Err(Error::input(message).at("padding"));
        }
        image(x, "conv", kernel.saturating_sub(2 * padding))?;
        let name = self.name("conv", &conv.name)?;
        let padded_by_half = self.network.conv(&name, x, channels, kernel, stride, bias);
        Ok(Tensor::new(Op::Conv { stride, padding }, padded_by_half.inputs()))
    }

    fn name(&mut self, stem: &'static str, given: &Option<String>) -> Result<String> {
        let count = self.counts.entry(stem).or_default();
        *count += 1;
        let name = given.clone().unwrap_or_else(|| format!("{stem}{count}"));
        if !self.names.insert(name.clone()) {
            return Err(Error::input(format!("an earlier layer is named `{name}` too")));
        }
        Ok(name)
    }
}

/// The dimensions of the input of a layer that takes images of at least `side`×`side`.
fn image(x: &Tensor, kind: &str, side: usize) -> Result<[usize; 3]> {
    match *x.dims() {
        [channels, height, width] if height.min(width) >= side => Ok([channels, height, width]),
        [_, height, width] => Err(Error::input(format!(
            "this `{kind}` needs images of at least {side}×{side}, but gets {height}×{width}"
        ))),
        ref dims => Err(Error::input(format!("`{kind}` takes images, but its input has shape {dims:?}"))),
    }
}

fn average_pool(x: &Tensor, [channels, height, width]: [usize; 3], size: usize) -> Tensor {
    let (rows, columns) = (height / size, width / size);
    let sums = if height.is_multiple_of(size) && width.is_multiple_of(size) {
        x.reshape([channels * rows, size, columns, size]).sum_over([1, 3])
    } else {
        // Only a convolution can drop what is left over.
        let index = |axis| Tensor::from(Op::Index { dims: vec![channels, channels, size, size], axis });
        x.conv(&index(0).equal(index(1)), None, size, 0)
    };
    sums.reshape([channels, rows, columns]) / (size * size) as f64
}
