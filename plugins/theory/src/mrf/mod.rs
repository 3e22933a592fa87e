//! The multiple random feature model of Meng, Yao and Cao (2024).

mod activation;
mod asymptotic;
mod exact_risk;
mod features;
mod quadrature;
mod simulation;

pub use asymptotic::MrfTheory;
use ddpipe_plugin::prelude::*;
pub use simulation::MrfSimulation;

use self::activation::Block;

/// The keys that the theory and the simulation have in common.
#[derive(Deserialize, JsonSchema)]
struct Setting {
    /// n/d: training examples per input dimension.
    #[schemars(range(min = 1e-6, max = 1e12))]
    samples_over_dim: f64,
    /// N/n: features per training example, over all blocks.
    #[schemars(range(min = 0, max = 1e12))]
    features_over_samples: Along,
    /// |β|, the norm of the true linear function.
    #[serde(default = "one")]
    #[schemars(range(min = 0, max = 1e30))]
    signal: f64,
    /// τ, the standard deviation of the labels' noise.
    #[serde(default)]
    #[schemars(range(min = 0, max = 1e30))]
    noise: f64,
    /// F0, a constant added to every label.
    #[serde(default)]
    #[schemars(range(min = -1e30, max = 1e30))]
    offset: f64,
    /// The kinds of feature. Each is output_scale × activation(input_scale × x).
    #[schemars(length(min = 1, max = 64))]
    blocks: Vec<Block>,
}

fn one() -> f64 {
    1.0
}

impl Setting {
    /// Each block's fraction of the features. Reports whatever is wrong with the blocks.
    fn fractions(&self) -> Result<Vec<f64>> {
        for (index, block) in self.blocks.iter().enumerate() {
            block.check().map_err(|error| error.at(index).at("blocks"))?;
        }
        let total: f64 = self.blocks.iter().map(|block| block.share).sum();
        if total == 0.0 {
            return Err(Error::input("every block's `share` is 0").at("blocks"));
        }
        Ok(self.blocks.iter().map(|block| block.share / total).collect())
    }

    /// The theory and the simulation have the same title, so that an overlay keeps it.
    fn table(&self) -> Table {
        let blocks: Vec<String> = self.blocks.iter().map(Block::to_string).collect();
        crate::rows::titled(&["random features".to_owned(), blocks.join(" + ")])
    }
}
