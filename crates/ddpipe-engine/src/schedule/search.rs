//! A call may answer with a request for its input at more points. It is then made again, with the
//! results at all the points that it has asked for. Its first call has none.

use std::collections::{BTreeMap, HashMap};

use ddpipe_plugin::Error;
use indexmap::IndexSet;

use super::output::{Content, Output};
use super::{Point, Scheduler, State, Task};
use crate::limits;
use crate::plan::VariableId;
use crate::problem::Result;

/// A value for each searched name.
pub type Requested = BTreeMap<String, f64>;

#[derive(Default)]
pub struct Searches {
    /// The bits of every value asked for. An index on a searched axis is a place in here.
    values: IndexSet<u64>,
    tasks: HashMap<Task, Search>,
}

#[derive(Default)]
struct Search {
    rounds: usize,
    points: IndexSet<Point>,
}

impl Searches {
    pub fn value(&self, index: usize) -> f64 {
        f64::from_bits(self.values[index])
    }

    /// All that a task has asked for, in order.
    pub fn points(&self, task: &Task) -> Vec<Point> {
        self.tasks.get(task).into_iter().flat_map(|search| search.points.iter().cloned()).collect()
    }

    fn add(&mut self, task: &Task, axes: &[(VariableId, &str)], request: &[Requested]) -> Result<(), Error> {
        let search = self.tasks.entry(task.clone()).or_default();
        let known = search.points.len();
        for requested in request {
            let point = axes.iter().map(|&(axis, name)| {
                let value = requested
                    .get(name)
                    .ok_or_else(|| Error::failure(format!("the plugin asked for a point with no `{name}`")))?;
                Ok((axis, self.values.insert_full(value.to_bits()).0))
            });
            search.points.insert(point.collect::<Result<_, Error>>()?);
        }
        search.rounds += 1;
        if search.points.len() == known {
            return Err(Error::failure("the plugin asked for more points, but for none that is new"));
        }
        if search.rounds > limits::SEARCH_ROUNDS {
            let limit = limits::SEARCH_ROUNDS;
            return Err(Error::failure(format!("a search has at most {limit} rounds")));
        }
        Ok(())
    }
}

impl Scheduler<'_> {
    /// Starts a task again for as long as its call has answered with a request.
    pub(super) fn follow_requests(&mut self, task: &Task, mut state: State) -> Result<State> {
        while let State::Called(name) = state
            && let Some(Some(output)) = self.results.get(&name).cloned()
            && let Output { content: Content::Request(request), partial, .. } = &*output
        {
            // Unfinished trainings would lead a search to points that it won't need.
            state = if *partial {
                State::Absent
            } else {
                let plan = self.plan;
                let searched = plan.instances[task.instance].searched.iter();
                let axes: Vec<_> = searched.map(|&axis| (axis, plan.variables[axis].name.as_str())).collect();
                self.searches.add(task, &axes, request).map_err(|error| self.blame(task, error))?;
                self.start(task)?
            };
            self.tasks.insert(task.clone(), state);
        }
        Ok(state)
    }
}
