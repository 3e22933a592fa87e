//! Compiled shaders, kept for the life of the device.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use ddpipe_plugin::Result;
use rayon::prelude::*;
use wgpu::{BufferBindingType, ShaderRuntimeChecks};

use crate::Gpu;
use crate::shader::Shader;

#[derive(Default)]
pub struct Pipelines {
    compiled: Mutex<HashMap<Shader, wgpu::ComputePipeline>>,
}

impl Pipelines {
    /// Compiles those that are new, in parallel.
    pub fn get(&self, gpu: &Gpu, shaders: &[&Shader]) -> Result<Vec<wgpu::ComputePipeline>> {
        let compiled = || self.compiled.lock().expect("no holder panics");
        let new: HashSet<_> = shaders.iter().copied().filter(|shader| !compiled().contains_key(shader)).collect();
        let compile = |shader: &Shader| Ok((shader.clone(), self.compile(&gpu.device, shader)?));
        let made = new.into_par_iter().map(compile).collect::<Result<Vec<_>>>()?;
        gpu.check()?;
        let mut compiled = compiled();
        compiled.extend(made);
        Ok(shaders.iter().map(|&shader| compiled[shader].clone()).collect())
    }

    fn compile(&self, device: &wgpu::Device, shader: &Shader) -> Result<wgpu::ComputePipeline> {
        let label = Some(shader.template);
        let source = wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(shader.render()?.into()) };
        let foreign = shader.plugin.is_some();
        let checks = if foreign { ShaderRuntimeChecks::checked() } else { ShaderRuntimeChecks::unchecked() };
        // SAFETY: a plugin's kernel keeps every check. In our own, every loop has a constant bound and
        // every index is tested against constant shapes, which `Lowered::new` checks against the buffers.
        // The only indices that come from outside are a step's members, examples and rows, which
        // `StepLayout::words` checks.
        let module = unsafe { device.create_shader_module_trusted(source, checks) };
        let bind_group_layouts = &[Some(&layout(device, shader))];
        let layout = wgpu::PipelineLayoutDescriptor { label, bind_group_layouts, immediate_size: 0 };
        Ok(device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&layout)),
            module: &module,
            entry_point: None,
            // Our own kernels write their workgroup memory before reading it.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: foreign,
                ..Default::default()
            },
            cache: None,
        }))
    }
}

/// The bindings that `shaders/common/entry.wgsl` declares.
fn layout(device: &wgpu::Device, shader: &Shader) -> wgpu::BindGroupLayout {
    let bindings = 2 + shader.operands.len();
    let entry = |binding: usize| wgpu::BindGroupLayoutEntry {
        binding: binding as u32,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: match binding {
                1 => BufferBindingType::Uniform,
                _ => BufferBindingType::Storage { read_only: binding < bindings - shader.outputs },
            },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    };
    let entries: Vec<_> = (0..bindings).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
}
