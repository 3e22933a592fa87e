//! The training loop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ddpipe_plugin::{Host, Result};

use super::group::Group;
use super::member::Member;
use super::{evaluation, examples, snapshots};
use crate::backend::Backend;
use crate::compile::Compiled;
use crate::{Journal, Outcome, Training};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
/// Saving takes at most one part in this many of the time.
const WORK_PER_CHECKPOINT: u32 = 50;

pub struct Trainer<'a> {
    pub backend: &'a dyn Backend,
    pub compiled: &'a Compiled,
    pub host: &'a dyn Host,
    pub journal: &'a dyn Journal,
    /// Set when another group has failed.
    pub abandon: &'a AtomicBool,
}

impl Trainer<'_> {
    /// Trains members that share a timetable and a starting step.
    pub fn train(&self, mut members: Vec<Member>) -> Result<Vec<(usize, Outcome)>> {
        let trainings: Vec<&Training> = members.iter().map(|member| member.training).collect();
        let (dataset, examples) = examples::collect(&trainings, self.host)?;
        let session = self.backend.load(&self.compiled.plan, members.len(), &dataset)?;
        let (active, step) = ((0..members.len()).collect(), members[0].start);
        let mut group = Group { compiled: self.compiled, session, trainings: &trainings, examples, active, step };
        for (slot, member) in members.iter_mut().enumerate() {
            group.initialise(slot, member.saved_state.take().as_deref(), self.host)?;
        }

        let mut next_checkpoint = Instant::now() + CHECKPOINT_INTERVAL;
        loop {
            let ended = self.observe(&mut group, &mut members)?;
            self.save(&mut group, &members, &ended)?;
            ended.iter().for_each(|&slot| self.journal.advanced(members[slot].index, trainings[slot].steps()));
            group.active.retain(|slot| !ended.contains(slot));

            let leaving = group.active.is_empty() || self.journal.interrupted() || self.abandon.load(Ordering::Relaxed);
            if leaving || Instant::now() >= next_checkpoint {
                let (started, active) = (Instant::now(), group.active.clone());
                self.save(&mut group, &members, &active)?;
                next_checkpoint = Instant::now() + CHECKPOINT_INTERVAL.max(started.elapsed() * WORK_PER_CHECKPOINT);
            }
            if leaving {
                break;
            }
            group.advance()?;
            group.active.iter().for_each(|&slot| self.journal.advanced(members[slot].index, group.step));
        }
        let outcome = |(slot, member): (usize, Member)| {
            Ok((member.index, member.outcome(!group.active.contains(&slot), self.host)?))
        };
        members.into_iter().enumerate().map(outcome).collect()
    }

    /// Evaluates and takes snapshots if they are due, and returns the members that have ended.
    fn observe(&self, group: &mut Group, members: &mut [Member]) -> Result<Vec<usize>> {
        let Training { timetable, blueprint, .. } = group.trainings[0];
        let due = timetable.next_evaluation(group.step) == group.step;
        if !due && (group.step > 0 || blueprint.extras.is_empty()) {
            return Ok(Vec::new());
        }
        let evaluations = evaluation::evaluate(group)?;
        for &extra in &blueprint.extras {
            let snapshots = snapshots::take(group, extra, &evaluations, self.host)?;
            for (&slot, snapshot) in group.active.iter().zip(snapshots) {
                members[slot].extras.entry(extra).or_default().push(snapshot);
            }
        }
        let mut ended = Vec::new();
        for (&slot, evaluation) in group.active.iter().zip(evaluations).filter(|_| due) {
            if members[slot].record(group.step, evaluation.row, self.host)? {
                ended.push(slot);
            }
        }
        Ok(ended)
    }

    fn save(&self, group: &mut Group, members: &[Member], slots: &[usize]) -> Result<()> {
        if slots.is_empty() {
            return Ok(());
        }
        let states = group.session.read(slots, &self.compiled.saved)?;
        slots.iter().zip(states).try_for_each(|(&slot, state)| members[slot].save(group.step, state, self.journal))
    }
}
