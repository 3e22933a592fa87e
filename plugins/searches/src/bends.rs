//! Halves the intervals in which a straight line is likely to be furthest from the curve.

use ddpipe_plugin::statistics::mean;

use crate::replay::{Halt, Replay, Shares, Trial};

/// What an interval gains from its width alone, so that straight stretches are revisited in the end.
const EXPLORATION: f64 = 0.02;

pub fn refine(replay: &mut Replay, first_points: usize, per_round: usize) -> Result<(), Halt> {
    replay.scan(1, first_points)?;
    loop {
        let mut curve = Vec::from_iter(&replay.trials);
        curve.sort_by(|a, b| a.shares[0].total_cmp(&b.shares[0]));
        let middles: Vec<_> = ranked_middles(&curve).filter(|middle| replay.is_new(middle)).take(per_round).collect();
        if middles.is_empty() {
            return Ok(());
        }
        replay.round(&middles)?;
    }
}

/// The middle of each interval that has a sound end, the most wanted first.
fn ranked_middles(curve: &[&Trial]) -> impl Iterator<Item = Shares> {
    let (x, y) = (|i: usize| curve[i].shares[0], |i: usize| curve[i].score);
    let sound = || (0..curve.len()).map(y).filter(|y| y.is_finite());
    let height = sound().fold(f64::MIN, f64::max) - sound().fold(f64::MAX, f64::min);
    // The area of the triangle that a point makes with its neighbours, on a curve of unit height.
    let bend = |i: usize| {
        (0 < i && i + 1 < curve.len()).then(|| {
            let cross = (x(i) - x(i - 1)) * (y(i + 1) - y(i)) - (x(i + 1) - x(i)) * (y(i) - y(i - 1));
            cross.abs() / (2.0 * height)
        })
    };
    let need = |i: usize| {
        let areas = [i, i + 1].into_iter().filter_map(bend).filter(|area| area.is_finite());
        // With no area the mean is NaN, which `max` passes over.
        let area = mean(areas).max(0.0);
        area.sqrt() + EXPLORATION * (x(i + 1) - x(i))
    };
    let intervals = (0..curve.len() - 1).filter(|&i| y(i).is_finite() || y(i + 1).is_finite());
    let mut intervals: Vec<_> = intervals.map(|i| (need(i), x(i).midpoint(x(i + 1)))).collect();
    intervals.sort_by(|a, b| b.0.total_cmp(&a.0));
    intervals.into_iter().map(|(_, middle)| vec![middle])
}
