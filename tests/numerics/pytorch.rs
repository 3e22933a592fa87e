//! Compares with PyTorch in f64, through the files in `reference/`.

use std::collections::BTreeMap;

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, function, with};
use ddpipe_train::Extra;
use ddpipe_train::backend::Backend;
use libtest_mimic::Trial;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_str, json};

use crate::devices::{Test, mixed_trial, test};
use crate::fixtures::{Synthetic, host, train_one};

/// A precision, and the errors that it may make, relative to a tensor's typical entry.
#[derive(Clone, Copy)]
struct Precision {
    name: &'static str,
    in_one_step: f64,
    in_ten_steps: f64,
}

/// f32's rounding, summed over a few thousand terms. Ten steps compound that.
const F32: Precision = Precision { name: "f32", in_one_step: 2e-5, in_ten_steps: 1e-4 };
/// A layer's gradient rests on four roundings to f16, of up to 2⁻¹¹ each: two going forward, and two back.
/// Ten steps can turn those into 4% of a weight, so there PyTorch rounds in the same places, which
/// leaves little more than f32's error.
const MIXED: Precision = Precision { name: "mixed", in_one_step: 2e-3, in_ten_steps: 2e-4 };

/// Some entries of a tensor, and its norm.
#[derive(Deserialize)]
struct Sample {
    stride: usize,
    values: Vec<f64>,
    norm: f64,
}

impl Sample {
    fn check(&self, name: &str, array: &Array, tolerance: f64, host: &TestHost) {
        let found = array.to_f64(host).unwrap();
        assert_eq!(found.len().div_ceil(self.stride), self.values.len(), "the size of {name}");
        // A gradient that is zero in theory is rounding noise in PyTorch.
        let noise = 1e-12;
        let norm = found.iter().map(|value| value * value).sum::<f64>().sqrt();
        assert!((norm - self.norm).abs() <= tolerance * self.norm + noise, "{name} has norm {norm}, not {}", self.norm);
        let typical = self.norm / (found.len() as f64).sqrt();
        for (place, (found, expected)) in found.iter().step_by(self.stride).zip(&self.values).enumerate() {
            let close = (found - expected).abs() <= tolerance * typical.max(expected.abs()) + noise;
            assert!(close, "{name}[{}] is {found}, not {expected}", place * self.stride);
        }
    }
}

fn check_all(expected: &BTreeMap<String, Sample>, found: &Snapshot, tolerance: f64, host: &TestHost) {
    assert_eq!(found.arrays.len(), expected.len());
    found.arrays.iter().for_each(|(name, array)| expected[name].check(name, array, tolerance, host));
}

fn one_step(data: &Synthetic, model: Function, host: &TestHost) -> Value {
    let optimiser = json!({ "kind": "sgd", "rate": 0 });
    json!({ "data": data.data(0, host), "model": model, "steps": 1, "batch_size": 1000, "shuffle": false, "optimiser": optimiser })
}

#[derive(Deserialize)]
struct Operation {
    data: Synthetic,
    layers: Value,
    predictions: Sample,
    gradients: BTreeMap<String, Sample>,
}

impl Operation {
    fn check(&self, backend: &dyn Backend, precision: Precision) {
        let host = host();
        let keys = one_step(&self.data, function("stack", json!({ "layers": self.layers })), &host);
        let (keys, tolerance) = (with(keys, json!({ "precision": precision.name })), precision.in_one_step);
        let extras = train_one(backend, keys, &[Extra::Gradients, Extra::Predictions], &host).extras;
        self.predictions.check("the output", &extras[&Extra::Predictions].moments[0].arrays[0].1, tolerance, &host);
        check_all(&self.gradients, &extras[&Extra::Gradients].moments[0], tolerance, &host);
    }
}

#[derive(Deserialize)]
struct TenSteps {
    data: Synthetic,
    keys: Value,
    history: BTreeMap<String, Vec<f64>>,
    parameters: BTreeMap<String, Sample>,
}

impl TenSteps {
    fn check(&self, backend: &dyn Backend, precision: Precision) {
        let (host, tolerance) = (host(), precision.in_ten_steps);
        let keys = with(self.keys.clone(), json!({ "data": self.data.data(0, &host), "precision": precision.name }));
        let outcome = train_one(backend, keys, &[Extra::Parameters], &host);
        for (column, expected) in &self.history {
            let found = outcome.history.numbers(column).unwrap();
            let close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= tolerance * expected;
            assert!(
                found.len() == 10 && found.iter().zip(expected).all(close),
                "{column} is {found:?}, not {expected:?}"
            );
        }
        check_all(&self.parameters, &outcome.extras[&Extra::Parameters].moments[10], tolerance, &host);
    }
}

fn jacobian(backend: &dyn Backend) {
    #[derive(Deserialize)]
    struct Reference {
        data: Synthetic,
        jacobian: BTreeMap<String, Sample>,
    }
    let (reference, host): (Reference, _) = (from_str(include_str!("../reference/jacobian.json")).unwrap(), host());
    let keys = one_step(&reference.data, function("cnn5", json!({ "width": 2 })), &host);
    let extras = train_one(backend, keys, &[Extra::Jacobian], &host).extras;
    check_all(&reference.jacobian, &extras[&Extra::Jacobian].moments[0], F32.in_one_step, &host);
}

fn read<T: DeserializeOwned>(json: &str) -> BTreeMap<String, T> {
    from_str(json).unwrap()
}

fn cases(
    operations: BTreeMap<String, Operation>,
    trainings: BTreeMap<String, TenSteps>,
    precision: Precision,
) -> impl Iterator<Item = Test> {
    let operations = operations.into_iter().map(move |(name, case)| {
        test(&format!("{name}_matches_pytorch"), move |backend| case.check(backend, precision))
    });
    let trainings = trainings.into_iter().map(move |(name, case)| {
        test(&format!("ten_steps_of_{name}_match_pytorch"), move |backend| case.check(backend, precision))
    });
    operations.chain(trainings)
}

const OPERATIONS: &str = include_str!("../reference/operations.json");

pub fn tests() -> Vec<Test> {
    let cases = cases(read(OPERATIONS), read(include_str!("../reference/trainings.json")), F32);
    cases.chain([test("jacobian_matches_pytorch", jacobian)]).collect()
}

/// Only a few, since a software adapter takes seconds to compile each.
pub fn mixed_trials() -> Vec<Trial> {
    let mut operations = read(OPERATIONS);
    operations.retain(|name, _| ["conv_few_channels", "conv_strided", "linear"].contains(&name.as_str()));
    let cases = cases(operations, read(include_str!("../reference/mixed.json")), MIXED);
    cases.map(|(name, body)| mixed_trial(&name, move |gpu| body(gpu))).collect()
}
