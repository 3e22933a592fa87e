//! The nodes on plain functions, with a loop in place of the host's rounds.

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::TestHost;
use serde_json::{Map, Value, from_value, json};

struct Outcome {
    result: Table,
    /// Every point asked for, with its parameters in the order of their names.
    points: Vec<Vec<f64>>,
    rounds: usize,
}

/// Searches on the column `y`, which `f` gives for each seed at a point.
fn search(kind: &str, mut keys: Value, f: impl Fn(&[f64]) -> Vec<f64>) -> Result<Outcome> {
    let host = TestHost::default().with::<ddpipe_searches::Nodes>();
    let names: Vec<_> = keys["search"].as_object().unwrap().keys().cloned().collect();
    let (mut table, mut points, mut rounds) = (Table::default(), Vec::<Vec<f64>>::new(), 0);
    keys["column"] = json!("y");
    loop {
        keys["table"] = json!(table);
        let reply: Value = host.run(kind, keys.clone())?;
        let Some(request) = reply["request"].as_array() else {
            return Ok(Outcome { result: from_value(reply)?, points, rounds });
        };
        for asked in request {
            let point = names.iter().map(|name| asked[name].as_f64().unwrap()).collect();
            assert!(!points.contains(&point), "{point:?} was asked for twice");
            points.push(point);
        }
        rounds += 1;
        let rows = points.iter().flat_map(|point| f(point).into_iter().zip(0..).map(move |(y, seed)| (point, seed, y)));
        let rows: Vec<(&Vec<f64>, u32, f64)> = rows.collect();
        table = Table::default();
        for (index, name) in names.iter().enumerate() {
            table = table.with_key(name, Vec::from_iter(rows.iter().map(|row| row.0[index])));
        }
        table = table
            .with_key("seed", Vec::from_iter(rows.iter().map(|row| f64::from(row.1))))
            .with("y", Vec::from_iter(rows.iter().map(|row| row.2)));
    }
}

fn linear(ends: [f64; 2], points: usize) -> Value {
    json!({ "search": { "x": { "linear": ends } }, "points": points, "over": "seed" })
}

/// Over 100 shifted ranges, on a curve with a dip a tenth of a decade wide beside a cliff.
#[test]
fn refining_lands_twice_as_near_a_narrow_minimum_as_a_uniform_grid() {
    let curve = |x: f64| {
        let bump = 0.1 * (1.0 - (-(x.min(0.0) / 0.1).powi(2)).exp()) * (x / 1.5).exp();
        0.15 + 30.0 * x.max(0.0).powi(2).min(0.02) + bump
    };
    let nearest = |xs: Vec<f64>| xs.into_iter().map(f64::abs).fold(f64::MAX, f64::min);
    let (mut refined, mut uniform) = (0.0, 0.0);
    for shift in 0..100 {
        let low = -1.85 + 0.003 * f64::from(shift);
        let keys = json!({ "search": { "x": { "log": [10f64.powf(low), 10f64.powf(low + 2.0)] } }, "points": 30 });
        let outcome = search("refine", keys, |x| vec![curve(x[0].log10())]).unwrap();
        let xs = outcome.result.numbers("x").unwrap();
        assert!(xs.is_sorted());
        assert_eq!((xs.len(), outcome.rounds), (30, 7));
        refined += nearest(xs.iter().map(|x| x.log10()).collect());
        uniform += nearest((0..30).map(|i| low + 2.0 * f64::from(i) / 29.0).collect());
    }
    assert!(refined <= uniform / 2.0, "{refined} against {uniform}");
}

/// The approximate excess risk of Tikhonov regression, whose best penalties are σ²/(nθ²).
#[test]
fn minimising_comes_within_2_percent_of_the_optimal_penalties() {
    const NOISE_OVER_N: f64 = 0.01;
    for features in [2, 5] {
        let random = Random::new(features as u64, "problems");
        let mut draws = (0..).map(|index| random.uniform(index));
        let mut problems = 0;
        while problems < 50 {
            let mut draw = |decades: f64| 10f64.powf(-decades * draws.next().unwrap());
            let truth: Vec<_> = (0..features).map(|_| (draw(2.0), draw(1.5))).collect();
            let risk = |penalties: &[f64]| {
                let term = |(&(deviation, signal), penalty): (&(f64, f64), &f64)| {
                    let kept = deviation.powi(2) / (deviation.powi(2) + penalty);
                    (signal * (1.0 - kept)).powi(2) + NOISE_OVER_N * kept * kept
                };
                truth.iter().zip(penalties).map(term).sum::<f64>()
            };
            let best = truth.iter().map(|(deviation, signal)| NOISE_OVER_N * (deviation / signal).powi(2));
            let optimum = risk(&Vec::from_iter(best));
            let single = |i: i32| risk(&vec![10f64.powf(f64::from(i) / 50.0); features]);
            if (-400..200).any(|i| single(i) < 1.2 * optimum) {
                continue;
            }
            problems += 1;
            let ranges: Map<_, _> = (0..features).map(|i| (format!("l{i}"), json!({ "log": [1e-8, 1e4] }))).collect();
            let keys = json!({ "search": ranges, "points": 15 * features });
            let outcome = search("minimise", keys, |penalties| vec![risk(penalties)]).unwrap();
            assert_eq!(outcome.points.len(), 15 * features);
            let found = outcome.result.numbers("y").unwrap()[0];
            assert!(found <= 1.02 * optimum, "{found} against {optimum} for {truth:?}");
        }
    }
}

#[test]
fn the_mean_over_seeds_is_minimised() {
    let seeds = |x: &[f64]| vec![(x[0] - 1.0).powi(2), (x[0] - 4.0).powi(2)];
    let result = search("minimise", linear([0.0, 6.0], 12), seeds).unwrap().result;
    assert_eq!(result.columns, Table::default().with("x", vec![2.5]).with("y", vec![2.25]).columns);
    assert_eq!(result.notes, ["the best of 12 points is { x = 2.5 }"]);
}

#[test]
fn a_point_at_which_a_seed_diverged_is_never_chosen() {
    let seeds = |x: &[f64]| vec![-x[0], if x[0] > 4.0 { f64::NAN } else { 0.0 }];
    let result = search("minimise", linear([0.0, 6.0], 20), seeds).unwrap().result;
    assert_eq!(result.numbers("x").unwrap(), [4.0]);

    let error = search("minimise", linear([5.0, 6.0], 20), seeds).err().unwrap();
    assert!(error.message.contains("every point diverged"), "{error}");

    let refined = search("refine", linear([0.0, 7.0], 40), seeds).unwrap();
    assert_eq!(refined.points.iter().filter(|point| point[0] > 5.0).count(), 2);
}

#[test]
fn a_minimum_at_the_end_of_a_range_is_pointed_out() {
    let result = search("minimise", linear([0.0, 6.0], 1000), |x| vec![x[0]]).unwrap().result;
    assert!(result.notes[0].ends_with("{ x = 0.0 }; `x` is at an end of its range"));
}

#[test]
fn a_search_ends_when_it_has_tried_every_whole_number() {
    let keys = json!({ "search": { "x": { "linear": [1, 12], "whole": true } }, "points": 100 });
    let result = search("refine", keys, |x| vec![x[0].ln()]).unwrap().result;
    assert_eq!(result.numbers("x").unwrap(), Vec::from_iter((1..=12).map(f64::from)));
}

#[test]
fn rows_that_over_does_not_explain_are_refused() {
    let keys = json!({ "search": { "x": { "linear": [0, 1] } }, "points": 9 });
    let error = search("minimise", keys, |_| vec![1.0, 2.0]).err().unwrap();
    assert!(error.message.contains("each point has 2 rows"), "{error}");
}
