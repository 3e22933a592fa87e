use std::collections::BTreeMap;

use ddpipe_plugin::value::Table;

/// A training's evaluations by step. A diverged one holds NaN.
#[derive(Clone, Default)]
pub struct History(BTreeMap<u64, Vec<f64>>);

/// The rows of a history that a training asked for, up to the first that is missing.
pub struct Prefix {
    pub rows: Vec<(u64, Vec<f64>)>,
    /// Whether the last row is a diverged one.
    pub diverged: bool,
}

impl History {
    pub fn from_table(table: &Table, columns: &[String]) -> Option<Self> {
        let columns: Vec<&[f64]> = columns.iter().map(|name| table.numbers(name).ok()).collect::<Option<_>>()?;
        let steps = table.numbers("step").ok()?.iter().enumerate();
        Some(Self(
            steps.map(|(row, &step)| (step as u64, columns.iter().map(|column| column[row]).collect())).collect(),
        ))
    }

    pub fn to_table(&self, columns: &[String]) -> Table {
        let steps: Vec<f64> = self.0.keys().map(|&step| step as f64).collect();
        with_results(Table::default().with_key("step", steps), columns, self.0.values())
    }

    pub fn insert(&mut self, step: u64, row: Vec<f64>) {
        self.0.insert(step, row);
    }

    pub fn has(&self, step: u64) -> bool {
        self.0.contains_key(&step)
    }

    pub fn diverged_at(&self, step: u64) -> bool {
        self.0.get(&step).is_some_and(|row| row[0].is_nan())
    }

    pub fn prefix(&self, steps: impl Iterator<Item = u64>) -> Prefix {
        let mut rows = Vec::new();
        for step in steps {
            let Some(row) = self.0.get(&step) else { break };
            rows.push((step, row.clone()));
            if self.diverged_at(step) {
                return Prefix { rows, diverged: true };
            }
        }
        Prefix { rows, diverged: false }
    }
}

pub fn with_results<'a>(table: Table, columns: &[String], rows: impl Iterator<Item = &'a Vec<f64>> + Clone) -> Table {
    let column = |place: usize| rows.clone().map(|row| row[place]).collect::<Vec<_>>();
    columns.iter().enumerate().fold(table, |table, (place, name)| table.with(name, column(place)))
}
