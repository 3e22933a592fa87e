use super::*;

fn history(about: &[&str], pinned: (&str, f64)) -> Value {
    let table = sweep(&[(pinned.0, &[pinned.1]), ("epoch", &counting(3))], |row| row[1]);
    keys(&Table { about: about.iter().map(|&phrase| phrase.to_owned()).collect(), ..table }, "epoch", json!({}))
}

#[test]
fn phrases_go_to_the_heading_a_title_or_the_legend() {
    let layers = ["width 8", "width 32"].map(|width| history(&["cnn5", width, "digits"], ("lambda", 0.0)));
    let panels = json!([history(&["cnn5", "width 8", "digits"], ("width", 8.0)), { "layers": layers }]);
    let drawn = draw(json!({ "panels": panels })).unwrap();
    assert_eq!(drawn.texts[0], "cnn5, digits");
    assert_eq!(drawn.column("title")[2..4], ["width 8", "λ = 0"]);
    assert_eq!(drawn.column("series")[5..7], ["width 8", "width 32"]);
}

#[test]
fn what_a_label_leaves_out_goes_in_a_note() {
    let mut layers = [history(&["ridge"], ("n", 9.0)), history(&["ridge", "d = 300"], ("n", 9.0))];
    layers[1]["label"] = json!("Simulation");
    let drawn = draw(json!({ "layers": layers })).unwrap();
    assert!(drawn.says("ridge, n = 9") && drawn.says("Simulation: d = 300."));
}

#[test]
fn layers_that_nothing_else_tells_apart_are_numbered() {
    let drawn = draw(json!({ "layers": (["a", "a", "b"].map(|about| history(&[about], ("n", 1.0)))) })).unwrap();
    assert!(["a, layer 1", "a, layer 2", "b"].iter().all(|name| drawn.says(name)));
}

#[test]
fn a_picked_seed_is_named() {
    let mut picked = history(&[], ("seed", 3.0));
    assert!(draw(picked.clone()).unwrap().says("seed = 3"));

    let all = keys(&sweep(&[("seed", &counting(3)), ("epoch", &counting(3))], |_| 1.0), "epoch", json!({}));
    let unlabelled = draw(json!({ "layers": [all, picked] })).unwrap();
    assert!(unlabelled.says("mean") && unlabelled.says("seed = 3"));
    picked["label"] = json!("Clearest");
    assert!(draw(json!({ "layers": [all, picked] })).unwrap().says("Clearest, seed = 3"));
}

#[test]
fn close_values_get_enough_digits_to_differ() {
    let table = sweep(&[("lambda", &[0.123451, 0.123462]), ("n", &[1.0])], |_| 1.0);
    let drawn = draw(keys(&table, "n", json!({ "series": "lambda" }))).unwrap();
    assert_eq!(drawn.column("series"), ["λ = 0.12345", "λ = 0.12346"]);
}

#[test]
fn markup_in_labels_stays_text() {
    let label = "</text><b> & \"x\" 'y'";
    let table = sweep(&[("n", &counting(2))], |_| 1.0);
    let more =
        json!({ "heading": label, "title": label, "x_label": label, "label": label, "y_label": "a\u{0}b\u{FFFF}c" });
    let drawn = draw(keys(&table, "n", more)).unwrap();
    assert_eq!(drawn.texts.iter().filter(|text| *text == label).count(), 4);
    assert!(drawn.says("a b c"));
}

#[test]
fn powers_are_raised_without_special_glyphs() {
    let drawn = draw(keys(&sweep(&[("n", &[1e-3, 1.0])], |_| 1.0), "n", json!({ "x_scale": "log" }))).unwrap();
    assert!(drawn.svg.contains(">10<tspan dy=\"-64\" font-size=\"115\">−3</tspan></text>"));
}

#[test]
fn percent_scales_the_ticks_and_not_the_numbers() {
    let table = sweep(&[("n", &[1.0, 2.0])], |row| row[0] * 0.25);
    let drawn = draw(keys(&table, "n", json!({ "y_format": "percent", "y_label": "Error" }))).unwrap();
    assert!(drawn.says("Error (%)") && drawn.says("50"));
    assert_eq!(drawn.column("y"), ["0.25", "0.5"]);
}

#[test]
fn log_axes_make_sense_of_awkward_series() {
    let on_log_axes = |xs: &[f64], y: f64| {
        draw(keys(&sweep(&[("n", xs)], |_| y), "n", json!({ "x_scale": "log", "y_scale": "log" }))).unwrap()
    };
    assert!(on_log_axes(&[], 1.0).says("No data"));
    assert!(on_log_axes(&[1.0, 100.0], 3.0).says("3"));
    assert!(on_log_axes(&[5.0], 0.2).svg.contains("<circle"));
    assert!(on_log_axes(&[1.0, 2.0], f64::NAN).says("All diverged"));
    for (xs, y) in [([1.0, 2.0], 0.0), ([1.0, 2.0], -1.0), ([-1.0, 2.0], 1.0)] {
        assert!(on_log_axes(&xs, y).mentions("A triangle"));
    }
}
