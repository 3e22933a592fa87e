use std::fs;
use std::path::Path;

use ddpipe_plugin::value::Normalisation;
use serde_json::json;
use tempfile::tempdir;

use crate::cifar::gzip;
use crate::{host, inputs, load, refused, targets};

pub fn idx(shape: &[u32], values: &[u8]) -> Vec<u8> {
    let sizes = shape.iter().flat_map(|size| size.to_be_bytes());
    [0, 0, 8, shape.len() as u8].into_iter().chain(sizes).chain(values.iter().copied()).collect()
}

/// Writes two training images and a test image of 1×2 pixels, under MNIST's names.
pub fn write(folder: &Path, ending: &str, encode: fn(&[u8]) -> Vec<u8>) {
    fs::create_dir_all(folder).unwrap();
    for (name, contents) in [
        ("train-images-idx3-ubyte", idx(&[2, 1, 2], &[10, 30, 30, 10])),
        ("train-labels-idx1-ubyte", idx(&[2], &[1, 0])),
        ("t10k-images-idx3-ubyte", idx(&[1, 1, 2], &[255, 0])),
        ("t10k-labels-idx1-ubyte", idx(&[1], &[2])),
    ] {
        fs::write(folder.join(format!("{name}{ending}")), encode(&contents)).unwrap();
    }
}

#[test]
fn every_form_of_mnist_is_standardised_by_its_training_split() {
    let (host, packed, torchvision) = (host(), tempdir().unwrap(), tempdir().unwrap());
    write(packed.path(), ".gz", gzip);
    write(&torchvision.path().join("MNIST/raw"), "", <[u8]>::to_vec);
    let data = load(&host, "mnist", json!({ "path": packed.path() })).unwrap();
    assert_eq!(load(&host, "mnist", json!({ "path": torchvision.path() })).unwrap(), data);
    assert_eq!((&data.train.inputs.shape[..], data.classes), (&[2, 1, 1, 2][..], Some(3)));
    assert_eq!((inputs(&data.test, &host), targets(&data.train, &host)), (vec![255.0, 0.0], vec![1.0, 0.0]));
    assert_eq!(data.normalisation, Some(Normalisation { mean: vec![20.0], deviation: vec![10.0] }));
    refused(load(&host, "fashion_mnist", json!({ "path": torchvision.path() })), "isn't a folder that holds");
}

#[test]
fn a_bad_idx_file_is_reported_with_its_key_and_the_cause() {
    let image = idx(&[1, 1, 2], &[1, 2]);
    let cases = [
        ("test_images", image[..17].to_vec(), "cut short"),
        ("test_images", gzip(&image)[..25].to_vec(), "cut short"),
        ("test_images", idx(&[1, 2, 1], &[1, 2]), "the training images are [1, 1, 2]"),
        ("train_images", idx(&[2], &[1, 0]), "doesn't hold images"),
        ("train_images", idx(&[u32::MAX; 3], &[]), "limit"),
        ("train_images", idx(&[0, 1, 2], &[]), "empty"),
        ("train_images", vec![0, 0, 13, 1], "other than unsigned bytes"),
        ("train_labels", idx(&[1], &[1]), "a label for each of 2 images"),
        ("test_labels", b"<html>".to_vec(), "web page"),
    ];
    let folder = tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    write(folder.path(), "", <[u8]>::to_vec);
    for (key, contents, phrase) in cases {
        let mut keys = json!({
            "train_images": file("train-images-idx3-ubyte"), "train_labels": file("train-labels-idx1-ubyte"),
            "test_images": file("t10k-images-idx3-ubyte"), "test_labels": file("t10k-labels-idx1-ubyte"),
        });
        fs::write(file("bad"), contents).unwrap();
        keys[key] = json!(file("bad"));
        assert_eq!(refused(load(&host(), "idx", keys), phrase).key.unwrap(), key);
    }
}
