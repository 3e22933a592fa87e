//! The sentences under a figure, which say what was averaged and what diverged.

use super::{Chart, Series};
use crate::keys::{Band, Mark};
use crate::wording::{distinct, join, letter};

/// How many places of divergence are named.
const MOST_PLACES: usize = 4;

impl Chart {
    pub fn notes(&self) -> Vec<String> {
        self.means().into_iter().chain(self.divergence()).collect()
    }

    fn means(&self) -> Vec<String> {
        let averaged =
            || self.panels.iter().flat_map(|panel| &panel.series).filter(|series| series.runs > 1);
        let sentence = |kind: (&str, &str, &String)| {
            let points =
                averaged().filter(|series| mean_kind(series) == kind).flat_map(Series::all_points);
            // The note on divergence accounts for those runs.
            let counts =
                points.filter(|point| point.count > 0).map(|point| point.count + point.diverged);
            let (fewest, most) = counts
                .fold((usize::MAX, 0), |(low, high), count| (low.min(count), high.max(count)));
            let count =
                if fewest == most { most.to_string() } else { format!("{fewest} to {most}") };
            let (shape, band, runs) = kind;
            let spread =
                if band.is_empty() { String::new() } else { format!("; {shape} show {band}") };
            (most > 0).then(|| format!("Mean of {count} {runs}{spread}."))
        };
        distinct(distinct(averaged().map(mean_kind)).into_iter().filter_map(sentence))
    }

    fn divergence(&self) -> Option<String> {
        let mut places = Vec::new();
        let mut has_survivors = false;
        for (index, panel) in self.panels.iter().enumerate() {
            let panel_name =
                if self.panels.len() > 1 { format!("({}) ", letter(index)) } else { String::new() };
            for series in &panel.series {
                has_survivors |=
                    series.all_points().any(|point| point.diverged > 0 && point.count > 0);
                places.extend(series.failures.iter().map(|failure| {
                    let share =
                        format!(" ({} of {} {})", failure.count, series.runs, series.averaged);
                    let place = join([&series.name(), &failure.place]);
                    format!("{panel_name}{place}{}", if series.runs > 1 { &share } else { "" })
                }));
            }
        }
        if places.len() > MOST_PLACES {
            let rest = places.split_off(MOST_PLACES - 1);
            places.push(format!("and {} more", rest.len()));
        }
        let survivors = if has_survivors {
            " Hollow points and faint lines average only the rest."
        } else {
            ""
        };
        (!places.is_empty()).then(|| format!("× Diverged: {}.{survivors}", places.join("; ")))
    }
}

/// How a series shows its spread, what that is, and what it is over.
fn mean_kind(series: &Series) -> (&str, &str, &String) {
    let shape =
        if matches!(series.look.mark, Mark::Points | Mark::Bars) { "error bars" } else { "bands" };
    let band = match series.band {
        Band::Deviation => "±1 standard deviation",
        Band::StandardError => "±1 standard error",
        Band::Range => "their range",
        Band::None => "",
    };
    (shape, band, &series.averaged)
}
