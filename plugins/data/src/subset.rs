use ddpipe_plugin::prelude::*;

/// These `examples` of a split. It keeps the inputs by handle, so no image is copied.
pub fn subset(split: &Split, examples: &[u32], host: &dyn Host) -> Result<Split> {
    let input_rows = split.input_rows(host)?;
    let rows: Vec<u32> = examples.iter().map(|&example| input_rows[example as usize]).collect();

    let all_targets = split.targets.bytes(host)?;
    let all_targets: &[u8] = (*all_targets).as_ref();
    let width = all_targets.len() / split.examples().max(1);
    let targets: Vec<u8> =
        examples.iter().flat_map(|&example| &all_targets[example as usize * width..][..width]).copied().collect();
    let mut shape = split.targets.shape.clone();
    shape[0] = examples.len();

    Ok(Split {
        inputs: split.inputs.clone(),
        rows: Some(Array::new(host, [rows.len()], &rows)),
        targets: Array { dtype: split.targets.dtype, shape, handle: Some(host.store(&targets)) },
    })
}
