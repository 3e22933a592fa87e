//! What lowering needs to know of a device.

use wgpu::CooperativeScalarType::{F16, F32};
use wgpu::Features;

/// Keeps byte offsets within 31 bits.
const LARGEST_BINDING: usize = (1 << 31) - 256;
/// As many as `shaders/common/entry.wgsl` has strides for.
const MOST_OPERANDS: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The most bytes that a shader can see of one buffer.
    pub(crate) binding_bytes: usize,
    /// The most buffers that a dispatch can bind, besides the step and the strides.
    pub(crate) operands: usize,
    pub(crate) matrices: Option<MatrixUnit>,
}

/// Square cooperative matrices with f16 operands and f32 sums.
#[derive(Clone, Copy, Debug)]
pub struct MatrixUnit {
    pub side: usize,
    /// A whole number of subgroups, and one wherever their size is known.
    pub threads: usize,
}

impl Target {
    /// A large card's limits, for counting its work on any machine.
    pub const LARGE: Self = Self {
        binding_bytes: LARGEST_BINDING,
        operands: MOST_OPERANDS,
        matrices: Some(MatrixUnit { side: 16, threads: 32 }),
    };

    pub(crate) fn new(limits: &wgpu::Limits, matrices: Option<MatrixUnit>) -> Self {
        let binding = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        // Metal counts uniform buffers against the same slots.
        let storage = limits
            .max_storage_buffers_per_shader_stage
            .min(limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1));
        Self {
            binding_bytes: binding.min(LARGEST_BINDING as u64) as usize,
            operands: (storage.saturating_sub(1) as usize).min(MOST_OPERANDS),
            matrices,
        }
    }
}

impl MatrixUnit {
    pub const FEATURES: Features = Features::SHADER_F16.union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

    /// The largest that the adapter has. wgpu doesn't hold shaders to this list, so we must.
    pub fn of(adapter: &wgpu::Adapter) -> Option<Self> {
        let sides = adapter.cooperative_matrix_properties().into_iter().filter_map(|kind| {
            let square = [kind.n_size, kind.k_size] == [kind.m_size; 2];
            (square && (kind.ab_type, kind.cr_type) == (F16, F32) && !kind.saturating_accumulation)
                .then_some(kind.m_size as usize)
        });
        let side = sides.max().filter(|_| adapter.features().contains(Self::FEATURES))?;
        let info = adapter.get_info();
        // On Metal, wgpu reports a fixed range. Apple's own GPUs have 32 threads to a subgroup.
        let apple = info.backend == wgpu::Backend::Metal && info.name.starts_with("Apple");
        Some(Self { side, threads: if apple { 32 } else { info.subgroup_max_size as usize } })
    }
}
