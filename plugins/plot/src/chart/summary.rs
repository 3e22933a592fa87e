//! Means and bands over runs, with those that diverged counted and never hidden.

use std::collections::HashMap;

use ddpipe_plugin::statistics::mean;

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

#[derive(Clone, Default)]
pub struct Summary {
    pub points: Vec<Point>,
    /// Values that have no place on the x axis, each with its label.
    pub levels: Vec<(String, Point)>,
    pub failures: Vec<Failure>,
    /// How many runs a point can average.
    pub runs: usize,
}

impl Samples<'_> {
    /// Makes a point of each group of rows. `place` says where a row is, as in "λ = 0".
    pub fn summarise(
        &self,
        groups: &[&[usize]],
        band: Band,
        place: impl Fn(usize) -> String,
        is_off_axis: impl Fn(f64) -> bool,
    ) -> Summary {
        let (lost, runs) = self.lost_runs(groups);
        let mut summary = Summary { runs, ..Summary::default() };
        let (mut xs, mut ys) = (Vec::new(), Vec::new());
        for (rows, lost) in groups.iter().zip(lost) {
            xs.clear();
            ys.clear();
            for &row in *rows {
                if !self.fatal[row] && self.y[row].is_finite() && !self.x[row].is_nan() {
                    xs.push(self.x[row]);
                    ys.push(self.y[row]);
                }
            }
            let x = if xs.is_empty() { self.x[rows[0]] } else { mean(xs.iter().copied()) };
            let y = mean(ys.iter().copied());
            let failed = rows.len() - ys.len();
            if failed > 0 {
                summary.failures.push(Failure { x, place: place(rows[0]), count: failed });
            }
            let (low, high) = spread(&ys, y, band);
            let point = Point { x, y, low, high, count: ys.len(), diverged: failed + lost };
            if is_off_axis(x) {
                summary.levels.push((place(rows[0]), point));
            } else {
                summary.points.push(point);
            }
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

fn spread(values: &[f64], mean: f64, band: Band) -> (f64, f64) {
    let count = values.len() as f64;
    let deviation = || (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    let around = |half: f64| (mean - half, mean + half);
    match band {
        _ if values.len() < 2 => around(f64::NAN),
        Band::None => around(f64::NAN),
        Band::Deviation => around(deviation()),
        Band::StandardError => around(deviation() / count.sqrt()),
        Band::Range => values.iter().fold((mean, mean), |(low, high), &value| (low.min(value), high.max(value))),
    }
}
