//! Coordinate search, in which the parameters move side by side so that their points share rounds.

use crate::replay::{Halt, Replay, Shares, Trial};

/// A step this small, as a share of the range, changes nothing that matters.
const FINEST_STEP: f64 = 1e-6;

/// Scans the diagonal. Then each pass starts from the best point so far, with half the last step.
pub fn minimise(replay: &mut Replay, parameters: usize, first_points: usize) -> Result<(), Halt> {
    replay.scan(parameters, first_points)?;
    let mut step = 1.0 / (first_points - 1) as f64;
    while let Some(base) = replay.best().filter(|_| step > FINEST_STEP).cloned() {
        let together = walk(replay, &base, step)?;
        replay.round(&[together])?;
        step /= 2.0;
    }
    Ok(())
}

/// Moves each parameter away from `base` alone, for as long as the score falls. Returns where each ended.
fn walk(replay: &mut Replay, base: &Trial, step: f64) -> Result<Shares, Halt> {
    let mut ends = base.shares.clone();
    let mut lowest = vec![base.score; ends.len()];
    let mut moves: Vec<_> = (0..ends.len()).flat_map(|axis| [(axis, -step), (axis, step)]).collect();
    while !moves.is_empty() {
        let point = |&(axis, by): &(usize, f64)| {
            let mut shares = base.shares.clone();
            shares[axis] = (ends[axis] + by).clamp(0.0, 1.0);
            shares
        };
        let points: Vec<_> = moves.iter().map(point).collect();
        let mut onward = vec![None; ends.len()];
        for (((axis, by), shares), score) in moves.into_iter().zip(&points).zip(replay.round(&points)?) {
            if score < lowest[axis] {
                (ends[axis], lowest[axis], onward[axis]) = (shares[axis], score, Some((axis, by)));
            }
        }
        moves = onward.into_iter().flatten().collect();
    }
    Ok(ends)
}
