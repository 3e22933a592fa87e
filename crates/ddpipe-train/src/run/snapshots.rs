//! Reads a group's parameters, gradients, Jacobians and predictions.

use ddpipe_plugin::prelude::*;

use super::evaluation::Evaluation;
use super::group::Group;
use crate::Extra;
use crate::compile::Start;

/// A snapshot of each active member, which has just had these `evaluations`.
pub fn take(group: &mut Group, extra: Extra, evaluations: &[Evaluation], host: &dyn Host) -> Result<Vec<Snapshot>> {
    let (compiled, blueprint) = (group.compiled, &group.trainings[0].blueprint);
    let values: Vec<Vec<Vec<f32>>> = match (extra, &compiled.gradients, &compiled.jacobian) {
        (Extra::Parameters, ..) => group.session.read(&group.active, &compiled.trainable)?,
        (Extra::Predictions, ..) => evaluations.iter().map(|evaluation| evaluation.predictions.clone()).collect(),
        (Extra::Gradients, Some(probe), _) => {
            let batch = group.next_batch();
            group.session.run(probe.program, &batch)?;
            group.session.read(&group.active, &probe.results)?
        }
        (Extra::Jacobian, _, Some(probe)) if group.step == 0 => {
            let outputs = blueprint.network.outputs();
            let mut jacobians = vec![vec![Vec::new(); probe.results.len()]; group.active.len()];
            for row in 0..blueprint.settings.splits[0].1 * outputs {
                let example = row / outputs;
                let step = group.describe(row % outputs, |examples, _| examples.plain(0, example..example + 1));
                group.session.run(probe.program, &step)?;
                let parts = group.session.read(&group.active, &probe.results)?;
                jacobians
                    .iter_mut()
                    .flatten()
                    .zip(parts.into_iter().flatten())
                    .for_each(|(rows, part)| rows.extend(part));
            }
            jacobians
        }
        // A stopper may report any row.
        (Extra::Weights, ..)
            if group.trainings.iter().any(|training| training.has_stopper() || training.steps() == group.step) =>
        {
            weights(group)?
        }
        _ => Vec::new(),
    };
    let shapes = blueprint.snapshot_shapes(extra);
    let snapshot = |values: Vec<Vec<f32>>| {
        let arrays = shapes
            .iter()
            .zip(values)
            .map(|((name, shape), values)| (name.clone(), Array::new(host, shape.clone(), &values)));
        Snapshot { step: group.step, arrays: arrays.collect() }
    };
    Ok(values.into_iter().map(snapshot).collect())
}

/// All parameters of each active member, in the network's order.
fn weights(group: &mut Group) -> Result<Vec<Vec<Vec<f32>>>> {
    let count = group.trainings[0].blueprint.network.parameters.len();
    let mut weights = vec![vec![Vec::new(); count]; group.active.len()];
    // Backwards, since a later buffer for the same parameter is the copy of its initial value.
    for (buffer, start) in group.compiled.starts.iter().enumerate().rev() {
        let Start::Parameters(places) = start else { continue };
        for (weights, read) in weights.iter_mut().zip(group.session.read(&group.active, &[buffer])?) {
            places
                .iter()
                .zip(read[0].chunks(read[0].len() / places.len()))
                .for_each(|(&place, values)| weights[place] = values.to_vec());
        }
    }
    Ok(weights)
}
