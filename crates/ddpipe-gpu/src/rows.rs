//! A data set on the device, in pages that each fit a binding.

use ddpipe_plugin::Result;
use ddpipe_train::backend::{Gather, Kernel, Program, Rows};
use wgpu::BufferUsages;

use crate::Gpu;

pub struct Pages {
    pub rows: usize,
    /// Never empty. Each but the last has `page_rows` rows.
    pub buffers: Vec<wgpu::Buffer>,
}

pub fn gathers(program: &Program) -> impl Iterator<Item = &Gather> {
    program.launches.iter().filter_map(|launch| match &launch.kernel {
        Kernel::Gather(gather) => Some(gather),
        _ => None,
    })
}

pub fn row_bytes(gather: &Gather) -> usize {
    gather.planes.elements() * if gather.bytes { 1 } else { 4 }
}

/// How many whole rows a page holds.
pub fn page_rows(row_bytes: usize, binding_bytes: usize) -> usize {
    (binding_bytes / row_bytes.max(1)).max(1)
}

impl Pages {
    pub fn upload(gpu: &Gpu, rows: &Rows) -> Result<Self> {
        let page_bytes = page_rows(rows.row_bytes, gpu.target.binding_bytes) * rows.row_bytes.max(1);
        let bytes: usize = rows.slices().map(<[u8]>::len).sum();
        let upload_page = |start: usize| {
            let end = bytes.min(start + page_bytes);
            let size = (end - start).max(rows.row_bytes).max(1).next_multiple_of(4) as u64;
            let usage = BufferUsages::STORAGE;
            let buffer = gpu.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: true,
            });
            gpu.check()?;
            let mut view = buffer.get_mapped_range_mut(..).map_err(|error| gpu.failure(error))?;
            let mut part_start = 0;
            for part in rows.slices() {
                let (from, to) = (start.max(part_start), end.min(part_start + part.len()));
                if from < to {
                    view.slice(from - start..to - start).copy_from_slice(&part[from - part_start..to - part_start]);
                }
                part_start += part.len();
            }
            drop(view);
            buffer.unmap();
            Ok(buffer)
        };
        let buffers = (0..bytes.max(1)).step_by(page_bytes).map(upload_page).collect::<Result<_>>()?;
        Ok(Self { rows: bytes / rows.row_bytes.max(1), buffers })
    }
}
