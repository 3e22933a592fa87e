//! Gives inputs mean 0 and deviation 1, by the examples that are trained on and no others.

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::mean;

/// The fact that lists the channels, or flat features, that the training split has standardised.
pub const INPUTS: &str = "standardised_inputs";
/// The fact that lists such columns of the targets.
pub const TARGETS: &str = "standardised_targets";

/// The mean and the population deviation. Constant values get a deviation of one.
pub fn moments(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let centre = mean(values.clone());
    if values.clone().all(|x| x == centre) {
        return (centre, 1.0);
    }
    (centre, mean(values.map(|x| (x - centre) * (x - centre))).sqrt())
}

/// The moments over `rows` of the `chosen` channels of `array`. Others are left as they are.
fn fit(array: &Array, rows: &[u32], chosen: &Array, host: &dyn Host) -> Result<Normalisation> {
    fn of<T: Element>(values: &[T], shape: &[usize], rows: &[u32], channel: usize) -> (f64, f64) {
        let pixels: usize = shape[2..].iter().product();
        let plane = |&row: &u32| &values[(row as usize * shape[1] + channel) * pixels..][..pixels];
        moments(rows.iter().flat_map(plane).map(|&value| value.into()))
    }
    let (shape, chosen) = (&array.shape, chosen.read::<u32>(host)?);
    let chosen = chosen.iter().map(|&channel| channel as usize);
    let found: Vec<_> = if array.dtype == Dtype::U8 {
        let values = array.read::<u8>(host)?;
        chosen.clone().map(|channel| of(&values, shape, rows, channel)).collect()
    } else {
        let values = array.read::<f32>(host)?;
        chosen.clone().map(|channel| of(&values, shape, rows, channel)).collect()
    };
    let (mut mean, mut deviation) = (vec![0.0; shape[1]], vec![1.0; shape[1]]);
    chosen.zip(found).for_each(|(channel, found)| (mean[channel], deviation[channel]) = found);
    Ok(Normalisation { mean, deviation })
}

/// Standardises what the facts [`INPUTS`] and [`TARGETS`] list, by the training split as it is now.
pub fn by_training_split(mut data: Data, host: &dyn Host) -> Result<Data> {
    if let Some(chosen) = data.facts.get(INPUTS).filter(|_| data.train.inputs.handle.is_some()) {
        data.normalisation = Some(fit(&data.train.inputs, &data.train.input_rows(host)?, chosen, host)?);
    }
    if let Some(chosen) = data.facts.get(TARGETS) {
        let examples = Vec::from_iter(0..data.train.examples() as u32);
        let Normalisation { mean, deviation } = fit(&data.train.targets, &examples, chosen, host)?;
        for Split { targets, .. } in [&mut data.train, &mut data.test].into_iter().chain(&mut data.validation) {
            let columns = mean.iter().zip(&deviation).cycle();
            let scaled = |(y, (mean, deviation)): (f64, (&f64, &f64))| ((y - mean) / deviation) as f32;
            let values: Vec<f32> = targets.to_f64(host)?.into_iter().zip(columns).map(scaled).collect();
            *targets = Array::new(host, targets.shape.clone(), &values);
        }
    }
    Ok(data)
}

/// Labelled images, standardised by the training split.
pub fn images([train, test]: [Split; 2], classes: usize, title: String, host: &dyn Host) -> Result<Data> {
    let channels = Vec::from_iter(0..train.input_shape()[0] as u32);
    let facts = [(INPUTS.to_owned(), Array::new(host, [channels.len()], &channels))].into();
    let (classes, about) = (Some(classes), vec![title]);
    by_training_split(Data { train, validation: None, test, classes, normalisation: None, facts, about }, host)
}
