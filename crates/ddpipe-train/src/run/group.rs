//! A group of members on a device, and the things that it can be asked to do.

use ddpipe_plugin::prelude::*;

use super::examples::Examples;
use crate::Training;
use crate::backend::{MemberStep, Pick, Session, Step};
use crate::compile::{Compiled, Start};

pub struct Group<'a> {
    pub compiled: &'a Compiled,
    pub session: Box<dyn Session + 'a>,
    pub trainings: &'a [&'a Training],
    pub examples: Vec<Examples>,
    /// The members still training.
    pub active: Vec<usize>,
    /// The steps that they have taken.
    pub step: u64,
}

impl Group<'_> {
    /// Gives a member its initial state, and then any that was saved.
    pub fn initialise(&mut self, member: usize, saved: Option<&[Vec<f32>]>, host: &dyn Host) -> Result<()> {
        let training = self.trainings[member];
        for (buffer, start) in self.compiled.starts.iter().enumerate() {
            let values = match start {
                Start::Parameters(places) => places
                    .iter()
                    .map(|&place| initial_values(training, place, host))
                    .collect::<Result<Vec<_>>>()?
                    .concat(),
                Start::Zeros => vec![0.0; self.compiled.plan.buffers[buffer]],
                Start::Affine => affine(training),
                Start::Unset => continue,
            };
            self.session.write(member, buffer, &values)?;
        }
        self.compiled
            .saved
            .iter()
            .zip(saved.unwrap_or_default())
            .try_for_each(|(&buffer, values)| self.session.write(member, buffer, values))
    }

    /// Describes a run in which each active member takes the examples that `picks` gives it.
    pub fn describe(&mut self, output: usize, mut picks: impl FnMut(&mut Examples, &Training) -> Vec<Pick>) -> Step {
        let step = self.step;
        let member = |&member: &usize| {
            let training = self.trainings[member];
            let (own, picks) = (&training.own, picks(&mut self.examples[member], training));
            let factor = own.schedule.map_or(1.0, |schedule| schedule.factor(step));
            let key = Random::new(own.seed, "uniform").bits(step) as u32;
            MemberStep { member, scalars: own.numbers.scalars(step, factor, picks.len(), output), key, picks }
        };
        let members: Vec<MemberStep> = self.active.iter().map(member).collect();
        Step { examples: members[0].picks.len(), members }
    }

    pub fn next_batch(&mut self) -> Step {
        let step = self.step;
        self.describe(0, |examples, training| examples.batch(training, step))
    }

    pub fn advance(&mut self) -> Result<()> {
        let batch = self.next_batch();
        self.step += 1;
        self.session.run(self.compiled.step, &batch)
    }
}

fn initial_values(training: &Training, place: usize, host: &dyn Host) -> Result<Vec<f32>> {
    let parameter = &training.blueprint.network.parameters[place];
    let random = Random::new(training.own.seed, &format!("initial {}", parameter.name));
    let each = |value: &dyn Fn(u64) -> f64| {
        (0..parameter.dims.iter().product::<usize>() as u64).map(|index| value(index) as f32).collect()
    };
    Ok(match &training.own.inits[place] {
        Init::Constant(value) => each(&|_| *value),
        Init::Uniform(bound) => each(&|index| bound * (2.0 * random.uniform(index) - 1.0)),
        Init::Normal(deviation) => each(&|index| deviation * random.normal(index)),
        Init::Values(array) => {
            let values = array.to_f64(host)?;
            each(&|index| values[index as usize])
        }
    })
}

fn affine(training: &Training) -> Vec<f32> {
    let Some(Normalisation { mean, deviation }) = &training.own.normalisation else {
        return [1.0, 0.0].map(|value| vec![value; training.blueprint.network.input.dims()[0]]).concat();
    };
    let offsets = mean.iter().zip(deviation).map(|(mean, deviation)| -mean / deviation);
    deviation.iter().map(|deviation| deviation.recip()).chain(offsets).map(|value| value as f32).collect()
}
