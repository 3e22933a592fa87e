//! The layers, as users write them.

use ddpipe_plugin::prelude::*;

use crate::mlp::yes;

/// Two levels, since a schema can't refer to itself.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Entry {
    Layer(Layer),
    Block(Block),
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Block {
    /// Adds the results of `layers` and of `shortcut`. Neither may hold another residual block.
    Residual {
        /// The main path.
        #[schemars(length(min = 1, max = 1000))]
        layers: Vec<Layer>,
        /// The other path. By default, it passes the input on unchanged.
        #[serde(default)]
        #[schemars(length(max = 1000))]
        shortcut: Vec<Layer>,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Layer {
    /// `Conv2d`.
    Conv(Conv),
    /// `Linear`, on the flattened input.
    Linear {
        /// By default, as many as the data has classes or targets.
        #[schemars(range(min = 1))]
        outputs: Option<usize>,
        #[serde(default = "yes")]
        bias: bool,
        name: Option<String>,
    },
    /// `BatchNorm2d` or `BatchNorm1d`, with PyTorch's defaults.
    BatchNorm {
        name: Option<String>,
    },
    Relu,
    Tanh,
    Sigmoid,
    /// `MaxPool2d`.
    MaxPool(Window),
    /// `AvgPool2d`.
    AveragePool(Window),
    /// Each channel's largest value.
    GlobalMaxPool,
    /// Each channel's mean.
    GlobalAveragePool,
    Flatten,
    /// `Dropout`.
    Dropout {
        /// The probability of dropping a value.
        #[schemars(range(min = 0), extend("exclusiveMaximum" = 1))]
        rate: f64,
    },
}

#[derive(Deserialize, JsonSchema)]
pub struct Conv {
    #[schemars(range(min = 1))]
    pub channels: usize,
    #[serde(default = "count::<3>")]
    #[schemars(range(min = 1, max = 31))]
    pub kernel: usize,
    #[serde(default = "count::<1>")]
    #[schemars(range(min = 1, max = 31))]
    pub stride: usize,
    /// Less than `kernel`. By default half of it, rounded down, where PyTorch's default is 0.
    pub padding: Option<usize>,
    #[serde(default = "yes")]
    pub bias: bool,
    pub name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Window {
    /// The window's side and stride. Rows and columns left over are dropped.
    #[serde(default = "count::<2>")]
    #[schemars(range(min = 1))]
    pub size: usize,
}

fn count<const N: usize>() -> usize {
    N
}
