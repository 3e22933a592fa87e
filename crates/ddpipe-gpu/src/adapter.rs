//! Finding and opening devices.

use ddpipe_plugin::{Error, Result};
use wgpu::{DeviceType, Features};

use crate::Gpu;
use crate::target::MatrixUnit;

/// A device that can be opened.
#[derive(Clone, Debug)]
pub struct Adapter {
    pub name: String,
    /// Vulkan, Metal or Direct3D 12.
    pub api: String,
    /// False for a software renderer.
    pub hardware: bool,
    /// Such as `0000:01:00.0`, or empty if the driver doesn't say.
    pub pci_address: String,
    adapter: wgpu::Adapter,
}

/// How much to ask of an adapter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limits {
    /// What WebGPU promises of every adapter, so no cooperative matrices.
    Default,
    /// All that it offers.
    Adapter,
}

/// Each physical device once, hardware first.
pub fn adapters() -> Vec<Adapter> {
    // Even in a debug build, the driver's validation is on only if the environment asks for it.
    let flags = wgpu::InstanceFlags::empty();
    let descriptor = wgpu::InstanceDescriptor { flags, ..wgpu::InstanceDescriptor::new_without_display_handle() };
    let instance = wgpu::Instance::new(descriptor.with_env());
    let mut found = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));

    // A device that two APIs offer is taken from the first. Twin cards share an API, so both stay.
    let infos: Vec<_> = found.iter().map(wgpu::Adapter::get_info).collect();
    found.retain(|adapter| {
        let info = adapter.get_info();
        let first = infos.iter().find(|other| (other.vendor, other.device) == (info.vendor, info.device));
        first.is_some_and(|first| first.backend == info.backend)
    });
    found.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu | DeviceType::VirtualGpu | DeviceType::Other => 1,
        DeviceType::Cpu => 2,
    });
    found.into_iter().map(Adapter::new).collect()
}

impl Adapter {
    fn new(adapter: wgpu::Adapter) -> Self {
        let info = adapter.get_info();
        let api = match info.backend {
            wgpu::Backend::Dx12 => "Direct3D 12".to_owned(),
            other => format!("{other:?}"),
        };
        Self {
            name: info.name,
            api,
            hardware: info.device_type != DeviceType::Cpu,
            pci_address: info.device_pci_bus_id,
            adapter,
        }
    }

    pub fn open(&self, limits: Limits) -> Result<Gpu> {
        let matrices = MatrixUnit::of(&self.adapter).filter(|_| limits == Limits::Adapter);
        let wanted = Features::TIMESTAMP_QUERY | matrices.map_or(Features::empty(), |_| MatrixUnit::FEATURES);
        let descriptor = wgpu::DeviceDescriptor {
            required_features: self.adapter.features() & wanted,
            // SAFETY: the one such feature is cooperative matrices. Only `shaders/conv_mixed.wgsl` uses
            // them, with a size and types that the adapter lists, and with all threads taking part.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            required_limits: match limits {
                Limits::Default => wgpu::Limits::default(),
                Limits::Adapter => self.adapter.limits(),
            },
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(self.adapter.request_device(&descriptor))
            .map_err(|error| Error::failure(format!("can't open {}: {error}", self.name)))?;
        Ok(Gpu::new(format!("{} ({})", self.name, self.api), device, queue, matrices))
    }
}
