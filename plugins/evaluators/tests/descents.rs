use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, with};
use serde_json::{Value, json};

/// `value` takes a point and a seed. The points are at n = 1, 2 and so on.
fn sweep(points: usize, seeds: usize, value: impl Fn(usize, usize) -> f64) -> Table {
    let column = |cell: &dyn Fn(usize, usize) -> f64| {
        Vec::from_iter((0..points * seeds).map(|row| cell(row / seeds, row % seeds)))
    };
    Table::default()
        .with_key("n", column(&|point, _| point as f64 + 1.0))
        .with_key("seed", column(&|_, seed| seed as f64))
        .with("test_error", column(&value))
}

fn find(table: Table, more: Value) -> Result<Table> {
    let keys = with(json!({ "table": table, "x": "n" }), more);
    TestHost::default().with::<ddpipe_evaluators::Nodes>().run("descents", keys)
}

/// The verdict, then each turn with its place.
fn summary(found: &Table) -> String {
    let cell = |name: &str, row: usize| found.column(name).unwrap().cells.show(row);
    let turns = (0..found.rows()).map(|row| format!("{} {}", cell("turn", row), cell("n", row)));
    format!("{}: {}", cell("verdict", 0), turns.collect::<Vec<_>>().join(", "))
}

#[derive(Clone, Copy, Debug)]
enum Noise {
    Gaussian,
    /// Student's t with three degrees of freedom.
    Heavy,
    /// From a third to three times the usual size, along the curve.
    Unequal,
    /// Rounded to steps as large as the noise, like an error rate on a small test set.
    Counted,
}

const NOISES: [Noise; 4] = [Noise::Gaussian, Noise::Heavy, Noise::Unequal, Noise::Counted];
const DEVIATION: f64 = 0.02;

fn noisy(means: &[f64], seeds: usize, noise: Noise, trial: u64) -> Table {
    let random = Random::new(trial, &format!("{means:?} {seeds} {noise:?}"));
    sweep(means.len(), seeds, |point, seed| {
        let draws = random.stream((point * seeds + seed) as u64);
        let error = DEVIATION * draws.normal(0);
        match noise {
            Noise::Gaussian => means[point] + error,
            Noise::Heavy => means[point] + error / (1..4).map(|i| draws.normal(i).powi(2)).sum::<f64>().sqrt(),
            Noise::Unequal => means[point] + error * 9f64.powf(point as f64 / (means.len() - 1) as f64) / 3.0,
            Noise::Counted => ((means[point] + error) / DEVIATION).round() * DEVIATION,
        }
    })
}

/// The share of 1,000 curves in which it claims a second descent.
fn claims(means: &[f64], seeds: usize, noise: Noise, keys: &Value) -> f64 {
    let claims = |&trial: &u64| {
        let found = find(noisy(means, seeds, noise, trial), keys.clone()).unwrap();
        found.numbers("descents").unwrap()[0] > 1.0
    };
    (0..1000).filter(claims).count() as f64 / 1000.0
}

/// Its second descent follows a rise of `bump` from n = 3 to n = 6.
fn double(bump: f64) -> [f64; 10] {
    let rise = |share: f64| 0.15 + share * bump;
    [0.5, 0.3, 0.15, rise(0.25), rise(0.75), rise(1.0), rise(0.5), 0.14, 0.12, 0.1]
}

const PLATEAU: [f64; 10] = [0.9, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.05];

#[test]
fn a_second_descent_is_claimed_falsely_in_at_most_one_curve_in_twenty() {
    let monotone = std::array::from_fn(|point| 0.1 + 0.5 * 0.6f64.powi(point as i32));
    let one_u = std::array::from_fn(|point| 0.1 + 0.01 * (point as f64 - 5.0).powi(2));
    for (name, means) in [("flat", [0.3; 10]), ("monotone", monotone), ("one U", one_u), ("plateau", PLATEAU)] {
        for noise in NOISES {
            let shares = [3, 5, 20].map(|seeds| claims(&means, seeds, noise, &json!({})));
            println!("{name}, {noise:?} noise, 3, 5 and 20 seeds: {shares:?}");
            assert!(shares.iter().all(|&share| share <= 0.05));
        }
    }
}

#[test]
fn named_points_keep_the_stated_significance() {
    let share = claims(&PLATEAU, 5, Noise::Gaussian, &json!({ "points": [1, 3, 6, 10] }));
    println!("plateau, named points, 5 seeds: {share}");
    // The test is exact here, so allow three standard errors either way.
    assert!((0.029..0.071).contains(&share));
}

#[test]
fn power_grows_with_seeds_and_with_named_points() {
    for bump in [0.02, 0.045, 0.1] {
        let [searched, named] = [json!({}), json!({ "points": [1, 3, 6, 10] })]
            .map(|keys| [3, 5, 10, 20].map(|seeds| claims(&double(bump), seeds, Noise::Gaussian, &keys)));
        println!("bump {bump}, 3, 5, 10 and 20 seeds: {searched:?}; named points: {named:?}");
        assert!(searched.is_sorted() && searched.iter().zip(named).all(|(&all, few)| all <= few));
        assert!(bump < 0.045 || searched[3] > 0.99 && named[1] > 0.8);
    }
}

#[test]
fn turns_are_placed_and_put_in_words() {
    let found = find(noisy(&double(0.2), 50, Noise::Gaussian, 0), json!({})).unwrap();
    assert_eq!(summary(&found), "2 descents: minimum 3, peak 6, lowest 10");
    let opening = "2 descents in test_error along n (50 seeds, 10 points, significance 0.05)\n  \
                   minimum at n = 3: 0.1";
    assert!(found.notes[0].starts_with(opening), "{:?}", found.notes);

    for (means, x, expected) in [
        (&[0.2, 0.6, 0.3, 0.1][..], "n", "1 descent: peak 2, lowest 4"),
        (&[0.6, 0.2, 0.4], "n", "1 descent: minimum 2"),
        (&[0.1, 0.3, 0.5], "n", "0 descents: lowest 1"),
        (&[0.1, 0.6, 0.3, 0.9], "1/(n - 1)", "2 descents: minimum 3, peak 2, lowest 1"),
    ] {
        let found = find(noisy(means, 20, Noise::Gaussian, 0), json!({ "x": x })).unwrap();
        assert_eq!(summary(&found), expected);
    }
}

#[test]
fn named_points_stop_at_the_first_change_that_fails() {
    let table = noisy(&double(0.2), 20, Noise::Gaussian, 0);
    for (points, expected) in
        [([1, 3, 6, 10], "2 descents: minimum 3, peak 6, lowest 10"), ([1, 2, 3, 10], "1 descent: lowest 10")]
    {
        assert_eq!(summary(&find(table.clone(), json!({ "points": points })).unwrap()), expected);
    }
}

#[test]
fn seeds_are_compared_with_themselves() {
    let random = Random::new(0, "pairs");
    let table = sweep(10, 10, |point, seed| {
        double(0.05)[point] + seed as f64 + 0.001 * random.normal((10 * point + seed) as u64)
    });
    assert_eq!(summary(&find(table, json!({})).unwrap()), "2 descents: minimum 3, peak 6, lowest 10");
}

#[test]
fn too_few_seeds_cannot_tell() {
    for seeds in 1..=3 {
        let found = find(noisy(&double(0.045), seeds, Noise::Gaussian, 0), json!({})).unwrap();
        assert!(summary(&found).starts_with("can't tell"));
        assert!(found.notes[0].contains("can't tell"));
    }
}

#[test]
fn points_that_lack_a_seed_are_left_out_and_counted() {
    let mut table = noisy(&double(0.2), 20, Noise::Gaussian, 0);
    let Cells::Numbers(errors) = &mut table.columns[2].cells else { unreachable!() };
    errors[5 * 20] = f64::NAN;
    let table = table.take(&Vec::from_iter(0..199));
    let found = find(table.clone(), json!({})).unwrap();
    assert_eq!(summary(&found), "2 descents: minimum 3, peak 5, lowest 9");
    assert!(found.notes[0].contains("left out 2 points"));
    let named = find(table, json!({ "points": [1, 3, 6, 9] })).unwrap();
    assert!(summary(&named).starts_with("can't tell"));

    let lost = find(sweep(4, 5, |_, _| f64::NAN), json!({})).unwrap();
    assert!(lost.rows() == 0 && lost.notes[0].starts_with("can't tell from 0 points"));
}

#[test]
fn curves_are_never_mixed() {
    let models = Vec::from_iter((0..200).map(|row| ["a", "b"][row % 2].to_owned()));
    let mut table = noisy(&double(0.2), 20, Noise::Gaussian, 0).with_key("model", models);
    table.columns[1].cells = Vec::from_iter((0..200).map(|row| f64::from(row % 20 / 2))).into();
    assert!(find(table.clone(), json!({})).unwrap_err().message.contains("series = \"model\""));
    let found = find(table, json!({ "series": "model" })).unwrap();
    assert!(found.notes[0].starts_with("model = a: 2 descents"));
    assert!(found.notes[1].starts_with("model = b: 2 descents"));
}

#[test]
fn mistakes_name_their_key() {
    for (keys, key, words) in [
        (json!({ "x": "width" }), "x", "`over`"),
        (json!({ "x": "2" }), "x", "no column"),
        (json!({ "x": "sqrt(n - 2)" }), "x", "not a number at n = 1"),
        (json!({ "y": "test_eror" }), "y", "did you mean"),
        (json!({ "points": [1, 2.5] }), "points", "no row has n = 2.5"),
        (json!({ "points": [3, 1] }), "points", "in order"),
    ] {
        let error = find(noisy(&double(0.2), 3, Noise::Gaussian, 0), keys).unwrap_err();
        assert!(error.key.as_deref() == Some(key) && error.message.contains(words), "{error:?}");
    }
}
