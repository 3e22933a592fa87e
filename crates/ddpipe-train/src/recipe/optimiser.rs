use ddpipe_plugin::prelude::*;
use serde::Serialize;

/// How many numbers an update rule is given at each step.
pub const COEFFICIENTS: usize = 7;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Optimiser {
    /// PyTorch's SGD: v ← momentum · v + gradient, then θ ← θ − rate · v.
    Sgd {
        #[serde(flatten)]
        rates: Rates,
        /// The share of the last step's direction that is kept.
        #[serde(default)]
        #[schemars(range(min = 0, max = 1))]
        momentum: f64,
    },
    /// PyTorch's Adam. Penalties such as `l2` pass through its scaling.
    Adam {
        #[serde(flatten)]
        rates: Rates,
        #[serde(flatten)]
        adam: Adam,
    },
    /// PyTorch's AdamW: Adam, with every parameter first multiplied by 1 − rate · `weight_decay`.
    Adamw {
        #[serde(flatten)]
        rates: Rates,
        #[serde(flatten)]
        adam: Adam,
        /// To exempt some parameters, use `adam` with the `decoupled_decay` regulariser.
        #[serde(default = "default_weight_decay")]
        #[schemars(range(min = 0))]
        weight_decay: f64,
    },
}

fn default_weight_decay() -> f64 {
    0.01
}

#[derive(Deserialize, JsonSchema)]
pub struct Rates {
    /// The step size, before the schedule.
    #[schemars(range(min = 0))]
    pub rate: f64,
    /// Other step sizes for some parameters. The last entry that matches counts.
    #[serde(default)]
    rates: Vec<OwnRate>,
}

#[derive(Deserialize, JsonSchema)]
struct OwnRate {
    /// The parameters, such as `"fc1.*"`.
    parameters: Patterns,
    /// Their step size, before the schedule.
    #[schemars(range(min = 0))]
    rate: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Adam {
    /// The share of the gradient's running mean that each step keeps.
    #[schemars(range(min = 0), extend("exclusiveMaximum" = 1))]
    beta1: f64,
    /// The same for its running mean square.
    #[schemars(range(min = 0), extend("exclusiveMaximum" = 1))]
    beta2: f64,
    /// Added to the root of the mean square.
    #[schemars(range(min = 1e-30))]
    epsilon: f64,
}

impl Default for Adam {
    fn default() -> Self {
        Self { beta1: 0.9, beta2: 0.999, epsilon: 1e-8 }
    }
}

/// The form of an optimiser's update, which a group's members share.
#[derive(Clone, Copy, Serialize)]
pub enum Rule {
    Plain,
    Momentum,
    Adam,
}

/// Its numbers, in which they may differ.
#[derive(Clone, Copy, Serialize)]
pub enum Tuning {
    Momentum(f64),
    Adam(Adam),
}

impl Optimiser {
    pub fn rates(&self) -> &Rates {
        let (Self::Sgd { rates, .. } | Self::Adam { rates, .. } | Self::Adamw { rates, .. }) = self;
        rates
    }

    pub fn tuning(&self) -> Tuning {
        match *self {
            Self::Sgd { momentum, .. } => Tuning::Momentum(momentum),
            Self::Adam { adam, .. } | Self::Adamw { adam, .. } => Tuning::Adam(adam),
        }
    }

    pub fn add_decay(&self, network: &mut Network) -> Result<()> {
        if let Self::Adamw { weight_decay, .. } = *self {
            let strength = Tensor::from(weight_decay);
            let parameters = network.trainable(&Patterns::default())?;
            network.decays.extend(parameters.into_iter().map(|parameter| (parameter, strength.clone())));
        }
        Ok(())
    }
}

impl Rates {
    /// The step size of each trainable parameter.
    pub fn each(&self, network: &Network) -> Result<Vec<f64>> {
        let names: Vec<&str> = network.trainable_parameters().map(|parameter| parameter.name.as_str()).collect();
        let mut rates = vec![self.rate; names.len()];
        for (place, own) in self.rates.iter().enumerate() {
            let chosen =
                own.parameters.select(&names).map_err(|error| error.at(format!("rates.{place}.parameters")))?;
            names
                .iter()
                .zip(&mut rates)
                .filter(|(name, _)| chosen.contains(name))
                .for_each(|(_, rate)| *rate = own.rate);
        }
        Ok(rates)
    }
}

impl Tuning {
    pub fn rule(self) -> Rule {
        match self {
            Self::Momentum(0.0) => Rule::Plain,
            Self::Momentum(_) => Rule::Momentum,
            Self::Adam(_) => Rule::Adam,
        }
    }

    /// What [`Rule::direction`] reads at `step`. In f32, 1 − β₂ would keep only four digits.
    pub fn coefficients(self, step: u64) -> [f64; COEFFICIENTS] {
        match self {
            Self::Momentum(momentum) => [momentum; COEFFICIENTS],
            Self::Adam(Adam { beta1, beta2, epsilon }) => {
                let unbias = |beta: f64| (1.0 - beta.powf((step + 1) as f64)).recip();
                [beta1, 1.0 - beta1, unbias(beta1), beta2, 1.0 - beta2, unbias(beta2), epsilon]
            }
        }
    }
}

impl Rule {
    /// How many tensors, each starting at zero, it keeps for a parameter.
    pub fn memories(self) -> usize {
        match self {
            Self::Plain => 0,
            Self::Momentum => 1,
            Self::Adam => 2,
        }
    }

    /// The direction to step against, and the new values of `memories`.
    pub fn direction(
        self,
        gradient: &Tensor,
        memories: &[Tensor],
        coefficients: &[Tensor; COEFFICIENTS],
    ) -> (Tensor, Vec<Tensor>) {
        match self {
            Self::Plain => (gradient.clone(), Vec::new()),
            Self::Momentum => {
                let velocity = &coefficients[0] * &memories[0] + gradient;
                (velocity.clone(), vec![velocity])
            }
            Self::Adam => {
                let [keep1, add1, unbias1, keep2, add2, unbias2, epsilon] = coefficients;
                let mean = keep1 * &memories[0] + add1 * gradient;
                let square = keep2 * &memories[1] + add2 * gradient.square();
                (&mean * unbias1 / ((&square * unbias2).sqrt() + epsilon), vec![mean, square])
            }
        }
    }
}
