//! Initial weights from a safetensors file.

use bytemuck::pod_collect_to_vec;
use ddpipe_plugin::prelude::*;
use safetensors::{Dtype, SafeTensors};

/// The file must have every trainable parameter. Running statistics are optional.
pub fn load(file: Option<File>, network: &mut Network, host: &dyn Host) -> Result<()> {
    let Some(File(path)) = file else { return Ok(()) };
    let fault = |cause: &dyn std::fmt::Display| Error::input(format!("{}: {cause}", path.display())).at("weights");
    let bytes = std::fs::read(&path).map_err(|error| fault(&error))?;
    let tensors =
        SafeTensors::deserialize(&bytes).map_err(|error| fault(&format!("not a safetensors file: {error}")))?;

    let known = || network.parameters.iter().map(|parameter| parameter.name.as_str());
    // PyTorch saves a counter with each batch norm, which a fixed momentum never reads.
    let names = tensors.names().into_iter().filter(|name| !name.ends_with(".num_batches_tracked"));
    if let Some(stranger) = names.filter(|name| !known().any(|known| known == *name)).min() {
        return Err(fault(&Error::unknown("parameter", stranger, known())));
    }
    for parameter in &mut network.parameters {
        let name = &parameter.name;
        let tensor = match tensors.tensor(name) {
            Ok(tensor) => tensor,
            Err(_) if parameter.trainable => return Err(fault(&format!("it has no `{name}`"))),
            Err(_) => continue,
        };
        if tensor.shape() != parameter.dims {
            return Err(fault(&format!(
                "`{name}` has shape {:?}, but the model's is {:?}",
                tensor.shape(),
                parameter.dims
            )));
        }
        let values: Vec<f32> = match tensor.dtype() {
            Dtype::F32 => pod_collect_to_vec(tensor.data()),
            Dtype::F64 => pod_collect_to_vec::<_, f64>(tensor.data()).into_iter().map(|value| value as f32).collect(),
            other => {
                return Err(fault(&format!("`{name}` holds {other}; save it as float32 or float64")));
            }
        };
        if !values.iter().all(|value| value.is_finite()) {
            return Err(fault(&format!("`{name}` holds a number that isn't finite")));
        }
        parameter.init = Init::Values(Array::new(host, tensor.shape(), &values));
    }
    Ok(())
}
