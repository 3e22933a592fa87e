use ddpipe_plugin::prelude::*;
use safetensors::tensor::TensorView;

/// Writes trained weights as safetensors, which PyTorch and a model's `weights` key can load.
///
/// Each point of the sweep gets a file, such as `NODE,lambda=0.1,seed=2.safetensors`, with every parameter and running
/// statistic under PyTorch's name. A training that diverged gets none. `NODE.csv` has each point's `step` and `status`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "weights": "train.weights" }]))]
pub struct SaveWeights {
    /// A training's weights, such as "train.weights".
    weights: Snapshots,
    /// Other points at which to read `weights`, such as `{ lambda = "$best.lambda" }`.
    #[serde(default, rename = "at")]
    _at: At,
}

fn encode(arrays: &[(String, Array)], host: &dyn Host) -> Result<Array> {
    let values = arrays.iter().map(|(_, array)| array.read::<f32>(host));
    let values = values.collect::<Result<Vec<_>>>()?;
    let tensors = arrays.iter().zip(&values).map(|((name, array), values)| {
        let bytes = bytemuck::cast_slice(values);
        Ok((name, TensorView::new(safetensors::Dtype::F32, array.shape.clone(), bytes)?))
    });
    let file = tensors
        .collect::<Result<Vec<_>, safetensors::SafeTensorError>>()
        .and_then(|tensors| safetensors::serialize(tensors, None))
        .map_err(Error::failure)?;
    Ok(Array::new(host, [file.len()], &file))
}

impl Node for SaveWeights {
    const NAME: &str = "save_weights";
    type Output = Figure;

    fn run(self, host: &dyn Host) -> Result<Figure> {
        let last = self.weights.moments.last().filter(|_| !self.weights.diverged);
        let mut files = Vec::new();
        if let Some(moment) = last.filter(|_| !host.checking()) {
            files.push(("safetensors".to_owned(), encode(&moment.arrays, host)?));
        }
        let (step, state) = last.map_or((f64::NAN, status::DIVERGED), |moment| (moment.step as f64, status::OK));
        let numbers = Table::default().with("step", vec![step]).with(status::COLUMN, vec![state.to_owned()]);
        Ok(Figure { files, numbers })
    }
}
