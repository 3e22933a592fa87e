//! The sentences under a figure, which say what was drawn, what was averaged and what diverged.

use super::{Chart, Failure, Panel, Series};
use crate::keys::{Band, Mark};
use crate::wording::{distinct, join, letter};

/// How many places of divergence a panel names.
const MOST_PLACES: usize = 3;

impl Chart {
    /// Paragraphs, each with the panels that it holds for, unless that is all of them.
    pub fn notes(&self) -> Vec<String> {
        let mut divergence = self.scoped(|panel| Vec::from_iter(divergence(panel)));
        let mut points = self.panels.iter().flat_map(|panel| &panel.series).flat_map(Series::all_points);
        if points.any(|point| point.diverged > 0 && point.count > 0) {
            divergence.push("Hollow points and faint lines average only the rest.".to_owned());
        }
        [self.scoped(|panel| panel.remarks.clone()), self.scoped(means), divergence, self.scoped(cells)]
            .map(|sentences| sentences.join(" "))
            .into()
    }

    /// Names some panels, as in "(a), (c)". It is empty if they are all.
    pub fn scope(&self, panels: &[usize]) -> String {
        match panels.len() {
            all if all == self.panels.len() => String::new(),
            _ if self.letters => join(panels.iter().map(|&index| format!("({})", letter(index)))),
            count => {
                let numbers = join(panels.iter().map(|index| (index + 1).to_string()));
                format!("{} {numbers}:", if count == 1 { "Panel" } else { "Panels" })
            }
        }
    }

    fn scoped(&self, say: fn(&Panel) -> Vec<String>) -> Vec<String> {
        let said: Vec<Vec<String>> = self.panels.iter().map(say).collect();
        let scoped = |sentence: &String| {
            let panels: Vec<usize> = (0..said.len()).filter(|&index| said[index].contains(sentence)).collect();
            format!("{} {sentence}", self.scope(&panels)).trim_start().to_owned()
        };
        distinct(said.iter().flatten()).into_iter().map(scoped).collect()
    }
}

/// A sentence for each layer that averages, which names it only if they differ.
fn means(panel: &Panel) -> Vec<String> {
    let layers = panel.series.chunk_by(|a, b| a.layer == b.layer);
    let of_cells = panel.heat.iter().filter_map(|heat| {
        let runs = runs(heat.cells.values().map(|cell| (cell.count, cell.diverged)))?;
        Some(("Cells", format!("{runs} {}", heat.averaged)))
    });
    let of_lines = layers.filter_map(|layer| Some((layer[0].source.as_str(), mean(layer)?)));
    let said: Vec<(&str, String)> = of_cells.chain(of_lines).collect();
    let differ = said.iter().any(|one| one.1 != said[0].1);
    distinct(said.iter().map(|(name, rest)| match name {
        name if differ && !name.is_empty() => format!("{name}: mean of {rest}."),
        _ => format!("Mean of {rest}."),
    }))
}

/// How many runs some means are of, if more than one, from how many are sound and how many diverged.
fn runs(counts: impl Iterator<Item = (usize, usize)> + Clone) -> Option<String> {
    // The note on divergence accounts for those runs.
    let counts = counts.filter(|count| count.0 > 0).map(|(sound, diverged)| sound + diverged);
    let (fewest, most) = (counts.clone().min()?, counts.max().filter(|&most| most > 1)?);
    Some(if fewest == most { most.to_string() } else { format!("{fewest} to {most}") })
}

fn mean(layer: &[Series]) -> Option<String> {
    let points = layer.iter().flat_map(Series::all_points);
    let count = runs(points.map(|point| (point.count, point.diverged)))?;
    let has_bars =
        |series: &Series| matches!(series.look.mark, Mark::Points | Mark::Bars) || series.summary.points.len() == 1;
    let shape = if layer.iter().all(has_bars) { "error bars" } else { "bands" };
    let spread = match layer[0].band {
        Band::Deviation => format!("; {shape} show ±1 standard deviation"),
        Band::StandardError => format!("; {shape} show ±1 standard error"),
        Band::Range => format!("; {shape} show their range"),
        Band::None => String::new(),
    };
    Some(format!("{count} {}{spread}", layer[0].averaged))
}

fn divergence(panel: &Panel) -> Option<String> {
    let describe = |series: &Series, failure: &Failure| {
        let (runs, place) = (series.summary.runs, join([&series.subject, &failure.place]));
        if runs > 1 { format!("{place} ({} of {runs} {})", failure.count, series.averaged) } else { place }
    };
    let places = panel
        .series
        .iter()
        .flat_map(|series| series.summary.failures.iter().map(move |failure| describe(series, failure)));
    let places = abridged(distinct(places));
    (!places.is_empty()).then(|| format!("× marks what diverged: {}.", places.join("; ")))
}

fn abridged(mut places: Vec<String>) -> Vec<String> {
    if places.len() > MOST_PLACES + 1 {
        let rest = places.split_off(MOST_PLACES);
        places.push(format!("and {} more", rest.len()));
    }
    places
}

/// What a heat map's colours don't say.
fn cells(panel: &Panel) -> Vec<String> {
    let Some(heat) = &panel.heat else { return Vec::new() };
    let diverged = || heat.cells.values().filter(|cell| cell.diverged > 0);
    let left_out = abridged(heat.left_out.clone()).join("; ");
    let sentences = [
        diverged().any(|cell| cell.count == 0).then(|| "Grey cells diverged.".to_owned()),
        diverged()
            .any(|cell| cell.count > 0)
            .then(|| format!("× marks cells that average only the {} that didn't diverge.", heat.averaged)),
        (!left_out.is_empty()).then(|| format!("The axes have no place for {left_out}.")),
    ];
    sentences.into_iter().flatten().collect()
}
