//! What was found on each curve, in words and as a table.

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::rounded;

use super::curve::Turn;

pub const FEWEST_SEEDS: usize = 3;
const UNSURE: &str = "can't tell";

#[derive(Default)]
pub struct Report {
    pub seeds: usize,
    /// How many points were used, and how many lacked a seed.
    pub points: usize,
    pub left_out: usize,
    /// Whether the points were named beforehand.
    pub named: bool,
    pub tested: bool,
    /// How many descents are supported, and how many the means have.
    pub descents: usize,
    pub apparent: usize,
    pub margin: f64,
    /// Each with a row of the table at its point, and the mean there.
    pub turns: Vec<(usize, Turn, f64)>,
}

impl Turn {
    fn name(self) -> &'static str {
        match self {
            Self::Minimum => "minimum",
            Self::Peak => "peak",
            Self::Lowest => "lowest",
        }
    }
}

impl Report {
    pub fn outline(row: usize) -> Self {
        Self { turns: vec![(row, Turn::Lowest, 1.0)], ..Self::default() }
    }

    fn verdict(&self) -> String {
        let is_open = self.descents < 2 && self.apparent > self.descents;
        if !self.tested || is_open { UNSURE.to_owned() } else { count(self.descents, "descent") }
    }

    pub fn lines(&self, x: &str, y: &str, along: &[&Column], significance: f64) -> String {
        let (seeds, verdict) = (count(self.seeds, "seed"), self.verdict());
        let points = count(self.points, if self.named { "named point" } else { "point" });
        let mut lines = vec![match self.tested {
            false if self.seeds < FEWEST_SEEDS => {
                format!("{UNSURE} from {seeds}; it takes at least {FEWEST_SEEDS}, with `seed` in `over`")
            }
            false => format!("{UNSURE} from {points}"),
            true => {
                let claim = match (verdict == UNSURE, self.descents) {
                    (false, _) => format!("{verdict} in {y} along {x}"),
                    (true, 0) => format!("{UNSURE} whether {y} descends along {x}"),
                    (true, _) => {
                        format!("{UNSURE} whether {y} descends twice along {x}; it does once")
                    }
                };
                format!("{claim} ({seeds}, {points}, significance {significance})")
            }
        }];
        if self.tested {
            lines.extend(
                self.turns.iter().map(|&(row, turn, mean)| {
                    format!("{} at {}: {}", turn.name(), place(along, row), rounded(mean, 4))
                }),
            );
            lines.push(format!("changes under about {} are lost in noise", rounded(self.margin, 2)));
        }
        if self.left_out > 0 {
            let points = count(self.left_out, "point");
            lines.push(format!("left out {points}, where a seed diverged or is missing"));
        }
        lines.join("\n  ")
    }
}

/// A row for each turn. `places` are the columns that say where it is.
pub fn table(reports: &[Report], places: &[&Column], y: &str) -> Table {
    let turns = || reports.iter().flat_map(|report| &report.turns);
    let owners = || reports.iter().flat_map(|report| report.turns.iter().map(move |_| report));
    let rows: Vec<usize> = turns().map(|turn| turn.0).collect();
    let placed = |table: Table, column: &&Column| table.with_key(&column.name, column.cells.take(&rows));
    places
        .iter()
        .fold(Table::default(), placed)
        .with("turn", Vec::from_iter(turns().map(|turn| turn.1.name().to_owned())))
        .with(y, Vec::from_iter(turns().map(|turn| turn.2)))
        .with("descents", Vec::from_iter(owners().map(|report| report.descents as f64)))
        .with("seeds", Vec::from_iter(owners().map(|report| report.seeds as f64)))
        .with("verdict", Vec::from_iter(owners().map(Report::verdict)))
}

/// Such as "lambda = 0.1".
pub fn place(columns: &[&Column], row: usize) -> String {
    let cell = |column: &&Column| match &column.cells {
        Cells::Numbers(numbers) => format!("{} = {}", column.name, rounded(numbers[row], 6)),
        Cells::Text(text) => format!("{} = {}", column.name, text[row]),
    };
    columns.iter().map(cell).collect::<Vec<_>>().join(", ")
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
