//! Memory in huge pages, since kernels walk many planes at once, each on another small page.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

use crate::lanes::Lanes;

const HUGE_PAGE: usize = 2 << 20;

/// At least `len` vectors of zeros.
pub fn map(len: usize) -> std::io::Result<MmapMut> {
    let bytes = len.max(1) * size_of::<Lanes>();
    let memory = MmapMut::map_anon(if bytes < HUGE_PAGE / 8 { bytes } else { bytes.next_multiple_of(HUGE_PAGE) })?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

thread_local! {
    static SPARE: RefCell<Vec<MmapMut>> = const { RefCell::new(Vec::new()) };
}

/// Working memory with arbitrary contents. Each thread keeps and reuses what it has had.
pub struct Scratch {
    /// None only once it is dropped.
    memory: Option<MmapMut>,
    bytes: usize,
}

impl Scratch {
    pub fn new(len: usize) -> Self {
        let bytes = len * size_of::<Lanes>();
        let spare = SPARE.with_borrow_mut(Vec::pop).filter(|memory| memory.len() >= bytes);
        Self { memory: spare.or_else(|| Some(map(len).expect("the system has no memory to spare"))), bytes }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        SPARE.with_borrow_mut(|spare| spare.extend(self.memory.take()));
    }
}

impl Deref for Scratch {
    type Target = [Lanes];

    fn deref(&self) -> &[Lanes] {
        self.memory.as_ref().map_or(&[], |memory| bytemuck::cast_slice(&memory[..self.bytes]))
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [Lanes] {
        self.memory.as_mut().map_or(&mut [], |memory| bytemuck::cast_slice_mut(&mut memory[..self.bytes]))
    }
}
