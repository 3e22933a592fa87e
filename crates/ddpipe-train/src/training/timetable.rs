use ddpipe_plugin::{Error, Result};

use crate::recipe::Recipe;

const MAX_STEPS: u64 = 1_000_000_000;
const MAX_EVALUATIONS: u64 = 1_000_000;

/// How long a training lasts, and when it is evaluated.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Timetable {
    pub steps: u64,
    /// Whether the user counts in steps rather than epochs.
    pub counts_steps: bool,
    steps_per_epoch: u64,
    /// Sorted steps; none for the end of each epoch.
    grid: Option<Vec<u64>>,
}

impl Timetable {
    pub fn new(recipe: &Recipe, steps_per_epoch: u64) -> Result<Self> {
        let (key, length, unit) = match (recipe.epochs, recipe.steps) {
            (Some(epochs), None) => ("epochs", epochs, steps_per_epoch),
            (None, Some(steps)) => ("steps", steps, 1),
            (Some(_), Some(_)) => {
                return Err(Error::input("give `epochs` or `steps`, not both").at("steps"));
            }
            (None, None) => {
                return Err(Error::input("say how long to train, with `epochs` or `steps`"));
            }
        };
        let steps = length.saturating_mul(unit);
        if !(1..=MAX_STEPS).contains(&steps) {
            return Err(Error::input(format!("a training takes from 1 to {MAX_STEPS} steps, not {steps}")).at(key));
        }
        if recipe.evaluate.is_none() && steps / steps_per_epoch > MAX_EVALUATIONS {
            let message = format!("a history has at most {MAX_EVALUATIONS} rows; choose some with `evaluate`");
            return Err(Error::input(message).at(key));
        }
        let grid = recipe.evaluate.as_ref().map(|points| {
            let mut grid: Vec<u64> = points.iter().map(|point| point.saturating_mul(unit)).collect();
            grid.sort_unstable();
            grid
        });
        Ok(Self { steps, counts_steps: recipe.steps.is_some(), steps_per_epoch, grid })
    }

    /// The first evaluation at or after `step`.
    pub fn next_evaluation(&self, step: u64) -> u64 {
        let next = match &self.grid {
            Some(grid) => grid.get(grid.partition_point(|&point| point < step)).copied().unwrap_or(u64::MAX),
            None => step.max(1).next_multiple_of(self.steps_per_epoch),
        };
        next.min(self.steps)
    }

    pub fn evaluations(&self) -> impl Iterator<Item = u64> {
        let after = |&step: &u64| (step < self.steps).then(|| self.next_evaluation(step + 1));
        std::iter::successors(Some(self.next_evaluation(0)), after)
    }
}
