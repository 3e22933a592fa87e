//! A step as the shaders read it.
//!
//! The header is the number of examples, the length of a record, and where in a record the picks
//! start. Each member's record is its slot, its random key, its scalars, and for each example the
//! input row, the target row, and a word with the two shifts and the flip in its low bytes.

use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::{MemberStep, Pick, Program, Source, Step};

use crate::rows::gathers;

pub const HEADER_WORDS: usize = 3;
const PICK_WORDS: usize = 3;

/// What a session's steps may refer to.
pub struct StepLayout {
    pub members: usize,
    pub scalars: usize,
    pub input_rows: usize,
    pub target_rows: usize,
}

impl StepLayout {
    fn record_words(&self, examples: usize) -> usize {
        2 + self.scalars + PICK_WORDS * examples
    }

    pub fn bytes(&self, batch: usize) -> usize {
        4 * (HEADER_WORDS + self.members * self.record_words(batch))
    }

    /// Checks a step, since the shaders trust it. Picks are sent only to a program that gathers.
    pub fn words(&self, step: &Step, program: &Program) -> Result<Vec<u32>> {
        let gathers = |source| gathers(program).any(|gather| gather.source == source);
        let (inputs, targets) = (gathers(Source::Inputs), gathers(Source::Targets));
        let picks = if inputs || targets { step.examples } else { 0 };
        let known = |pick: &Pick| {
            (!inputs || (pick.input_row as usize) < self.input_rows)
                && (!targets || (pick.target_row as usize) < self.target_rows)
        };
        let fits = |member: &MemberStep| {
            member.member < self.members
                && member.scalars.len() == self.scalars
                && member.picks.get(..picks).is_some_and(|picks| picks.iter().all(known))
        };
        if step.examples > program.batch || step.members.len() > self.members || !step.members.iter().all(fits) {
            return Err(Error::failure("a step does not match its plan or its data"));
        }

        let mut words = Vec::with_capacity(HEADER_WORDS + step.members.len() * self.record_words(picks));
        words.extend([step.examples, self.record_words(picks), self.record_words(0)].map(|word| word as u32));
        for member in &step.members {
            words.extend([member.member as u32, member.key]);
            words.extend(member.scalars.iter().map(|scalar| scalar.to_bits()));
            for pick in &member.picks[..picks] {
                let moves = u32::from_le_bytes([pick.shift[0] as u8, pick.shift[1] as u8, pick.flip.into(), 0]);
                words.extend([pick.input_row, pick.target_row, moves]);
            }
        }
        Ok(words)
    }
}
