//! Says what became of tasks, which points they are, and where their errors belong.

use std::sync::Arc;

use ddpipe_plugin::Error;

use super::cursor::Cursor;
use super::{Output, Scheduler, State, Task};
use crate::document::Item;
use crate::problem::{Problem, Span};

/// What became of a task.
pub enum Fate {
    Done(Arc<Output>),
    /// It could run now, but this run left it.
    Left,
    /// It needs something that this run left.
    Blocked,
}

impl<'a> Scheduler<'a> {
    /// Every task that was asked for.
    pub fn fates(&self) -> Vec<(Task, Fate)> {
        let fate = |state: &State| match state {
            State::Called(name) => self.results.get(name).cloned().flatten().map_or(Fate::Left, Fate::Done),
            _ => Fate::Blocked,
        };
        self.tasks.iter().map(|(task, state)| (task.clone(), fate(state))).collect()
    }

    /// The values that say which point of its node a task is.
    pub fn labels(&mut self, task: &Task) -> Vec<(&'a str, Item)> {
        let (labels, point) = (&self.plan.instances[task.instance].labels, self.point(task));
        let mut cursor = Cursor::new(self, &point);
        labels.iter().filter_map(|label| Some((label.name.as_str(), label.value.evaluate(&mut cursor).ok()?))).collect()
    }

    /// Such as "`train` at lambda = 0.1, seed = 2".
    pub fn describe(&mut self, task: &Task) -> String {
        let labels: Vec<_> =
            self.labels(task).iter().map(|(name, item)| format!("{name} = {}", item.label())).collect();
        let at = if labels.is_empty() { "" } else { " at " };
        format!("`{}`{at}{}", self.plan.instances[task.instance].name, labels.join(", "))
    }

    /// Traces an error from a plugin or a training to its line.
    pub(super) fn blame(&mut self, task: &Task, error: Error) -> Problem {
        self.locate(task, &error).blame(error).during(|| format!("in node {}", self.describe(task)))
    }

    pub(super) fn locate(&self, task: &Task, error: &Error) -> Span {
        let instances = &self.plan.instances[..=task.instance];
        let culprit = instances.iter().rfind(|other| Some(other.name) == error.node.as_deref());
        let path: Vec<_> = error.key.iter().flat_map(|key| key.split('.')).collect();
        culprit.unwrap_or(&instances[task.instance]).keys.locate(&path)
    }
}
