//! A member's numbers depend on nothing around it, and a group costs what one member does.

use ddpipe_cpu::Cpu;
use ddpipe_gpu::{Gpu, Limits};
use ddpipe_plugin::testing::{function, with};
use ddpipe_plugin::value::Array;
use ddpipe_train::Extra;
use ddpipe_train::backend::Backend;
use libtest_mimic::Trial;
use serde_json::json;

use crate::devices::{Test, gpu_trial, test, trial};
use crate::fixtures::{Synthetic, bits, host, small_cnn, train, train_one};

fn a_member_is_the_same_alone_in_a_group_and_beside_a_diverged_one(backend: &dyn Backend) {
    let host = host();
    let members = [(0.02, 1), (1e30, 2), (0.0, 3), (0.1, 1)].map(|(strength, seed)| small_cnn(strength, seed, &host));
    let together = train(backend, &members, &[Extra::Parameters], &host, &());
    assert!(together[1].history.rows() == 1 && together[1].history.diverged(0));
    for member in [0, 2, 3] {
        assert!(together[member].history.rows() == 3 && !together[member].history.diverged(2));
        assert_eq!(
            bits(&together[member]),
            bits(&train_one(backend, members[member].clone(), &[Extra::Parameters], &host))
        );
    }
    assert_ne!(bits(&together[0]), bits(&together[3]));
}

fn threads_change_nothing() {
    let host = host();
    // Large enough that every kernel is split.
    let data = Synthetic::images([3, 32, 32], 150).data(0, &host);
    for model in [function("cnn5", json!({ "width": 12 })), function("resnet18", json!({ "width": 8 }))] {
        let keys =
            with(small_cnn(0.01, 0, &host), json!({ "data": data, "model": model, "epochs": 1, "batch_size": 100 }));
        let [one, three] =
            [1, 3].map(|threads| train_one(&Cpu::with_threads(threads), keys.clone(), &[Extra::Parameters], &host));
        assert_eq!(bits(&one), bits(&three));
    }
}

fn the_backends_agree(gpu: &Gpu) {
    let host = host();
    let [gpu, cpu] = [gpu as &dyn Backend, &Cpu::new()]
        .map(|backend| train_one(backend, small_cnn(0.02, 5, &host), &[], &host).history);
    for column in ["train_loss", "train_error", "test_loss", "test_error"] {
        let (gpu, cpu) = (gpu.numbers(column).unwrap(), cpu.numbers(column).unwrap());
        assert!(
            gpu.len() == 3 && gpu.iter().zip(cpu).all(|(a, b)| (a - b).abs() <= 1e-4 * b),
            "{column}: {gpu:?} and {cpu:?}"
        );
    }
}

fn thirty_two_members_take_the_dispatches_of_one(gpu: &Gpu) {
    let host = host();
    let dispatches = |count: u64| {
        let members: Vec<_> =
            (0..count).map(|seed| with(small_cnn(seed as f64 / 100.0, seed, &host), json!({ "epochs": 1 }))).collect();
        let before = gpu.dispatches();
        train(gpu, &members, &[], &host, &());
        gpu.dispatches() - before
    };
    let one = dispatches(1);
    assert!(one > 0);
    assert_eq!(dispatches(32), one);
}

/// The images fill more than one binding, and the batch takes some from each.
fn width_64_steps_with_all_of_cifar_loaded(gpu: &Gpu) {
    let host = host();
    let mut data = Synthetic::images([3, 32, 32], 50_000).data(0, &host);
    let rows: Vec<u32> = (0..128).map(|row| 49_999 - row * 390).collect();
    data.train.rows = Some(Array::new(&host, [128], &rows));
    data.train.targets = Synthetic::images([1, 1, 1], 128).data(0, &host).train.targets;
    let model = function("cnn5", json!({ "width": 64 }));
    let keys = json!({ "data": data, "model": model, "steps": 1, "batch_size": 128, "optimiser": { "kind": "sgd", "rate": 0.1 } });
    let [gpu, cpu] =
        [gpu as &dyn Backend, &Cpu::new()].map(|backend| train_one(backend, keys.clone(), &[], &host).history);
    let (gpu, cpu) = (gpu.numbers("train_loss").unwrap()[0], cpu.numbers("train_loss").unwrap()[0]);
    assert!((gpu - cpu).abs() < 1e-3 * cpu, "{gpu} and {cpu}");
}

pub fn tests() -> Vec<Test> {
    vec![test(
        "a_member_is_the_same_alone_in_a_group_and_beside_a_diverged_one",
        a_member_is_the_same_alone_in_a_group_and_beside_a_diverged_one,
    )]
}

pub fn trials() -> Vec<Trial> {
    vec![
        trial("cpu::threads_change_nothing", threads_change_nothing),
        gpu_trial("gpu::the_backends_agree", Limits::Default, the_backends_agree),
        gpu_trial(
            "gpu::thirty_two_members_take_the_dispatches_of_one",
            Limits::Default,
            thirty_two_members_take_the_dispatches_of_one,
        ),
        gpu_trial(
            "gpu::width_64_steps_with_all_of_cifar_loaded",
            Limits::Default,
            width_64_steps_with_all_of_cifar_loaded,
        ),
    ]
}
