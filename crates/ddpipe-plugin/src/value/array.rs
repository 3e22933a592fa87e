use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use crate::{Blob, Error, Host, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dtype {
    U8,
    U32,
    F32,
    F64,
}

impl Dtype {
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

pub trait Element: Pod + Into<f64> {
    const DTYPE: Dtype;
}

impl Element for u8 {
    const DTYPE: Dtype = Dtype::U8;
}

impl Element for u32 {
    const DTYPE: Dtype = Dtype::U32;
}

impl Element for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Element for f64 {
    const DTYPE: Dtype = Dtype::F64;
}

/// An immutable row-major array, whose contents the host keeps.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Array {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// None in an outline.
    pub handle: Option<String>,
}

impl Array {
    pub fn new<T: Element>(host: &dyn Host, shape: impl Into<Vec<usize>>, values: &[T]) -> Self {
        Self { dtype: T::DTYPE, shape: shape.into(), handle: Some(host.store(bytemuck::cast_slice(values))) }
    }

    /// Zeros, as `write` leaves them. It writes to the host's own memory, where [`new`](Self::new) makes a copy.
    pub fn filled<T: Element>(host: &dyn Host, shape: impl Into<Vec<usize>>, mut write: impl FnMut(&mut [T])) -> Self {
        let outline = Self::outline(T::DTYPE, shape);
        let len = outline.elements().saturating_mul(size_of::<T>());
        Self { handle: Some(host.fill(len, &mut |bytes| write(bytemuck::cast_slice_mut(bytes)))), ..outline }
    }

    /// Stands in for an array while [checking](Host::checking). It reads as zeros.
    pub fn outline(dtype: Dtype, shape: impl Into<Vec<usize>>) -> Self {
        Self { dtype, shape: shape.into(), handle: None }
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().fold(1, |product, &size| size.saturating_mul(product))
    }

    pub fn bytes<'a>(&self, host: &'a dyn Host) -> Result<Blob<'a>> {
        let expected = self.elements().saturating_mul(self.dtype.bytes());
        let Some(handle) = &self.handle else { return Ok(Arc::new(AlignedBytes::filled(expected, |_| {}))) };
        let contents = host.read(handle)?;
        match (*contents).as_ref().len() {
            len if len == expected => Ok(contents),
            len => Err(Error::failure(format!("a {:?} array of shape {:?} holds {len} bytes", self.dtype, self.shape))),
        }
    }

    /// Borrows the contents, which must be of type `T`.
    pub fn read<'a, T: Element>(&self, host: &'a dyn Host) -> Result<Values<'a, T>> {
        if self.dtype != T::DTYPE {
            return Err(Error::input(format!("expected an array of {:?}, but got {:?}", T::DTYPE, self.dtype)));
        }
        Ok(Values(self.bytes(host)?, PhantomData))
    }

    /// Copies the contents, whatever their type.
    pub fn to_f64(&self, host: &dyn Host) -> Result<Vec<f64>> {
        fn widen<T: Element>(array: &Array, host: &dyn Host) -> Result<Vec<f64>> {
            Ok(array.read::<T>(host)?.iter().map(|&value| value.into()).collect())
        }
        match self.dtype {
            Dtype::U8 => widen::<u8>(self, host),
            Dtype::U32 => widen::<u32>(self, host),
            Dtype::F32 => widen::<f32>(self, host),
            Dtype::F64 => widen::<f64>(self, host),
        }
    }
}

/// An array's contents, as a slice.
pub struct Values<'a, T>(Blob<'a>, PhantomData<T>);

impl<T: Element> Deref for Values<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice((*self.0).as_ref())
    }
}

/// Bytes that can be viewed as any [`Element`].
pub struct AlignedBytes {
    words: Vec<u64>,
    len: usize,
}

impl From<&[u8]> for AlignedBytes {
    fn from(bytes: &[u8]) -> Self {
        let (whole, rest) = bytes.as_chunks();
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        Self { words: whole.iter().chain([&last]).map(|&word| u64::from_ne_bytes(word)).collect(), len: bytes.len() }
    }
}

impl AlignedBytes {
    /// Zeros, as `write` leaves them.
    pub fn filled(len: usize, write: impl FnOnce(&mut [u8])) -> Self {
        let mut words = vec![0; len.div_ceil(8)];
        write(&mut bytemuck::cast_slice_mut(&mut words)[..len]);
        Self { words, len }
    }
}

impl AsRef<[u8]> for AlignedBytes {
    fn as_ref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }
}
