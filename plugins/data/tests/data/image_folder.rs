use std::fs;
use std::io::Cursor;
use std::path::Path;

use image::{ImageFormat, Rgb, RgbImage};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::{host, inputs, load, refused, targets};

pub fn encoded(image: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// A row of two pixels.
fn png(red: u8) -> Vec<u8> {
    encoded(&RgbImage::from_raw(2, 1, vec![red, 1, 2, red, 3, 8]).unwrap(), ImageFormat::Png)
}

fn folder(files: &[(&str, Vec<u8>)]) -> TempDir {
    let root = tempdir().unwrap();
    for (name, contents) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    root
}

#[test]
fn folders_are_classes_and_channels_are_standardised_by_the_training_split() {
    let root = folder(&[
        ("train/dog/old/b.PNG", png(30)),
        ("train/cat/misnamed.jpg", png(10)),
        ("train/cat/._a.png", vec![0]),
        ("train/cat/Thumbs.db", vec![0]),
        ("train/.cache/a.png", png(0)),
        ("test/dog/c.png", png(200)),
    ]);
    let (host, inside) = (host(), |name: &str| root.path().join(name));
    let data = load(&host, "image_folder", json!({ "path": inside("train"), "test_path": inside("test") })).unwrap();
    assert_eq!(data.train.inputs.shape, [3, 3, 1, 2]);
    assert_eq!(inputs(&data.train, &host)[..6], [10.0, 10.0, 1.0, 3.0, 2.0, 8.0]);
    assert_eq!((targets(&data.train, &host), targets(&data.test, &host)), (vec![0.0, 1.0], vec![1.0]));
    let scale = data.normalisation.unwrap();
    assert_eq!((scale.mean, scale.deviation), (vec![20.0, 2.0, 5.0], vec![10.0, 1.0, 3.0]));
    refused(load(&host, "image_folder", json!({ "path": root.path() })), "holds splits, not classes");
}

#[test]
fn photos_are_turned_upright_cropped_and_scaled() {
    let shade = |x: u32| Rgb([[255, 40, 200, 255][x as usize / 16]; 3]);
    let sideways = encoded(&RgbImage::from_fn(64, 32, |x, _| shade(x)), ImageFormat::Jpeg);
    // An Exif segment that asks for a quarter turn clockwise.
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let root = folder(&[("a/1.jpeg", [&sideways[..2], exif, &sideways[2..]].concat()), ("b/2.png", png(0))]);
    let (host, keys) = (host(), json!({ "path": root.path(), "size": [8, 8], "grey": true, "test_fraction": 0.5 }));
    let data = load(&host, "image_folder", keys).unwrap();
    let pixels = inputs(&data.train, &host);
    assert_eq!(data.train.inputs.shape, [2, 1, 8, 8]);
    assert!(pixels[..8].iter().all(|top| (top - 40.0).abs() < 3.0), "{pixels:?}");
    assert!(pixels[56..64].iter().all(|bottom| (bottom - 200.0).abs() < 3.0), "{pixels:?}");
}

#[test]
fn no_image_is_left_out_unnoticed() {
    let read = |root: &Path| load(&host(), "image_folder", json!({ "path": root, "test_fraction": 0.5 }));
    let cases = [
        ("b/2.png", encoded(&RgbImage::new(3, 1), ImageFormat::Png), "2.png is 1×3, but"),
        ("b/2.png", png(0)[..45].to_vec(), "2.png can't be read"),
        ("b/2.webp", b"RIFF0000WEBP".to_vec(), "2.webp can't be read"),
        ("2.png", png(0), "2.png isn't in a class's folder"),
        ("a/2.png", png(0), "two or more classes"),
    ];
    for (name, contents, phrase) in cases {
        refused(read(folder(&[("a/1.png", png(0)), (name, contents)]).path()), phrase);
    }
}
