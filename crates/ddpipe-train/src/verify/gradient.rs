//! Compares the gradient that training uses with finite differences in `f64`.

use ddpipe_plugin::graph::Op;
use ddpipe_plugin::prelude::*;

use super::specimen::{Ending, STEPS};
use super::{Specimen, norm};
use crate::backend::Backend;
use crate::recipe::Loss;

const NUDGE: f64 = 1e-7;
/// The error allowed, as a share of the norm of the parameter's gradient.
const TOLERANCE: f64 = 1e-3;

impl Specimen<'_> {
    /// Refuses a gradient that isn't the slope of the loss or of the penalties. They are tried
    /// apart, since a weak penalty's fault would be lost in the loss's rounding.
    pub fn check_gradient(&self, backend: &dyn Backend) -> Result<()> {
        let mut network = self.repeatable();
        let penalties = std::mem::take(&mut network.penalties);
        let loss = Loss::Squared.of(&network.output, &network.targets).batch_mean();
        self.check_slopes("the loss", &loss, self.train(&network, backend)?)?;

        let Some(total) = penalties.iter().cloned().reduce(|total, penalty| total + penalty) else { return Ok(()) };
        // The loss still moves the parameters, but has no part in the last gradient.
        let moving = Tensor::from(Op::Step).less(STEPS as f64);
        for tensor in [&mut network.output, &mut network.targets] {
            *tensor = moving.select(&*tensor, tensor.detach());
        }
        network.penalties = penalties;
        self.check_slopes("the penalty", &total, self.train(&network, backend)?)
    }

    /// The network with random numbers that can be read back, and without what has no gradient.
    fn repeatable(&self) -> Network {
        let mut network = self.network.clone();
        network.updates.clear();
        let (mut noise, every_example) = (network.clone(), network.input.sum() * 0.0);
        network.rewrite(|tensor, copy| {
            let Op::Uniform(shape) = tensor.op() else { return copy };
            let name = format!("noise {}", noise.parameters.len());
            let draws = noise.parameter(name, shape.dims.clone(), Init::Uniform(0.5)).detach() + 0.5;
            if shape.batched { draws + &every_example } else { draws }
        });
        Network { parameters: noise.parameters, ..network }
    }

    /// Tries each parameter along one random direction.
    fn check_slopes(&self, what: &str, objective: &Tensor, Ending { point, gradients }: Ending) -> Result<()> {
        let here = point.evaluate(objective)?[0];
        let rounding = 1e-5 * norm(gradients.values().flatten()) + 1e-14 * here.abs() / NUDGE;
        for name in self.network.trainable_parameters().map(|parameter| &parameter.name) {
            let (gradient, random) = (&gradients[name], Random::new(0, name));
            let direction = || (0..).map(|index| random.normal(index));
            let slope = |nudge: f64| {
                let moved = point.parameters[name].iter().zip(direction()).map(|(value, way)| value + nudge * way);
                Ok::<_, Error>((point.clone().with(name, Vec::from_iter(moved)).evaluate(objective)?[0] - here) / nudge)
            };
            let claimed: f64 = gradient.iter().zip(direction()).map(|(gradient, way)| gradient * way).sum();
            let (behind, ahead) = (slope(-NUDGE)?, slope(NUDGE)?);
            // At a kink the two differ, and anything between them is a gradient.
            let allowed = TOLERANCE * norm(gradient) + rounding;
            if !(behind.min(ahead) - allowed..=behind.max(ahead) + allowed).contains(&claimed) {
                return Err(Error::failure(format!(
                    "along `{name}`, {what} has the slope {ahead:.4e}, but training takes it as {claimed:.4e}; \
                     no gradient passes through `detach`"
                )));
            }
        }
        Ok(())
    }
}
