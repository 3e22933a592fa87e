//! Evaluates a plan in rounds.
//!
//! Each round walks down from the roots and collects the calls whose inputs are ready. Plugins'
//! calls go first, so that by the time only trainings are left, all that can train together do.

mod account;
mod calls;
mod cursor;
mod journal;
mod output;
mod remembered;
mod rows;
mod search;
mod stack;
mod trainings;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use account::Fate;
use blake3::{Hash, Hasher};
use calls::{Batch, along_key};
use cursor::{Cursor, Gathered};
use ddpipe_plugin::value::{Function, Kind};
use ddpipe_plugin::{Error, Host};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
pub use journal::Interrupt;
use output::Argument;
pub use output::{Content, Output};
pub use stack::{Part, stack};
pub use trainings::{Devices, Shard, Trainer, Unfinished};

use crate::document::Item;
use crate::host::Runtime;
use crate::limits;
use crate::plan::expression::{Halt, all};
use crate::plan::{InstanceId, Plan, VariableId};
use crate::problem::Result;
use crate::store::{digest, feed};

/// Which of the missing work a run does.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// All of it, though in a rehearsal only in outline.
    All,
    /// All but training. Unfinished trainings count as far as they have got.
    Collect,
    /// What trainings need, and a share of the trainings and of the other tables.
    Shard(Shard),
    /// Only what trainings need, to find out which are missing.
    Survey,
}

/// A node at one point.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Task {
    pub instance: InstanceId,
    /// An index for each of the instance's axes.
    indices: Vec<usize>,
}

/// An index for some axes.
type Point = Vec<(VariableId, usize)>;

/// An axis that is being gathered hides the same axis further out.
fn index_at(point: &[(VariableId, usize)], axis: VariableId) -> usize {
    point.iter().rfind(|(other, _)| *other == axis).map_or(0, |&(_, index)| index)
}

#[derive(Clone, Copy)]
enum State {
    /// It was still waiting for its inputs in this round.
    Waiting(usize),
    Absent,
    /// Its keys are known, and so is the name of its result.
    Called(Hash),
}

struct Call {
    /// The first task that asked for it.
    task: Task,
    keys: Argument,
    partial: bool,
}

pub struct Scheduler<'a> {
    pub plan: &'a Plan<'a>,
    pub runtime: &'a Runtime<'a>,
    work: Work,
    /// Whether to ignore what earlier runs stored.
    force: bool,
    round: usize,
    tasks: IndexMap<Task, State, RandomState>,
    /// None for work that this run leaves undone.
    results: HashMap<Hash, Option<Arc<Output>>, RandomState>,
    /// A rehearsal's results by their digests. Most points give the same outline, which is then held once.
    outlines: Mutex<HashMap<Hash, Arc<Output>>>,
    /// By their ids.
    calls: IndexMap<Hash, Batch>,
    trainings: IndexMap<Hash, Call>,
    /// The values of axes that come from results, and whether those were partial.
    late_axes: HashMap<VariableId, (Arc<[Item]>, bool)>,
    /// The inputs that waiting tasks have gathered so far.
    gathered: HashMap<Task, Gathered>,
    searches: search::Searches,
    files: HashMap<PathBuf, Hash>,
    pub unfinished: Vec<Unfinished>,
}

impl<'a> Scheduler<'a> {
    pub fn new(plan: &'a Plan, runtime: &'a Runtime, work: Work, force: bool) -> Self {
        let (tasks, results, calls, trainings, late_axes, files, unfinished) = Default::default();
        Self {
            plan,
            runtime,
            work,
            force,
            round: 0,
            tasks,
            results,
            outlines: Mutex::default(),
            calls,
            trainings,
            late_axes,
            gathered: HashMap::new(),
            searches: Default::default(),
            files,
            unfinished,
        }
    }

    /// A rehearsal has no `trainer`.
    pub fn run(&mut self, trainer: Option<&Trainer>) -> Result<()> {
        loop {
            self.round += 1;
            for &root in &self.plan.roots {
                let axes = &self.plan.instances[root].axes;
                let points = Cursor::new(self, &[]).points(axes);
                let outputs = points.and_then(|points| all(points.iter().map(|point| self.demand(root, point))));
                if let Err(Halt::Problem(problem)) = outputs {
                    return Err(problem);
                }
            }
            match (self.calls.is_empty(), self.trainings.is_empty()) {
                (false, _) => self.make_calls()?,
                (true, false) => self.train(trainer)?,
                (true, true) => return Ok(()),
            }
        }
    }

    /// An instance's output at a point, which has at least its axes.
    fn demand(&mut self, instance: InstanceId, point: &[(VariableId, usize)]) -> Result<Arc<Output>, Halt> {
        let index = |&axis: &VariableId| index_at(point, axis);
        let task = Task { instance, indices: self.plan.instances[instance].axes.iter().map(index).collect() };
        let state = match self.tasks.get(&task) {
            Some(&State::Waiting(round)) if round < self.round => None,
            state => state.copied(),
        };
        let state = match state {
            Some(state) => state,
            None => {
                let state = self.start(&task)?;
                self.tasks.insert(task.clone(), state);
                state
            }
        };
        match self.follow_requests(&task, state)? {
            State::Waiting(_) => Err(Halt::Waiting),
            State::Absent => Err(Halt::Absent),
            State::Called(name) => self.results.get(&name).ok_or(Halt::Waiting)?.clone().ok_or(Halt::Absent),
        }
    }

    fn point(&self, task: &Task) -> Point {
        self.plan.instances[task.instance].axes.iter().copied().zip(task.indices.iter().copied()).collect()
    }

    /// Works out a task's keys, and queues its call if they are ready.
    fn start(&mut self, task: &Task) -> Result<State> {
        let instance = &self.plan.instances[task.instance];
        if self.tasks.len() > limits::ALL_POINTS {
            return Err(instance
                .keys
                .locate(&[])
                .error(format!("all nodes together have at most {} points", limits::ALL_POINTS)));
        }
        let point = self.point(task);
        let requested = self.searches.points(task);
        let gathered = self.gathered.remove(task).unwrap_or_default();
        let mut cursor = Cursor::new(self, &point);
        (cursor.requested, cursor.gathered) = (requested, gathered);
        let keys = cursor.argument(&instance.keys, instance.kind.gathers_all);
        let Cursor { files, partial, gathered, .. } = cursor;
        match keys {
            Ok(keys) => {
                self.queue(task, keys, files, partial).map(State::Called).map_err(|error| self.blame(task, error))
            }
            Err(Halt::Waiting) => {
                self.gathered.extend((!gathered.is_empty()).then(|| (task.clone(), gathered)));
                Ok(State::Waiting(self.round))
            }
            Err(Halt::Absent) => Ok(State::Absent),
            Err(Halt::Problem(_)) if partial => Ok(State::Absent),
            Err(Halt::Problem(problem)) => Err(problem.during(|| format!("in node {}", self.describe(task)))),
        }
    }

    /// Returns the name of the result: a hash of the plugin's build, the keys and their files.
    fn queue(&mut self, task: &Task, mut keys: Argument, files: Vec<PathBuf>, partial: bool) -> Result<Hash, Error> {
        let instance = &self.plan.instances[task.instance];
        let kind = instance.kind;
        let mut hasher = Hasher::new();
        let extras: Vec<_> = instance.extras.iter().map(|extra| extra.name()).collect();
        feed(&mut hasher, &(&kind.name, &kind.build, extras, partial));
        // Outlines cost nothing to keep, and equal ones share their readers' calls.
        let on_demand = instance.on_demand && files.is_empty() && !self.checking();
        for file in files {
            if let Some(store) = self.runtime.store.filter(|_| !self.files.contains_key(&file)) {
                self.files.insert(file.clone(), store.hash_input(&file)?);
            }
            feed(&mut hasher, &self.files.get(&file).map(Hash::as_bytes));
        }

        let value = match (along_key(kind), &mut keys) {
            (Some(key), Argument::Table(entries)) => entries.extract_if(.., |(name, _)| name == key).next(),
            _ => None,
        };
        keys.feed(&mut hasher);
        hasher.update(&[value.is_some().into()]);
        let (id, value) = (hasher.finalize(), value.map(|(_, value)| value));
        let name = value.as_ref().map_or(id, |value| {
            value.feed(&mut hasher);
            hasher.finalize()
        });

        // These need no call yet. Twins share a digest, but each keeps its own node for errors.
        let mut defer = |content| {
            let output = Output { content, digest: name, partial, extras: Default::default() };
            let own_name = digest(&(name.as_bytes(), task.instance));
            self.results.insert(own_name, Some(Arc::new(output)));
            Ok(own_name)
        };
        if matches!(kind.output, Kind::Model | Kind::Regulariser | Kind::Stopper) {
            let function = Function { node: instance.name.to_owned(), kind: kind.name.clone(), keys: keys.to_json()? };
            return defer(Content::Json(serde_json::to_value(function)?));
        }
        let call = |keys| Call { task: task.clone(), keys, partial };
        if on_demand {
            return defer(Content::Recipe(Box::new(Batch { id, call: call(keys), values: [(name, value)].into() })));
        }
        if !self.results.contains_key(&name) {
            let call = if kind.trains() {
                self.trainings.entry(name).or_insert_with(|| call(keys))
            } else {
                let batch =
                    self.calls.entry(id).or_insert_with(|| Batch { id, call: call(keys), values: IndexMap::new() });
                batch.values.insert(name, value);
                &mut batch.call
            };
            if instance.feeds_training {
                call.task = task.clone();
            }
        }
        Ok(name)
    }

    fn checking(&self) -> bool {
        self.runtime.checking()
    }
}
