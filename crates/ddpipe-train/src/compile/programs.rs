//! The programs that training runs, written in the tensor language.

use std::collections::HashMap;

use ddpipe_plugin::graph::{Shape, Tensor};

use super::fuse::fuse;
use super::gradient::gradients;
use super::graph::{HostOp, Start, index};
use super::lower::{Lowering, Mode};
use super::memory::{Draft, lay_out};
use super::scalars;
use crate::Extra;
use crate::backend::{Backend, BufferId, Plan};
use crate::blueprint::Blueprint;

/// A plan, and what its buffers and programs are for.
pub struct Compiled {
    pub plan: Plan,
    /// What the first buffers start with.
    pub starts: Vec<Start>,
    /// The buffers that a step changes, which a checkpoint holds.
    pub saved: Vec<BufferId>,
    pub trainable: Vec<BufferId>,
    pub step: usize,
    /// Adds each measure's sum over a batch to its first result. Any second is the predictions.
    pub evaluate: Probe,
    /// Gives a number that is finite only if the parameters are.
    pub health: Probe,
    pub gradients: Option<Probe>,
    /// Gives the gradients of one example's one output.
    pub jacobian: Option<Probe>,
}

/// A program that changes nothing but its results.
pub struct Probe {
    pub program: usize,
    pub results: Vec<BufferId>,
}

type Results = Vec<(BufferId, Tensor)>;

pub fn compile(blueprint: &Blueprint, backend: &dyn Backend) -> Compiled {
    let settings = &blueprint.settings;
    let mut writer = Writer { blueprint, lowering: Lowering::new(blueprint), programs: Vec::new() };
    let (trainable, parameters): (Vec<BufferId>, Vec<Tensor>) =
        writer.lowering.trainable.iter().cloned().unzip();

    let (output, targets, penalties, updates) = writer.lowering.network(Mode::Training);
    let loss = settings.objective.loss.of(&output, &targets).batch_mean();
    let loss = penalties.iter().fold(loss, |loss, penalty| loss + penalty);
    let loss_gradients = gradients(&mut writer.lowering.graph, &loss, &parameters);
    let results = writer.step(&loss_gradients, updates);
    let saved = results.iter().map(|&(buffer, _)| buffer).collect();
    let step = writer.program(&results, settings.batch_size);

    let wants = |extra| blueprint.extras.contains(&extra);
    let output = writer.lowering.network(Mode::Evaluating).0;
    let evaluate = writer.evaluate(&output, wants(Extra::Predictions));
    let total =
        parameters.iter().map(Tensor::sum).fold(Tensor::from(0.0), |total, sum| total + sum);
    let health = writer.probe(vec![total], 1);
    let gradients_probe =
        wants(Extra::Gradients).then(|| writer.probe(loss_gradients, settings.batch_size));
    let jacobian = wants(Extra::Jacobian).then(|| {
        let graph = &mut writer.lowering.graph;
        let chosen = (&output * index(output.dims(), 0).equal(graph.scalar(scalars::OUTPUT)))
            .sum()
            .batch_sum();
        let row = gradients(graph, &chosen, &parameters);
        writer.probe(row, 1)
    });

    let Lowering { graph, scalars, .. } = writer.lowering;
    let starts = graph.states.iter().map(|state| state.start.clone()).collect();
    let draft = |(results, examples): &(Results, usize)| {
        let block = backend.block(*examples);
        Draft { fused: fuse(&graph, results), batch: examples.next_multiple_of(block), block }
    };
    let plan = lay_out(&graph, writer.programs.iter().map(draft).collect(), scalars);
    Compiled {
        plan,
        starts,
        saved,
        trainable,
        step,
        evaluate,
        health,
        gradients: gradients_probe,
        jacobian,
    }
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
        self.probe_of(&results, examples)
    }

    fn probe_of(&mut self, results: &Results, examples: usize) -> Probe {
        Probe {
            program: self.program(results, examples),
            results: results.iter().map(|&(buffer, _)| buffer).collect(),
        }
    }

    /// The new values of the optimiser's memory, the parameters and the running statistics.
    fn step(&mut self, gradients: &[Tensor], updates: Vec<Tensor>) -> Results {
        let rule = self.blueprint.settings.rule;
        let lowering = &mut self.lowering;
        let momentum = lowering.graph.scalar(scalars::MOMENTUM);
        let mut results = Results::new();
        let mut stepped: Vec<(Tensor, Tensor)> = Vec::new();
        // Last layer first, so that each activation is done with as soon as it can be.
        for (place, ((_, parameter), gradient)) in
            lowering.trainable.iter().zip(gradients).enumerate().rev()
        {
            let memory = (0..rule.memories())
                .map(|_| lowering.graph.state(parameter.shape().clone(), Start::Zeros));
            let (buffers, memories): (Vec<BufferId>, Vec<Tensor>) = memory.unzip();
            let (direction, memories) = rule.direction(gradient, &memories, &momentum);
            results.extend(buffers.into_iter().zip(memories));
            stepped.push((
                parameter.clone(),
                parameter - lowering.graph.scalar(scalars::RATES + place) * direction,
            ));
        }

        let mut order: Vec<Tensor> =
            stepped.iter().map(|(parameter, _)| parameter.clone()).collect();
        let mut current: HashMap<Tensor, Tensor> = stepped.into_iter().collect();
        for ((parameter, _), value) in self.blueprint.network.updates.iter().zip(updates) {
            let parameter = lowering.parameter(parameter);
            let value = after_step(&value, &current);
            if current.insert(parameter.clone(), value).is_none() {
                order.push(parameter);
            }
        }
        results.extend(order.iter().filter_map(
            |parameter| match lowering.graph.host_op(parameter) {
                Some(&HostOp::State(buffer)) => Some((buffer, current[parameter].clone())),
                _ => None,
            },
        ));
        results.extend(lowering.running_updates.clone());
        results
    }

    fn evaluate(&mut self, output: &Tensor, predictions: bool) -> Probe {
        let settings = &self.blueprint.settings;
        let measures = settings.objective.measures(output, &self.lowering.targets);
        let (buffer, totals) =
            self.lowering.graph.state(Shape::single([measures.len()]), Start::Zeros);
        let which = index([measures.len()], 0);
        let stacked =
            measures.iter().zip(0..).fold(0.0.into(), |rest: Tensor, (measure, place)| {
                which.equal(f64::from(place)).select(measure, rest)
            });
        let mut results = vec![(buffer, totals + stacked.batch_sum())];
        results.extend(predictions.then(|| self.unset(output.clone())));
        // Examples are independent here, so tiny batches can be merged and huge ones split.
        self.probe_of(&results, settings.batch_size.clamp(64, 1024))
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
