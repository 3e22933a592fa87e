//! Measures a group's members: a row of each one's history.

use ddpipe_plugin::Result;

use super::group::Group;
use crate::Training;
use crate::compile::Compiled;
use crate::recipe::Metric;

/// One member's evaluation.
#[derive(Clone, Default)]
pub struct Evaluation {
    /// In the order of [`Blueprint::columns`](crate::blueprint::Blueprint::columns). All NaN if it has diverged.
    pub row: Vec<f64>,
    /// By split, if they were asked for.
    pub predictions: Vec<Vec<f32>>,
    /// Whether each training example is misclassified, if that was asked for.
    errors: Vec<f32>,
}

pub fn evaluate(group: &mut Group) -> Result<Vec<Evaluation>> {
    let Compiled { plan, evaluate, norms, .. } = group.compiled;
    let program = &plan.programs[evaluate.program];
    let mut evaluations = vec![Evaluation::default(); group.active.len()];
    for (split, &(_, count)) in group.trainings[0].blueprint.settings.splits.iter().enumerate() {
        let zeros = vec![0.0; plan.buffers[evaluate.totals]];
        group.active.iter().try_for_each(|&member| group.session.write(member, evaluate.totals, &zeros))?;
        evaluations.iter_mut().for_each(|evaluation| evaluation.predictions.push(Vec::new()));
        for start in (0..count).step_by(program.batch) {
            let step = group.describe(0, |examples, _| examples.plain(split, start..count.min(start + program.batch)));
            group.session.run(evaluate.program, &step)?;
            if let Some(buffer) = evaluate.predictions {
                for (evaluation, read) in evaluations.iter_mut().zip(group.session.read(&group.active, &[buffer])?) {
                    evaluation.predictions[split].extend(program.by_example(&read[0], step.examples));
                }
            }
            if let Some(buffer) = evaluate.errors.filter(|_| split == 0) {
                for (evaluation, read) in evaluations.iter_mut().zip(group.session.read(&group.active, &[buffer])?) {
                    evaluation.errors.extend(program.by_example(&read[0], step.examples));
                }
            }
        }
        for (evaluation, read) in evaluations.iter_mut().zip(group.session.read(&group.active, &[evaluate.totals])?) {
            evaluation.row.extend(read[0].iter().map(|&total| f64::from(total) / count as f64));
        }
    }

    let step = group.describe(0, |examples, _| examples.plain(0, 0..1));
    group.session.run(norms.program, &step)?;
    let squares = group.session.read(&group.active, &norms.results)?;
    for ((evaluation, squares), &member) in evaluations.iter_mut().zip(squares).zip(&group.active) {
        let squares: Vec<f64> = squares.iter().map(|square| square[0].into()).collect();
        // ReLU and pooling can swallow a NaN before it reaches the loss, so weights count too.
        let diverged = !evaluation.row.iter().chain(&squares).all(|value| value.is_finite());
        evaluation.add_metrics(group.trainings[member], &squares);
        if diverged {
            evaluation.row.fill(f64::NAN);
        }
    }
    Ok(evaluations)
}

impl Evaluation {
    /// Adds the columns that belong to no split. `squares` are the parameters' squared norms.
    fn add_metrics(&mut self, training: &Training, squares: &[f64]) {
        for metric in &training.blueprint.settings.objective.metrics {
            match metric {
                Metric::AbsoluteError => {}
                Metric::WeightNorm => self.row.push(squares.iter().sum::<f64>().sqrt()),
                Metric::WeightNorms => self.row.extend(squares.iter().map(|square| square.sqrt())),
                Metric::ParameterCount => {
                    let sizes = training
                        .blueprint
                        .network
                        .trainable_parameters()
                        .map(|parameter| parameter.dims.iter().product::<usize>());
                    self.row.push(sizes.sum::<usize>() as f64);
                }
                Metric::ErrorByNoise => self.row.extend([false, true].map(|flipped| {
                    let errors = self.errors.iter().zip(&training.own.flipped).filter(|&(_, &is)| is == flipped);
                    errors.clone().map(|(&error, _)| f64::from(error)).sum::<f64>() / errors.count() as f64
                })),
            }
        }
    }
}
