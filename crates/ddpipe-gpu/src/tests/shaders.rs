use std::collections::{BTreeMap, BTreeSet, HashSet};

use ddpipe_train::backend::Plan;
use wgpu::naga;
use wgpu::naga::valid::Capabilities;

use super::cases::{self, Case};
use super::fusion;
use crate::Target;
use crate::lower::{Dispatch, Lowered};
use crate::shader::{FILES, Shader};
use crate::target::MatrixUnit;

fn dispatches(plan: &Plan, target: Target) -> Vec<Dispatch> {
    let lowered = Lowered::new(plan, target).unwrap();
    lowered.programs[0].iter().flatten().flat_map(|dispatch| dispatch.for_each_page(|_| 1)).collect()
}

/// Parses and validates a shader, and holds it to WebGPU's default limits.
fn validate(shader: &Shader) {
    let source = shader.render().unwrap();
    let module =
        naga::front::wgsl::parse_str(&source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let capabilities = match shader.template {
        "pack" | "conv_mixed" => Capabilities::SHADER_FLOAT16 | Capabilities::COOPERATIVE_MATRIX,
        _ => Capabilities::empty(),
    };
    let mut validator = naga::valid::Validator::new(naga::valid::ValidationFlags::all(), capabilities);
    validator.validate(&module).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));

    let limits = wgpu::Limits::default();
    let shared = module.global_variables.iter().filter(|(_, global)| global.space == naga::AddressSpace::WorkGroup);
    let bytes: u32 = shared.map(|(_, global)| module.types[global.ty].inner.size(module.to_ctx())).sum();
    assert!(bytes <= limits.max_compute_workgroup_storage_size, "{shader:?}");
    assert!(module.entry_points[0].workgroup_size[0] <= limits.max_compute_invocations_per_workgroup, "{shader:?}");
}

/// A case for each variant of the convolution shaders that a broad range of shapes calls for.
/// Tiles depend on shapes alone, so these are the same on every adapter.
pub fn tile_variants(names: &[&str]) -> Vec<Case> {
    const CHANNELS: [usize; 9] = [1, 3, 4, 8, 12, 16, 32, 64, 128];
    let mut cases = Vec::new();
    for (inputs, outputs) in CHANNELS.into_iter().flat_map(|inputs| CHANNELS.map(|outputs| (inputs, outputs))) {
        for (kernel, stride) in
            [1, 2, 3, 4, 5, 6].into_iter().flat_map(|kernel| [1, 2, 3].map(|stride| (kernel, stride)))
        {
            for (side, examples) in [(1, 2), (2, 3), (4, 32), (8, 3), (16, 32)] {
                cases.extend(cases::conv([inputs, side, side], outputs, [kernel; 2], stride, kernel / 2, examples));
            }
        }
    }
    cases.sort_by_key(|case| case.kernel.flops() as usize * case.examples);
    let mut seen = BTreeSet::new();
    cases.retain(|case| {
        let variant = |Dispatch { shader, .. }| {
            let values: BTreeMap<_, _> = shader.values.into_iter().filter(|(name, _)| names.contains(name)).collect();
            (shader.template, values)
        };
        let variants = dispatches(&case.plan(), Target::LARGE).into_iter().map(variant);
        variants.filter(|variant| seen.insert(variant.clone())).count() > 0
    });
    cases
}

/// The values that decide what a thread of a convolution shader holds and does.
pub const THREAD_TILE: [&str; 8] =
    ["TILE", "TILE_LINES", "TILE_DOWN", "TILE_ACROSS", "PIXELS", "SPAN", "AHEAD", "TRANSPOSED"];
/// Those that decide the shape of its workgroup.
pub const WORKGROUP_TILE: [&str; 6] = ["BANDS", "COLUMNS", "LINE_BANDS", "LANES", "DOWN", "ACROSS"];

#[test]
fn every_shader_variant_is_valid_within_the_default_limits() {
    let tiles = tile_variants(&[&THREAD_TILE[..], &WORKGROUP_TILE[..]].concat());
    let cases =
        [cases::convolutions(), cases::norms(), cases::gathers(), cases::expressions(), vec![cases::plugin()], tiles];
    let fused =
        cases.iter().flatten().filter_map(fusion::with_statistic).chain([fusion::additions(&fusion::ADDITIONS)]);
    let plans = cases.iter().flatten().map(Case::plan).chain(fused);
    let mut all: Vec<_> = plans.flat_map(|plan| dispatches(&plan, Target::LARGE)).collect();
    for side in [8, 16] {
        let target = Target { matrices: Some(MatrixUnit { side, threads: 32 }), ..Target::LARGE };
        let plans =
            cases::mixed().into_iter().flat_map(|case| fusion::with_statistic(&case).into_iter().chain([case.plan()]));
        all.extend(plans.flat_map(|plan| dispatches(&plan, target)));
    }
    let shaders: HashSet<_> = all.into_iter().map(|dispatch| dispatch.shader).collect();
    shaders.iter().for_each(validate);
    for (file, _) in FILES.iter().filter(|(file, _)| !file.starts_with("common/")) {
        assert!(
            shaders.iter().any(|shader| file.strip_suffix(".wgsl") == Some(shader.template)),
            "no case uses {file}"
        );
    }
}
