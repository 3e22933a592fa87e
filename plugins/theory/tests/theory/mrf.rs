use ddpipe_plugin::testing::with;
use serde_json::{Value, json};

use crate::{assert_near, curve, host, log_grid, turns};

/// Activations, input scales and shares.
fn setting(blocks: &[(&str, f64, f64)], lambda: f64) -> Value {
    let block = |&(activation, scale, share)| json!({ "activation": activation, "input_scale": scale, "share": share });
    let blocks: Vec<Value> = blocks.iter().map(block).collect();
    json!({ "samples_over_dim": 10.0 / 3.0, "noise": 0.1, "offset": 0.2, "blocks": blocks, "lambda": lambda })
}

fn along(kind: &str, keys: &Value, ratios: &[f64], column: &str) -> Vec<f64> {
    curve(&host(), kind, with(keys, json!({ "features_over_samples": ratios })), column)
}

fn theory(keys: &Value, ratios: &[f64]) -> Vec<f64> {
    along("mrf_theory", keys, ratios, "excess_risk")
}

fn triple_descent() -> Value {
    setting(&[("elu", 3.0, 1.0), ("relu", 0.25, 1.0)], 1e-5)
}

#[test]
fn the_theory_matches_the_reference_cases() {
    let file: Value = serde_json::from_str(include_str!("mrf_cases.json")).unwrap();
    for case in file["cases"].as_array().unwrap() {
        println!("{}", case["name"]);
        let (inputs, number) = (&case["inputs"], |value: &Value| value.as_f64().unwrap());
        let parts = inputs["components"].as_array().unwrap().iter();
        let ratio =
            parts.clone().map(|part| number(&part["features_over_d"])).sum::<f64>() / number(&inputs["samples_over_d"]);
        let blocks =
            parts.map(|part| with(part, json!({ "activation": part["base"], "share": part["features_over_d"] })));
        let keys = json!({
            "samples_over_dim": inputs["samples_over_d"], "lambda": inputs["lambda"], "signal": inputs["beta_norm"],
            "noise": inputs["noise_std"], "blocks": blocks.collect::<Vec<_>>(),
        });
        for (column, key) in [("excess_risk", "excess_risk"), ("train_error", "train_mse")] {
            let (found, expected) = (along("mrf_theory", &keys, &[ratio], column)[0], number(&case["expected"][key]));
            assert!(
                (found / expected - 1.0).abs() <= number(&file["relative_tolerance"][key]),
                "{key}: {found}, not {expected}"
            );
        }
    }
}

#[test]
fn k_blocks_give_k_plus_one_descents() {
    let relus = [("relu", 80.0, 1.0), ("relu", 9.0, 1.0), ("relu", 1.0, 1.0), ("relu", 0.1, 3.0)];
    let cases: [(Value, &[f64]); 4] = [
        (setting(&[("relu", 1.0, 1.0)], 1e-5), &[1.0]),
        (triple_descent(), &[1.0, 1.904]),
        (setting(&relus[1..], 1e-4), &[0.984, 2.504, 4.670]),
        (setting(&relus, 1e-4), &[1.007, 2.023, 2.950, 5.578]),
    ];
    let ratios = log_grid(0.02, 50.0, 4000);
    for (keys, peaks) in cases {
        let risks = theory(&keys, &ratios);
        let turns = turns(&risks);
        assert!(risks[1] < risks[0] && turns.len() == 2 * peaks.len());
        assert_near(&turns.chunks(2).map(|pair| ratios[pair[1]]).collect::<Vec<_>>(), peaks, 2e-3);
    }
}

#[test]
fn the_slides_five_limits_hold() {
    let risk =
        |ratio, epsilon, lambda| theory(&setting(&[("relu", 1.0, 1.0), ("relu", epsilon, 1.0)], lambda), &[ratio])[0];
    assert_near(&[risk(0.5, 0.25, 1e-8), risk(0.5, 0.25, 1e-10)], &[0.5657, 0.5657], 1e-4);
    assert_near(&[risk(1.0, 0.25, 1e-8), risk(1.0, 0.25, 1e-10)], &[152.0, 1522.0], 4e-3);
    assert_near(&[risk(1.5, 1e-2, 1e-10), risk(1.5, 1e-3, 1e-10)], &[0.716, 0.717], 1e-3);
    assert_near(&[risk(2.0, 1e-2, 1e-10), risk(2.0, 1e-3, 1e-10)], &[6.96, 69.3], 1e-3);
    assert_near(&[risk(1e6, 0.25, 1e-5), risk(1e9, 0.25, 1e-5)], &[0.02437, 0.02437], 3e-4);
}

#[test]
fn simulations_at_d_300_lie_within_4_standard_errors_and_3_percent_of_theory() {
    // With tanh alone, the offset can't be fitted.
    let odd = with(setting(&[("tanh", 1.0, 1.0)], 1e-2), json!({ "offset": 0.7, "samples_over_dim": 1.5 }));
    for (keys, ratios) in [(triple_descent(), &[0.3, 1.4, 1.9][..]), (odd, &[0.0, 0.5, 2.0])] {
        let run =
            |seed| along("mrf_simulation", &with(&keys, json!({ "dim": 300, "seed": seed })), ratios, "excess_risk");
        let runs: Vec<Vec<f64>> = (1..=10).map(run).collect();
        for (point, expected) in theory(&keys, ratios).into_iter().enumerate() {
            let mean = runs.iter().map(|run| run[point]).sum::<f64>() / 10.0;
            let error = (runs.iter().map(|run| (run[point] - mean).powi(2)).sum::<f64>() / 90.0).sqrt();
            assert!((mean - expected).abs() < 4.0 * error + 0.03 * expected, "{mean} ± {error}, not {expected}");
        }
    }
}

#[test]
fn a_simulation_is_bit_identical_alone_and_in_a_sweep() {
    let keys = with(triple_descent(), json!({ "dim": 30 }));
    let ratios: Vec<f64> = (0..18).rev().map(|i| 0.4 * f64::from(i)).collect();
    let risks = |ratios: &[f64]| along("mrf_simulation", &keys, ratios, "excess_risk");
    assert_eq!(risks(&ratios), ratios.chunks(1).flat_map(risks).collect::<Vec<_>>());
}

#[test]
fn penalties_that_share_a_factorisation_match_those_solved_apart() {
    let (keys, lambdas) = (with(triple_descent(), json!({ "dim": 30 })), log_grid(1e-5, 1.0, 9));
    for (ratio, column) in [(0.01, "excess_risk"), (0.7, "excess_risk"), (3.0, "excess_risk"), (3.0, "train_error")] {
        let run = |more| along("mrf_simulation", &with(&keys, more), &[ratio], column);
        let apart: Vec<f64> = lambdas.iter().flat_map(|lambda| run(json!({ "lambda": lambda }))).collect();
        assert_near(&run(json!({ "lambda": null, "lambdas": lambdas })), &apart, 1e-8);
    }
}

#[test]
fn impossible_settings_are_refused_while_checking() {
    let mut host = host();
    host.checking = true;
    let keys = with(triple_descent(), json!({ "dim": 300, "features_over_samples": [1] }));
    for (more, key) in [
        (json!({ "features_over_samples": [1e9] }), "features_over_samples"),
        (json!({ "samples_over_dim": 1e9 }), "samples_over_dim"),
        (json!({ "samples_over_dim": 1e-4 }), "samples_over_dim"),
        (json!({ "blocks": [{ "activation": "relu", "share": 0 }] }), "blocks"),
        (json!({ "blocks": [{ "activation": "sin", "input_scale": 50 }] }), "blocks.0.input_scale"),
    ] {
        assert_eq!(host.run::<Value>("mrf_simulation", with(&keys, more)).unwrap_err().key.unwrap(), key);
    }
}
