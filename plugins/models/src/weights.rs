//! Initial weights from a safetensors file.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use bytemuck::pod_collect_to_vec;
use ddpipe_plugin::prelude::*;
use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

/// What `DistributedDataParallel` and `torch.compile` put before every name.
const WRAPPERS: [&str; 2] = ["module.", "_orig_mod."];

/// The file must have every trainable parameter. Running statistics are optional.
pub fn load(file: Option<File>, network: &mut Network, host: &dyn Host) -> Result<()> {
    let Some(File(path)) = file else { return Ok(()) };
    assign(&path, network, host).map_err(|cause| Error::input(format!("{}: {cause}", path.display())).at("weights"))
}

fn assign(path: &Path, network: &mut Network, host: &dyn Host) -> Result<(), String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let file = SafeTensors::deserialize(&bytes).map_err(|error| {
        format!("not a safetensors file ({error}); write it with `safetensors.torch.save_file`, not `torch.save`")
    })?;
    let tensors = by_name(&file, network)?;
    for parameter in &mut network.parameters {
        let name = parameter.name.as_str();
        let tensor = match tensors.get(name) {
            Some(tensor) => tensor,
            None if parameter.trainable => return Err(format!("it has no `{name}`")),
            None => continue,
        };
        if tensor.shape() != parameter.dims {
            return Err(format!("`{name}` has shape {:?}, but the model's is {:?}", tensor.shape(), parameter.dims));
        }
        let values = floats(tensor).ok_or_else(|| format!("`{name}` holds {}; save it as float32", tensor.dtype()))?;
        if !values.iter().all(|value| value.is_finite()) {
            return Err(format!("`{name}` holds a number that isn't finite"));
        }
        parameter.init = Init::Values(Array::new(host, tensor.shape(), &values));
    }
    Ok(())
}

/// The file's tensors, under the names of the network's parameters.
fn by_name<'a>(file: &'a SafeTensors, network: &Network) -> Result<BTreeMap<&'a str, TensorView<'a>>, String> {
    let known = || network.parameters.iter().map(|parameter| parameter.name.as_str());
    let wanted: HashSet<&str> = known().collect();
    // PyTorch saves a counter with each batch norm, which a fixed momentum never reads.
    let mut tensors: BTreeMap<_, _> = file.iter().filter(|(name, _)| !name.ends_with(".num_batches_tracked")).collect();
    while let Some(stranger) = tensors.keys().find(|name| !wanted.contains(*name)) {
        let wrapper = WRAPPERS.into_iter().find(|wrapper| tensors.keys().all(|name| name.starts_with(wrapper)));
        let wrapper = wrapper.ok_or_else(|| Error::unknown("parameter", stranger, known()).message)?;
        tensors = tensors.into_iter().map(|(name, tensor)| (&name[wrapper.len()..], tensor)).collect();
    }
    Ok(tensors)
}

fn floats(tensor: &TensorView) -> Option<Vec<f32>> {
    let bytes = tensor.data();
    let halves = || pod_collect_to_vec::<_, u16>(bytes).into_iter();
    Some(match tensor.dtype() {
        Dtype::F16 => halves().map(|bits| f16::from_bits(bits).to_f32()).collect(),
        Dtype::BF16 => halves().map(|bits| bf16::from_bits(bits).to_f32()).collect(),
        Dtype::F32 => pod_collect_to_vec(bytes),
        Dtype::F64 => pod_collect_to_vec::<_, f64>(bytes).into_iter().map(|value| value as f32).collect(),
        _ => return None,
    })
}
