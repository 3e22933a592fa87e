use std::f64::consts::PI;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Schedule {
    /// rate / √(1 + step / `steps`), counting from step 0.
    InverseSqrt {
        /// The step at which the rate has fallen by √2.
        #[schemars(extend("exclusiveMinimum" = 0))]
        steps: f64,
    },
    /// Half a cosine, from the full rate down to zero.
    Cosine {
        /// The step at which the rate reaches zero; by default, the end of training.
        #[schemars(range(min = 1))]
        steps: Option<u64>,
    },
    /// Multiplies the rate by `factor` after every `steps` steps.
    Step {
        /// The steps between changes.
        #[schemars(range(min = 1))]
        steps: u64,
        /// What each change multiplies by.
        #[schemars(range(min = 0))]
        factor: f64,
    },
}

impl Schedule {
    /// Fixes whatever depends on the training's length.
    pub fn over(self, length: u64) -> Self {
        match self {
            Self::Cosine { steps: None } => Self::Cosine { steps: Some(length) },
            fixed => fixed,
        }
    }

    /// What the rate is multiplied by at `step`.
    pub fn factor(self, step: u64) -> f64 {
        match self {
            Self::InverseSqrt { steps } => (1.0 + step as f64 / steps).sqrt().recip(),
            Self::Cosine { steps } => {
                steps.map_or(1.0, |steps| (1.0 + (PI * step.min(steps) as f64 / steps as f64).cos()) / 2.0)
            }
            Self::Step { steps, factor } => factor.powf((step / steps.max(1)) as f64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schedules_count_from_step_zero() {
        let at = |schedule: Schedule| [0, 4, 12].map(|step| (schedule.over(8).factor(step) * 1e4).round() / 1e4);
        assert_eq!(at(Schedule::InverseSqrt { steps: 4.0 }), [1.0, (0.5f64.sqrt() * 1e4).round() / 1e4, 0.5]);
        assert_eq!(at(Schedule::Cosine { steps: None }), [1.0, 0.5, 0.0]);
        assert_eq!(at(Schedule::Step { steps: 5, factor: 0.1 }), [1.0, 1.0, 0.01]);
    }
}
