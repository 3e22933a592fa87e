use ddpipe_plugin::Random;
use serde_json::{Value, json};

use super::shape::{Rect, Shape};
use super::text::Text;
use super::*;
use crate::chart::Colour;
use crate::keys::Plot;
use crate::tests::{counting, draw, keys, sweep};
use crate::wording::distinct;

fn lay_out(keys: Value) -> (Chart, Page) {
    let plot: Plot = serde_json::from_value(keys).unwrap();
    let chart = Chart::new(&plot, false).unwrap();
    let page = page(&chart, &Grid::new(&plot, &chart).unwrap());
    (chart, page)
}

fn texts(page: &Page) -> Vec<&Text> {
    page.shapes.iter().filter_map(|shape| if let Shape::Text(text) = shape { Some(text) } else { None }).collect()
}

fn find(page: &Page, words: &str) -> Vec<Rect> {
    texts(page).into_iter().filter(|text| text.words == words).map(Text::bounds).collect()
}

/// The first panel's axes, and what is clipped to them.
fn data(page: &Page) -> (Rect, &[Shape]) {
    let clipped = |shape| {
        if let &Shape::Clipped(rect, ref shapes) = shape { Some((rect, &shapes[..])) } else { None }
    };
    page.shapes.iter().find_map(clipped).unwrap()
}

fn colours(panel: &Panel) -> Vec<Colour> {
    panel.series.iter().map(|series| series.look.colour).collect()
}

#[test]
fn a_legend_keeps_off_the_lines() {
    let shapes: [fn(f64) -> f64; 4] = [|x| x, |x| -x, |x| (x - 150.0).abs(), |x| (x / 40.0).sin()];
    for shape in shapes {
        let table = sweep(&[("k", &counting(2)), ("n", &counting(300))], |row| shape(row[1] + 9.0 * row[0]));
        let (_, page) = lay_out(keys(&table, "n", json!({ "series": "k" })));
        let (axes, lines) = data(&page);
        for entry in [find(&page, "k = 1")[0], find(&page, "k = 2")[0]] {
            let entry = Rect { left: entry.left - 22.0, ..entry }.grown(2.0);
            assert!(axes.holds((entry.right, entry.bottom)));
            assert!(
                lines
                    .iter()
                    .all(|line| matches!(line, Shape::Line(spots, _) if !spots.iter().any(|&spot| entry.holds(spot))))
            );
        }
    }
}

#[test]
fn a_legend_with_no_room_goes_under_the_panels_once() {
    let table = sweep(&[("side", &counting(2)), ("k", &counting(2)), ("n", &counting(99))], |row| row[2] % 2.0);
    let crowded = keys(&table, "n", json!({ "series": "k", "facet": "side" }));
    let roomy = keys(&sweep(&[("k", &counting(3)), ("n", &counting(99))], |row| row[1]), "n", json!({ "series": "k" }));
    let (_, page) = lay_out(json!({ "panels": [crowded, roomy] }));
    assert!(matches!(find(&page, "k = 1")[..], [entry] if entry.top > data(&page).0.bottom));
}

#[test]
fn a_value_keeps_its_colour_and_one_entry_across_layers_and_panels() {
    let layer = |ks: &[f64], mark: &str| {
        keys(&sweep(&[("k", ks), ("n", &counting(3))], |row| row[1]), "n", json!({ "series": "k", "mark": mark }))
    };
    let panels =
        json!([{ "layers": [layer(&[1.0, 2.0], "line"), layer(&[1.0, 2.0], "points")] }, layer(&[2.0, 3.0], "line")]);
    let (chart, page) = lay_out(json!({ "panels": panels }));
    let [blue, red, green] = ["blue", "red", "green"].map(|name| Colour::parse(name).unwrap());
    assert_eq!(colours(&chart.panels[0]), [blue, red, blue, red]);
    assert_eq!(colours(&chart.panels[1]), [red, green]);
    assert_eq!(find(&page, "k = 1").len(), 1);
}

#[test]
fn layers_with_different_formulas_share_colours_and_differ_in_dashes() {
    let table = sweep(&[("k", &counting(2)), ("n", &counting(3))], |row| row[1]);
    let layers = ["y", "2*y"].map(|y| keys(&table, "n", json!({ "series": "k", "y": y })));
    let (chart, page) = lay_out(json!({ "layers": layers }));
    let series = &chart.panels[0].series;
    assert!(series[0].look.colour == series[2].look.colour && series[0].look.dash != series[2].look.dash);
    assert_eq!(find(&page, "2×y").len(), 1);
}

#[test]
fn layers_with_one_label_share_a_given_colour() {
    let layer = |more: Value| keys(&sweep(&[("n", &counting(3))], |row| row[0]), "n", more);
    let layers = [
        json!({ "label": "Ridge", "mark": "points" }),
        json!({ "label": "Ridge", "colour": "#0072b2" }),
        json!({ "label": "Lasso" }),
    ];
    let (chart, _) = lay_out(json!({ "layers": layers.map(layer) }));
    assert_eq!(colours(&chart.panels[0]), [0x0072B2, 0x0072B2, 0xD55E00].map(Colour));
}

#[test]
fn panels_share_a_y_range_only_as_facets_or_when_asked() {
    let table = sweep(&[("k", &counting(2)), ("n", &counting(2))], |row| row[0] * row[1]);
    let is_shared = |panels: Value| {
        let axes = y_axes(&lay_out(json!({ "panels": panels })).0.panels);
        axes[0].high == axes[1].high
    };
    let apart = |more: Value| json!([[0, 1], [2, 3]].map(|rows| keys(&table.take(&rows), "n", more.clone())));
    assert!(!is_shared(apart(json!({}))) && is_shared(apart(json!({ "share_y": true }))));
    assert!(is_shared(json!([keys(&table, "n", json!({ "facet": "k" }))])));
    assert!(!is_shared(json!([keys(&table, "n", json!({ "facet": "k", "share_y": false }))])));
}

#[test]
fn every_series_of_a_panel_looks_different() {
    for (ks, js, ramps) in [(3, 2, 0), (2, 5, 0), (9, 2, 1), (30, 1, 0)] {
        let table = sweep(&[("k", &counting(ks)), ("j", &counting(js)), ("n", &counting(3))], |row| row[2]);
        let (chart, _) = lay_out(keys(&table, "n", json!({ "series": ["k", "j"] })));
        let looks = distinct(chart.panels[0].series.iter().map(|series| (series.look.colour, series.look.dash as u8)));
        assert_eq!((looks.len(), chart.ramps.len()), ((ks * js) as usize, ramps));
    }
}

#[test]
fn a_point_beyond_the_range_gets_a_triangle_on_the_edge() {
    let table = sweep(&[("n", &counting(3))], |row| if row[0] == 2.0 { 1e30 } else { 1.0 });
    let (_, page) = lay_out(keys(&table, "n", json!({ "y_range": [0, 2] })));
    let axes = data(&page).0;
    let apex = |shape: &Shape| {
        if let Shape::Area(corners, ..) = shape
            && corners.len() == 3
        {
            Some(corners[0])
        } else {
            None
        }
    };
    let [(x, y)] = page.shapes.iter().filter_map(apex).collect::<Vec<_>>()[..] else { panic!("one triangle") };
    assert!((x - axes.left.midpoint(axes.right)).abs() < 0.01 && (axes.top - 4.0..axes.top).contains(&y));
    assert_eq!(page.shapes.iter().filter(|shape| matches!(shape, Shape::Dot(..))).count(), 2);
}

#[test]
fn labels_never_overlap_or_leave_the_page() {
    const AWKWARD: [f64; 10] =
        [0.0, -1.0, 5e-324, 1e-300, 1.0 + 1e-9, 1e12, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
    for seed in 0..400 {
        let (random, drawn) = (Random::new(seed, "figure"), std::cell::Cell::new(0));
        let below = |bound: usize| random.below(drawn.replace(drawn.get() + 1), bound);
        let pick = |choices: Value| choices[below(choices.as_array().unwrap().len())].clone();
        let words = || pick(json!([null, "", "Short", "Some rather long words, ".repeat(9), "W".repeat(90)]));
        let number = |scale: f64| {
            if below(25) == 0 { AWKWARD[below(10)] } else { scale * below(1000) as f64 }
        };
        let (scale, mut xs) = (10f64.powi(below(16) as i32 - 9), counting(below(12) as u32));
        xs.extend([AWKWARD[below(9)]].into_iter().take(below(2)));
        let axes = [
            ("side", &counting(1 + below(4) as u32)[..]),
            ("k", &counting(1 + below(9) as u32)),
            ("seed", &counting(2)),
            ("n", &xs),
        ];
        let mut more = json!({
            "series": "k", "facet": "side", "heading": words(), "title": words(), "label": words(),
            "x_label": words(), "y_label": words(), "verticals": [{ "x": 2, "label": words() }],
            "width": pick(json!([null, null, 2, 5])), "panel_height": pick(json!([null, null, 0.8])),
            "mark": pick(json!([null, "line", "points", "steps", "bars"])), "letters": pick(json!([null, true, false])),
        });
        for axis in ["x", "y"] {
            more[format!("{axis}_scale")] = pick(json!(["linear", "log"]));
            more[format!("{axis}_format")] = pick(json!([null, "percent"]));
            more[format!("{axis}_range")] = pick(json!([null, null, [1, 3], [1e-300, 1e308]]));
        }
        let keys = keys(&sweep(&axes, |_| number(scale)), "n", more);
        assert!(!draw(keys.clone()).unwrap().svg.contains("NaN"), "seed {seed}");
        let (_, page) = lay_out(keys);
        let (texts, paper) = (texts(&page), Rect::new((0.0, 0.0), page.width, page.height));
        for (index, text) in texts.iter().enumerate() {
            let a = text.bounds();
            assert!(a.corners().into_iter().all(|corner| paper.holds(corner)), "seed {seed}: {text:?}");
            for other in &texts[..index] {
                let b = other.bounds();
                let is_apart = a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top;
                assert!(is_apart, "seed {seed}: {text:?} and {other:?}");
            }
        }
    }
}
