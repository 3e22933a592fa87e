//! Pairs of launches in which the first can gather the second's statistic as it writes, which
//! saves reading its result again.

use ddpipe_plugin::Result;
use ddpipe_plugin::graph::{Reduction, Unary};
use ddpipe_train::backend::{Expression, Instruction, Kernel, Launch, Mixed, Pass, Reduce};

use super::Lowering;

/// A norm's gradient binds this many buffers when it also finds its largest magnitude.
const OPERANDS_WITH_LARGEST: usize = 8;

impl Lowering {
    /// Lowers both, if they are such a pair, and says whether they were.
    pub(super) fn pair(&mut self, first: &Launch, second: &Launch) -> Result<bool> {
        let Launch { kernel, reads, write } = first;
        if second.reads != [*write] {
            return Ok(false);
        }
        match (kernel, &second.kernel) {
            (Kernel::Conv(conv), Kernel::Moments(planes)) if *planes == conv.output => {
                return Ok(self.conv_with_moments(conv, reads, *write, second.write));
            }
            (&Kernel::Mixed(product @ Mixed::Product(Pass::Forward, conv)), &Kernel::Moments(planes))
                if planes == conv.output =>
            {
                self.mixed(product, reads, *write, Some(second.write))?;
            }
            (Kernel::Norm(norm) | Kernel::NormGradient(norm), Kernel::Expression(expression))
                if is_largest_magnitude(expression, kernel) && self.target.operands >= OPERANDS_WITH_LARGEST =>
            {
                self.norm(kernel, norm, reads, *write, Some(second.write))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// Whether an expression is the largest magnitude in all of a kernel's result.
fn is_largest_magnitude(Expression { shape, code, reduce }: &Expression, kernel: &Kernel) -> bool {
    matches!(code[..], [Instruction::Read(..), Instruction::Unary(Unary::Abs, 0)])
        && matches!(reduce, Some(Reduce { reduction: Reduction::Max, into }) if !into.batched && into.elements == 1)
        && kernel.batched_elements() == Some(shape.elements())
}
