use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, function};
use serde_json::{Value, json};

const NAN: f64 = f64::NAN;

fn host() -> TestHost {
    TestHost::default().with::<ddpipe_evaluators::Nodes>()
}

fn statuses(errors: &[f64]) -> Vec<String> {
    errors.iter().map(|error| if error.is_nan() { status::DIVERGED } else { status::OK }.to_owned()).collect()
}

/// Its test error is ten times its validation error.
fn history(epochs: &[f64], errors: &[f64]) -> Table {
    Table { about: vec!["digits".to_owned()], ..Table::default() }
        .with_key("epoch", epochs.to_vec())
        .with_key("step", epochs.iter().map(|epoch| 10.0 * epoch).collect::<Vec<_>>())
        .with("train_error", errors.to_vec())
        .with("validation_error", errors.to_vec())
        .with("test_error", errors.iter().map(|error| 10.0 * error).collect::<Vec<_>>())
        .with(status::COLUMN, statuses(errors))
}

fn by_epoch(errors: &[f64]) -> Table {
    history(&(1..=errors.len()).map(|epoch| epoch as f64).collect::<Vec<_>>(), errors)
}

fn read(kind: &str, table: &Table, mut keys: Value) -> Result<Table> {
    keys["table"] = json!(table);
    host().run(kind, keys)
}

fn row<const N: usize>(table: &Table, columns: [&str; N]) -> [String; N] {
    assert_eq!(table.rows(), 1);
    columns.map(|name| table.column(name).unwrap().cells.show(0))
}

fn reduced(table: &Table, keys: Value) -> [String; 3] {
    row(&read("reduce", table, keys).unwrap(), ["epoch", "test_error", "status"])
}

fn judge(kind: &str, keys: Value, history: &Table) -> Result<(Option<usize>, usize)> {
    StopperPort(function(kind, keys)).judge(history, &host()).map(|verdict| (verdict.stop, verdict.report))
}

#[test]
fn last_counts_epochs_and_not_rows() {
    let table = history(&[0.1, 0.2, 0.3, 1.0, 1.2], &[0.0, 9.0, 1.0, 5.0, 3.0]);
    assert_eq!(reduced(&table, json!({})), ["1.2", "30", "ok"]);
    assert_eq!(reduced(&table, json!({ "last": 0.5 })), ["1.2", "40", "ok"]);
    assert_eq!(reduced(&table, json!({ "last": 100 })), ["1.2", "36", "ok"]);
    assert_eq!(reduced(&table, json!({ "how": "last" })), ["1.2", "30", "ok"]);
    assert_eq!(reduced(&table, json!({ "how": "best", "by": "validation_error" })), ["0.3", "10", "ok"]);
}

#[test]
fn best_must_name_its_column_and_says_what_it_did() {
    let table = by_epoch(&[1.0, 2.0]);
    assert!(read("reduce", &table, json!({ "how": "best" })).unwrap_err().message.contains("needs `by`"));
    assert_eq!(read("reduce", &table, json!({ "how": "best", "by": "test_eror" })).unwrap_err().key.unwrap(), "by");
    let best = read("reduce", &table, json!({ "how": "best", "by": "test_error", "last": 10 })).unwrap();
    assert_eq!(best.about, ["digits", "best test error of the last 10 epochs"]);
}

#[test]
fn gathered_histories_are_reduced_apart() {
    let table = history(&[1.0, 2.0, 1.0, 2.0], &[1.0, 3.0, 1.0, NAN]).with_key("seed", vec![1.0, 1.0, 2.0, 2.0]);
    for keys in [json!({ "last": 2 }), json!({ "last": 2, "how": "best", "by": "validation_error" })] {
        let result = read("reduce", &table, keys).unwrap();
        let keys: Vec<_> = result.columns.iter().filter(|column| column.key).map(|column| &column.name).collect();
        assert_eq!(keys, ["seed"]);
        assert_eq!(row(&result.take(&[0]), ["seed", "status"]), ["1", "ok"]);
        assert_eq!(row(&result.take(&[1]), ["seed", "test_error", "status"]), ["2", "NaN", "diverged"]);
    }
}

#[test]
fn a_stopped_history_gives_the_reported_row_unless_the_best_is_asked_for() {
    let mut table = by_epoch(&[1.0, 2.0]);
    table.columns[5].cells = vec![status::OK.to_owned(), status::STOPPED.to_owned()].into();
    assert_eq!(reduced(&table, json!({ "last": 10 })), ["2", "20", "stopped"]);
    assert_eq!(reduced(&table, json!({ "last": 10, "how": "best", "by": "test_error" })), ["1", "10", "ok"]);
}

#[test]
fn a_stopper_chooses_from_a_stored_history_as_it_would_have_in_training() {
    let table = by_epoch(&[5.0, 3.0, 4.0, 4.0, 1.0, NAN]);
    let keys = |patience: u32| json!({ "stopper": function("early_stop", json!({ "patience": patience })) });
    assert_eq!(reduced(&table, keys(2)), ["2", "30", "ok"]);
    assert_eq!(reduced(&table, keys(3)), ["6", "NaN", "diverged"]);
    assert_eq!(reduced(&by_epoch(&[NAN]), keys(3)), ["1", "NaN", "diverged"]);
}

#[test]
fn patience_is_in_epochs_since_the_last_real_improvement() {
    let table = history(&[1.0, 2.0, 4.0, 8.0, 16.0], &[5.0, 3.0, 2.9, 3.0, 3.0]);
    assert_eq!(judge("early_stop", json!({ "patience": 4 }), &table).unwrap(), (Some(3), 2));
    assert_eq!(judge("early_stop", json!({ "patience": 2, "min_delta": 0.5 }), &table).unwrap(), (Some(2), 2));
    assert_eq!(judge("early_stop", json!({ "patience": 13 }), &table).unwrap(), (None, 2));
}

#[test]
fn early_stopping_needs_validation_data_or_leave_to_use_test_data() {
    let mut table = by_epoch(&[1.0]);
    table.columns.retain(|column| column.name != "validation_error");
    assert!(judge("early_stop", json!({}), &table).unwrap_err().message.contains("no validation split"));
    let error = judge("early_stop", json!({ "monitor": "test_error" }), &table).unwrap_err();
    assert!(error.message.contains("allow_test_data"));
    assert!(judge("early_stop", json!({ "monitor": "test_error", "allow_test_data": true }), &table).is_ok());
}

#[test]
fn interpolation_stop_counts_from_the_first_perfect_fit() {
    let table = by_epoch(&[0.5, 0.0, 0.1, 0.0, 0.0]);
    assert_eq!(judge("interpolation_stop", json!({ "after": 2 }), &table).unwrap(), (Some(3), 3));
    assert_eq!(judge("interpolation_stop", json!({}), &table).unwrap(), (None, 4));
}

#[test]
fn select_chooses_on_the_mean_over_seeds_and_never_where_one_diverged() {
    let errors = [1.0, 9.0, 3.0, 5.0, 0.0, NAN];
    let table = Table::default()
        .with_key("lambda", vec![0.1, 0.1, 0.2, 0.2, 0.3, 0.3])
        .with_key("seed", [1.0, 2.0].repeat(3))
        .with("error", errors.to_vec())
        .with(status::COLUMN, statuses(&errors));
    let select =
        |table: &Table, goal: &str| read("select", table, json!({ "over": ["lambda", "seed"], goal: "error" }));
    assert_eq!(row(&select(&table, "minimise").unwrap(), ["lambda", "error"]), ["0.2", "4"]);
    assert_eq!(row(&select(&table, "maximise").unwrap(), ["lambda", "error"]), ["0.1", "5"]);
    assert!(select(&table, "minimise").unwrap().column("seed").is_err());
    assert!(select(&table.take(&[4, 5]), "minimise").unwrap_err().message.contains("diverged"));
}

#[test]
fn select_passes_over_the_early_epochs_of_a_member_that_diverged() {
    let table = history(&[1.0, 2.0, 1.0, 2.0], &[1.0, NAN, 2.0, 3.0]).with_key("lambda", vec![0.1, 0.1, 0.2, 0.2]);
    let best = read("select", &table, json!({ "over": "lambda", "minimise": "validation_error" })).unwrap();
    assert_eq!(row(&best, ["lambda", "epoch"]), ["0.2", "1"]);
}

#[test]
fn select_passes_over_only_what_diverged_in_a_table_that_has_its_own_keys() {
    let errors = [NAN, 2.0, 3.0];
    let table = Table::default().with_key("lambda", vec![0.1, 0.2, 0.3]).with("error", errors.to_vec());
    let best = read("select", &table.with(status::COLUMN, statuses(&errors)), json!({ "minimise": "error" }));
    assert_eq!(row(&best.unwrap(), ["lambda"]), ["0.2"]);
}

#[test]
fn a_histogram_counts_the_matching_arrays_at_one_step() {
    let host = host();
    let array = |name: &str, values: &[f32]| (name.to_owned(), Array::new(&host, [values.len()], values));
    let arrays = vec![array("fc1.weight", &[0.0, 1.0, 4.0]), array("fc1.bias", &[1.5]), array("fc2.bias", &[9.0])];
    let snapshots = Snapshots { moments: vec![Snapshot { step: 5, arrays }], diverged: true, about: Vec::new() };
    let count = |mut keys: Value| {
        (keys["snapshots"], keys["bins"]) = (json!(snapshots), json!(2));
        let table: Table = host.run("histogram", keys)?;
        Ok::<_, Error>(["value", "count", "density"].map(|name| table.numbers(name).unwrap().to_vec()))
    };
    assert_eq!(count(json!({ "step": 5, "parameters": "fc1.*" })).unwrap(), [[1.0, 3.0], [3.0, 1.0], [0.375, 0.125]]);
    assert_eq!(count(json!({ "step": 5, "range": [0, 2] })).unwrap(), [[0.5, 1.5], [1.0, 2.0], [0.2, 0.4]]);
    assert_eq!(count(json!({ "step": 5, "parameters": "fc2.*" })).unwrap()[1], [0.0, 1.0]);
    assert!(count(json!({})).unwrap_err().message.contains("nearest is at step 5"));
    assert!(count(json!({ "step": 6 })).unwrap_err().message.contains("had diverged by step 6"));
}
