use ddpipe_plugin::prelude::*;
use serde::Serialize;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Optimiser {
    /// PyTorch's SGD: v ← momentum · v + gradient, then θ ← θ − rate · v.
    Sgd {
        /// The step size, before the schedule.
        #[schemars(range(min = 0))]
        rate: f64,
        /// The share of the last step's direction that is kept.
        #[serde(default)]
        #[schemars(range(min = 0, max = 1))]
        momentum: f64,
        /// Other step sizes for some parameters. The last entry that matches counts.
        #[serde(default)]
        rates: Vec<OwnRate>,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnRate {
    /// The parameters, such as `"fc1.*"`.
    parameters: Patterns,
    /// Their step size, before the schedule.
    #[schemars(range(min = 0))]
    rate: f64,
}

/// An optimiser's update, less the numbers in which a group's members may differ.
#[derive(Clone, Copy, Serialize)]
pub enum Rule {
    Plain,
    Momentum,
}

impl Optimiser {
    pub fn rule(&self) -> Rule {
        match *self {
            Self::Sgd { momentum: 0.0, .. } => Rule::Plain,
            Self::Sgd { .. } => Rule::Momentum,
        }
    }

    /// The step size that regularisers read, and the momentum.
    pub fn rate_and_momentum(&self) -> (f64, f64) {
        let Self::Sgd { rate, momentum, .. } = *self;
        (rate, momentum)
    }

    /// The step size of each trainable parameter.
    pub fn rates(&self, network: &Network) -> Result<Vec<f64>> {
        let Self::Sgd { rate, rates: own, .. } = self;
        let trainable = network.parameters.iter().filter(|parameter| parameter.trainable);
        let names: Vec<&str> = trainable.map(|parameter| parameter.name.as_str()).collect();
        let mut rates = vec![*rate; names.len()];
        for (place, own) in own.iter().enumerate() {
            let chosen = own
                .parameters
                .select(&names)
                .map_err(|error| error.at(format!("rates.{place}.parameters")))?;
            names
                .iter()
                .zip(&mut rates)
                .filter(|(name, _)| chosen.contains(name))
                .for_each(|(_, rate)| *rate = own.rate);
        }
        Ok(rates)
    }
}

impl Rule {
    /// How many tensors, each starting at zero, it keeps for a parameter.
    pub fn memories(self) -> usize {
        match self {
            Self::Plain => 0,
            Self::Momentum => 1,
        }
    }

    /// The direction to step against, and the new values of `memories`.
    pub fn direction(
        self,
        gradient: &Tensor,
        memories: &[Tensor],
        momentum: &Tensor,
    ) -> (Tensor, Vec<Tensor>) {
        match self {
            Self::Plain => (gradient.clone(), Vec::new()),
            Self::Momentum => {
                let velocity = momentum * &memories[0] + gradient;
                (velocity.clone(), vec![velocity])
            }
        }
    }
}
