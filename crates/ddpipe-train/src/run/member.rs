//! What is known of one training while it runs, and how that is saved and resumed.

use std::collections::BTreeMap;

use ddpipe_plugin::prelude::*;

use crate::compile::Compiled;
use crate::history::History;
use crate::{Checkpoint, Extra, Journal, Outcome, Training};

pub struct Member<'a> {
    /// Its place among the trainings that were asked for.
    pub index: usize,
    pub training: &'a Training,
    key: String,
    pub history: History,
    pub extras: BTreeMap<Extra, Vec<Snapshot>>,
    /// The step to start from, and the state to start with unless that is the first.
    pub start: u64,
    pub saved_state: Option<Vec<Vec<f32>>>,
    /// A stored step and state that it can't start from, since it needs something earlier.
    ahead: Option<(u64, Vec<Vec<f32>>)>,
    evaluations: usize,
    judged_at: usize,
}

impl<'a> Member<'a> {
    pub fn resume(
        index: usize,
        training: &'a Training,
        compiled: &Compiled,
        family: &str,
        journal: &dyn Journal,
    ) -> Self {
        let key = training.key(family);
        let sizes = || compiled.saved.iter().map(|&buffer| compiled.plan.buffers[buffer]);
        let stored = journal.checkpoint(&key).filter(|stored| stored.state.iter().map(Vec::len).eq(sizes())).and_then(
            |stored| {
                Some((History::from_table(&stored.history, &training.blueprint.columns())?, stored.step, stored.state))
            },
        );
        let (history, extras) = (History::default(), BTreeMap::new());
        let mut member = Self {
            index,
            training,
            key,
            history,
            extras,
            start: 0,
            saved_state: None,
            ahead: None,
            evaluations: 0,
            judged_at: 0,
        };
        if let Some((history, step, state)) = stored {
            let mut earlier = training.timetable.evaluations().take_while(|&evaluation| evaluation < step);
            if step <= training.steps() && training.blueprint.extras.is_empty() && earlier.all(|step| history.has(step))
            {
                (member.start, member.saved_state) = (step, Some(state));
            } else {
                member.ahead = Some((step, state));
            }
            member.history = history;
        }
        member
    }

    /// Takes the evaluation at `step`, and says whether training is over.
    pub fn record(&mut self, step: u64, row: Vec<f64>, host: &dyn Host) -> Result<bool> {
        self.history.insert(step, row);
        self.evaluations += 1;
        if step == self.training.steps() || self.history.diverged_at(step) {
            return Ok(true);
        }
        // Asking ever more rarely keeps the cost linear, and overshoots by a sixteenth at most.
        if !self.training.has_stopper() || self.evaluations <= self.judged_at + self.judged_at / 16 {
            return Ok(false);
        }
        self.judged_at = self.evaluations;
        let (outcome, last_step) = self.training.outcome(&self.history, host)?;
        Ok(outcome.finished && last_step <= step)
    }

    pub fn save(&self, step: u64, state: Vec<Vec<f32>>, journal: &dyn Journal) -> Result<()> {
        let (step, state) = self.ahead.as_ref().filter(|(ahead, _)| *ahead > step).cloned().unwrap_or((step, state));
        journal.save(
            &self.key,
            &Checkpoint { step, history: self.history.to_table(&self.training.blueprint.columns()), state },
        )
    }

    /// `ended` is false if it was interrupted.
    pub fn outcome(mut self, ended: bool, host: &dyn Host) -> Result<Outcome> {
        let (mut outcome, last_step) = self.training.outcome(&self.history, host)?;
        outcome.finished &= ended || self.training.blueprint.extras.is_empty();
        // One that diverged may have taken no snapshot, and its readers must still get an answer.
        for &extra in self.training.blueprint.extras.iter().filter(|_| outcome.finished) {
            self.extras.entry(extra).or_default();
        }
        for (extra, mut moments) in self.extras {
            moments.retain(|moment| moment.step == last_step || (moment.step < last_step && extra != Extra::Weights));
            let diverged = self.history.diverged_at(last_step);
            outcome.extras.insert(extra, Snapshots { moments, diverged, about: self.training.about.clone() });
        }
        Ok(outcome)
    }
}
