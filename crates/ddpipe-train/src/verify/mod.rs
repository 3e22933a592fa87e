//! Checks the numbers of a plugin's model or regulariser, by training it for a few steps on noise.

mod gradient;
mod specimen;

use ddpipe_plugin::graph::Op;
use ddpipe_plugin::prelude::*;
pub use specimen::Specimen;

use crate::backend::Backend;

/// The share of a parameter's movement by which two backends may differ.
const AGREEMENT: f64 = 1e-3;

impl Specimen<'_> {
    fn kernels(&self) -> impl Iterator<Item = &Tensor> {
        self.network.tensors().into_iter().filter(|tensor| matches!(tensor.op(), Op::Wgsl(_)))
    }

    pub fn has_kernel(&self) -> bool {
        self.kernels().next().is_some()
    }

    /// Whether it has a kernel with no equivalent expression.
    pub fn needs_gpu(&self) -> bool {
        self.kernels().any(|kernel| kernel.inputs().len() < 3)
    }

    /// Refuses updates that leave every parameter alone, of which any two versions would agree.
    pub fn check_updates(&self, backend: &dyn Backend) -> Result<()> {
        let without = Network { updates: Vec::new(), ..self.network.clone() };
        if self.train(&self.network, backend)?.point.parameters == self.train(&without, backend)?.point.parameters {
            return Err(Error::failure("they change nothing in a small, new network; make the example stronger"));
        }
        Ok(())
    }

    /// Refuses backends that end with different parameters.
    pub fn compare(&self, first: &dyn Backend, second: &dyn Backend) -> Result<()> {
        let (ours, theirs) = (self.train(&self.network, first)?, self.train(&self.network, second)?);
        for name in self.network.trainable_parameters().map(|parameter| &parameter.name) {
            let (end, start) = (&ours.point.parameters[name], &ours.point.initial[name]);
            let (gap, moved) = (distance(end, &theirs.point.parameters[name]), distance(end, start));
            let rounding = 1e-6 * (1.0 + norm(end));
            if gap > AGREEMENT * moved + rounding {
                return Err(Error::failure(format!(
                    "`{name}` moves by {moved:.2e} on the {}, and ends {gap:.2e} from there on the {}",
                    first.family(),
                    second.family()
                )));
            }
        }
        Ok(())
    }
}

fn norm<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values.into_iter().map(|value| value * value).sum::<f64>().sqrt()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    norm(&Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b)))
}
