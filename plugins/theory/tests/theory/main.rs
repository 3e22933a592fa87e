mod linear;
mod linear_cases;
mod mrf;

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::TestHost;
use serde_json::{Value, json};

fn host() -> TestHost {
    TestHost::default().with::<ddpipe_theory::Nodes>()
}

/// Runs a node with an `Along` key, and joins one column of its tables.
fn curve(host: &TestHost, kind: &str, keys: Value, column: &str) -> Vec<f64> {
    let tables: Vec<Table> = host.run(kind, keys).unwrap();
    tables.iter().flat_map(|table| table.numbers(column).unwrap()).copied().collect()
}

fn log_grid(low: f64, high: f64, points: i32) -> Vec<f64> {
    (0..points).map(|i| low * (high / low).powf(f64::from(i) / f64::from(points - 1))).collect()
}

/// The places at which a curve turns.
fn turns(values: &[f64]) -> Vec<usize> {
    (1..values.len() - 1).filter(|&i| (values[i] > values[i - 1]) != (values[i + 1] > values[i])).collect()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let near = |(x, y): (&f64, &f64)| x == y || ((x - y) / y).abs() <= tolerance || (x - y).abs() <= 1e-14;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(near), "{found:?} isn't {expected:?}");
}

/// Regression data that is tested on its training split. `truth` is its deviations, coefficients and noise.
fn regression(host: &TestHost, x: &[f64], y: &[f64], truth: [&[f64]; 3]) -> Value {
    let inputs = Array::new(host, [y.len(), x.len() / y.len()], x);
    let split = Split { inputs, rows: None, targets: Array::new(host, [y.len(), 1], y) };
    let facts = ["deviations", "coefficients", "noise"].into_iter().zip(truth).filter(|(_, values)| !values.is_empty());
    let facts = facts.map(|(name, values)| (name.to_owned(), Array::new(host, [values.len()], values))).collect();
    let (train, about) = (split.clone(), Vec::new());
    json!(Data { train, validation: None, test: split, classes: None, normalisation: None, facts, about })
}

fn draw(host: &TestHost, samples: usize, truth @ [deviations, theta, noise]: [&[f64]; 3], seed: u64) -> Value {
    let (d, inputs, errors) = (theta.len(), Random::new(seed, "x"), Random::new(seed, "z"));
    let x: Vec<f64> = (0..samples * d).map(|i| deviations[i % d] * inputs.normal(i as u64)).collect();
    let label =
        |(row, i): (&[f64], u64)| row.iter().zip(theta).map(|(x, t)| x * t).sum::<f64>() + noise[0] * errors.normal(i);
    regression(host, &x, &x.chunks(d).zip(0..).map(label).collect::<Vec<_>>(), truth)
}
