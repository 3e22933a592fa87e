//! Every case in `linear_cases.json`, through the nodes.

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, with};
use serde_json::{Value, json};

use crate::{assert_near, curve, draw, host, log_grid, regression, turns};

/// All the numbers in a value, with null as infinity.
fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        number => vec![number.as_f64().unwrap_or(f64::INFINITY)],
    }
}

struct Case<'a> {
    host: TestHost,
    inputs: &'a Value,
}

type Found = Vec<(&'static str, Vec<f64>)>;

impl Case<'_> {
    fn data(&self) -> Value {
        let input = |key: &str| numbers(&self.inputs[key]);
        let truth = [&input("feature_std")[..], &input("theta_star"), &input("noise_std")];
        match self.inputs.get("x_rows") {
            Some(x) => regression(&self.host, &numbers(x), &input("y"), truth),
            None => draw(&self.host, input("n")[0] as usize, truth, 0),
        }
    }

    fn curve(&self, kind: &str, keys: &Value, per_feature: bool, column: &str) -> Vec<f64> {
        curve(&self.host, kind, with(keys, json!({ "data": self.data(), "per_feature": per_feature })), column)
    }

    fn table(&self, kind: &str, keys: Value) -> Table {
        self.host.run(kind, with(&keys, json!({ "data": self.data() }))).unwrap()
    }

    fn tikhonov(&self) -> Value {
        json!({ "lambda": [1], "scales": self.inputs["lambdas"] })
    }

    fn descent(&self) -> Value {
        json!({ "steps": [self.inputs["steps"]], "rate": 1, "scales": self.inputs["step_sizes"] })
    }

    fn risks(&self, kind: &str, keys: &Value) -> Found {
        vec![
            ("bias_terms", self.curve(kind, keys, true, "bias")),
            ("variance_terms", self.curve(kind, keys, true, "variance")),
            ("excess_risk", self.curve(kind, keys, false, "excess_risk")),
            ("risk", self.curve(kind, keys, false, "risk")),
        ]
    }

    fn early_stopping(&self) -> Found {
        let penalties =
            self.table("equivalent_penalties", with(self.descent(), json!({ "steps": self.inputs["steps"] })));
        let penalties = vec![("equivalent_lambdas", penalties.numbers("penalty").unwrap().to_vec())];
        [self.risks("gradient_descent_theory", &self.descent()), penalties].concat()
    }

    fn optimal(&self) -> Found {
        let penalties = self.table("optimal_penalties", json!({}));
        let risks = self.risks("ridge_theory", &json!({ "lambda": [1], "penalties": penalties }));
        [risks, vec![("lambdas", penalties.numbers("penalty").unwrap().to_vec())]].concat()
    }

    fn extrema(&self, types: &Value) -> Found {
        let risk = |lambdas: &[f64]| self.curve("ridge_theory", &json!({ "lambda": lambdas }), false, "excess_risk");
        let rising = |lambda: f64| risk(&[lambda * (-1e-4f64).exp(), lambda * 1e-4f64.exp()]).is_sorted();
        let grid = log_grid(1e-5, 1e2, 400);
        let (mut lambdas, mut kinds) = (Vec::new(), Vec::new());
        for turn in turns(&risk(&grid)) {
            let mut bracket = [grid[turn - 1], grid[turn + 1]];
            let is_peak = rising(bracket[0]);
            for _ in 0..30 {
                let middle = 0.5 * (bracket[0] + bracket[1]);
                bracket[usize::from(rising(middle) != is_peak)] = middle;
            }
            lambdas.push(bracket[0]);
            kinds.push(if is_peak { "max" } else { "min" });
        }
        assert_eq!(&json!(kinds), types);
        vec![("excess_risks", risk(&lambdas)), ("lambdas", lambdas)]
    }

    fn gap(&self) -> Found {
        let table = self.table("ridge_gap", json!({ "lambda": self.inputs["lambda"] }));
        let column = |name| table.numbers(name).unwrap().to_vec();
        vec![
            (
                "excess_risk",
                self.curve("ridge_theory", &json!({ "lambda": [self.inputs["lambda"]] }), false, "excess_risk"),
            ),
            ("published_bound_over_c", column("published_bound")),
            ("published_probability", column("published_probability")),
            ("leading_gap_std", column("gap_deviation")),
        ]
    }

    fn fit(&self) -> Found {
        vec![
            ("tikhonov_theta", self.curve("ridge_fit", &self.tikhonov(), true, "coefficient")),
            ("tikhonov_risk", self.curve("ridge_fit", &self.tikhonov(), false, "risk")),
            ("gradient_descent_theta", self.curve("gradient_descent_fit", &self.descent(), true, "coefficient")),
            ("gradient_descent_risk", self.curve("gradient_descent_fit", &self.descent(), false, "risk")),
        ]
    }

    /// Trains the linearised model step by step, in `train`'s convention, and reads the result with `drift`.
    fn drift(&self) -> Found {
        let [jacobian, start, f0, y, lambda, eta, steps] =
            ["jacobian_rows", "theta0", "f0", "y", "lambda", "step_size", "steps"]
                .map(|key| numbers(&self.inputs[key]));
        let (m, p, steps) = (y.len(), start.len(), steps[0] as u64);
        let (rate, strength) = (eta[0] * m as f64 / 2.0, lambda[0] * 2.0 / m as f64);
        let theta = (0..steps).fold(start.clone(), |theta, _| {
            let error =
                |i: usize| f0[i] - y[i] + (0..p).map(|k| jacobian[i * p + k] * (theta[k] - start[k])).sum::<f64>();
            let gradient = |k: usize| (0..m).map(|i| 2.0 * error(i) * jacobian[i * p + k] / m as f64).sum::<f64>();
            (0..p).map(|k| theta[k] - rate * (gradient(k) + strength * theta[k])).collect()
        });

        let moment = |step, name: &str, shape: &[usize], values: &[f64]| json!({ "step": step, "arrays": [[name, Array::new(&self.host, shape, values)]] });
        let snapshots = |moments: &[Value]| json!({ "moments": moments, "about": [] });
        let keys = json!({
            "data": regression(&self.host, &y, &y, [&[]; 3]),
            "parameters": snapshots(&[moment(0, "w", &[p], &start), moment(steps, "w", &[p], &theta)]),
            "jacobian": snapshots(&[moment(0, "w", &[m, p], &jacobian)]),
            "predictions": snapshots(&[moment(0, "train", &[m, 1], &f0)]),
            "rate": rate,
            "strength": strength,
        });
        let table: Table = self.host.run("drift", keys).unwrap();
        let squared = |name| vec![table.numbers(name).unwrap()[0].powi(2)];
        vec![
            ("theta", theta),
            ("row_space_drift_sq", squared("row_space_drift")),
            ("row_space_drift_sq", squared("linearised_row_space_drift")),
            ("null_space_drift_sq", squared("null_space_drift")),
            ("null_space_drift_sq", squared("linearised_null_space_drift")),
        ]
    }
}

#[test]
fn the_nodes_match_the_reference_cases() {
    let file: Value = serde_json::from_str(include_str!("linear_cases.json")).unwrap();
    for entry in file["cases"].as_array().unwrap() {
        println!("{}", entry["name"]);
        let (case, expected) =
            (Case { host: host(), inputs: &entry["inputs"] }, entry["expected"].as_object().unwrap());
        let kind = entry["kind"].as_str().unwrap();
        let found = match kind {
            "tikhonov_risk" => case.risks("ridge_theory", &case.tikhonov()),
            "ridge_extrema" => case.extrema(&expected["types"]),
            "optimal_lambdas" => case.optimal(),
            "early_stopping_risk" => case.early_stopping(),
            "gap" => case.gap(),
            "fit" => case.fit(),
            "parameter_drift" => case.drift(),
            _ => panic!("unknown kind {kind}"),
        };
        for (key, expected) in expected.iter().filter(|(key, _)| *key != "types") {
            let extremum = kind == "ridge_extrema" && key == "lambdas";
            let tolerance =
                &file[if extremum { "relative_tolerance_for_extremum_lambdas" } else { "relative_tolerance" }];
            let matches: Vec<_> = found.iter().filter(|(name, _)| name == key).collect();
            assert!(!matches.is_empty(), "nothing computes {key}");
            matches.iter().for_each(|(_, found)| assert_near(found, &numbers(expected), tolerance.as_f64().unwrap()));
        }
    }
}
