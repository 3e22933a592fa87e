//! Network architectures, initialised as PyTorch's layers are.

mod cnn5;
mod layers;
mod mlp;
mod resnet18;
mod save_weights;
mod weights;

use ddpipe_plugin::prelude::*;

ddpipe_plugin::bundled_plugin!(
    model cnn5::Cnn5,
    model mlp::Mlp,
    model resnet18::Resnet18,
    model layers::Layers,
    node save_weights::SaveWeights,
);

/// The height and width of a network's input.
fn image_size(network: &Network, model: &str) -> Result<[usize; 2]> {
    match *network.input.dims() {
        [_, height, width] => Ok([height, width]),
        ref dims => Err(Error::input(format!("`{model}` takes images, but an input has shape {dims:?}; try `mlp`"))),
    }
}

fn default_width() -> usize {
    64
}
