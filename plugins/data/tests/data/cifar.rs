use std::fs;
use std::io::Write;
use std::path::Path;

use ddpipe_plugin::value::Data;
use ddpipe_plugin::{Cause, Result};
use flate2::write::GzEncoder;
use serde_json::json;
use tempfile::tempdir;

use crate::{host, load, refused, targets};

type Files = Vec<(String, Vec<u8>)>;

fn image(label: u8) -> Vec<u8> {
    (0..3072).map(|pixel| (pixel % 199) as u8 + label % 50).collect()
}

pub fn records(labels: &[u8]) -> Vec<u8> {
    labels.iter().flat_map(|&label| [vec![label], image(label)].concat()).collect()
}

/// Opcode for opcode, what Python 2's cPickle writes for a dictionary with a NumPy array.
pub fn pickle(labels: &[u8]) -> Vec<u8> {
    pickle_of(labels, labels.iter().flat_map(|&label| image(label)).collect(), false)
}

fn column_major_pickle(labels: &[u8]) -> Vec<u8> {
    let images: Vec<_> = labels.iter().map(|&label| image(label)).collect();
    pickle_of(labels, (0..3072).flat_map(|pixel| images.iter().map(move |image| image[pixel])).collect(), true)
}

fn pickle_of(labels: &[u8], pixels: Vec<u8>, column_major: bool) -> Vec<u8> {
    [
        b"\x80\x02}q\x01(U\x04dataq\x02cnumpy.core.multiarray\n_reconstruct\nq\x03cnumpy\nndarray\nq\x04K\x00\x85U\x01b\x87Rq\x05(K\x01K",
        &[labels.len() as u8][..],
        b"M\x00\x0c\x86cnumpy\ndtype\nq\x06U\x02u1K\x00K\x01\x87Rq\x07(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb",
        &[if column_major { 0x88 } else { 0x89 }, b'T'],
        &(pixels.len() as u32).to_le_bytes(),
        &pixels,
        b"tbU\x06labelsq\x08]q\t(",
        &labels.iter().flat_map(|&label| [b'K', label]).collect::<Vec<_>>(),
        b"eu.",
    ]
    .concat()
}

/// Training labels 0 to 9 and a test label 7, with the files out of order as in the official archives.
pub fn cifar10(folder: &str, ending: &str, encode: fn(&[u8]) -> Vec<u8>) -> Files {
    let batch = |n: u8| (format!("{folder}/data_batch_{n}{ending}"), encode(&[2 * n - 2, 2 * n - 1]));
    vec![batch(4), batch(1), (format!("{folder}/test_batch{ending}"), encode(&[7])), batch(3), batch(2), batch(5)]
}

fn binary() -> Files {
    cifar10("cifar-10-batches-bin", ".bin", records)
}

fn cifar100() -> Files {
    let file = |name: &str, fine: u8| (format!("cifar-100-binary/{name}.bin"), [vec![19], records(&[fine])].concat());
    vec![file("train", 99), file("test", 42)]
}

pub fn tar(files: &Files) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o644);
        builder.append_data(&mut header, name, &contents[..]).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn gzip(contents: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(contents).unwrap();
    encoder.finish().unwrap()
}

pub fn archive() -> Vec<u8> {
    gzip(&tar(&binary()))
}

fn load_bytes(kind: &str, contents: &[u8]) -> Result<Data> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("données 1.tar.gz");
    fs::write(&path, contents).unwrap();
    load(&host(), kind, json!({ "path": path }))
}

#[test]
fn every_form_of_cifar10_gives_the_same_data() {
    let (host, root) = (host(), tempdir().unwrap());
    let open = |path: &Path| load(&host, "cifar10", json!({ "path": path })).unwrap();
    let expected = load_bytes("cifar10", &archive()).unwrap();
    for (folder, files) in
        [("cifar-10-batches-bin", binary()), ("cifar-10-batches-py", cifar10("cifar-10-batches-py", "", pickle))]
    {
        assert_eq!(load_bytes("cifar10", &gzip(&tar(&files))).unwrap(), expected);
        assert_eq!(load_bytes("cifar10", &tar(&files)).unwrap(), expected);
        let parent = root.path().join(format!("around {folder}"));
        tar::Archive::new(&tar(&files)[..]).unpack(&parent).unwrap();
        assert_eq!(open(&parent), expected);
        assert_eq!(open(&parent.join(folder)), expected);
    }
    assert_eq!(load_bytes("cifar10", &tar(&cifar10("x", "", column_major_pickle))).unwrap(), expected);
    assert_eq!(targets(&expected.train, &host), (0..10).map(f64::from).collect::<Vec<_>>());
    assert_eq!(*expected.train.inputs.read::<u8>(&host).unwrap(), (0..10).flat_map(image).collect::<Vec<_>>());
    assert_eq!(expected.test.inputs.shape, [1, 3, 32, 32]);
    assert_eq!(expected.about, ["CIFAR-10 (10 images)"]);
}

#[test]
fn cifar100_has_the_fine_labels() {
    let (host, folder) = (host(), tempdir().unwrap());
    tar::Archive::new(&tar(&cifar100())[..]).unpack(&folder).unwrap();
    let data = load(&host, "cifar100", json!({ "path": folder.path() })).unwrap();
    assert_eq!(
        (targets(&data.train, &host), targets(&data.test, &host), data.classes),
        (vec![99.0], vec![42.0], Some(100))
    );
    assert_eq!(*data.test.inputs.read::<u8>(&host).unwrap(), image(42));
    refused(load(&host, "cifar10", json!({ "path": folder.path() })), "holds CIFAR-100, not CIFAR-10");
}

#[test]
fn a_subset_keeps_images_with_their_labels() {
    let (host, folder) = (host(), tempdir().unwrap());
    tar::Archive::new(&tar(&binary())[..]).unpack(&folder).unwrap();
    let train = load(&host, "cifar10", json!({ "path": folder.path(), "train_size": 4 })).unwrap().train;
    let rows: Vec<f64> = train.input_rows(&host).unwrap().into_iter().map(f64::from).collect();
    assert_eq!((rows.len(), rows), (4, targets(&train, &host)));
    refused(load(&host, "cifar10", json!({ "path": folder.path(), "train_size": 11 })), "only 10 images");
}

#[test]
fn a_bad_archive_is_reported_with_its_name_and_the_cause() {
    let whole = archive();
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    let altered = |name: &str, contents: Vec<u8>| {
        let mut files = binary();
        files[0] = (name.to_owned(), contents);
        tar(&files)
    };
    let cases = [
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (whole[..whole.len() - 3].to_vec(), "cut short"),
        (flipped, "damaged"),
        (b"\n<!DOCTYPE html><html>Sign in</html>".to_vec(), "web page"),
        (Vec::new(), "neither"),
        (gzip(&[7; 2000]), "not a tar archive"),
        (gzip(&tar(&cifar100())), "holds CIFAR-100, not CIFAR-10"),
        (altered("other", vec![0]), "no data_batch_4.bin"),
        (altered("data_batch_4.bin", vec![0; 3000]), "whole records"),
        (altered("data_batch_4.bin", records(&[10])), "label 10"),
        (altered("data_batch_4", [&b"N"[..], &[0x85; 500_000], b"."].concat()), "plain data"),
        (altered("data_batch_4", [&b"]"[..], &b"q\0h\0\x86".repeat(25), b"."].concat()), "plain data"),
        (altered("data_batch_4", pickle(&[1])[..2000].to_vec()), "cut short"),
        (altered("data_batch_4", b"\x80\x02}(U\x06labelscos\ngetcwd\n)Ru.".to_vec()), "`data`"),
    ];
    for (contents, phrase) in cases {
        let error = refused(load_bytes("cifar10", &contents), phrase);
        assert!(error.message.contains("données 1.tar.gz") && error.cause == Cause::Input, "{error:?}");
    }
}

#[test]
fn no_damaged_byte_in_a_pickle_causes_a_panic() {
    let (mut files, whole) = (cifar10("", "", pickle), pickle(&[1]));
    files.iter_mut().for_each(|file| file.0.insert(0, 'x'));
    for place in (0..140).chain(whole.len() - 25..whole.len()) {
        for byte in [0x00, b'T', 0x8e, 0xff] {
            files[0].1 = whole.clone();
            files[0].1[place] = byte;
            assert!(load_bytes("cifar10", &tar(&files)).err().is_none_or(|error| error.cause == Cause::Input));
        }
    }
}

#[test]
fn checking_unpacks_nothing_but_reports_a_missing_path() {
    let (mut host, folder) = (host(), tempdir().unwrap());
    host.checking = true;
    let path = folder.path().join("cifar.tar.gz");
    assert_eq!(refused(load(&host, "cifar10", json!({ "path": path })), "cifar.tar.gz").key.unwrap(), "path");
    fs::write(&path, &archive()[..20]).unwrap();
    let data = load(&host, "cifar10", json!({ "path": path, "test_size": 5 })).unwrap();
    assert_eq!((data.train.examples(), data.test.examples(), data.train.inputs.handle), (50_000, 5, None));
}
