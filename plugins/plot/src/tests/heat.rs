use super::errors::refuses;
use super::*;

fn map(table: &Table, more: Value) -> Value {
    let mut keys = keys(table, "width", more);
    keys["z"] = json!("y");
    keys["y"] = json!("epoch");
    keys
}

/// The left and right edges of the patches in the first panel, each with its colour.
fn patches(drawn: &Drawn) -> Vec<([f64; 2], String)> {
    let document = roxmltree::Document::parse(&drawn.svg).unwrap();
    let clipped = document.descendants().find(|node| node.has_attribute("clip-path")).unwrap();
    let patch = |node: roxmltree::Node| {
        let corners: Vec<f64> = node.attribute("points")?.split([' ', ',']).flat_map(str::parse).collect();
        Some(([corners[0], corners[4]], node.attribute("fill")?.to_owned()))
    };
    clipped.children().filter_map(patch).collect()
}

#[test]
fn cells_are_means_over_seeds() {
    let axes = [("width", &[2.0, 1.0][..]), ("epoch", &counting(2)), ("seed", &counting(3))];
    let drawn = draw(map(&sweep(&axes, |row| 30.0 * row[0] + 3.0 * row[1] * row[2]), json!({}))).unwrap();
    assert_eq!(drawn.column("x"), ["1", "1", "2", "2"]);
    assert_eq!(drawn.column("y"), ["1", "2", "1", "2"]);
    assert_eq!(drawn.column("z"), ["36", "42", "66", "72"]);
    assert!(["Width", "Epoch", "y", "Mean of 3 seeds."].iter().all(|text| drawn.says(text)));
    let patches = patches(&drawn);
    assert_eq!([&patches[0].1, &patches[3].1], ["#440154", "#FDE725"]);
}

#[test]
fn cells_of_an_uneven_grid_meet_midway_on_a_log_axis() {
    let table = sweep(&[("width", &[0.0, 1.0, 10.0, 1e4]), ("epoch", &[1.0])], |row| row[0]);
    let drawn = draw(map(&table, json!({ "x_scale": "log" }))).unwrap();
    let widths: Vec<f64> = patches(&drawn).iter().map(|([left, right], _)| right - left).collect();
    assert!((widths[1] / widths[0] - 2.0).abs() < 0.05 && (widths[2] / widths[0] - 3.0).abs() < 0.05);
    assert!(drawn.says("The axes have no place for width = 0."));
}

#[test]
fn cells_after_a_divergence_say_so() {
    let axes = [("width", &counting(3)[..]), ("seed", &counting(2)), ("epoch", &counting(3))];
    let table = sweep(&axes, |row| row[1]);
    let state = |row| if [7, 13, 16].contains(&row) { status::DIVERGED } else { status::OK }.to_owned();
    let table = table.with(status::COLUMN, Vec::from_iter((0..18).map(state)));
    let table = table.take(&Vec::from_iter((0..18).filter(|row| ![8, 14, 17].contains(row))));
    let drawn = draw(map(&table, json!({}))).unwrap();
    assert_eq!(drawn.column("diverged").concat(), "000011022");
    assert_eq!(drawn.column("z")[3..], ["1.5", "2", "2", "1.5", "NaN", "NaN"]);
    assert!(drawn.mentions("Grey cells diverged. × marks cells"));
    assert_eq!(patches(&drawn).last().unwrap().1, "#C8C8C8");

    let backwards = keys(&table, "1/epoch", json!({ "y": "width", "z": "y" }));
    assert_eq!(draw(backwards).unwrap().column("diverged").concat(), "012012000");
}

#[test]
fn facets_share_their_colours_and_a_range_clips_them() {
    let axes = [("side", &counting(2)[..]), ("width", &[1.0]), ("epoch", &[1.0])];
    let table = sweep(&axes, |row| row[0]);
    let drawn = draw(map(&table, json!({ "facet": "side" }))).unwrap();
    assert!(patches(&drawn)[0].1 == "#440154" && !drawn.mentions("triangle"));
    let drawn = draw(map(&table, json!({ "facet": "side", "z_range": [0, 0.5] }))).unwrap();
    assert!(patches(&drawn)[0].1 == "#FDE725" && drawn.mentions("triangle"));
}

#[test]
fn a_third_axis_is_never_averaged_silently() {
    let table = sweep(&[("side", &counting(2)), ("width", &[1.0]), ("epoch", &[1.0])], |_| 0.0);
    refuses(map(&table, json!({})), "z", "draw it with `facet = \"side\"`");
    refuses(map(&table, json!({ "series": "side" })), "series", "`facet`");
    refuses(map(&table.take(&[0, 0]), json!({})), "z", "several rows");
    refuses(json!({ "layers": vec![map(&table.take(&[0]), json!({})); 2] }), "layers", "one heat map");
}

#[test]
fn a_map_of_nothing_is_still_drawn() {
    let table = sweep(&[("width", &[1.0]), ("epoch", &counting(2))], |_| f64::NAN);
    assert!(draw(map(&table, json!({ "z_scale": "log" }))).unwrap().says("Grey cells diverged."));
    assert!(draw(map(&table.take(&[]), json!({}))).unwrap().says("No data"));
}
