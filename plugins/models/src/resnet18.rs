use ddpipe_plugin::prelude::*;

use crate::{default_width, image_size, weights};

/// The pre-activation ResNet-18 for small images (He et al., 2016).
///
/// A 3×3 `stem` is followed by four stages of two blocks, with 1, 2, 4 and 8 times `width`
/// channels, then a global average and `fc`. Block `layerS.B` (S from 1, B from 0) has `bn1`,
/// `conv1`, `bn2` and `conv2`, and a 1×1 `shortcut` where it halves the image.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "width": 2 }]))]
pub struct Resnet18 {
    /// The channels of the first stage.
    #[serde(default = "default_width")]
    #[schemars(range(min = 1, max = 4096))]
    width: usize,
    /// A safetensors file of initial weights, in PyTorch's layouts.
    weights: Option<File>,
}

impl Model for Resnet18 {
    const NAME: &str = "resnet18";

    fn build(self, network: &mut Network, host: &dyn Host) -> Result<Tensor> {
        image_size(network, Self::NAME)?;
        let mut x = network.conv("stem", &network.input.clone(), self.width, 3, 1, false);
        for stage in 1..=4 {
            for index in 0..2 {
                let stride = if stage > 1 && index == 0 { 2 } else { 1 };
                x = block(network, &format!("layer{stage}.{index}"), &x, self.width << (stage - 1), stride);
            }
        }
        x.check()?;
        let pixels = x.dims()[1] * x.dims()[2];
        let output = network.linear("fc", &(x.sum_over([1, 2]) / pixels as f64), network.outputs(), true);
        network.about = vec![Self::NAME.to_owned(), format!("width {}", self.width)];
        weights::load(self.weights, network, host)?;
        Ok(output)
    }
}

fn block(network: &mut Network, name: &str, x: &Tensor, channels: usize, stride: usize) -> Tensor {
    let active = network.batch_norm(&format!("{name}.bn1"), x).relu();
    let y = network.conv(&format!("{name}.conv1"), &active, channels, 3, stride, false);
    let y = network.batch_norm(&format!("{name}.bn2"), &y).relu();
    let y = network.conv(&format!("{name}.conv2"), &y, channels, 3, 1, false);
    if stride == 1 { y + x } else { y + network.conv(&format!("{name}.shortcut"), &active, channels, 1, stride, false) }
}
