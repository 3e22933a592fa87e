//! A small training that exercises one node.

use std::collections::HashMap;
use std::path::Path;

use ddpipe_plugin::Blob;
use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{Point, function};
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::{Extra, Training};

/// Enough to move the parameters from their initial values, which a penalty may read.
pub const STEPS: u64 = 3;
const RATE: f64 = 0.05;
const EXAMPLES: usize = 12;
const CLASSES: usize = 4;
/// The shapes of input that a node is offered, until it takes one.
const INPUTS: [&[usize]; 3] = [&[3, 8, 8], &[10], &[3, 32, 32]];

/// A network with the node in it.
pub struct Specimen<'a> {
    pub(super) network: Network,
    host: &'a dyn Host,
}

/// Where a training ended, and the gradients there.
pub(super) struct Ending {
    pub point: Point,
    pub gradients: HashMap<String, Vec<f64>>,
}

impl<'a> Specimen<'a> {
    /// `node` is a model or a regulariser, as `kind` says.
    pub fn new(kind: Kind, node: &Function, host: &'a dyn Host) -> Result<Self> {
        let attempt = |input: &[usize]| match (kind, Network::new(input, CLASSES)) {
            (Kind::Model, empty) => ModelPort(node.clone()).build(&empty, host),
            (_, empty) => RegulariserPort(node.clone()).apply(&with_layers(empty), host),
        };
        let network = attempt(INPUTS[0])
            .or_else(|error| INPUTS[1..].iter().find_map(|input| attempt(input).ok()).ok_or(error))?;
        Ok(Self { network, host })
    }

    /// Trains a variant of its network on one batch, with squared loss.
    pub(super) fn train(&self, network: &Network, backend: &dyn Backend) -> Result<Ending> {
        let (host, random) = (self.host, Random::new(0, "inputs"));
        let shape = [&[EXAMPLES], network.input.dims()].concat();
        let inputs =
            Vec::from_iter((0..shape.iter().product::<usize>()).map(|index| random.normal(index as u64) as f32));
        let labels = Vec::from_iter((0..EXAMPLES).map(|example| (example % CLASSES) as u32));
        let split = Split {
            inputs: Array::new(host, shape, &inputs),
            rows: None,
            targets: Array::new(host, [EXAMPLES], &labels),
        };
        let keys = json!({
            "data": { "train": split, "test": split, "classes": CLASSES },
            "model": function("", Value::Null),
            "steps": STEPS,
            "evaluate": [STEPS],
            "batch_size": EXAMPLES,
            "shuffle": false,
            "loss": "squared",
            "optimiser": { "kind": "sgd", "rate": RATE },
        });
        let extras = [Extra::Parameters, Extra::Gradients, Extra::Weights];
        let training = Training::prepare(keys, &extras, &WithModel { network, host })?;
        let outcome = crate::train(&[backend], &[training], host, &())?.remove(0);

        let read = |extra: Extra, step: u64| {
            let diverged = || Error::failure(format!("it diverges within {STEPS} steps on the {}", backend.family()));
            let moment =
                outcome.extras[&extra].moments.iter().find(|moment| moment.step == step).ok_or_else(diverged)?;
            let arrays = moment.arrays.iter().map(|(name, array)| Ok((name.clone(), array.to_f64(host)?)));
            let arrays = arrays.collect::<Result<HashMap<_, _>>>()?;
            if arrays.values().flatten().all(|value| value.is_finite()) { Ok(arrays) } else { Err(diverged()) }
        };
        let one_hot = |label: u32| (0..CLASSES as u32).map(move |class| f64::from(class == label));
        let point = Point {
            parameters: read(Extra::Weights, STEPS)?,
            initial: read(Extra::Parameters, 0)?,
            examples: EXAMPLES,
            inputs: inputs.into_iter().map(f64::from).collect(),
            targets: labels.into_iter().flat_map(one_hot).collect(),
            step: STEPS as f64,
            rate: RATE,
        };
        Ok(Ending { point, gradients: read(Extra::Gradients, STEPS)? })
    }
}

/// A layer of each kind, for a regulariser to act on.
fn with_layers(mut network: Network) -> Network {
    let mut x = network.input.clone();
    if x.dims().len() == 3 {
        x = network.conv("conv1", &x, 5, 3, 1, true);
        x = network.batch_norm("bn1", &x).relu().max_pool([4, 4]);
    }
    x = network.linear("fc1", &x, 7, true).relu();
    network.output = network.linear("fc2", &x, CLASSES, true);
    network
}

/// A host whose every model is `network`.
struct WithModel<'a> {
    network: &'a Network,
    host: &'a dyn Host,
}

impl Host for WithModel<'_> {
    fn checking(&self) -> bool {
        false
    }

    fn data_folder(&self) -> &Path {
        self.host.data_folder()
    }

    fn read(&self, handle: &str) -> Result<Blob<'_>> {
        self.host.read(handle)
    }

    fn store(&self, contents: &[u8]) -> String {
        self.host.store(contents)
    }

    fn apply(&self, _: &Function, _: Value) -> Result<Value> {
        self.network.to_json()
    }

    fn progress(&self, _: &str, _: u64, _: u64) {}
}
