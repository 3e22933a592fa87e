use std::collections::BTreeSet;

use ddpipe_plugin::testing::TestHost;
use ddpipe_plugin::value::{Data, Split};
use serde_json::json;

use crate::{host, load, refused, targets};

fn assert_standardised(digits: &Data, host: &TestHost) {
    let (pixels, rows) = (digits.train.inputs.to_f64(host).unwrap(), digits.train.input_rows(host).unwrap());
    let (seen, scale) =
        (rows.iter().flat_map(|&row| &pixels[row as usize * 64..][..64]), digits.normalisation.as_ref().unwrap());
    let total = |power| seen.clone().map(|x| ((x - scale.mean[0]) / scale.deviation[0]).powi(power)).sum::<f64>();
    assert!(total(1).abs() < 1e-5 && (total(2) - 64.0 * rows.len() as f64).abs() < 1e-5);
}

#[test]
fn digits_are_divided_between_the_splits_and_standardised_on_the_training_one() {
    let host = host();
    let data = load(&host, "digits", json!({ "seed": 3 })).unwrap();
    let (train, test) = (data.train.input_rows(&host).unwrap(), data.test.input_rows(&host).unwrap());
    let mut all = [&train[..], &test[..]].concat();
    all.sort_unstable();
    assert_eq!((train.len(), all), (1000, (0..1797).collect()));
    // The file starts with the digits 0 to 9 in order.
    for (&row, label) in train.iter().zip(targets(&data.train, &host)).filter(|&(&row, _)| row < 10) {
        assert_eq!(f64::from(row), label);
    }
    assert_standardised(&data, &host);
    assert_ne!(load(&host, "digits", json!({ "seed": 4 })).unwrap().train.rows, data.train.rows);
}

#[test]
fn label_noise_changes_an_exact_share_of_each_class_and_nothing_else() {
    let host = host();
    let clean = load(&host, "digits", json!({})).unwrap();
    for (rate, phrase) in [(0.07, "7% label noise"), (0.2, "20% label noise"), (1.0, "100% label noise")] {
        let noisy = load(&host, "label_noise", json!({ "data": clean, "rate": rate })).unwrap();
        let pairs: Vec<_> = targets(&clean.train, &host).into_iter().zip(targets(&noisy.train, &host)).collect();
        for class in 0..10 {
            let members: Vec<_> = pairs.iter().filter(|pair| pair.0 == f64::from(class)).collect();
            let changed = members.iter().filter(|pair| pair.0 != pair.1).count();
            assert_eq!(changed as f64, (rate * members.len() as f64).round());
        }
        assert!(pairs.iter().all(|pair| pair.1 < 10.0));
        assert_eq!((&noisy.train.inputs, &noisy.test), (&clean.train.inputs, &clean.test));
        assert_eq!(noisy.about, ["digits", phrase]);
    }
}

#[test]
fn a_validation_split_takes_examples_with_their_labels_from_the_training_split() {
    let host = host();
    let whole = load(&host, "digits", json!({})).unwrap();
    let data = load(&host, "validation_split", json!({ "data": whole, "fraction": 0.2 })).unwrap();
    let validation = data.validation.as_ref().unwrap();
    let examples = |splits: &[&Split]| {
        let pairs =
            splits.iter().flat_map(|split| split.input_rows(&host).unwrap().into_iter().zip(targets(split, &host)));
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_by_key(|pair| pair.0);
        pairs
    };
    assert_eq!(validation.examples(), 200);
    assert_standardised(&data, &host);
    assert_eq!(examples(&[&data.train, validation]), examples(&[&whole.train]));
    refused(load(&host, "validation_split", json!({ "data": whole, "size": 1000 })), "empty");
    refused(load(&host, "validation_split", json!({ "data": whole })), "exactly one");
    refused(load(&host, "validation_split", json!({ "data": data, "size": 1 })), "already");
    let bootstrap = load(&host, "resample", json!({ "data": whole, "replace": true })).unwrap();
    refused(load(&host, "validation_split", json!({ "data": bootstrap, "size": 1 })), "repeats examples");
}

#[test]
fn gaussian_data_follows_its_model_whatever_the_training_size() {
    let host = host();
    let draw =
        |size: u64| load(&host, "gaussian_linear", json!({ "train_size": size, "deviations": [1, 3], "noise": 0.5 }));
    let (small, large) = (draw(5).unwrap(), draw(20_000).unwrap());
    assert_eq!((&small.test, &small.facts), (&large.test, &large.facts));
    assert_eq!(targets(&small.train, &host), targets(&large.train, &host)[..5]);

    let (x, theta) = (large.train.inputs.to_f64(&host).unwrap(), large.facts["coefficients"].to_f64(&host).unwrap());
    let y = targets(&large.train, &host);
    let deviation = |value: &dyn Fn(usize) -> f64| ((0..20_000).map(|i| value(i).powi(2)).sum::<f64>() / 2e4).sqrt();
    assert!((deviation(&|i| x[2 * i + 1]) - 3.0).abs() < 0.06);
    assert!((deviation(&|i| y[i] - x[2 * i] * theta[0] - x[2 * i + 1] * theta[1]) - 0.5).abs() < 0.01);

    assert_eq!(refused(draw(1 << 60), "limit").key.unwrap(), "train_size");
    refused(load(&host, "label_noise", json!({ "data": small, "rate": 0.1 })), "integer labels");
}

#[test]
fn resampled_training_sets_are_nested_or_disjoint_and_share_the_test_split() {
    let host = host();
    let whole = load(&host, "digits", json!({})).unwrap();
    let draw = |mut keys: serde_json::Value| {
        keys["data"] = json!(whole);
        load(&host, "resample", keys)
    };
    let rows = |keys| -> BTreeSet<u32> {
        let data = draw(keys).unwrap();
        assert_eq!(data.test, whole.test);
        data.train.input_rows(&host).unwrap().into_iter().collect()
    };
    let large = rows(json!({ "size": 500 }));
    assert_eq!(large.len(), 500);
    assert!(large.is_subset(&rows(json!({}))));
    assert!(large.is_superset(&rows(json!({ "size": 100 }))));
    assert!(large.is_disjoint(&rows(json!({ "size": 500, "part": 1 }))));
    assert_ne!(large, rows(json!({ "size": 500, "seed": 1 })));
    // A bootstrap holds 1 − 1/e of the examples.
    assert!((600..665).contains(&rows(json!({ "replace": true })).len()));
    refused(draw(json!({ "size": 1001 })), "only 1000");
    refused(draw(json!({ "size": 500, "part": 2 })), "parts 0 to 1");
}
