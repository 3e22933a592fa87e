//! What is refused before any training starts.

use ddpipe_plugin::graph::Op;
use ddpipe_plugin::prelude::*;

use super::{Extra, Timetable};
use crate::backend::{Backend, Planes};
use crate::blueprint::{Blueprint, Settings};
use crate::recipe::{Augment, Loss, Metric, Precision, Recipe};

const MAX_SNAPSHOT_NUMBERS: usize = 1 << 30;

/// Returns how many outputs the model needs.
pub fn data(data: &Data, host: &dyn Host) -> Result<usize> {
    data.check(host)?;
    if let Some((name, _)) = data.splits().find(|(_, split)| split.examples() == 0) {
        return Err(Error::input(format!("the {name} split is empty")));
    }
    if data.normalisation.as_ref().is_some_and(|normalisation| normalisation.deviation.contains(&0.0)) {
        return Err(Error::input("normalising needs deviations that aren't 0"));
    }
    Ok(data.classes.or(data.train.targets.shape.get(1).copied()).unwrap_or(1))
}

pub fn recipe(recipe: &Recipe, network: &Network, settings: &Settings) -> Result<()> {
    if settings.objective.loss == Loss::CrossEntropy && !settings.objective.classifies {
        return Err(Error::input("cross-entropy needs labels, but this data's targets are numbers").at("loss"));
    }
    if recipe.metrics.iter().enumerate().any(|(place, metric)| recipe.metrics[..place].contains(metric)) {
        return Err(Error::input("a metric is listed twice").at("metrics"));
    }
    if recipe.metrics.contains(&Metric::ErrorByNoise) && !settings.objective.classifies {
        return Err(Error::input("`error_by_noise` needs labels, but this data's targets are numbers").at("metrics"));
    }
    if recipe.augment != Augment::default() && network.input.dims().len() != 3 {
        return Err(Error::input("only images can be augmented, and this data's inputs are flat").at("augment"));
    }
    if network.trainable_parameters().next().is_none() {
        return Err(Error::input("the model has no parameters to train").at("model"));
    }

    let (examples, batch_size) = (settings.splits[0].1, settings.batch_size);
    let reaches_last_batch = recipe.steps.is_none_or(|steps| steps >= examples.div_ceil(batch_size) as u64);
    let has_batch_of_one = batch_size == 1 || (examples % batch_size == 1 && reaches_last_batch);
    for tensor in network.tensors() {
        match tensor.op() {
            Op::BatchNorm { .. } if !tensor.inputs()[3..].iter().all(|input| is_statistic(input, network)) => {
                return Err(Error::input("batch norm's running statistics must be untrained parameters").at("model"));
            }
            Op::BatchNorm { .. } if has_batch_of_one && Planes::of(tensor.dims()).pixels() == 1 => {
                let message = format!(
                    "{examples} examples in batches of {batch_size} leave a batch of one, \
                     where batch norm would have a single value per channel; choose another size"
                );
                return Err(Error::input(message).at("batch_size"));
            }
            Op::Input(shape) if shape != network.input.shape() => {
                return Err(mismatch("input", shape));
            }
            Op::Targets(shape) if shape != network.targets.shape() => {
                return Err(mismatch("targets", shape));
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn precision(precision: Precision, backend: &dyn Backend) -> Result<()> {
    if precision == Precision::F32 || backend.mixes_precisions() {
        return Ok(());
    }
    let device =
        if backend.family() == "cpu" { "this run is on the CPU" } else { &format!("{} has none", backend.name()) };
    let message = format!(
        "mixed precision needs a GPU with f16 cooperative matrices (tensor cores), and {device}; \
         choose another with --device, or use `precision = \"f32\"`"
    );
    Err(Error::input(message).at("precision"))
}

fn mismatch(what: &str, shape: &Shape) -> Error {
    Error::input(format!("the network reads its {what} with shape {shape}, which the data doesn't have")).at("model")
}

fn is_statistic(tensor: &Tensor, network: &Network) -> bool {
    let Op::Parameter { name, .. } = tensor.op() else { return false };
    network.parameters.iter().any(|parameter| parameter.name == *name && !parameter.trainable)
}

pub fn extras(blueprint: &Blueprint, timetable: &Timetable, has_stopper: bool) -> Result<()> {
    for &extra in &blueprint.extras {
        let moments = if extra == Extra::Jacobian || (extra == Extra::Weights && !has_stopper) {
            1
        } else {
            timetable.evaluations().count() + 1
        };
        let shapes = blueprint.snapshot_shapes(extra).into_iter();
        let numbers = shapes.map(|(_, dims)| Shape::single(dims).elements()).fold(0, usize::saturating_add);
        if numbers.saturating_mul(moments) > MAX_SNAPSHOT_NUMBERS {
            return Err(Error::input(format!(
                "its `{}` output would hold {moments} × {numbers} numbers, past the limit of 2³⁰",
                extra.name()
            )));
        }
    }
    Ok(())
}
