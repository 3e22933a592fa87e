//! One point of a sweep: a checked recipe, and the outcome that a history gives it.

pub(crate) mod checks;
mod timetable;
mod wgsl;

use std::collections::BTreeMap;

use ddpipe_plugin::graph::Op;
use ddpipe_plugin::prelude::*;
use serde::Serialize;
pub use timetable::Timetable;
pub use wgsl::check_kernels;

use crate::Journal;
use crate::backend::{Backend, Plan};
use crate::blueprint::{Blueprint, Settings, constants};
use crate::compile::{Compiled, Numbers, compile};
use crate::history::{History, with_results};
use crate::recipe::{Augment, Loss, Metric, Objective, Recipe, Schedule};

/// Raised by hand when a change alters what training computes, so that stored results are redone.
const NUMERICS_VERSION: u32 = 2;

/// An output of `train` other than its history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extra {
    Parameters,
    Gradients,
    Jacobian,
    Predictions,
    Weights,
}

impl Extra {
    pub const ALL: [Self; 5] = [Self::Parameters, Self::Gradients, Self::Jacobian, Self::Predictions, Self::Weights];

    pub fn name(self) -> &'static str {
        match self {
            Self::Parameters => "parameters",
            Self::Gradients => "gradients",
            Self::Jacobian => "jacobian",
            Self::Predictions => "predictions",
            Self::Weights => "weights",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub history: Table,
    pub extras: BTreeMap<Extra, Snapshots>,
    /// False if the history is only what has been computed so far.
    pub finished: bool,
}

pub struct Training {
    pub(crate) blueprint: Blueprint,
    pub(crate) own: Own,
    pub(crate) timetable: Timetable,
    stopper: Option<StopperPort>,
    pub(crate) about: Vec<String>,
    /// Why a backend that runs no WGSL can't train it.
    needs_wgsl: Option<Error>,
    digest: blake3::Hash,
}

/// What decides a member's numbers, beyond its blueprint.
#[derive(Serialize)]
pub(crate) struct Own {
    pub splits: Vec<Split>,
    pub normalisation: Option<Normalisation>,
    /// For each of the network's parameters.
    pub inits: Vec<Init>,
    pub numbers: Numbers,
    pub schedule: Option<Schedule>,
    /// Whether noise changed each training label, if a metric needs to know.
    pub flipped: Vec<bool>,
    pub augment: Augment,
    pub shuffle: bool,
    pub seed: u64,
}

impl Training {
    /// Builds the network from a `train` node's keys, and makes every check. It takes outlines too.
    pub fn prepare(keys: serde_json::Value, extras: &[Extra], host: &dyn Host) -> Result<Self> {
        let recipe: Recipe = serde_json::from_value(keys).map_err(Error::input)?;
        let data = &recipe.data;
        let outputs = checks::data(data, host).map_err(|error| error.at("data"))?;
        let empty = Network { regression: data.classes.is_none(), ..Network::new(data.train.input_shape(), outputs) };
        let mut network = recipe.model.build(&empty, host)?;
        let about = [&network.about[..], &data.about].concat();
        let mut needs_wgsl = None;
        let mut vet = |network: &Network, function: &Function| {
            let blame = |error| Error { node: Some(function.node.clone()), ..error };
            needs_wgsl = wgsl::gpu_only(network).map(|error| needs_wgsl.take().unwrap_or_else(|| blame(error)));
            check_kernels(network).map_err(blame)
        };
        vet(&network, &recipe.model.0)?;
        for regulariser in &recipe.regularisers {
            network = regulariser.apply(&network, host)?;
            vet(&network, &regulariser.0)?;
        }

        let classifies = data.classes.is_some();
        let loss = recipe.loss.unwrap_or(if classifies { Loss::CrossEntropy } else { Loss::Squared });
        let settings = Settings {
            objective: Objective { loss, classifies, metrics: recipe.metrics.clone() },
            rule: recipe.optimiser.tuning().rule(),
            batch_size: recipe.batch_size.clamp(1, data.train.examples()),
            precision: recipe.precision,
            byte_inputs: data.splits().all(|(_, split)| split.inputs.dtype == Dtype::U8),
            splits: data.splits().map(|(name, split)| (name, split.examples())).collect(),
        };
        checks::recipe(&recipe, &network, &settings)?;

        recipe.optimiser.add_decay(&mut network)?;
        let (rate, tuning) = (recipe.optimiser.rates().rate, recipe.optimiser.tuning());
        let rates = recipe.optimiser.rates().each(&network).map_err(|error| error.at("optimiser"))?;
        let constants = constants(&network).into_iter().map(|(_, value)| value).collect();
        let inits = network.parameters.iter().map(|parameter| parameter.init.clone()).collect();
        let blueprint = Blueprint::new(network, settings, extras)?;
        let timetable = Timetable::new(&recipe, blueprint.steps_per_epoch())?;
        checks::extras(&blueprint, &timetable, recipe.stopper.is_some())?;
        let own = Own {
            splits: data.splits().map(|(_, split)| split.clone()).collect(),
            normalisation: data.normalisation.clone(),
            inits,
            numbers: Numbers { rate, tuning, rates, constants },
            schedule: recipe.schedule.map(|schedule| schedule.over(timetable.steps)),
            flipped: if recipe.metrics.contains(&Metric::ErrorByNoise) { flipped(data, host)? } else { Vec::new() },
            augment: recipe.augment,
            shuffle: recipe.shuffle,
            seed: recipe.seed,
        };
        let digest = blake3::hash(&serde_json::to_vec(&(NUMERICS_VERSION, blueprint.digest.as_bytes(), &own))?);
        let training = Self { blueprint, own, timetable, stopper: recipe.stopper, about, needs_wgsl, digest };
        if let Some(stopper) = &training.stopper {
            stopper.judge(&training.outline_history(), host)?;
        }
        Ok(training)
    }

    /// Names its results on a family of backends. The length, the stopper, the evaluations and
    /// the extras are left out, so that a training can be carried on with others.
    pub fn key(&self, family: &str) -> String {
        blake3::keyed_hash(self.digest.as_bytes(), family.as_bytes()).to_hex().to_string()
    }

    pub(crate) fn compile(&self, backend: &dyn Backend) -> Result<Compiled> {
        match &self.needs_wgsl {
            Some(error) if !backend.runs_wgsl() => Err(error.clone()),
            _ => Ok(compile(&self.blueprint, backend)),
        }
    }

    /// Its plan and the program that takes a step, for counting their work.
    pub fn plan(&self, backend: &dyn Backend) -> Result<(Plan, usize)> {
        self.compile(backend).map(|compiled| (compiled.plan, compiled.step))
    }

    /// Its full length.
    pub fn steps(&self) -> u64 {
        self.timetable.steps
    }

    /// The rough cost of one step, in multiplications, for weighing trainings against each other.
    pub fn effort(&self) -> u64 {
        let per_example = self.blueprint.network.tensors().into_iter().map(|tensor| match tensor.op() {
            Op::Conv { .. } => tensor.shape().elements() * tensor.inputs()[1].shape().elements() / tensor.dims()[0],
            _ => tensor.shape().elements(),
        });
        (per_example.sum::<usize>() as u64).saturating_mul(self.blueprint.settings.batch_size as u64)
    }

    /// Stands in for its outcome while checking.
    pub fn outline(&self) -> Outcome {
        let snapshots = |extra: Extra| {
            let arrays = self
                .blueprint
                .snapshot_shapes(extra)
                .into_iter()
                .map(|(name, shape)| (name, Array::outline(Dtype::F32, shape)));
            Snapshots {
                moments: vec![Snapshot { step: 0, arrays: arrays.collect() }],
                diverged: false,
                about: self.about.clone(),
            }
        };
        let extras = self.blueprint.extras.iter().map(|&extra| (extra, snapshots(extra))).collect();
        Outcome { history: self.outline_history(), extras, finished: true }
    }

    fn outline_history(&self) -> Table {
        self.table(&[(self.steps(), vec![1.0; self.blueprint.columns().len()])], status::OK)
    }

    /// What the journal holds of it, without training.
    pub fn recall(&self, family: &str, host: &dyn Host, journal: &dyn Journal) -> Result<Outcome> {
        let stored = journal.history(&self.key(family));
        let history = stored.and_then(|table| History::from_table(&table, &self.blueprint.columns()));
        let mut outcome = self.outcome(&history.unwrap_or_default(), host)?.0;
        outcome.finished &= self.blueprint.extras.is_empty();
        Ok(outcome)
    }

    pub(crate) fn has_stopper(&self) -> bool {
        self.stopper.is_some()
    }

    /// The outcome so far, with no extras, and the step of its last row.
    pub(crate) fn outcome(&self, history: &History, host: &dyn Host) -> Result<(Outcome, u64)> {
        let prefix = history.prefix(self.timetable.evaluations());
        let mut rows = &prefix.rows[..];
        let complete = rows.last().is_some_and(|&(step, _)| step == self.steps());
        let (mut last_status, mut finished) =
            if prefix.diverged { (status::DIVERGED, true) } else { (status::OK, complete) };

        let finite = &rows[..rows.len() - usize::from(prefix.diverged)];
        if let Some(stopper) = self.stopper.as_ref().filter(|_| !finite.is_empty()) {
            let verdict = stopper.judge(&self.table(finite, status::OK), host)?;
            if verdict.stop.is_some() || (complete && !prefix.diverged) {
                (rows, last_status, finished) = (&rows[..=verdict.report], status::STOPPED, true);
            }
        }
        let outcome = Outcome { history: self.table(rows, last_status), extras: BTreeMap::new(), finished };
        Ok((outcome, rows.last().map_or(0, |&(step, _)| step)))
    }

    fn table(&self, rows: &[(u64, Vec<f64>)], last_status: &str) -> Table {
        let steps = || rows.iter().map(|&(step, _)| step as f64);
        let epochs: Vec<f64> = steps().map(|step| step / self.blueprint.steps_per_epoch() as f64).collect();
        let mut table = Table { about: self.about.clone(), ..Table::default() }.with_key("epoch", epochs);
        if self.timetable.counts_steps {
            table = table.with_key("step", steps().collect::<Vec<_>>());
        }
        let statuses = (1..=rows.len()).map(|row| if row == rows.len() { last_status } else { status::OK }.to_owned());
        with_results(table, &self.blueprint.columns(), rows.iter().map(|(_, row)| row))
            .with(status::COLUMN, statuses.collect::<Vec<_>>())
    }
}

fn flipped(data: &Data, host: &dyn Host) -> Result<Vec<bool>> {
    let Some(truth) = data.facts.get(Data::TRUE_LABELS) else {
        return Ok(vec![false; data.train.examples()]);
    };
    let (truth, labels) = (truth.read::<u32>(host)?, data.train.targets.read::<u32>(host)?);
    let rows = data.train.input_rows(host)?.into_iter();
    Ok(rows.zip(labels.iter()).map(|(row, label)| truth.get(row as usize) != Some(label)).collect())
}
