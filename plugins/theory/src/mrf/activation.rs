use std::fmt;

use ddpipe_plugin::prelude::*;
use fearless_simd::{Level, dispatch};

use super::one;

/// Faster waves than this would fall between the quadrature's points.
const MAX_FREQUENCY: f64 = 20.0;

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Activation {
    Identity,
    Relu,
    Abs,
    Step,
    Elu,
    Tanh,
    Sigmoid,
    Sin,
    Cos,
}

#[derive(Deserialize, JsonSchema)]
pub struct Block {
    /// The function that each feature applies.
    activation: Activation,
    /// Multiplies the activation's argument.
    #[serde(default = "one")]
    #[schemars(range(min = -1e6, max = 1e6))]
    input_scale: f64,
    /// Multiplies the activation's value.
    #[serde(default = "one")]
    #[schemars(range(min = -1e6, max = 1e6))]
    output_scale: f64,
    /// The block's size, relative to the others'.
    #[serde(default = "one")]
    #[schemars(range(min = 0, max = 1e12))]
    pub share: f64,
}

impl Block {
    pub fn check(&self) -> Result<()> {
        if matches!(self.activation, Activation::Sin | Activation::Cos) && self.input_scale.abs() > MAX_FREQUENCY {
            return Err(Error::input(format!("sin and cos take scales of at most {MAX_FREQUENCY}")).at("input_scale"));
        }
        Ok(())
    }

    /// σ(0).
    pub fn at_zero(&self) -> f64 {
        match self.activation {
            Activation::Sigmoid => 0.5 * self.output_scale,
            Activation::Cos => self.output_scale,
            _ => 0.0,
        }
    }

    /// σ(x) − σ(0), without the cancellation that would swamp a small `input_scale`.
    #[inline(always)]
    pub fn rise(&self, x: f64) -> f64 {
        let x = self.input_scale * x;
        let base = match self.activation {
            Activation::Identity => x,
            Activation::Relu => x.max(0.0),
            Activation::Abs => x.abs(),
            Activation::Step => f64::from(x > 0.0),
            Activation::Elu if x < 0.0 => x.exp_m1(),
            Activation::Elu => x,
            Activation::Tanh => x.tanh(),
            Activation::Sigmoid => 0.5 * (0.5 * x).tanh(),
            Activation::Sin => x.sin(),
            Activation::Cos => -2.0 * (0.5 * x).sin().powi(2),
        };
        self.output_scale * base
    }

    /// Replaces each x by σ(x).
    pub fn apply(&self, xs: &mut [f64]) {
        let at_zero = self.at_zero();
        dispatch!(Level::new(), _ => for x in xs {
            *x = at_zero + self.rise(*x);
        });
    }

    /// Whether σ(−x) = −σ(x), so that its features can't fit a constant. No other activation has a mean of 0.
    pub fn is_odd(&self) -> bool {
        self.at_zero() == 0.0 && self.rise(-1.0) == -self.rise(1.0)
    }
}

/// As in "relu(9x)" or "2 tanh(x/4)".
impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.output_scale != 1.0 {
            write!(f, "{} ", self.output_scale)?;
        }
        let name = format!("{:?}", self.activation).to_lowercase();
        match (self.input_scale, 1.0 / self.input_scale) {
            (1.0, _) => write!(f, "{name}(x)"),
            (_, divisor) if divisor > 1.0 && divisor.fract() == 0.0 => {
                write!(f, "{name}(x/{divisor})")
            }
            (scale, _) => write!(f, "{name}({scale}x)"),
        }
    }
}
