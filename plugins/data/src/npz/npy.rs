//! One array of an `.npz` file. Errors are causes, to follow the array's name.

use std::io::Read;

use ddpipe_plugin::prelude::*;
use npyz::half::f16;
use npyz::{DType, NpyFile, NpyHeader, TypeChar};

/// 8 GiB.
const MAX_BYTES: u64 = 1 << 33;

/// An array whose header has been read.
pub struct Npy<R> {
    header: NpyHeader,
    contents: R,
    kind: TypeChar,
    width: u64,
}

/// An array's length and stride along one axis, in elements.
#[derive(Clone, Copy)]
pub struct Axis {
    pub size: usize,
    pub stride: usize,
}

impl Axis {
    pub const SINGLE: Self = Self { size: 1, stride: 0 };
}

impl<R: Read> Npy<R> {
    /// `length` is that of the whole stream.
    pub fn open(mut contents: R, length: u64) -> Result<Self, String> {
        let header = read_header(&mut contents)?;
        let plain = match header.dtype() {
            DType::Plain(plain) => Some((plain.type_char(), plain.size_field())),
            _ => None,
        };
        let Some(
            (kind @ TypeChar::Bool, width @ 1)
            | (kind @ (TypeChar::Int | TypeChar::Uint), width @ (1 | 2 | 4 | 8))
            | (kind @ TypeChar::Float, width @ (2 | 4 | 8)),
        ) = plain
        else {
            return Err(format!("has the dtype {}; expected integers or floats", header.dtype().descr()));
        };
        match header.shape().iter().fold(width, |bytes, &size| bytes.saturating_mul(size)) {
            0 => Err(format!("is empty: its shape is {:?}", header.shape())),
            bytes if bytes > MAX_BYTES => Err(too_large()),
            bytes if bytes > length => Err("is cut short".to_owned()),
            _ => Ok(Self { header, contents, kind, width }),
        }
    }

    pub fn axes(&self) -> Vec<Axis> {
        let axis = |(&size, &stride): (&u64, &u64)| Axis { size: size as usize, stride: stride as usize };
        self.header.shape().iter().zip(self.header.strides()).map(axis).collect()
    }

    pub fn holds_floats(&self) -> bool {
        self.kind == TypeChar::Float
    }

    /// The narrowest type that keeps its values.
    pub fn dtype(&self) -> Dtype {
        match (self.kind, self.width) {
            (TypeChar::Bool | TypeChar::Uint, 1) => Dtype::U8,
            (TypeChar::Float, 4) | (_, ..=2) => Dtype::F32,
            _ => Dtype::F64,
        }
    }

    /// Stores it in row-major order of `axes`, which rearrange [`Self::axes`].
    pub fn store(mut self, axes: &[Axis], host: &dyn Host) -> Result<Array, String> {
        let mut bytes = Vec::new();
        let length = self.header.len() * self.width;
        // Reading past the end has the archive verify its checksum.
        let read = (&mut self.contents).take(length + 1).read_to_end(&mut bytes);
        if read.map_err(|error| format!("is damaged ({error})"))? as u64 != length {
            return Err("doesn't have the length that its header states".to_owned());
        }
        macro_rules! store {
            ($convert:expr) => {{
                let values = NpyFile::with_header(self.header, &bytes[..]).data().map_err(|error| error.to_string())?;
                let values: Result<Vec<_>, _> = values.map(|value| value.map($convert)).collect();
                drop(bytes);
                store(values.map_err(|error| error.to_string())?, axes, host)
            }};
        }
        match (self.kind, self.width) {
            (TypeChar::Bool | TypeChar::Uint, 1) => store(bytes, axes, host),
            (TypeChar::Uint, 2) => store!(|x: u16| f32::from(x)),
            (TypeChar::Uint, 4) => store!(|x: u32| f64::from(x)),
            (TypeChar::Uint, _) => store!(|x: u64| x as f64),
            (TypeChar::Int, 1) => store!(|x: i8| f32::from(x)),
            (TypeChar::Int, 2) => store!(|x: i16| f32::from(x)),
            (TypeChar::Int, 4) => store!(|x: i32| f64::from(x)),
            (TypeChar::Int, _) => store!(|x: i64| x as f64),
            (_, 2) => store!(f16::to_f32),
            (_, 4) => store!(|x: f32| x),
            _ => store!(|x: f64| x),
        }
    }
}

fn too_large() -> String {
    format!("is larger than the limit of {MAX_BYTES} bytes")
}

/// Screens the header first, since npyz takes exponential time over nested brackets, and
/// overflows on a huge shape.
fn read_header(contents: &mut impl Read) -> Result<NpyHeader, String> {
    let damaged = || "has a damaged header".to_owned();
    // The signature, the version and the low bytes of the text's length. Later versions add two more.
    let mut bytes = vec![0; 10];
    contents.read_exact(&mut bytes).map_err(|_| damaged())?;
    let start = if bytes[6] == 1 { 10 } else { 12 };
    bytes.resize(start + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])), 0);
    contents.read_exact(&mut bytes[10..]).map_err(|_| damaged())?;
    if bytes[10..start].iter().any(|&byte| byte != 0) {
        return Err(damaged());
    }
    // Python 2 wrote some sizes as `3L`.
    bytes[start..].iter_mut().filter(|byte| **byte == b'L').for_each(|byte| *byte = b' ');
    let text = str::from_utf8(&bytes[start..]).map_err(|_| damaged())?;
    if text.matches(['{', '[', '(']).ne(["{", "("]) {
        return Err("has a damaged header, or a dtype with fields".to_owned());
    }
    let sizes = text.split(['(', ')']).nth(1).unwrap_or_default().split(',');
    let mut sizes = sizes.map(str::trim).filter(|size| !size.is_empty());
    let elements = sizes.try_fold(1u64, |product, size| Some(product.saturating_mul(size.parse::<u64>().ok()?.max(1))));
    if elements.ok_or_else(damaged)? > MAX_BYTES {
        return Err(too_large());
    }
    NpyHeader::from_reader(&bytes[..]).map_err(|_| damaged())
}

pub fn shape(axes: &[Axis]) -> Vec<usize> {
    axes.iter().map(|axis| axis.size).collect()
}

fn store<T: Element>(values: Vec<T>, axes: &[Axis], host: &dyn Host) -> Result<Array, String> {
    let mut ordered = Vec::with_capacity(values.len());
    gather(&values, axes, &mut ordered);
    drop(values);
    if let Some(place) = ordered.iter().position(|&value| !value.into().is_finite()) {
        let (value, row): (f64, _) = (ordered[place].into(), place / (ordered.len() / axes[0].size));
        return Err(format!("has {value} in row {row}, counting from 0"));
    }
    Ok(Array::new(host, shape(axes), &ordered))
}

fn gather<T: Copy>(values: &[T], axes: &[Axis], ordered: &mut Vec<T>) {
    match *axes {
        [] => ordered.push(values[0]),
        [Axis { size, stride: 1 }] => ordered.extend_from_slice(&values[..size]),
        [Axis { size, stride }] => ordered.extend((0..size).map(|index| values[index * stride])),
        [Axis { size, stride }, ref inner @ ..] => {
            (0..size).for_each(|index| gather(&values[index * stride..], inner, ordered))
        }
    }
}
