//! The range that an axis shows, and where a value falls on it.

use crate::chart::{AxisKeys, Panel, Series};
use crate::keys::Scale;

/// The room left beyond the data, as a share of its range.
const MARGIN: f64 = 0.05;
/// A short log axis grows by up to this share to end on a round number.
const REACH: f64 = 0.04;
/// Arithmetic on the ends stays finite within this.
const HUGE: f64 = 1e300;
/// How many lengths of the axis away a value can be drawn.
const FARTHEST: f64 = 50.0;

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub scale: Scale,
    /// The ends: logarithms, on a log axis.
    pub low: f64,
    pub high: f64,
    /// What ticks multiply values by.
    pub unit: f64,
    /// Whether all values are whole numbers, so that ticks should be.
    pub whole: bool,
}

impl Axis {
    pub fn horizontal(panel: &Panel) -> Self {
        let mut values: Vec<f64> = panel.verticals.iter().map(|line| line.x).collect();
        for series in &panel.series {
            values.extend(series.summary.points.iter().map(|point| point.x));
        }
        let whole = are_whole(&values);
        let histograms = panel.series.iter().filter(|series| series.is_histogram());
        values.extend(histograms.flat_map(|series| bin_edges(series, panel.x.scale)));
        if let Some(heat) = &panel.heat {
            values.extend(edges(&heat.centres[0], panel.x.scale));
            return Self { whole: whole && are_whole(&heat.centres[0]), ..Self::tight(&panel.x, &values) };
        }
        Self { whole, ..Self::around(&panel.x, &values) }
    }

    /// Fits whatever lies within each panel's x range.
    pub fn vertical<'a>(keys: &AxisKeys, panels: impl Iterator<Item = &'a Panel>) -> Self {
        let mut values = Vec::new();
        let mut has_base = false;
        let mut rows = Vec::new();
        for panel in panels {
            if let Some(heat) = &panel.heat {
                values.extend(edges(&heat.centres[1], keys.scale));
                rows.extend(&heat.centres[1]);
            }
            let [left, right] = panel.x.range.unwrap_or([f64::MIN, f64::MAX]);
            for series in &panel.series {
                has_base |= series.is_histogram() && keys.scale == Scale::Linear;
                let shown = series.summary.points.iter().filter(|point| (left..=right).contains(&point.x));
                for point in shown.chain(series.summary.levels.iter().map(|level| &level.1)) {
                    // A band that nears zero would stretch a log axis without end.
                    let nears_zero = keys.scale == Scale::Log && point.low < point.y / 3.0;
                    values.extend([point.y, point.high, if nears_zero { point.y / 3.0 } else { point.low }]);
                }
            }
        }
        if !rows.is_empty() {
            return Self { whole: are_whole(&rows), ..Self::tight(keys, &values) };
        }
        values.extend(has_base.then_some(0.0));
        let mut axis = Self::around(keys, &values);
        if has_base && keys.range.is_none() && !values.iter().any(|&value| value < 0.0) {
            axis.low = 0.0;
        }
        axis
    }

    pub fn around(keys: &AxisKeys, values: &[f64]) -> Self {
        Self::fit(keys, values, keys.range.is_none())
    }

    /// With no room beyond the values.
    pub fn tight(keys: &AxisKeys, values: &[f64]) -> Self {
        Self::fit(keys, values, false)
    }

    fn fit(keys: &AxisKeys, values: &[f64], has_margin: bool) -> Self {
        let scale = keys.scale;
        let placed = keys.range.as_ref().map_or(values, |range| range).iter().filter(|value| value.is_finite());
        let placed = placed.map(|&value| forward(scale, value)).filter(|value| value.is_finite());
        let (mut low, mut high) = placed.fold((HUGE, -HUGE), |(low, high), value| (low.min(value), high.max(value)));
        if low > high {
            (low, high) = (0.0, 1.0);
        } else if high - low <= (1e-10 * high.abs()).max(if scale == Scale::Log { 1e-10 } else { 1.0 / HUGE }) {
            let half = if scale == Scale::Log {
                0.4
            } else if high.abs() < 1e10 / HUGE {
                1.0
            } else {
                0.1 * high.abs()
            };
            (low, high) = (low - half, high + half);
        } else if has_margin {
            let span = high - low;
            (low, high) = (low - MARGIN * span, high + MARGIN * span);
            if scale == Scale::Log && span < 2.0 {
                (low, high) = (-round_up(-low, REACH * span), round_up(high, REACH * span));
            }
        }
        Self { scale, low, high, unit: if keys.percent { 100.0 } else { 1.0 }, whole: false }
    }

    /// With `share` of its length added at the top.
    pub fn raised(self, share: f64) -> Self {
        Self { high: self.high + share * (self.high - self.low), ..self }
    }

    /// 0 at the low end and 1 at the high one. What a log axis can't show is far below.
    pub fn fraction(&self, value: f64) -> f64 {
        ((forward(self.scale, value) - self.low) / (self.high - self.low)).clamp(-FARTHEST, FARTHEST)
    }
}

fn forward(scale: Scale, value: f64) -> f64 {
    let value = value.clamp(-HUGE, HUGE);
    match scale {
        Scale::Linear => value,
        Scale::Log if value < 0.0 => f64::NEG_INFINITY,
        Scale::Log => value.log10(),
    }
}

/// The logarithm of the next 1, 2 or 5 times a power of ten, if it is within `reach`.
fn round_up(logarithm: f64, reach: f64) -> f64 {
    let mut round = [1.0, 2.0, 5.0, 10.0_f64].into_iter().map(|factor| logarithm.floor() + factor.log10());
    round.find(|round| (logarithm..logarithm + reach).contains(round)).unwrap_or(logarithm)
}

fn are_whole(values: &[f64]) -> bool {
    values.iter().all(|value| value.fract() == 0.0)
}

pub fn bin_edges(series: &Series, scale: Scale) -> Vec<f64> {
    edges(&Vec::from_iter(series.summary.points.iter().map(|point| point.x)), scale)
}

/// The edges of bins or cells, which lie midway between their centres.
pub fn edges(centres: &[f64], scale: Scale) -> Vec<f64> {
    let centres: Vec<f64> = centres.iter().map(|&centre| forward(scale, centre)).collect();
    let edges = match centres[..] {
        [] => Vec::new(),
        [only] => vec![only - 0.5, only + 0.5],
        _ => {
            let inner: Vec<f64> = centres.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
            let ends = [2.0 * centres[0] - inner[0], 2.0 * centres[inner.len()] - inner[inner.len() - 1]];
            [&ends[..1], &inner, &ends[1..]].concat()
        }
    };
    edges.into_iter().map(|edge| if scale == Scale::Log { 10f64.powf(edge) } else { edge }).collect()
}
