//! Sorts trainings into groups, and hands the groups to backends.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use ddpipe_plugin::{Host, Result};

use super::examples::data_bytes;
use super::member::Member;
use super::trainer::Trainer;
use crate::backend::{Backend, Capacity};
use crate::compile::Compiled;
use crate::training::checks;
use crate::{Journal, Outcome, Training};

/// Trainings that can share a group, compiled for one backend.
pub struct Cohort {
    pub indices: Vec<usize>,
    pub compiled: Compiled,
    pub capacity: Capacity,
}

pub fn cohorts(
    backend: &dyn Backend,
    trainings: &[Training],
    indices: impl IntoIterator<Item = usize>,
) -> Result<Vec<Cohort>> {
    let (mut places, mut cohorts) = (HashMap::new(), Vec::<Cohort>::new());
    for index in indices {
        let training @ Training { blueprint, timetable, .. } = &trainings[index];
        let place = *places.entry((blueprint.digest, &blueprint.extras, timetable)).or_insert(cohorts.len());
        if place == cohorts.len() {
            checks::precision(blueprint.settings.precision, backend)?;
            let compiled = training.compile(backend)?;
            let capacity = backend.capacity(&compiled.plan, data_bytes(training))?;
            cohorts.push(Cohort { indices: Vec::new(), compiled, capacity });
        }
        cohorts[place].indices.push(index);
    }
    Ok(cohorts)
}

/// Refuses trainings of which not even one member fits the device.
pub fn check_fit(backend: &dyn Backend, trainings: &[Training]) -> Result<()> {
    cohorts(backend, trainings, 0..trainings.len()).map(drop)
}

/// Does what the journal lacks of each training. The backends are of one family.
///
/// If the journal asks for an interruption, some outcomes are unfinished.
pub fn train(
    backends: &[&dyn Backend],
    trainings: &[Training],
    host: &dyn Host,
    journal: &dyn Journal,
) -> Result<Vec<Outcome>> {
    let family = backends[0].family();
    let mut outcomes = BTreeMap::new();
    let mut waiting: Vec<usize> = (0..trainings.len()).collect();
    // Of trainings with one key, the one that does most goes first, and the rest may then be known.
    waiting.sort_by_key(|&index| {
        let training = &trainings[index];
        (training.blueprint.extras.is_empty(), training.has_stopper(), u64::MAX - training.steps())
    });
    while !waiting.is_empty() {
        let (mut keys, mut now) = (HashSet::new(), Vec::new());
        for index in std::mem::take(&mut waiting) {
            let outcome = trainings[index].recall(family, host, journal)?;
            if outcome.finished {
                journal.advanced(index, trainings[index].steps());
            } else if !journal.interrupted() {
                if keys.insert(trainings[index].key(family)) { &mut now } else { &mut waiting }.push(index);
            }
            outcomes.insert(index, outcome);
        }
        outcomes.extend(train_together(backends, trainings, &now, host, journal)?);
    }
    Ok(outcomes.into_values().collect())
}

fn train_together(
    backends: &[&dyn Backend],
    trainings: &[Training],
    indices: &[usize],
    host: &dyn Host,
    journal: &dyn Journal,
) -> Result<Vec<(usize, Outcome)>> {
    let by_backend = backends
        .iter()
        .map(|&backend| cohorts(backend, trainings, indices.iter().copied()))
        .collect::<Result<Vec<_>>>()?;
    let mut groups: Vec<(usize, &[usize])> = Vec::new();
    for (place, Cohort { indices, .. }) in by_backend[0].iter().enumerate() {
        let most = by_backend.iter().map(|cohorts| cohorts[place].capacity.members).min().unwrap_or(1);
        let count = indices.len().div_ceil(most).next_multiple_of(backends.len());
        groups.extend(indices.chunks(indices.len().div_ceil(count)).map(|group| (place, group)));
    }
    // The longest first, so that none is left running alone at the end.
    groups.sort_by_cached_key(|(_, group)| {
        let training = &trainings[group[0]];
        std::cmp::Reverse(u128::from(training.effort()) * u128::from(training.steps()) * group.len() as u128)
    });

    let (next, abandon, results) = (AtomicUsize::new(0), AtomicBool::new(false), Mutex::new(Vec::new()));
    let work = |backend: &dyn Backend, cohorts: &[Cohort]| {
        while let Some(&(place, group)) = groups.get(next.fetch_add(1, Ordering::Relaxed)) {
            if abandon.load(Ordering::Relaxed) || journal.interrupted() {
                return;
            }
            let trainer = Trainer { backend, compiled: &cohorts[place].compiled, host, journal, abandon: &abandon };
            let mut by_start: BTreeMap<u64, Vec<Member>> = BTreeMap::new();
            for &index in group {
                let member = Member::resume(index, &trainings[index], trainer.compiled, backend.family(), journal);
                by_start.entry(member.start).or_default().push(member);
            }
            for members in by_start.into_values() {
                let result = trainer.train(members);
                abandon.fetch_or(result.is_err(), Ordering::Relaxed);
                results.lock().unwrap().push(result);
            }
        }
    };
    std::thread::scope(|scope| {
        for (&backend, cohorts) in backends.iter().zip(&by_backend) {
            let sessions = cohorts.iter().map(|cohort| cohort.capacity.sessions).min().unwrap_or(0);
            let work = &work;
            scope.spawn(move || backend.serve(sessions, &|| work(backend, cohorts)));
        }
    });
    Ok(results.into_inner().unwrap().into_iter().collect::<Result<Vec<_>>>()?.concat())
}
