use std::fs;
use std::io::{Cursor, Write};

use ddpipe_plugin::testing::TestHost;
use ddpipe_plugin::value::{Data, Dtype};
use ddpipe_plugin::{Cause, Result};
use serde_json::json;
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::{host, load, refused, targets};

pub fn npy(descr: &str, shape: &str, contents: &[u8]) -> Vec<u8> {
    let (descr, fortran) = descr.strip_suffix(" F").map_or((descr, "False"), |descr| (descr, "True"));
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape},), }}\n");
    [&b"\x93NUMPY\x01\x00"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes(), contents].concat()
}

pub fn labels(values: &[i64]) -> Vec<u8> {
    npy("<i8", &values.len().to_string(), &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

pub fn floats(shape: &str, values: &[f32]) -> Vec<u8> {
    npy("<f4", shape, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

pub fn zip(arrays: &[&[u8]]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in ["x_train", "y_train", "x_test", "y_test"].iter().zip(arrays) {
        writer.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
        writer.write_all(contents).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn read(host: &TestHost, file: &[u8], layout: Option<&str>) -> Result<Data> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.npz");
    fs::write(&path, file).unwrap();
    load(host, "npz", json!({ "path": path, "layout": layout }))
}

#[test]
fn every_ordinary_dtype_keeps_its_values() {
    let cases: [(&str, &[u8], Dtype, f64); 9] = [
        ("|u1", &[200], Dtype::U8, 200.0),
        ("|b1", &[1], Dtype::U8, 1.0),
        ("|i1", &[0xfe], Dtype::F32, -2.0),
        (">u2", &[1, 2], Dtype::F32, 258.0),
        ("<i4", &(-16_777_217i32).to_le_bytes(), Dtype::F64, -16_777_217.0),
        ("<u8", &7u64.to_le_bytes(), Dtype::F64, 7.0),
        ("<f2", &[0, 0x3e], Dtype::F32, 1.5),
        (">f4", &0.25f32.to_be_bytes(), Dtype::F32, 0.25),
        ("<f8", &0.1f64.to_le_bytes(), Dtype::F64, 0.1),
    ];
    for (descr, bytes, dtype, value) in cases {
        let (mut host, x) = (host(), npy(descr, "1", bytes));
        let file = zip(&[&x, &labels(&[2]), &x, &labels(&[4])]);
        let data = read(&host, &file, None).unwrap();
        assert_eq!(
            (data.train.inputs.dtype, data.train.inputs.to_f64(&host).unwrap()),
            (dtype, vec![value]),
            "{descr}"
        );
        assert_eq!((data.classes, targets(&data.train, &host), data.normalisation), (Some(5), vec![2.0], None));
        host.checking = true;
        assert_eq!(read(&host, &file, None).unwrap().train.inputs.dtype, dtype);
    }
}

#[test]
fn every_version_of_the_header_is_read() {
    let (host, first, y) = (host(), floats("2, 1", &[1.0, 2.0]), labels(&[0, 1]));
    let later = |version: u8| [&first[..6], &[version, 0], &first[8..10], &[0, 0], &first[10..]].concat();
    for x in [later(2), later(3), floats("2L, 1L", &[1.0, 2.0])] {
        assert_eq!(crate::inputs(&read(&host, &zip(&[&x, &y, &x, &y]), None).unwrap().train, &host), [1.0, 2.0]);
    }
}

#[test]
fn images_come_out_with_channels_first() {
    let cases = [
        ("|u1", "1, 2, 1, 3", Some("nchw"), [1, 2, 1, 3], [0, 1, 2, 3, 4, 5]),
        ("|u1", "1, 2, 1, 3", Some("nhwc"), [1, 3, 2, 1], [0, 3, 1, 4, 2, 5]),
        ("|u1 F", "1, 2, 1, 3", Some("nhwc"), [1, 3, 2, 1], [0, 1, 2, 3, 4, 5]),
        ("|u1 F", "1, 2, 3", None, [1, 1, 2, 3], [0, 2, 4, 1, 3, 5]),
    ];
    for (descr, stored, layout, shape, values) in cases {
        let (host, x, y) = (host(), npy(descr, stored, &[0, 1, 2, 3, 4, 5]), floats("1", &[0.5]));
        let data = read(&host, &zip(&[&x, &y, &x, &y]), layout).unwrap();
        assert_eq!(
            (&data.test.inputs.shape[..], &*data.test.inputs.read::<u8>(&host).unwrap()),
            (&shape[..], &values[..])
        );
        assert_eq!((data.classes, data.test.targets.shape), (None, vec![1, 1]));
    }
}

#[test]
fn a_bad_file_is_reported_with_the_array_and_the_cause() {
    let (x, y) = (floats("2, 1", &[1.0, 2.0]), labels(&[0, 1]));
    let with_x = |bad: Vec<u8>| zip(&[&bad, &y, &x, &y]);
    let with_y = |bad: Vec<u8>| zip(&[&x, &bad, &x, &y]);
    let cases = [
        (with_x(floats("2, 1", &[1.0, f32::NAN])), "`x_train` has NaN in row 1"),
        (with_x(floats("1, 2", &[1.0, 2.0])), "`x_train` has 1 rows, but `y_train` has 2"),
        (with_x(floats("2, 2", &[1.0; 4])), "a row of `x_train` is [2]"),
        (with_x(floats("0, 2", &[])), "empty"),
        (with_x(floats("2, 1", &[1.0])), "length"),
        (with_x(floats("1000000, 1000000", &[])), "limit"),
        (with_x(floats("0, 4294967296, 4294967296, 4294967296", &[])), "limit"),
        (with_x(floats(&"{".repeat(60), &[])), "damaged header"),
        (with_x(npy("|O", "2", &[])), "dtype"),
        (with_x(npy("|u1", "2, 5, 5, 3", &[0; 150])), "set `layout`"),
        (with_y(labels(&[0, -1])), "label -1 in row 1"),
        (with_y(npy("|u1", "2, 2", &[0, 1, 1, 0])), "a label or a row of floats"),
        (with_y(floats("2", &[0.0, 1.0])), "the other holds floats"),
        (zip(&[&x, &y]), "no `x_test`, only [x_train, y_train]"),
        (with_x(x.clone())[..200].to_vec(), "cut short"),
    ];
    for (file, phrase) in cases {
        let error = refused(read(&host(), &file, None), phrase);
        assert!(error.message.contains("mine.npz") && error.cause == Cause::Input, "{error:?}");
    }
}

#[test]
fn no_damaged_byte_changes_the_data_unnoticed() {
    let (host, x, y) = (host(), floats("2, 1", &[1.0, 2.0]), labels(&[0, 1]));
    let whole = zip(&[&x, &y, &x, &y]);
    let expected = read(&host, &whole, None).unwrap();
    for place in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[place] ^= 0x55;
        assert!(read(&host, &damaged, None).map_or_else(|error| error.cause == Cause::Input, |data| data == expected));
    }
}
