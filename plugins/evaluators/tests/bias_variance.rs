use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::TestHost;
use serde_json::{Value, json};

fn host() -> TestHost {
    TestHost::default().with::<ddpipe_evaluators::Nodes>()
}

/// Two outputs for each example of each run. Every label is 0.
fn runs(runs: usize, examples: usize, output: impl Fn(u64) -> [f64; 2]) -> Table {
    let column = |cell: &dyn Fn(usize) -> f64| Vec::from_iter((0..runs * examples).map(cell));
    Table::default()
        .with_key("run", column(&|row| (row / examples) as f64))
        .with_key("example", column(&|row| (row % examples) as f64))
        .with("output_0", column(&|row| output(row as u64)[0]))
        .with("output_1", column(&|row| output(row as u64)[1]))
        .with("label", column(&|_| 0.0))
}

fn split(table: Table, loss: Value) -> Result<[f64; 3]> {
    let keys = json!({ "table": table, "over": "run", "loss": loss });
    let result: Table = host().run("bias_variance", keys)?;
    assert_eq!(result.diverged(0), result.numbers("bias")?[0].is_nan());
    Ok(["loss", "bias", "variance"].map(|name| result.numbers(name).unwrap()[0]))
}

#[test]
fn the_squared_loss_has_the_sample_variance() {
    let table = runs(3, 1, |run| [[2.0, 0.0], [3.0, 0.0], [7.0, 0.0]][run as usize]);
    let [loss, bias, variance] = split(table, json!("squared")).unwrap();
    // The errors are 1, 2 and 6 in one of two outputs.
    assert!((loss - 41.0 / 6.0).abs() < 1e-12 && (variance - 3.5).abs() < 1e-12);
    assert!((bias + variance - loss).abs() < 1e-12);
}

#[test]
fn a_few_runs_find_the_bias_of_the_cross_entropy() {
    let random = Random::new(0, "logits");
    let table = runs(4, 20_000, |row| [1.0 + random.normal(row), 0.0]);
    let [_, bias, _] = split(table, Value::Null).unwrap();
    // Without the correction it would be 0.024 too high.
    let of_true_mean = (1.0 + (-1.0f64).exp()).ln();
    assert!((bias - of_true_mean).abs() < 0.004, "{bias}");
}

#[test]
fn one_diverged_run_marks_the_result() {
    let table = runs(3, 2, |row| [if row == 3 { f64::NAN } else { 1.0 }, 0.0]);
    assert!(split(table, Value::Null).unwrap().iter().all(|value| value.is_nan()));
}

#[test]
fn one_run_or_a_changing_test_set_is_refused() {
    assert_eq!(split(runs(1, 2, |_| [0.0; 2]), Value::Null).unwrap_err().key.unwrap(), "over");
    let mut table = runs(2, 2, |_| [0.0; 2]);
    table.columns[4].cells = vec![0.0, 1.0, 1.0, 0.0].into();
    assert!(split(table, Value::Null).unwrap_err().message.contains("different examples"));
}

#[test]
fn predictions_pair_the_last_outputs_with_the_targets() {
    let host = host();
    let test = Split {
        inputs: Array::new(&host, [2, 1], &[0f32; 2]),
        rows: None,
        targets: Array::new(&host, [2, 2], &[5f32, 6.0, 7.0, 8.0]),
    };
    let data = json!({ "train": test, "test": test });
    let moment = |step: u64, first: f32| Snapshot {
        step,
        arrays: vec![("test".to_owned(), Array::new(&host, [2, 2], &[first, 2.0, 3.0, 4.0]))],
    };
    let snapshots = Snapshots { moments: vec![moment(0, 9.0), moment(8, 1.0)], ..Snapshots::default() };
    let table: Table = host.run("predictions", json!({ "snapshots": snapshots, "data": data })).unwrap();
    assert_eq!(table.numbers("output_0").unwrap(), [1.0, 3.0]);
    assert_eq!(table.numbers("target_1").unwrap(), [6.0, 8.0]);

    let diverged = Snapshots { diverged: true, ..snapshots };
    let outputs = |step: Option<u64>| {
        let table: Table =
            host.run("predictions", json!({ "snapshots": diverged, "data": data, "step": step })).unwrap();
        table.numbers("output_0").unwrap().to_vec()
    };
    assert_eq!(outputs(Some(0)), [9.0, 3.0]);
    assert!([None, Some(8), Some(9)].into_iter().flat_map(outputs).all(f64::is_nan));

    let twice = table.take(&[0, 1, 0, 1]);
    assert_eq!(split(twice.clone(), Value::Null).unwrap(), [16.0, 16.0, 0.0]);
    assert_eq!(split(twice, json!("cross_entropy")).unwrap_err().key.unwrap(), "loss");
}
