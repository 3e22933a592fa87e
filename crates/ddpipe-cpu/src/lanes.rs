//! The unit of storage and arithmetic.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

pub const LANES: usize = 16;

/// A cache line: one AVX-512 register, two of AVX2 or four of NEON.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

pub type Vector<S> = f32x16<S>;

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: Vector<S>) {
        vector.store_array(&mut self.0);
    }
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::splat(simd, value)
}

/// The lanes of `block` that hold one of the step's examples.
#[inline(always)]
pub fn occupied<S: Simd>(simd: S, block: usize, examples: usize) -> mask32x16<S> {
    mask32x16::from_bitmask(simd, (1 << (examples - block * LANES).min(LANES)) - 1)
}

/// Whether there are 32 registers of sixteen lanes, which allows larger tiles.
#[inline(always)]
pub fn is_wide<S: Simd>() -> bool {
    S::f32s::LEN == LANES
}

pub fn floats(lanes: &[Lanes]) -> &[f32] {
    bytemuck::cast_slice(lanes)
}

pub fn floats_mut(lanes: &mut [Lanes]) -> &mut [f32] {
    bytemuck::cast_slice_mut(lanes)
}

/// How many items, of this many vector operations each, are worth handing to another thread.
pub fn grain(operations: usize) -> usize {
    (1usize << 14).div_ceil(operations.max(1))
}
