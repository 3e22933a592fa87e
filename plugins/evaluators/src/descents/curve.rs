//! One curve's values, and which changes along it stand out from the noise between seeds.

use ddpipe_plugin::statistics::{lowest, mean};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// Values this close, as a share of their size, differ only by rounding.
const ROUNDING: f64 = 1e-6;

pub struct Curve {
    /// For each point in order, a value for each seed, less the point's mean.
    deviations: Vec<Vec<f64>>,
    pub means: Vec<f64>,
    /// The variance that rounding to the values' resolution gives a difference. Error rates are
    /// counts, so a few seeds often agree exactly, which would otherwise prove any change.
    least_variance: f64,
}

/// A place where the curve stops falling or rising.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Minimum,
    Peak,
    /// The lowest mean after the last peak, with no supported rise after it.
    Lowest,
}

pub struct Findings {
    pub descents: usize,
    pub turns: Vec<(usize, Turn)>,
    /// The median of the changes between neighbours that would just count.
    pub margin: f64,
}

/// Legs alternate from a fall, so this makes each one's change positive.
fn sign(leg: usize) -> f64 {
    if leg.is_multiple_of(2) { -1.0 } else { 1.0 }
}

impl Curve {
    /// `values` has at least one point, each with a finite value for every seed.
    pub fn new(mut values: Vec<Vec<f64>>) -> Self {
        let mut all = values.concat();
        all.sort_by(f64::total_cmp);
        let gaps = all.windows(2).filter(|pair| pair[1] - pair[0] > ROUNDING * pair[1].abs());
        let resolution = gaps.map(|pair| pair[1] - pair[0]).reduce(f64::min);
        let centre = |seeds: &mut Vec<f64>| {
            let mean = mean(seeds.iter().copied());
            seeds.iter_mut().for_each(|value| *value -= mean);
            mean
        };
        let means = values.iter_mut().map(centre).collect();
        let resolution = resolution.unwrap_or(ROUNDING * all[0].abs());
        Self { deviations: values, means, least_variance: resolution.powi(2) / 6.0 }
    }

    /// Looks along the whole curve, and claims too many descents with at most this `chance`.
    ///
    /// To claim too many, some pair of points within a stretch that truly goes one way must seem
    /// to go the other. That is one direction for each pair, so the tests are one-sided.
    pub fn search(&self, chance: f64) -> Findings {
        let points = self.means.len();
        let critical = self.critical(chance / (points * (points - 1) / 2).max(1) as f64);
        let moves = |from, to, sign| self.moves(from, to, sign, critical);
        // Ending each leg as early as possible leaves the most room for others.
        let mut legs: Vec<(usize, usize)> = Vec::new();
        for to in 1..points {
            let start = legs.last().map_or(0, |leg| leg.1);
            let from = (start..to).find(|&from| moves(from, to, sign(legs.len())));
            legs.extend(from.map(|from| (from, to)));
        }

        let mut turns = Vec::new();
        let mut start = legs.first().map_or(0, |leg| leg.0);
        for (leg, next) in legs.iter().skip(1).enumerate() {
            start = self.extreme(start..next.1, sign(leg));
            turns.push((start, if sign(leg) < 0.0 { Turn::Minimum } else { Turn::Peak }));
        }
        if legs.is_empty() || !legs.len().is_multiple_of(2) {
            turns.push((self.extreme(start..points, -1.0), Turn::Lowest));
        }
        // A curve may also rise before it first falls.
        if let Some(first) = legs.first() {
            let top = self.extreme(0..first.1.min(turns[0].0), 1.0);
            if (0..top).any(|from| moves(from, top, 1.0)) && (top + 1..=turns[0].0).any(|to| moves(top, to, -1.0)) {
                turns.insert(0, (top, Turn::Peak));
            }
        }
        Findings { descents: legs.len().div_ceil(2), turns, margin: self.margin(critical) }
    }

    /// Tests for a fall to the second point, a rise to the third and so on. Stopping at the first
    /// that fails lets each test have the whole `chance`.
    pub fn confirm(&self, chance: f64) -> Findings {
        let critical = self.critical(chance);
        let holds = |&leg: &usize| self.moves(leg, leg + 1, sign(leg), critical);
        let legs = (0..self.means.len() - 1).take_while(holds).count();
        let turn = |point: usize| match sign(point - 1) < 0.0 {
            true if point < legs => Some((point, Turn::Minimum)),
            true => Some((self.extreme(point..self.means.len(), -1.0), Turn::Lowest)),
            false => (point < legs).then_some((point, Turn::Peak)),
        };
        let turns = if legs == 0 { self.untested().turns } else { (1..=legs).filter_map(turn).collect() };
        Findings { descents: legs.div_ceil(2), turns, margin: self.margin(critical) }
    }

    pub fn untested(&self) -> Findings {
        let lowest = self.extreme(0..self.means.len(), -1.0);
        Findings { descents: 0, turns: vec![(lowest, Turn::Lowest)], margin: f64::NAN }
    }

    /// How many descents the means have, noise and all.
    pub fn apparent_descents(&self) -> usize {
        let changes = self.means.windows(2).filter(|pair| pair[0] != pair[1]);
        let mut falls: Vec<bool> = changes.map(|pair| pair[1] < pair[0]).collect();
        falls.dedup();
        falls.into_iter().filter(|&falls| falls).count()
    }

    /// The t statistic that noise alone exceeds with this chance.
    fn critical(&self, chance: f64) -> f64 {
        let freedom = self.deviations[0].len() as f64 - 1.0;
        StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| -t.inverse_cdf(chance))
    }

    fn moves(&self, from: usize, to: usize, sign: f64, critical: f64) -> bool {
        let change = sign * (self.means[to] - self.means[from]);
        change > 0.0 && change > critical * self.standard_error(from, to)
    }

    /// Of the mean change between two points, with each seed compared with itself.
    fn standard_error(&self, from: usize, to: usize) -> f64 {
        let (before, after) = (&self.deviations[from], &self.deviations[to]);
        let squares: f64 = before.iter().zip(after).map(|(a, b)| (b - a).powi(2)).sum();
        let seeds = before.len() as f64;
        ((squares / (seeds - 1.0)).max(self.least_variance) / seeds).sqrt()
    }

    fn margin(&self, critical: f64) -> f64 {
        let mut errors: Vec<f64> = (1..self.means.len()).map(|to| self.standard_error(to - 1, to)).collect();
        errors.sort_by(f64::total_cmp);
        errors.get(errors.len() / 2).map_or(f64::NAN, |error| critical * error)
    }

    /// The first of `points` with the highest mean, or the lowest if `sign` is negative.
    fn extreme(&self, points: std::ops::Range<usize>, sign: f64) -> usize {
        let first = points.start;
        lowest(points, |&point| -sign * self.means[point]).unwrap_or(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_hold_far_into_the_tail() {
        for seeds in [3, 4, 5, 20, 200, 100_000] {
            let t = StudentsT::new(0.0, 1.0, seeds as f64 - 1.0).unwrap();
            for chance in [0.25, 0.05, 1e-3, 1e-6, 1e-10, 1e-15] {
                let critical = Curve::new(vec![vec![0.0; seeds]]).critical(chance);
                assert!((t.sf(critical) / chance - 1.0).abs() < 1e-3, "{seeds} seeds, {chance}");
            }
        }
    }
}
