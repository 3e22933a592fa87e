use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::with;
use serde_json::{Value, json};

use crate::{assert_near, curve, draw, host, log_grid, regression};

const FOUR_FEATURES: [&[f64]; 3] = [&[1.0, 0.15, 2.0, 0.5], &[0.45, 3.0, -0.2, 1.0], &[1.2]];

#[test]
fn proposition_1_beats_every_single_lambda() {
    let host = host();
    for seed in 0..20 {
        let random = Random::new(seed, "problem");
        let [deviations, theta] =
            [0, 5].map(|first| (first..first + 5).map(|i| random.normal(i).exp()).collect::<Vec<_>>());
        let keys = json!({ "data": draw(&host, 30, [&deviations, &theta, &[1.0]], seed) });
        let penalties: Table = host.run("optimal_penalties", keys.clone()).unwrap();
        let best =
            curve(&host, "ridge_theory", with(&keys, json!({ "lambda": [1], "penalties": penalties })), "risk")[0];
        let single = curve(&host, "ridge_theory", with(&keys, json!({ "lambda": log_grid(1e-8, 1e4, 300) })), "risk");
        assert!(single.iter().all(|&risk| risk > best), "seed {seed}");
    }
}

#[test]
fn proposition_2s_two_risks_agree() {
    let host = host();
    let data = draw(&host, 100, FOUR_FEATURES, 0);
    let descent = json!({ "data": data, "rate": 0.25, "scales": [1, 30, 1, 2] });
    for steps in [0, 1, 7, 100, 100_000] {
        let penalties: Table = host.run("equivalent_penalties", with(&descent, json!({ "steps": steps }))).unwrap();
        let ridge =
            curve(&host, "ridge_theory", json!({ "data": data, "lambda": [1], "penalties": penalties }), "excess_risk");
        let stopped =
            curve(&host, "gradient_descent_theory", with(&descent, json!({ "steps": [steps] })), "excess_risk");
        assert_near(&ridge, &stopped, 1e-12);
    }
    let overshooting = host.run::<Table>("equivalent_penalties", with(&descent, json!({ "steps": 1, "rate": 0.3 })));
    assert!(overshooting.unwrap_err().message.contains("feature 3"));
}

#[test]
fn the_gap_scatters_as_its_formula_says() {
    let host = host();
    let data = |seed| draw(&host, 1000, FOUR_FEATURES, seed);
    let gaps =
        (0..300).map(|seed| curve(&host, "ridge_fit", json!({ "data": data(seed), "lambda": [0.03] }), "gap")[0]);
    let deviation = (gaps.map(|gap| gap * gap).sum::<f64>() / 300.0).sqrt();
    let formula: Table = host.run("ridge_gap", json!({ "data": data(0), "lambda": 0.03 })).unwrap();
    assert_near(&[deviation], formula.numbers("gap_deviation").unwrap(), 0.15);
}

/// Sizes on both sides of interpolation, with inputs, labels and the data that holds them.
fn problems(host: &ddpipe_plugin::testing::TestHost) -> [(usize, Vec<f64>, Vec<f64>, Value); 5] {
    [(1, 1), (7, 2), (1, 3), (90, 70), (70, 90)].map(|(n, d)| {
        let normals =
            |purpose, count: usize| (0..count as u64).map(|i| Random::new(0, purpose).normal(i)).collect::<Vec<_>>();
        let (x, y) = (normals("x", n * d), normals("y", n));
        let data = regression(host, &x, &y, [&[]; 3]);
        (d, x, y, data)
    })
}

/// Xᵀ(Xθ − y)/n.
fn gradient(x: &[f64], y: &[f64], theta: &[f64]) -> Vec<f64> {
    let rows = x.chunks(theta.len());
    let errors: Vec<f64> =
        rows.clone().zip(y).map(|(row, y)| row.iter().zip(theta).map(|(x, t)| x * t).sum::<f64>() - y).collect();
    (0..theta.len())
        .map(|i| rows.clone().zip(&errors).map(|(row, error)| row[i] * error).sum::<f64>() / y.len() as f64)
        .collect()
}

#[test]
fn ridge_reaches_its_minimum_with_few_or_many_features() {
    let host = host();
    for (d, x, y, data) in problems(&host) {
        for scales in [vec![1.0; d], log_grid(1e-3, 1e3, d as i32 + 1)[..d].to_vec()] {
            let keys = json!({ "data": data, "lambda": [0.3], "scales": scales, "per_feature": true });
            let theta = curve(&host, "ridge_fit", keys, "coefficient");
            let pull: Vec<f64> = theta.iter().zip(&scales).map(|(theta, scale)| -0.3 * scale * theta).collect();
            assert_near(&gradient(&x, &y, &theta), &pull, 1e-8);
        }
        let error = curve(&host, "ridge_fit", json!({ "data": data, "lambda": [0] }), "train_error")[0];
        assert_eq!(error < 1e-20, d >= y.len());
    }
}

#[test]
fn gradient_descent_equals_taking_the_steps() {
    let host = host();
    for (d, x, y, data) in problems(&host) {
        let rates: Vec<f64> = (0..d).map(|i| 0.02 * (1 + i % 5) as f64).collect();
        let step = |theta: Vec<f64>, _| {
            gradient(&x, &y, &theta).iter().enumerate().map(|(i, g)| theta[i] - rates[i] * g).collect()
        };
        let keys = json!({ "data": data, "steps": [40], "rate": 1, "scales": rates, "per_feature": true });
        assert_near(
            &curve(&host, "gradient_descent_fit", keys, "coefficient"),
            &(0..40).fold(vec![0.0; d], step),
            1e-9,
        );
    }
}

#[test]
fn a_fit_is_bit_identical_alone_and_in_a_sweep() {
    let (host, lambdas) = (host(), log_grid(1e-4, 10.0, 19));
    for (.., data) in problems(&host) {
        let errors =
            |lambdas: &[f64]| curve(&host, "ridge_fit", json!({ "data": data, "lambda": lambdas }), "test_error");
        assert_eq!(errors(&lambdas), lambdas.chunks(1).flat_map(errors).collect::<Vec<_>>());
    }
}

#[test]
fn too_large_a_step_is_marked_as_diverged() {
    let host = host();
    for kind in ["gradient_descent_theory", "gradient_descent_fit"] {
        let keys = json!({ "data": draw(&host, 50, FOUR_FEATURES, 0), "steps": [2, 5000], "rate": 1 });
        let tables: Vec<Table> = host.run(kind, keys).unwrap();
        assert_eq!([tables[0].diverged(0), tables[1].diverged(0)], [false, true]);
    }
}

#[test]
fn bad_keys_are_named_while_checking() {
    let mut host = host();
    let (known, unknown) =
        (draw(&host, 9, FOUR_FEATURES, 0), regression(&host, &[1.0, 1.0, 2.0, 2.0], &[1.0, 2.0], [&[]; 3]));
    let key =
        |host: &ddpipe_plugin::testing::TestHost, kind, keys| host.run::<Value>(kind, keys).unwrap_err().key.unwrap();
    assert_eq!(key(&host, "ridge_fit", json!({ "data": unknown, "lambda": [0] })), "lambda");
    host.checking = true;
    assert_eq!(key(&host, "ridge_theory", json!({ "data": unknown, "lambda": [1] })), "data");
    assert_eq!(key(&host, "ridge_fit", json!({ "data": known, "lambda": [1], "scales": [1, 2] })), "scales");
    assert_eq!(key(&host, "gradient_descent_fit", json!({ "data": known, "steps": [1.5], "rate": 1 })), "steps");
    assert_eq!(key(&host, "optimal_penalties", json!({ "data": known, "relative_to": 5 })), "relative_to");
}
