use ddpipe_plugin::prelude::*;

use crate::weights;

/// A fully connected network on the flattened input. Its layers are `fc1`, `fc2` and so on.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "hidden": [32, 16] }, { "hidden": [32], "activation": "tanh", "bias": false }]))]
pub struct Mlp {
    /// The width of each hidden layer. With none, the model is linear.
    #[schemars(length(max = 1000), inner(range(min = 1)))]
    hidden: Vec<usize>,
    /// What follows each hidden layer.
    #[serde(default)]
    #[schemars(extend("default" = "relu"))]
    activation: Activation,
    /// Whether the layers have biases.
    #[serde(default = "yes")]
    bias: bool,
    /// How the first layer's weights are drawn. The others' are always uniform.
    #[serde(default)]
    #[schemars(extend("default" = "uniform"))]
    first_layer: Distribution,
    /// A safetensors file of initial weights, in PyTorch's layouts.
    weights: Option<File>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Activation {
    #[default]
    Relu,
    Tanh,
    Sigmoid,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Distribution {
    /// PyTorch's: within ±1/√inputs.
    #[default]
    Uniform,
    /// With the same variance, 1/(3 · inputs).
    Normal,
}

pub fn yes() -> bool {
    true
}

impl Model for Mlp {
    const NAME: &str = "mlp";

    fn build(self, network: &mut Network, host: &dyn Host) -> Result<Tensor> {
        let mut x = network.input.clone();
        for (&width, layer) in self.hidden.iter().zip(1..) {
            x = network.linear(&format!("fc{layer}"), &x, width, self.bias);
            x = match self.activation {
                Activation::Relu => x.relu(),
                Activation::Tanh => x.tanh(),
                Activation::Sigmoid => x.sigmoid(),
            };
        }
        let output = network.linear(&format!("fc{}", self.hidden.len() + 1), &x, network.outputs(), self.bias);
        if let Distribution::Normal = self.first_layer {
            network.parameters[0].init = Init::Normal((3.0 * network.input.shape().elements() as f64).sqrt().recip());
        }
        let widths: Vec<String> = self.hidden.iter().map(usize::to_string).collect();
        network.about = match widths.len() {
            0 => vec!["linear model".to_owned()],
            _ => vec![Self::NAME.to_owned(), format!("{} hidden units", widths.join(" + "))],
        };
        weights::load(self.weights, network, host)?;
        Ok(output)
    }
}
