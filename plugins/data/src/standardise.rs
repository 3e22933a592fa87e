use ddpipe_plugin::prelude::*;

/// The mean and the population deviation. Constant values get a deviation of one.
pub fn moments(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let first = values.clone().next().unwrap_or(0.0);
    // Their mean may round to a slightly different number, and leave a tiny deviation.
    if values.clone().all(|x| x == first) {
        return (first, 1.0);
    }
    let (count, sum) = values.clone().fold((0.0, 0.0), |(count, sum), x| (count + 1.0, sum + x));
    let mean = sum / count;
    (mean, (values.map(|x| (x - mean) * (x - mean)).sum::<f64>() / count).sqrt())
}

/// The moments of each channel, or flat feature, of a training split whose inputs are bytes.
fn normalisation(train: &Split, host: &dyn Host) -> Result<Option<Normalisation>> {
    if train.inputs.handle.is_none() {
        return Ok(None);
    }
    let (bytes, rows) = (train.inputs.read::<u8>(host)?, train.input_rows(host)?);
    let (bytes, channels) = (&*bytes, train.input_shape()[0]);
    let pixels: usize = train.input_shape()[1..].iter().product();
    let channel = |channel: usize| {
        let plane = move |&row: &u32| &bytes[(row as usize * channels + channel) * pixels..][..pixels];
        moments(rows.iter().flat_map(plane).map(|&byte| f64::from(byte)))
    };
    let (mean, deviation) = (0..channels).map(channel).unzip();
    Ok(Some(Normalisation { mean, deviation }))
}

/// Labelled images, standardised by the training split.
pub fn images([train, test]: [Split; 2], classes: usize, title: String, host: &dyn Host) -> Result<Data> {
    Ok(Data {
        normalisation: normalisation(&train, host)?,
        train,
        validation: None,
        test,
        classes: Some(classes),
        facts: Default::default(),
        about: vec![title],
    })
}
