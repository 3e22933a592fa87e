use ddpipe_plugin::prelude::*;

use crate::{default_width, image_size, weights};

/// The five-layer convolutional network of Nakkiran et al.
///
/// Four blocks of 3×3 convolution, batch norm and ReLU have 1, 2, 4 and 8 times `width` channels.
/// The last three end in 2×2 max-pooling. A global max-pool and a linear layer follow. The layers
/// are `conv1`…`conv4`, `bn1`…`bn4` and `fc`, each with `.weight` and `.bias`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "width": 4 }]))]
pub struct Cnn5 {
    /// The channels of the first block.
    #[serde(default = "default_width")]
    #[schemars(range(min = 1, max = 4096))]
    width: usize,
    /// A safetensors file of initial weights, in PyTorch's layouts.
    weights: Option<File>,
}

impl Model for Cnn5 {
    const NAME: &str = "cnn5";

    fn build(self, network: &mut Network, host: &dyn Host) -> Result<Tensor> {
        let [height, width] = image_size(network, Self::NAME)?;
        if height.min(width) < 8 {
            return Err(Error::input(format!("`cnn5` needs images of at least 8×8, but these are {height}×{width}")));
        }
        let mut x = network.input.clone();
        for block in 1..=4 {
            x = network.conv(&format!("conv{block}"), &x, self.width << (block - 1), 3, 1, true);
            x = network.batch_norm(&format!("bn{block}"), &x).relu();
            if block > 1 {
                x = x.max_pool([2, 2]);
            }
        }
        let output = network.linear("fc", &x.max_pool([height / 8, width / 8]), network.outputs(), true);
        network.about = vec![Self::NAME.to_owned(), format!("width {}", self.width)];
        weights::load(self.weights, network, host)?;
        Ok(output)
    }
}
