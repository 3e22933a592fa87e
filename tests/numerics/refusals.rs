//! Recipes that are refused before any training.

use ddpipe_cpu::Cpu;
use ddpipe_plugin::Cause;
use ddpipe_plugin::testing::{function, with};
use ddpipe_train::{Training, check_fit};
use libtest_mimic::Trial;
use serde_json::json;

use crate::devices::trial;
use crate::fixtures::{Synthetic, host, small_cnn};

fn bad_recipes_name_their_key_and_cause() {
    let host = host();
    let flat = Synthetic { shape: vec![5], train: 9, test: 2, outputs: 1, images: false }.data(0, &host);
    let mlp = function("mlp", json!({ "hidden": [3] }));
    let rates = json!({ "kind": "sgd", "rate": 1, "rates": [{ "parameters": "fc9.*", "rate": 1 }] });
    let cases = [
        (json!({ "steps": 3 }), Some("steps"), "not both"),
        (json!({ "epochs": null }), None, "how long"),
        (json!({ "epochs": u64::MAX }), Some("epochs"), "from 1 to"),
        (json!({ "optimiser": rates }), Some("optimiser.rates.0.parameters"), "`fc9.*` matches no parameter"),
        (
            json!({ "regularisers": [function("l2", json!({ "strength": 1, "parameters": "x" }))] }),
            Some("parameters"),
            "conv1.weight",
        ),
        (json!({ "data": flat }), None, "takes images"),
        (json!({ "data": flat, "model": mlp }), Some("augment"), "only images"),
        (json!({ "data": flat, "model": mlp, "loss": "cross_entropy" }), Some("loss"), "needs labels"),
        (json!({ "data": Synthetic::images([1, 7, 9], 4).data(0, &host) }), None, "at least 8×8"),
        (json!({ "data": Synthetic::images([1, 8, 8], 0).data(0, &host) }), Some("data"), "train split is empty"),
        (
            json!({ "model": function("resnet18", json!({ "width": 2 })), "batch_size": 44 }),
            Some("batch_size"),
            "batch of one",
        ),
        (json!({ "model": function("cnn5", json!({ "width": 4096 })) }), None, "past the limit"),
        (json!({ "model": function("mlp", json!({ "hidden": [u64::MAX] })) }), None, "past the limit"),
        (
            json!({ "model": function("cnn5", json!({ "weights": "absent.safetensors" })) }),
            Some("weights"),
            "absent.safetensors",
        ),
    ];
    for (changes, key, cause) in cases {
        let error = Training::prepare(with(small_cnn(0.0, 0, &host), changes), &[], &host).err().expect(cause);
        assert!(
            error.cause == Cause::Input && error.key.as_deref() == key && error.message.contains(cause),
            "{error:?}"
        );
    }
}

fn a_last_batch_of_one_is_taken_where_pytorch_takes_it() {
    let host = host();
    let outcome = crate::fixtures::train_one(
        &Cpu::new(),
        with(small_cnn(0.0, 0, &host), json!({ "batch_size": 44 })),
        &[],
        &host,
    );
    assert!(outcome.history.rows() == 3 && !outcome.history.diverged(2));
}

fn a_network_larger_than_memory_is_refused() {
    let host = host();
    let data = Synthetic { shape: vec![1], train: 100_000, test: 1, outputs: 1, images: false }.data(0, &host);
    let model = function("mlp", json!({ "hidden": [100_000_000] }));
    let keys = json!({ "data": data, "model": model, "steps": 1, "batch_size": 100_000, "optimiser": { "kind": "sgd", "rate": 1 } });
    let error = check_fit(&Cpu::new(), &[Training::prepare(keys, &[], &host).unwrap()]).unwrap_err();
    assert!(error.cause == Cause::Input && error.message.contains("smaller model or batch"), "{error:?}");
}

pub fn trials() -> Vec<Trial> {
    vec![
        trial("bad_recipes_name_their_key_and_cause", bad_recipes_name_their_key_and_cause),
        trial(
            "a_last_batch_of_one_is_taken_where_pytorch_takes_it",
            a_last_batch_of_one_is_taken_where_pytorch_takes_it,
        ),
        trial("a_network_larger_than_memory_is_refused", a_network_larger_than_memory_is_refused),
    ]
}
