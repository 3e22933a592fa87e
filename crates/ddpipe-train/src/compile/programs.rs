//! The programs that training runs, written in the tensor language.

use std::collections::HashMap;

use ddpipe_plugin::graph::{Network, Shape, Tensor};

use super::fuse::fuse;
use super::gradient::gradients;
use super::graph::{Start, index};
use super::lower::{Lowering, Mode};
use super::memory::{Draft, lay_out};
use super::mixed::mix;
use super::scalars;
use crate::Extra;
use crate::backend::{Backend, BufferId, Matrices, Plan};
use crate::blueprint::Blueprint;
use crate::recipe::{Metric, Precision};

/// A plan, and what its buffers and programs are for.
pub struct Compiled {
    pub plan: Plan,
    /// What the first buffers start with.
    pub starts: Vec<Start>,
    /// The buffers that a step changes, which a checkpoint holds.
    pub saved: Vec<BufferId>,
    pub trainable: Vec<BufferId>,
    pub step: usize,
    pub evaluate: Evaluator,
    /// Gives the squared norm of each trainable parameter.
    pub norms: Probe,
    pub gradients: Option<Probe>,
    /// Gives the gradients of one example's one output.
    pub jacobian: Option<Probe>,
}

/// A program that changes nothing but its results.
pub struct Probe {
    pub program: usize,
    pub results: Vec<BufferId>,
}

/// The program that evaluates a batch.
pub struct Evaluator {
    pub program: usize,
    /// Each measure's sum over the batch is added to this.
    pub totals: BufferId,
    /// These hold a value for each example.
    pub predictions: Option<BufferId>,
    pub errors: Option<BufferId>,
}

type Results = Vec<(BufferId, Tensor)>;

pub fn compile(blueprint: &Blueprint, backend: &dyn Backend) -> Compiled {
    let settings = &blueprint.settings;
    let mut writer =
        Writer { blueprint, lowering: Lowering::new(blueprint, backend.runs_wgsl()), programs: Vec::new() };
    let (trainable, parameters): (Vec<BufferId>, Vec<Tensor>) = writer.lowering.trainable.iter().cloned().unzip();

    let network = writer.lowering.network(Mode::Training);
    let loss = settings.objective.loss.of(&network.output, &network.targets).batch_mean();
    let loss = network.penalties.iter().fold(loss, |loss, penalty| loss + penalty);
    let loss_gradients = gradients(&mut writer.lowering.graph, &loss, &parameters);
    let results = writer.step(&loss_gradients, &network);
    let saved = results.iter().map(|&(buffer, _)| buffer).collect();
    let step = writer.program(&results, settings.batch_size);

    let wants = |extra| blueprint.extras.contains(&extra);
    let output = writer.lowering.network(Mode::Evaluating).output;
    let evaluate = writer.evaluate(&output, wants(Extra::Predictions));
    let norms = writer.probe(parameters.iter().map(|parameter| parameter.square().sum()).collect(), 1);
    let gradients_probe = wants(Extra::Gradients).then(|| writer.probe(loss_gradients, settings.batch_size));
    let jacobian = wants(Extra::Jacobian).then(|| {
        let graph = &mut writer.lowering.graph;
        let chosen = (&output * index(output.dims(), 0).equal(graph.scalar(scalars::OUTPUT))).sum().batch_sum();
        let row = gradients(graph, &chosen, &parameters);
        writer.probe(row, 1)
    });

    let Lowering { mut graph, scalars, .. } = writer.lowering;
    let starts = graph.states.iter().map(|state| state.start.clone()).collect();
    let draft = |(mut results, mut examples): (Results, usize)| {
        if settings.precision == Precision::Mixed {
            let (buffers, values): (Vec<BufferId>, Vec<Tensor>) = results.into_iter().unzip();
            results = buffers.into_iter().zip(mix(&mut graph, &values)).collect();
            examples = examples.next_multiple_of(Matrices::PADDING);
        }
        let block = backend.block(examples);
        Draft { fused: fuse(&graph, &results), batch: examples.next_multiple_of(block), block }
    };
    let drafts = writer.programs.into_iter().map(draft).collect();
    let plan = lay_out(&graph, drafts, scalars);
    Compiled { plan, starts, saved, trainable, step, evaluate, norms, gradients: gradients_probe, jacobian }
}

struct Writer<'a> {
    blueprint: &'a Blueprint,
    lowering: Lowering<'a>,
    /// Each one's results, and the most examples that it takes.
    programs: Vec<(Results, usize)>,
}

impl Writer<'_> {
    fn program(&mut self, results: &Results, examples: usize) -> usize {
        self.programs.push((results.clone(), examples));
        self.programs.len() - 1
    }

    fn unset(&mut self, value: Tensor) -> (BufferId, Tensor) {
        (self.lowering.graph.state(value.shape().clone(), Start::Unset).0, value)
    }

    fn probe(&mut self, values: Vec<Tensor>, examples: usize) -> Probe {
        let results: Results = values.into_iter().map(|value| self.unset(value)).collect();
        Probe {
            program: self.program(&results, examples),
            results: results.iter().map(|&(buffer, _)| buffer).collect(),
        }
    }

    /// The new values of the optimiser's memory, the parameters and the running statistics.
    fn step(&mut self, gradients: &[Tensor], network: &Network) -> Results {
        let rule = self.blueprint.settings.rule;
        let lowering = &mut self.lowering;
        let coefficients = std::array::from_fn(|place| lowering.graph.scalar(scalars::TUNING + place));
        let mut results = Results::new();
        let mut current = HashMap::new();
        // Last layer first, so that each activation is done with as soon as it can be.
        for (place, ((_, parameter), gradient)) in lowering.trainable.iter().zip(gradients).enumerate().rev() {
            let memory = (0..rule.memories()).map(|_| lowering.graph.state(parameter.shape().clone(), Start::Zeros));
            let (buffers, memories): (Vec<BufferId>, Vec<Tensor>) = memory.unzip();
            let (direction, memories) = rule.direction(gradient, &memories, &coefficients);
            results.extend(buffers.into_iter().zip(memories));
            let rate = lowering.graph.scalar(scalars::RATES + place);
            let decays = network.decays.iter().filter(|(decayed, _)| decayed == parameter);
            let decayed = decays.fold(parameter.clone(), |value, (_, strength)| &value - &rate * strength * &value);
            current.insert(parameter.clone(), decayed - rate * direction);
        }
        for (parameter, value) in &network.updates {
            current.insert(parameter.clone(), after_step(value, &current));
        }
        results
            .extend(lowering.trainable.iter().rev().map(|(buffer, parameter)| (*buffer, current[parameter].clone())));
        results.extend(lowering.running_updates.clone());
        results
    }

    fn evaluate(&mut self, output: &Tensor, predictions: bool) -> Evaluator {
        let settings = &self.blueprint.settings;
        let measures = settings.objective.measures(output, &self.lowering.targets);
        let (buffer, totals) = self.lowering.graph.state(Shape::single([measures.len()]), Start::Zeros);
        let predictions = predictions.then(|| self.unset(output.clone()));
        let errors =
            settings.objective.metrics.contains(&Metric::ErrorByNoise).then(|| self.unset(measures[1].clone()));
        let results =
            [Some((buffer, totals + Tensor::stack(&measures).batch_sum())), predictions.clone(), errors.clone()];
        // Examples are independent here, so tiny batches can be merged and huge ones split.
        let program = self.program(&results.into_iter().flatten().collect(), settings.batch_size.clamp(64, 1024));
        Evaluator {
            program,
            totals: buffer,
            predictions: predictions.map(|held| held.0),
            errors: errors.map(|held| held.0),
        }
    }
}

/// `value`, reading the `current` parameters. What it reads of the batch was computed before the step.
fn after_step(value: &Tensor, current: &HashMap<Tensor, Tensor>) -> Tensor {
    let change = |original: &Tensor, copy| match current.get(original) {
        Some(stepped) => stepped.clone(),
        None if original.shape().batched => original.clone(),
        None => copy,
    };
    Tensor::rewrite(std::slice::from_ref(value), change).remove(0)
}
