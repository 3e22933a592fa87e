//! Counts a program's dispatches, and the memory that they touch.

use ddpipe_plugin::Result;
use ddpipe_train::backend::Plan;

use crate::Target;
use crate::lower::Lowered;

/// One dispatch.
pub struct Traffic {
    /// Its file in `shaders/`, less the extension.
    pub shader: &'static str,
    /// The label of the launch that it is for, or of the first if it does several.
    pub launch: String,
    /// For one member, with each operand read or written once. Rows of the data are left out.
    pub bytes: usize,
}

impl Target {
    /// The dispatches of one run of a program, for any number of members.
    pub fn traffic(self, plan: &Plan, program: usize) -> Result<Vec<Traffic>> {
        let lowered = Lowered::new(plan, self)?;
        let launches = plan.programs[program].launches.iter().zip(&lowered.programs[program]);
        let dispatches = launches.flat_map(|(launch, dispatches)| {
            dispatches.iter().map(|dispatch| Traffic {
                shader: dispatch.shader.template,
                launch: launch.kernel.label(),
                bytes: dispatch
                    .operands
                    .iter()
                    .filter(|operand| !operand.sparse)
                    .map(|operand| 4 * operand.floats)
                    .sum(),
            })
        });
        Ok(dispatches.collect())
    }
}
