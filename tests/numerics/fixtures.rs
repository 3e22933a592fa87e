//! Made-up data, and a short way to train on it.

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, function};
use ddpipe_train::backend::Backend;
use ddpipe_train::{Extra, Journal, Outcome, Training};
use serde_json::{Value, json};

pub fn host() -> TestHost {
    TestHost::default()
        .with::<ddpipe_models::Nodes>()
        .with::<ddpipe_regularisers::Nodes>()
        .with::<crate::nodes::Nodes>()
}

/// Random data, drawn as `reference/` draws it.
#[derive(Clone, Deserialize)]
pub struct Synthetic {
    pub shape: Vec<usize>,
    pub train: usize,
    pub test: usize,
    pub outputs: usize,
    /// Bytes with labels, rather than floats with float targets.
    #[serde(default)]
    pub images: bool,
}

impl Synthetic {
    pub fn images(shape: [usize; 3], train: usize) -> Self {
        Self { shape: shape.into(), train, test: 9, outputs: 4, images: true }
    }

    pub fn data(&self, seed: u64, host: &TestHost) -> Data {
        let split = |name: &str, examples: usize| {
            let [inputs, targets] = ["inputs", "targets"].map(|part| Random::new(seed, &format!("{name} {part}")));
            let symmetric = |random: Random| move |index| (2.0 * random.uniform(index) - 1.0) as f32;
            let shape = [&[examples], &self.shape[..]].concat();
            let (inputs, targets) = if self.images {
                let labels = drawn(host, vec![examples], |index| targets.below(index, self.outputs) as u32);
                (drawn(host, shape, |index| inputs.below(index, 256) as u8), labels)
            } else {
                (drawn(host, shape, symmetric(inputs)), drawn(host, vec![examples, self.outputs], symmetric(targets)))
            };
            Split { inputs, rows: None, targets }
        };
        let channels = self.shape[0];
        Data {
            train: split("train", self.train),
            validation: None,
            test: split("test", self.test),
            classes: self.images.then_some(self.outputs),
            normalisation: self
                .images
                .then(|| Normalisation { mean: vec![120.0; channels], deviation: vec![70.0; channels] }),
            facts: Default::default(),
            about: Vec::new(),
        }
    }
}

fn drawn<T: Element>(host: &TestHost, shape: Vec<usize>, draw: impl Fn(u64) -> T) -> Array {
    let values: Vec<T> = (0..shape.iter().product::<usize>() as u64).map(draw).collect();
    Array::new(host, shape, &values)
}

/// A small `cnn5` with everything that has state: momentum, batch norm, dropout and augmentation.
pub fn small_cnn(strength: f64, seed: u64, host: &TestHost) -> Value {
    json!({
        "data": Synthetic::images([2, 8, 8], 45).data(seed, host),
        "model": function("cnn5", json!({ "width": 3 })),
        "regularisers": [function("l2", json!({ "strength": strength })), function("dropout", json!({ "rate": 0.1 }))],
        "epochs": 3,
        "batch_size": 20,
        "optimiser": { "kind": "sgd", "rate": 0.05, "momentum": 0.5 },
        "augment": { "crop": 1, "flip": true },
        "seed": seed,
    })
}

pub fn train(
    backend: &dyn Backend,
    keys: &[Value],
    extras: &[Extra],
    host: &TestHost,
    journal: &dyn Journal,
) -> Vec<Outcome> {
    let trainings: Vec<Training> =
        keys.iter().map(|keys| Training::prepare(keys.clone(), extras, host).unwrap()).collect();
    ddpipe_train::train(&[backend], &trainings, host, journal).unwrap()
}

pub fn train_one(backend: &dyn Backend, keys: Value, extras: &[Extra], host: &TestHost) -> Outcome {
    train(backend, &[keys], extras, host, &()).remove(0)
}

/// Equal only for outcomes with the same bits, since floats round-trip and arrays are named by content.
pub fn bits(outcome: &Outcome) -> String {
    serde_json::to_string(outcome).unwrap()
}
