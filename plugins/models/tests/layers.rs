use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, function};
use serde_json::{Value, json};

#[test]
fn an_error_names_the_layer_at_fault() {
    let kind = |kind: &str| json!({ "kind": kind });
    let conv = json!({ "kind": "conv", "channels": 4 });
    let cases = [
        (json!([kind("linear"), conv]), "layers.1", "layer 2 of `layers`: `conv` takes images"),
        (json!([kind("max_pool"), kind("average_pool"), kind("max_pool")]), "layers.2", "but gets 1×1"),
        (json!([conv, kind("relu")]), "layers.1", "gives 120 values, but the data needs 10"),
        (json!([{ "kind": "conv", "channels": 1, "padding": 3 }]), "layers.0.padding", "less than"),
        (json!([{ "kind": "linear", "name": "fc2" }, kind("linear")]), "layers.1", "named `fc2`"),
        (json!([{ "kind": "linear", "outputs": 1u64 << 60 }, conv]), "layers.0", "limit"),
        (
            json!([{ "kind": "residual", "layers": [conv] }]),
            "layers.0",
            "[4, 5, 6], but its `shortcut` gives [3, 5, 6]",
        ),
        (json!([{ "kind": "residual", "layers": [kind("flatten"), conv] }]), "layers.0.layers.1", "takes images"),
    ];
    let host = TestHost::default().with::<ddpipe_models::Nodes>();
    for (layers, key, phrase) in cases {
        let network: Value = Network::new(&[3, 5, 6], 10).to_json().unwrap();
        let error = host.apply(&function("layers", json!({ "layers": layers })), network).unwrap_err();
        assert!(error.message.contains(phrase) && error.key.as_deref() == Some(key), "{error:?}");
    }
}
