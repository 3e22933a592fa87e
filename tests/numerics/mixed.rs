//! `precision = "mixed"`, on an adapter with cooperative matrices.

use ddpipe_cpu::Cpu;
use ddpipe_gpu::{Gpu, Limits};
use ddpipe_plugin::Cause;
use ddpipe_plugin::testing::{TestHost, function, with};
use ddpipe_plugin::value::Normalisation;
use ddpipe_train::backend::Backend;
use ddpipe_train::{Extra, Training, check_fit};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::devices::{gpu_trial, mixed_trial, trial};
use crate::fixtures::{Synthetic, bits, host, small_cnn, train, train_one};
use crate::resume::an_interrupted_or_lengthened_training_repeats_no_step;

fn mixed(keys: Value) -> Value {
    with(keys, json!({ "precision": "mixed" }))
}

/// Inputs far past f16's largest number give gradients far past it too, and tiny ones the reverse.
fn numbers_beyond_the_range_of_f16_lose_nothing(gpu: &Gpu) {
    let host = host();
    for deviation in [1e-7, 1e12] {
        let mut data = Synthetic { shape: vec![20], train: 30, test: 1, outputs: 3, images: false }.data(0, &host);
        data.normalisation = Some(Normalisation { mean: vec![0.0; 20], deviation: vec![deviation; 20] });
        let layers = json!([{ "kind": "linear", "outputs": 9, "bias": false }, { "kind": "linear", "bias": false }]);
        let model = function("layers", json!({ "layers": layers }));
        let keys = json!({ "data": data, "model": model, "steps": 1, "optimiser": { "kind": "sgd", "rate": 0 } });
        let [exact, rounded] = [keys.clone(), mixed(keys)].map(|keys| train_one(gpu, keys, &[Extra::Gradients], &host));
        assert!(!rounded.history.diverged(0));
        let [exact, rounded] = [&exact, &rounded].map(|outcome| &outcome.extras[&Extra::Gradients].moments[0].arrays);
        for ((name, exact), (_, rounded)) in exact.iter().zip(rounded) {
            let [exact, rounded] = [exact, rounded].map(|array| array.to_f64(&host).unwrap());
            let error: f64 = exact.iter().zip(&rounded).map(|(a, b)| (a - b).powi(2)).sum();
            let error = (error / exact.iter().map(|a| a * a).sum::<f64>()).sqrt();
            // Above zero, or nothing was rounded. Below four roundings of 2⁻¹¹.
            assert!(error > 1e-5 && error < 2e-3, "{name} is out by {error:e} at {deviation:e}");
        }
    }
}

/// These share one test, since a software adapter is slow to compile the network.
fn a_member_follows_f32_and_is_the_same_alone_resumed_or_beside_a_diverged_one(gpu: &Gpu) {
    let host = host();
    let members = [(1e30, 2), (0.02, 1)].map(|(strength, seed)| mixed(small_cnn(strength, seed, &host)));
    let together = train(gpu, &members, &[], &host, &());
    assert!(together[0].history.diverged(0) && !together[1].history.diverged(2));
    assert_eq!(bits(&together[1]), bits(&train_one(gpu, members[1].clone(), &[], &host)));
    an_interrupted_or_lengthened_training_repeats_no_step(gpu, "mixed");

    // The same rounding in PyTorch moves such networks' losses by up to 0.3% in ten steps.
    let exact = train_one(&Cpu::new(), small_cnn(0.02, 1, &host), &[], &host).history;
    for column in ["train_loss", "test_loss"] {
        let [exact, rounded] = [&exact, &together[1].history].map(|history| history.numbers(column).unwrap());
        assert!(exact.iter().zip(rounded).all(|(a, b)| (a - b).abs() < 0.01 * a), "{exact:?} and {rounded:?}");
    }
}

fn prepare(changes: Value, host: &TestHost) -> Training {
    Training::prepare(with(small_cnn(0.0, 0, host), changes), &[], host).unwrap()
}

fn only_mixed_precision_changes_the_key() {
    let key = |changes| prepare(changes, &host()).key("gpu");
    assert_eq!(key(json!({})), key(json!({ "precision": "f32" })));
    assert_ne!(key(json!({})), key(json!({ "precision": "mixed" })));
}

fn is_refused(backend: &dyn Backend, reason: &str) {
    let error = check_fit(backend, &[prepare(json!({ "precision": "mixed" }), &host())]).unwrap_err();
    assert_eq!((error.cause, error.key.as_deref()), (Cause::Input, Some("precision")));
    assert!(error.message.contains("cooperative matrices") && error.message.contains(reason), "{error}");
}

pub fn trials() -> Vec<Trial> {
    vec![
        mixed_trial("numbers_beyond_the_range_of_f16_lose_nothing", numbers_beyond_the_range_of_f16_lose_nothing),
        mixed_trial(
            "a_member_follows_f32_and_is_the_same_alone_resumed_or_beside_a_diverged_one",
            a_member_follows_f32_and_is_the_same_alone_resumed_or_beside_a_diverged_one,
        ),
        trial("only_mixed_precision_changes_the_key", only_mixed_precision_changes_the_key),
        trial("cpu::mixed_precision_is_refused", || is_refused(&Cpu::new(), "on the CPU")),
        gpu_trial("gpu::mixed_precision_is_refused_without_matrices", Limits::Default, |gpu| {
            is_refused(gpu, &gpu.name());
        }),
    ]
}
