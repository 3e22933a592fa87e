use std::collections::HashMap;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The `status` column, which says whether a row's numbers can be trusted.
pub mod status {
    pub const COLUMN: &str = "status";
    pub const OK: &str = "ok";
    /// The loss stopped being finite. This is a history's last row, and its numbers are NaN.
    pub const DIVERGED: &str = "diverged";
    /// A stopper ended the training, and reports this row, which is the history's last.
    pub const STOPPED: &str = "stopped";
}

/// The key columns that nodes treat specially.
pub mod axes {
    /// Tells repeats of one experiment apart.
    pub const SEED: &str = "seed";

    /// Whether a column says how far a training has come.
    pub fn is_time(column: &str) -> bool {
        matches!(column, "epoch" | "step")
    }
}

/// Columns of equal length.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<Column>,
    /// Phrases that hold for every row, such as `cnn5` and `20% label noise`, for titles.
    #[serde(default)]
    pub about: Vec<String>,
    /// Findings in words, which the host prints when it writes the table. They don't flow on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// Whether it tells rows apart, as an axis or `epoch` does, rather than holding a result.
    #[serde(default)]
    pub key: bool,
    pub cells: Cells,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cells {
    Numbers(#[serde(with = "floats")] Vec<f64>),
    Text(Vec<String>),
}

impl From<Vec<f64>> for Cells {
    fn from(numbers: Vec<f64>) -> Self {
        Self::Numbers(numbers)
    }
}

impl From<Vec<String>> for Cells {
    fn from(text: Vec<String>) -> Self {
        Self::Text(text)
    }
}

impl Cells {
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text(text) => text.len(),
        }
    }

    /// A cell as text. Numbers round-trip.
    pub fn show(&self, row: usize) -> String {
        match self {
            Self::Numbers(numbers) => numbers[row].to_string(),
            Self::Text(text) => text[row].clone(),
        }
    }

    pub fn take(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numbers(numbers) => Self::Numbers(rows.iter().map(|&row| numbers[row]).collect()),
            Self::Text(text) => Self::Text(rows.iter().map(|&row| text[row].clone()).collect()),
        }
    }
}

impl Table {
    /// Stands in for a table while [checking](crate::Host::checking): one row of ones.
    pub fn outline(keys: &[&str], results: &[&str]) -> Self {
        let table = keys.iter().fold(Self::default(), |table, name| table.with_key(name, vec![1.0]));
        results.iter().fold(table, |table, name| table.with(name, vec![1.0]))
    }

    /// Adds a column that tells rows apart.
    pub fn with_key(mut self, name: &str, cells: impl Into<Cells>) -> Self {
        self.columns.push(Column { name: name.to_owned(), key: true, cells: cells.into() });
        self
    }

    /// Adds a column of results.
    pub fn with(mut self, name: &str, cells: impl Into<Cells>) -> Self {
        self.columns.push(Column { name: name.to_owned(), key: false, cells: cells.into() });
        self
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.rows())
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        let found = self.columns.iter().find(|column| column.name == name);
        found.ok_or_else(|| Error::unknown("column", name, self.columns.iter().map(|column| &column.name)))
    }

    pub fn numbers(&self, name: &str) -> Result<&[f64]> {
        match &self.column(name)?.cells {
            Cells::Numbers(numbers) => Ok(numbers),
            Cells::Text(_) => Err(Error::input(format!("column `{name}` holds text, not numbers"))),
        }
    }

    pub fn diverged(&self, row: usize) -> bool {
        self.columns.iter().any(|column| {
            column.name == status::COLUMN && matches!(&column.cells, Cells::Text(text) if text[row] == status::DIVERGED)
        })
    }

    /// A table of just these rows.
    pub fn take(&self, rows: &[usize]) -> Self {
        let take =
            |column: &Column| Column { name: column.name.clone(), key: column.key, cells: column.cells.take(rows) };
        let columns = self.columns.iter().map(take).collect();
        Self { columns, about: self.about.clone(), notes: Vec::new() }
    }

    /// The rows that agree in all of `columns`, in order of first appearance.
    pub fn groups(&self, columns: &[&Column]) -> Vec<Vec<usize>> {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (row, index) in self.group_indices(columns).into_iter().enumerate() {
            groups.resize_with(groups.len().max(index + 1), Vec::new);
            groups[index].push(row);
        }
        groups
    }

    /// For each row, the index of its group among [`groups`](Self::groups).
    pub fn group_indices(&self, columns: &[&Column]) -> Vec<usize> {
        let mut indices = vec![0; self.rows()];
        for column in columns {
            match &column.cells {
                Cells::Numbers(numbers) => subdivide(&mut indices, numbers.iter().map(|x| x.to_bits())),
                Cells::Text(text) => subdivide(&mut indices, text),
            }
        }
        indices
    }
}

/// Splits the groups that `indices` give wherever `cells` differ.
fn subdivide<T: Copy + Eq + Hash>(indices: &mut [usize], cells: impl IntoIterator<Item = T>) {
    let (mut places, mut previous) = (HashMap::new(), None);
    for (index, cell) in indices.iter_mut().zip(cells) {
        let (identity, next) = ((*index, cell), places.len());
        // Most rows of a sweep are in the group of the row before.
        *index = match previous {
            Some((same, place)) if same == identity => place,
            _ => *places.entry(identity).or_insert(next),
        };
        previous = Some((identity, *index));
    }
}

/// JSON has no NaN or infinity, so those travel as text.
mod floats {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Float {
        Finite(f64),
        Other(String),
    }

    pub fn serialize<S: Serializer>(numbers: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        let encode = |&x: &f64| if x.is_finite() { Float::Finite(x) } else { Float::Other(x.to_string()) };
        serializer.collect_seq(numbers.iter().map(encode))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
        let decode = |float| match float {
            Float::Finite(x) => Ok(x),
            Float::Other(text) => text.parse().map_err(D::Error::custom),
        };
        Vec::deserialize(deserializer)?.into_iter().map(decode).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_float_survives_json() {
        let numbers = vec![0.1 + 0.2, f64::NAN, f64::NEG_INFINITY, 5e-324];
        let json = serde_json::to_string(&Table::default().with("x", numbers.clone())).unwrap();
        let table: Table = serde_json::from_str(&json).unwrap();
        assert_eq!(format!("{:?}", table.numbers("x").unwrap()), format!("{numbers:?}"));
    }

    #[test]
    fn groups_keep_their_order() {
        let table = Table::default().with_key("seed", vec![2.0, 1.0, 2.0]);
        assert_eq!(table.groups(&[&table.columns[0]]), [vec![0, 2], vec![1]]);

        let names = ["a", "b", "b", "b", "a"].map(str::to_owned).to_vec();
        let table = Table::default().with_key("seed", vec![2.0, 1.0, 1.0, 2.0, 2.0]).with_key("name", names);
        assert_eq!(table.groups(&[&table.columns[0], &table.columns[1]]), [vec![0, 4], vec![1, 2], vec![3]]);
    }
}
