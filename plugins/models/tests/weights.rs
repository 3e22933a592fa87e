use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, function};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;

const ONE_AND_A_HALF: [u8; 4] = 1.5f32.to_le_bytes();

/// The only weight of a linear layer named `layer`, from a file whose tensors each hold `bytes`.
fn load(layer: &str, names: &[&str], dtype: Dtype, bytes: &[u8]) -> Result<f64> {
    let tensors = names.iter().map(|name| (name, TensorView::new(dtype, vec![1, 1], bytes).unwrap()));
    let metadata = [("format".to_owned(), "pt".to_owned())].into();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, safetensors::serialize(tensors, Some(metadata)).unwrap()).unwrap();

    let host = TestHost::default().with::<ddpipe_models::Nodes>();
    let keys = json!({ "layers": [{ "kind": "linear", "bias": false, "name": layer }], "weights": file.path() });
    let network = ModelPort(function("layers", keys)).build(&Network::new(&[1], 1), &host)?;
    let Init::Values(values) = &network.parameters[0].init else { panic!("the file was ignored") };
    Ok(values.to_f64(&host)?[0])
}

#[test]
fn every_usual_float_is_read() {
    let cases: [(Dtype, &[u8]); 4] = [
        (Dtype::F16, &[0x00, 0x3e]),
        (Dtype::BF16, &[0xc0, 0x3f]),
        (Dtype::F32, &ONE_AND_A_HALF),
        (Dtype::F64, &1.5f64.to_le_bytes()),
    ];
    for (dtype, bytes) in cases {
        assert_eq!(load("fc", &["fc.weight"], dtype, bytes), Ok(1.5), "{dtype}");
    }
    assert!(load("fc", &["fc.weight"], Dtype::I8, &[1]).unwrap_err().message.contains("`fc.weight` holds I8"));
}

#[test]
fn what_pytorch_adds_to_a_state_dict_is_passed_over() {
    let read = |layer, names| load(layer, names, Dtype::F32, &ONE_AND_A_HALF);
    assert_eq!(read("fc", &["module.fc.weight", "module.bn.num_batches_tracked"]), Ok(1.5));
    assert_eq!(read("fc", &["_orig_mod.module.fc.weight"]), Ok(1.5));
    assert_eq!(read("module", &["module.weight"]), Ok(1.5));
    let error = read("fc", &["fc.weight", "module.fc.weight"]).unwrap_err();
    assert!(error.message.contains("unknown parameter `module.fc.weight`"), "{error}");
}

#[test]
fn weights_that_diverged_at_the_last_step_are_not_saved() {
    let host = TestHost::default().with::<ddpipe_models::Nodes>();
    for (diverged, files, state) in [(false, 1, status::OK), (true, 0, status::DIVERGED)] {
        let arrays = vec![("fc.weight".to_owned(), Array::new(&host, [1], &[1e30f32]))];
        let weights = Snapshots { moments: vec![Snapshot { step: 5, arrays }], diverged, about: Vec::new() };
        let saved: Figure = host.run("save_weights", json!({ "weights": weights })).unwrap();
        assert_eq!(saved.files.len(), files);
        assert_eq!(saved.numbers.column(status::COLUMN).unwrap().cells.show(0), state);
    }
}
