//! A plugin for `ddpipe verify` to judge. Each example is right or wrong in its own way.

use ddpipe_plugin::graph::{Op, Wgsl};
use ddpipe_plugin::prelude::*;

/// Penalties.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    { "form": "kinked" }, { "form": "anchored" }, { "form": "activity" },
    { "form": "detached" }, { "form": "detached_output" }, { "form": "unheard_of" },
]))]
struct Penalty {
    form: Form,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Form {
    Kinked,
    Anchored,
    Activity,
    Detached,
    DetachedOutput,
}

impl Regulariser for Penalty {
    const NAME: &str = "penalty";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let weights = network.parameters[0].tensor();
        let initial = Op::Initial { name: network.parameters[0].name.clone(), dims: weights.dims().to_vec() };
        let penalty = match self.form {
            // It is exactly on its kink.
            Form::Kinked => network.parameter("unused", [5], Init::Constant(0.0)).abs().sum() + weights.abs().sum(),
            Form::Anchored => (&weights - Tensor::from(initial)).square().sum().sqrt(),
            Form::Activity => network.activations()[0].max_over([0]).mean().batch_mean(),
            // Far weaker than the rounding in the loss's gradient.
            Form::Detached => (&weights * weights.detach()).sum() * 1e-8,
            Form::DetachedOutput => {
                network.output = &network.output * 0.98 + network.output.detach() * 0.02;
                return Ok(());
            }
        };
        network.penalties.push(penalty * 0.1);
        Ok(())
    }
}

/// Caps the first parameter.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    { "kernel": 0.1, "expression": 0.1 }, { "kernel": 0.1, "expression": 0.101 },
    { "kernel": 9, "expression": 8 }, { "kernel": 0.1 },
]))]
struct Cap {
    kernel: f64,
    expression: Option<f64>,
}

const CAP: &str = "fn update(row: u32, thread: u32) { store(thread, min(load(row, thread), numbers.most)); }";

impl Regulariser for Cap {
    const NAME: &str = "cap";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let (weights, kernel) = (network.parameters[0].tensor(), Wgsl::new("cap", CAP, [("most", self.kernel.into())]));
        let capped = kernel.apply(&weights, self.expression.map(|most| weights.minimum(most)));
        network.updates.push((weights, capped));
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
struct Careless {
    #[serde(default)]
    #[schemars(range(min = 1))]
    row: usize,
}

impl Stopper for Careless {
    const NAME: &str = "careless";

    fn judge(self, _: &Table) -> Result<Verdict> {
        Ok(Verdict { stop: None, report: self.row })
    }
}

ddpipe_plugin::plugin!(regulariser Penalty, regulariser Cap, stopper Careless);
