use super::*;

pub fn refuses(keys: Value, key: &str, words: &str) {
    let error = draw(keys).err().expect("an error");
    assert_eq!((error.cause, error.key.as_deref()), (ddpipe_plugin::Cause::Input, Some(key)), "{error}");
    assert!(error.message.contains(words), "{error}");
}

#[test]
fn an_axis_is_never_averaged_silently() {
    let table = sweep(&[("width", &[8.0, 32.0]), ("epoch", &counting(3))], |row| row[1]);
    refuses(keys(&table, "epoch", json!({})), "x", "`width` takes several values within one point, such as 8 and 32");
    refuses(keys(&table, "y", json!({})), "x", "`width` and `epoch` both vary");
    refuses(keys(&table, "epoch", json!({ "mark": "level", "series": "epoch" })), "y", "`series = \"width\"`");
    refuses(keys(&table.take(&[0, 4, 2]), "epoch", json!({})), "x", "`width` goes back and forth");
    refuses(keys(&table.take(&[0, 0]), "epoch", json!({})), "x", "several rows fall on one point");
}

#[test]
fn histograms_with_different_bins_are_not_averaged() {
    let table = sweep(&[("seed", &counting(2)), ("value", &counting(4))], |_| 1.0);
    refuses(keys(&table.take(&[0, 2, 5, 7]), "value", json!({ "mark": "bars" })), "x", "different bins");
}

#[test]
fn a_bad_key_is_named_with_its_cause() {
    let table = sweep(&[("epoch", &counting(101))], |_| 1.0).with("name", vec![String::new(); 101]);
    for (more, key, words) in [
        (json!({ "x": "epochs" }), "x", "did you mean `epoch`?"),
        (json!({ "x": "1/" }), "x", "can't read"),
        (json!({ "x": "name" }), "x", "holds text"),
        (json!({ "x": "sqrt(1 - epoch)" }), "x", "not a number at epoch = 2"),
        (json!({ "x": null }), "x", "missing"),
        (json!({ "y": [] }), "y", "missing"),
        (json!({ "y": "1/0", "mark": "level" }), "y", "finite"),
        (json!({ "table": null }), "table", "missing"),
        (json!({ "series": "nmae" }), "series", "did you mean `name`?"),
        (json!({ "facet": "nmae" }), "facet", "did you mean `name`?"),
        (json!({ "facet": "epoch" }), "facet", "at most 100"),
        (json!({ "series": "epoch", "y": vec!["y"; 100] }), "series", "at most 10000"),
        (json!({ "over": "epoch" }), "over", "is drawn"),
        (json!({ "colour": "gray" }), "colour", "did you mean `grey`?"),
        (json!({ "colour": "#+12345" }), "colour", "six hexadecimal digits"),
        (json!({ "y_range": [2, 1] }), "y_range", "low to high"),
        (json!({ "x_range": [0, 1], "x_scale": "log" }), "x_range", "positive"),
        (json!({ "verticals": [{ "x": 0 }], "x_scale": "log" }), "verticals.0.x", "positive"),
        (json!({ "layers": [] }), "layers", "empty"),
    ] {
        refuses(json!({ "panels": [keys(&table, "epoch", more)] }), &format!("panels.0.{key}"), words);
    }
    let layers = [keys(&table, "epoch", json!({})), keys(&table, "step", json!({}))];
    refuses(json!({ "layers": layers }), "layers.1.x", "unknown column `step`");
    refuses(json!({ "panels": vec![&layers[0]; 2], "columns": 2, "width": 3 }), "width", "3.2 inches");
}

#[test]
fn checking_finds_loose_axes_but_ignores_values() {
    let mut host = TestHost::default().with::<crate::Nodes>();
    host.checking = true;
    let outline = sweep(&[("lambda", &[0.0, 0.1]), ("epoch", &[1.0])], |_| 1.0);
    let check = |x: &str, more: Value| host.run::<Figure>("plot", keys(&outline, x, more));
    assert!(check("epoch", json!({})).unwrap_err().message.contains("`lambda`"));
    let figure = check("sqrt(epoch - 2)", json!({ "series": "lambda", "y": "log(y - 1)" })).unwrap();
    assert_eq!(figure.files[0].1.handle, None);
}
