//! Fetches what the next tiles need while these ones are multiplied.
//!
//! A tile reads a few lines from each of many planes, which processors don't foresee. Asking for
//! them all at once would stall as long as reading them does, so they are asked for a few at a time.

use ddpipe_train::backend::Planes;

use crate::lanes::Lanes;

/// Smaller tensors are likely to be in the cache already.
const LEAST_ELEMENTS: usize = 2048;

/// A queue of addresses, which are never read through.
#[derive(Default)]
pub struct Ahead {
    wanted: Vec<*const Lanes>,
    taken: usize,
}

impl Ahead {
    pub fn clear(&mut self) {
        self.wanted.clear();
        self.taken = 0;
    }

    /// Adds these pixels of every channel of one block of a tensor.
    #[inline(always)]
    pub fn want(&mut self, tensor: &[Lanes], planes: &Planes, block: usize, pixels: &[u32]) {
        if planes.elements() >= LEAST_ELEMENTS {
            for plane in tensor[block * planes.elements()..][..planes.elements()].chunks(planes.pixels()) {
                self.wanted.extend(pixels.iter().map(|&pixel| plane.as_ptr().wrapping_add(pixel as usize)));
            }
        }
    }

    /// The next addresses, for the caller to [`prefetch`].
    #[inline(always)]
    pub fn take(&mut self, most: usize) -> &[*const Lanes] {
        let start = self.taken;
        self.taken = self.wanted.len().min(start + most);
        &self.wanted[start..self.taken]
    }
}

#[inline(always)]
#[cfg(target_arch = "x86_64")]
pub fn prefetch(address: *const Lanes) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch of any address has no visible effect.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
}

/// Stable Rust has no prefetch elsewhere.
#[cfg(not(target_arch = "x86_64"))]
pub fn prefetch(_: *const Lanes) {}
