//! Statistics of a batch or a split that PyTorch's references don't cover.

use ddpipe_plugin::testing::{function, with};
use ddpipe_plugin::value::{Array, Data, Normalisation};
use ddpipe_train::Extra;
use ddpipe_train::backend::Backend;
use serde_json::json;

use crate::devices::{Test, test};
use crate::fixtures::{Synthetic, host, small_cnn, train_one};

fn batch_norm_survives_a_mean_far_beyond_the_deviation(backend: &dyn Backend) {
    let host = host();
    let loss = |mean: f64| {
        let mut data =
            Synthetic { shape: vec![3, 5, 5], train: 40, test: 1, outputs: 75, images: false }.data(0, &host);
        data.normalisation = Some(Normalisation { mean: vec![mean; 3], deviation: vec![1.0; 3] });
        let keys = json!({ "data": data, "model": function("norm_only", json!({})), "steps": 1, "optimiser": { "kind": "sgd", "rate": 0 } });
        let extras = train_one(backend, keys, &[Extra::Gradients], &host).extras;
        extras[&Extra::Gradients].moments[0].arrays[0].1.to_f64(&host).unwrap()
    };
    let (centred, far) = (loss(0.0), loss(1000.0));
    assert!(centred.iter().zip(&far).all(|(a, b)| (a - b).abs() < 1e-3 * a.abs()), "{centred:?} and {far:?}");
}

fn clean_and_flipped_errors_split_the_training_error(backend: &dyn Backend) {
    let host = host();
    let mut data = Synthetic::images([2, 8, 8], 90).data(0, &host);
    let labels = data.train.targets.read::<u32>(&host).unwrap().to_vec();
    let truth: Vec<u32> = labels.iter().zip(0..).map(|(label, row)| label + u32::from(row % 3 == 0)).collect();
    data.facts.insert(Data::TRUE_LABELS.to_owned(), Array::new(&host, [90], &truth));
    let keys = with(small_cnn(0.0, 0, &host), json!({ "data": data, "epochs": 1, "metrics": ["error_by_noise"] }));
    let outcome = train_one(backend, keys, &[Extra::Predictions], &host);
    let outputs = outcome.extras[&Extra::Predictions].moments[1].arrays[0].1.to_f64(&host).unwrap();
    let wrong =
        |&row: &usize| outputs[4 * row..][..4].iter().any(|&other| other > outputs[4 * row + labels[row] as usize]);
    let flipped = (0..90).step_by(3).filter(wrong).count();
    assert_eq!(outcome.history.numbers("train_error_flipped").unwrap(), [flipped as f64 / 30.0]);
    assert_eq!(
        outcome.history.numbers("train_error_clean").unwrap(),
        [((0..90).filter(wrong).count() - flipped) as f64 / 60.0]
    );
}

pub fn tests() -> Vec<Test> {
    vec![
        test("clean_and_flipped_errors_split_the_training_error", clean_and_flipped_errors_split_the_training_error),
        test(
            "batch_norm_survives_a_mean_far_beyond_the_deviation",
            batch_norm_survives_a_mean_far_beyond_the_deviation,
        ),
    ]
}
