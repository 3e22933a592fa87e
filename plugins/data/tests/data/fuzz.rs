//! Feeds each reader seeded mutations of a sound file. It must give sound data or blame the input.
//!
//! `DDPIPE_FUZZ_ROUNDS` lengthens the run.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use ddpipe_plugin::testing::{TestHost, with};
use ddpipe_plugin::value::{Data, Table};
use ddpipe_plugin::{Cause, Random};
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::cifar::{cifar10, gzip, pickle, records, tar};
use crate::image_folder::encoded;
use crate::{host, idx, npz};

const TOKENS: [&[u8]; 16] = [
    b"\"",
    b"\r",
    b"\n",
    b",",
    b";",
    b".",
    b"%",
    b"-",
    b"(",
    b"{",
    b"9999999999",
    b"1e-300",
    b"\0\0\0\0",
    b"\xff\xff\xff\x7f",
    b"\xef\xbb\xbf",
    b"\xe2\x88\x92",
];

fn mutate(sound: &[u8], random: Random) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for change in 0..=random.below(0, 4) {
        let random = random.stream(change as u64);
        // Structure lies mostly near the ends.
        let length = bytes.len();
        let near = random.below(1, length.min(160) + 1);
        let place = [near, length - near, random.below(1, length + 1)][random.below(2, 3)];
        let span = |most: usize| place..length.min(place + most);
        let (range, new) = match random.below(3, 7) {
            0 => (span(1), vec![random.bits(4) as u8]),
            1 => (span(1), bytes[span(1)].iter().map(|byte| byte ^ 1 << random.below(4, 8)).collect()),
            2 => (span(1 << random.below(4, 13)), Vec::new()),
            3 => (span(0), bytes[span(1 + random.below(4, 12))].repeat(1 << random.below(5, 16))),
            kind => {
                let token = TOKENS[random.below(4, TOKENS.len())];
                (span(if kind == 4 { token.len() } else { 0 }), token.to_vec())
            }
        };
        bytes.splice(range, new);
    }
    bytes
}

fn check(kind: &str, output: Value, host: &TestHost) {
    if kind == "results" {
        let table: Table = serde_json::from_value(output).unwrap();
        return assert!(table.columns.iter().all(|column| column.cells.rows() == table.rows()));
    }
    let data: Data = serde_json::from_value(output).unwrap();
    for (_, split) in data.splits() {
        assert!(!split.input_rows(host).unwrap().is_empty());
        assert_eq!(split.input_shape(), data.train.input_shape());
        assert!(crate::inputs(split, host).iter().all(|x| x.is_finite()));
        let bound = data.classes.map_or(f64::INFINITY, |classes| classes as f64);
        assert!(crate::targets(split, host).iter().all(|y| y.abs() < bound));
    }
}

/// Writes each mutation of `sound` to `file`, wrapped by `wrap`, and runs the node.
fn fuzz(kind: &str, keys: Value, file: &Path, sound: &[u8], wrap: impl Fn(&[u8]) -> Vec<u8>) {
    let rounds = std::env::var("DDPIPE_FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap());
    let accepts = |contents: &[u8]| {
        fs::write(file, wrap(contents)).unwrap();
        let host = host();
        let result = host.run(kind, keys.clone()).map(|output| check(kind, output, &host));
        result.map_err(|error| assert_eq!(error.cause, Cause::Input, "{error}")).is_ok()
    };
    assert!(accepts(sound), "the sound file is refused");
    for round in 0..rounds {
        let contents = mutate(sound, Random::new(round, kind));
        let outcome = catch_unwind(AssertUnwindSafe(|| accepts(&contents)));
        assert!(outcome.is_ok(), "round {round}: {:.600}", contents.escape_ascii().to_string());
    }
}

fn fuzz_file(kind: &str, keys: Value, sound: &[u8], wrap: impl Fn(&[u8]) -> Vec<u8>) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("file");
    fuzz(kind, with(keys, json!({ "path": path })), &path, sound, wrap);
}

fn fuzz_batches(ending: &str, encode: fn(&[u8]) -> Vec<u8>) {
    let folder = tempdir().unwrap();
    tar::Archive::new(&tar(&cifar10(".", ending, encode))[..]).unpack(&folder).unwrap();
    let file = folder.path().join(format!("data_batch_1{ending}"));
    fuzz("cifar10", json!({ "path": folder.path() }), &file, &encode(&[3]), <[u8]>::to_vec);
}

#[test]
fn cifar_records_and_archives() {
    fuzz_batches(".bin", records);
    let archive = tar(&cifar10("x", ".bin", records));
    fuzz_file("cifar10", json!({}), &archive, <[u8]>::to_vec);
    fuzz_file("cifar10", json!({}), &gzip(&archive), <[u8]>::to_vec);
}

#[test]
fn cifar_pickles() {
    fuzz_batches("", pickle);
}

#[test]
fn npz_archives_and_arrays() {
    let (x, y) = (npz::floats("2, 1", &[1.0, 2.0]), npz::labels(&[0, 1]));
    fuzz_file("npz", json!({}), &npz::zip(&[&x, &y, &x, &y]), <[u8]>::to_vec);
    // Inside the archive, past its checksums.
    let images = npz::npy(">i2 F", "2, 1, 2, 3", &[7; 24]);
    fuzz_file("npz", json!({ "layout": "nhwc" }), &images, |x| npz::zip(&[x, &y, x, &y]));
    fuzz_file("npz", json!({}), &y, |y| npz::zip(&[&x, y, &x, y]));
}

#[test]
fn idx_files() {
    for name in ["train-images-idx3-ubyte", "t10k-labels-idx1-ubyte"] {
        for encode in [<[u8]>::to_vec, gzip] {
            let folder = tempdir().unwrap();
            idx::write(folder.path(), "", encode);
            let file = folder.path().join(name);
            fuzz("mnist", json!({ "path": folder.path() }), &file, &fs::read(&file).unwrap(), <[u8]>::to_vec);
        }
    }
}

#[test]
fn csv_files() {
    let text =
        "\u{feff}Title\r\n\r\na;\"b\";c;y\r\n1,5;−2;rød;1\r\n1.000,25;;\"x;\ny\";2\r\n3;4%;rød;1\r\n;;;\r\n5;6;x;2\r\n";
    for task in ["classification", "regression"] {
        let keys = json!({ "target": "y", "task": task, "categorical": "c", "missing": "mean" });
        fuzz_file("csv", keys, text.as_bytes(), <[u8]>::to_vec);
    }
    fuzz_file("results", json!({ "keys": ["c", "a"] }), text.as_bytes(), <[u8]>::to_vec);
}

#[test]
fn image_files() {
    let (folder, image) = (tempdir().unwrap(), RgbImage::from_fn(9, 5, |x, y| Rgb([(x * y) as u8; 3])));
    for class in ["a", "b"] {
        fs::create_dir(folder.path().join(class)).unwrap();
        fs::write(folder.path().join(class).join("1.png"), encoded(&image, ImageFormat::Png)).unwrap();
    }
    for format in [ImageFormat::Png, ImageFormat::Jpeg] {
        let keys = json!({ "path": folder.path(), "size": [4, 3], "test_fraction": 0.5 });
        fuzz("image_folder", keys, &folder.path().join("b/1.png"), &encoded(&image, format), <[u8]>::to_vec);
    }
}
