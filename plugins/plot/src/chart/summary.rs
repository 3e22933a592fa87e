//! Means and bands over runs, with those that diverged counted and never hidden.

use std::collections::HashMap;

use crate::keys::Band;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub x: f64,
    /// The mean of the runs that didn't diverge, or NaN if there are none.
    pub y: f64,
    /// The band, which is NaN if there is none.
    pub low: f64,
    pub high: f64,
    /// How many runs the mean is of.
    pub count: usize,
    /// How many more had diverged, here or before.
    pub diverged: usize,
}

/// A place where runs diverged.
#[derive(Clone, Debug)]
pub struct Failure {
    pub x: f64,
    pub place: String,
    pub count: usize,
}

/// A layer's values, by row.
pub struct Samples<'a> {
    pub x: &'a [f64],
    pub y: &'a [f64],
    /// Which run, such as which seed, each row is from.
    pub run: &'a [usize],
    /// Whether a row's status says that its run diverged.
    pub fatal: &'a [bool],
}

pub struct Summary {
    pub points: Vec<Point>,
    /// Each point's index with the number of runs that failed there, if any did.
    pub failures: Vec<(usize, usize)>,
    pub runs: usize,
}

impl Samples<'_> {
    /// Makes a point of each group of rows.
    pub fn summarise(&self, groups: &[&[usize]], band: Band) -> Summary {
        let (lost, runs) = self.lost_runs(groups);
        let mut summary =
            Summary { points: Vec::with_capacity(groups.len()), failures: Vec::new(), runs };
        let mut values = Vec::new();
        for (index, rows) in groups.iter().enumerate() {
            values.clear();
            let sound = |row: &&usize| {
                !self.fatal[**row] && self.y[**row].is_finite() && !self.x[**row].is_nan()
            };
            values.extend(rows.iter().filter(sound).map(|&row| self.x[row]));
            let x = if values.is_empty() { self.x[rows[0]] } else { mean(&values) };
            values.clear();
            values.extend(rows.iter().filter(sound).map(|&row| self.y[row]));
            let failed = rows.len() - values.len();
            if failed > 0 {
                summary.failures.push((index, failed));
            }
            let y = mean(&values);
            let (low, high) = spread(&values, y, band);
            summary.points.push(Point {
                x,
                y,
                low,
                high,
                count: values.len(),
                diverged: failed + lost[index],
            });
        }
        summary
    }

    /// How many runs each point lacks because their histories ended in divergence, and how many
    /// runs there are.
    fn lost_runs(&self, groups: &[&[usize]]) -> (Vec<usize>, usize) {
        let mut spans: HashMap<usize, [(usize, bool); 2]> = HashMap::new();
        for (index, rows) in groups.iter().enumerate() {
            for &row in *rows {
                let here = (index, self.fatal[row]);
                spans.entry(self.run[row]).or_insert([here; 2])[1] = here;
            }
        }
        let mut changes = vec![0isize; groups.len() + 1];
        for &[(first, opens_fatally), (last, ends_fatally)] in spans.values() {
            changes[last + 1] += isize::from(ends_fatally);
            // Time runs backwards along an axis such as 1/epoch.
            changes[0] += isize::from(opens_fatally);
            changes[first] -= isize::from(opens_fatally);
        }
        let totals = changes.iter().scan(0, |total, change| {
            *total += change;
            Some(*total as usize)
        });
        (totals.collect(), spans.len())
    }
}

fn mean(values: &[f64]) -> f64 {
    match values {
        [] => f64::NAN,
        // Exact for equal values, which may be infinite.
        [first, rest @ ..] if rest.iter().all(|value| value == first) => *first,
        _ => values.iter().map(|value| value / values.len() as f64).sum(),
    }
}

fn spread(values: &[f64], mean: f64, band: Band) -> (f64, f64) {
    let count = values.len() as f64;
    let deviation =
        || (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    let around = |half: f64| (mean - half, mean + half);
    match band {
        _ if values.len() < 2 => around(f64::NAN),
        Band::None => around(f64::NAN),
        Band::Deviation => around(deviation()),
        Band::StandardError => around(deviation() / count.sqrt()),
        Band::Range => values
            .iter()
            .fold((mean, mean), |(low, high), &value| (low.min(value), high.max(value))),
    }
}
