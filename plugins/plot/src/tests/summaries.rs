use super::*;

fn statuses(statuses: &[&str]) -> Vec<String> {
    statuses.iter().map(|&status| status.to_owned()).collect()
}

#[test]
fn seeds_become_a_mean_with_the_band_that_was_asked_for() {
    let values = [1.0, 1.0, 1.0, 9.0];
    let table = sweep(&[("n", &[2.0, 1.0]), ("seed", &[0.0, 1.0, 2.0, 3.0])], |row| row[0] * values[row[1] as usize]);
    for (band, low, high, note) in [
        (json!(null), "-1", "7", "Mean of 4 seeds; bands show ±1 standard deviation."),
        (json!("standard_error"), "1", "5", "Mean of 4 seeds; bands show ±1 standard error."),
        (json!("range"), "1", "9", "Mean of 4 seeds; bands show their range."),
        (json!("none"), "NaN", "NaN", "Mean of 4 seeds."),
    ] {
        let drawn = draw(keys(&table, "n", json!({ "band": band }))).unwrap();
        assert_eq!([drawn.column("x"), drawn.column("y"), drawn.column("seeds")], [["1", "2"], ["3", "6"], ["4", "4"]]);
        assert_eq!([&drawn.column("low")[0], &drawn.column("high")[0]], [low, high]);
        assert!(drawn.says(note), "{:?}", drawn.texts);
    }
}

#[test]
fn over_averages_other_columns_with_the_seeds() {
    let table = sweep(&[("n", &[1.0, 2.0]), ("fold", &[1.0, 2.0, 3.0]), ("seed", &[1.0, 2.0])], |row| 6.0 * row[1]);
    let drawn = draw(keys(&table, "n", json!({ "over": "fold" }))).unwrap();
    assert_eq!(drawn.column("y"), ["12", "12"]);
    assert!(drawn.mentions("Mean of 6 runs (values of fold × seeds)"));
}

#[test]
fn seeds_that_are_drawn_are_not_averaged() {
    let table = sweep(&[("n", &[1.0]), ("seed", &[2.0, 1.0])], |row| row[1]);
    let drawn = draw(keys(&table, "n", json!({ "series": "seed" }))).unwrap();
    assert_eq!([drawn.column("series"), drawn.column("y")], [["seed = 1", "seed = 2"], ["1", "2"]]);
    assert!(!drawn.mentions("Mean"));
}

#[test]
fn an_x_that_is_a_result_is_averaged_too() {
    let table = sweep(&[("n", &[1.0, 2.0]), ("seed", &[0.0, 2.0])], |row| row[1] - row[0]);
    let drawn = draw(keys(&table, "y", json!({ "y": "n" }))).unwrap();
    assert_eq!([drawn.column("x"), drawn.column("y")], [["0", "-1"], ["1", "2"]]);
}

#[test]
fn lambda_zero_is_a_labelled_level() {
    let table = sweep(&[("lambda", &[0.1, 0.01, 0.0])], |row| 1.0 + row[0]);
    for (x, place) in [("1/lambda", "inf"), ("lambda", "0")] {
        let drawn = draw(keys(&table, x, json!({ "x_scale": "log" }))).unwrap();
        assert_eq!([&drawn.column("x")[2], &drawn.column("y")[2]], [place, "1"]);
        assert!(drawn.says("λ = 0") && drawn.svg.contains("stroke-dasharray"));
    }
}

#[test]
fn a_level_is_a_constant_or_a_table_of_one_point() {
    let best = sweep(&[("seed", &[1.0, 3.0])], |row| row[0]);
    let layers =
        json!([{ "mark": "level", "y": "1/4", "label": "Noise" }, { "mark": "level", "y": "y", "table": best }]);
    let drawn = draw(json!({ "layers": layers })).unwrap();
    assert_eq!(drawn.column("y"), ["0.25", "2"]);
    assert!(drawn.says("Noise"));
}

#[test]
fn a_history_that_diverged_marks_every_later_mean() {
    // Seed 2 diverges at epoch 15, between evaluations.
    let table = Table::default()
        .with_key("seed", vec![1.0, 1.0, 1.0, 2.0, 2.0])
        .with_key("epoch", vec![10.0, 20.0, 30.0, 10.0, 15.0])
        .with("y", vec![1.0, 2.0, 3.0, 3.0, f64::NAN])
        .with("status", statuses(&["ok", "ok", "ok", "ok", "diverged"]));
    let drawn = draw(keys(&table, "epoch", json!({}))).unwrap();
    assert_eq!(drawn.column("y"), ["2", "NaN", "2", "3"]);
    assert_eq!(drawn.column("status"), ["ok", "diverged", "diverged", "diverged"]);
    assert!(drawn.mentions("× marks what diverged: epoch = 15 (1 of 2 seeds). Hollow points"));
    let backwards = draw(keys(&table, "1/epoch", json!({}))).unwrap();
    assert_eq!(backwards.column("diverged"), ["1", "1", "1", "0"]);
}

#[test]
fn a_sweep_marks_only_the_points_that_diverged() {
    let fails = |row: &[f64]| row[0] == 3.0 || row == [1.0, 2.0];
    let table =
        sweep(&[("lambda", &counting(3)), ("seed", &counting(2))], |row| if fails(row) { f64::NAN } else { 1.0 });
    let drawn = draw(keys(&table, "lambda", json!({}))).unwrap();
    assert_eq!([drawn.column("seeds"), drawn.column("diverged")], [["1", "2", "0"], ["1", "0", "2"]]);
    assert!(drawn.mentions("λ = 1 (1 of 2 seeds); λ = 3 (2 of 2 seeds)"));
}

#[test]
fn the_figure_says_when_some_means_have_fewer_seeds() {
    let table = sweep(&[("seed", &counting(3)), ("epoch", &counting(2))], |_| 1.0).take(&[0, 1, 2, 3, 4]);
    assert!(draw(keys(&table, "epoch", json!({}))).unwrap().mentions("Mean of 2 to 3 seeds"));
}

#[test]
fn a_layer_without_the_facet_is_in_every_panel() {
    let table = sweep(&[("width", &[32.0, 8.0]), ("n", &[1.0])], |row| row[0]);
    let layers =
        [keys(&table, "n", json!({})), keys(&sweep(&[("n", &[1.0])], |_| 0.0), "n", json!({ "label": "Floor" }))];
    let drawn = draw(json!({ "facet": "width", "layers": layers })).unwrap();
    assert_eq!(drawn.column("title"), ["width = 8", "width = 8", "width = 32", "width = 32"]);
    assert_eq!([drawn.column("panel"), drawn.column("y")], [["a", "a", "b", "b"], ["8", "0", "32", "0"]]);
}

#[test]
fn a_big_table_gives_a_small_file() {
    let noise = Random::new(1, "noise");
    let table =
        sweep(&[("seed", &counting(2)), ("step", &counting(50_000))], |row| noise.uniform((row[0] * row[1]) as u64));
    for (mark, limit) in [("line", 60_000), ("bars", 100_000), ("points", 1_000_000)] {
        let drawn = draw(keys(&table, "step", json!({ "mark": mark }))).unwrap();
        assert_eq!(drawn.numbers.rows(), 50_000);
        assert!(drawn.svg.len() < limit, "{mark}: {} bytes", drawn.svg.len());
    }
}
