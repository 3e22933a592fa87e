//! Reads CSV files as spreadsheets save them, and refuses what is ambiguous.

mod categories;
mod layout;
mod numbers;

use std::fmt::Display;
use std::path::PathBuf;

use ddpipe_plugin::prelude::*;
use unicode_normalization::UnicodeNormalization;

pub use self::numbers::{Decimal, parse};

#[derive(Deserialize, JsonSchema)]
pub struct Spelling {
    /// The decimal mark. Give it when the file leaves it unclear, as `1,234` does.
    decimal: Option<Decimal>,
    /// The row of column names, from 1. By default, it is found by the names that you give.
    #[schemars(range(min = 1))]
    header_row: Option<u32>,
    /// Takes text as it stands: `a` and `A` may be two categories, and `NA` is not a missing value.
    #[serde(default)]
    exact_text: bool,
}

/// A table of trimmed text.
pub struct Sheet<'a> {
    pub columns: Vec<TextColumn>,
    /// The files that it came from, each with its first row here.
    files: Vec<(PathBuf, usize)>,
    /// Where each row is in its file, from 1.
    lines: Vec<u32>,
    delimiter: u8,
    spelling: &'a Spelling,
}

#[derive(Default)]
pub struct TextColumn {
    pub name: String,
    text: String,
    /// Where each cell ends in `text`.
    ends: Vec<u32>,
}

impl TextColumn {
    fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len() as u32);
    }

    pub fn cell(&self, row: usize) -> &str {
        let start = row.checked_sub(1).map_or(0, |above| self.ends[above]);
        &self.text[start as usize..self.ends[row] as usize]
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|row| self.cell(row))
    }

    /// Whether it has a name or a value.
    pub fn exists(&self) -> bool {
        !self.name.is_empty() || !self.text.is_empty()
    }
}

/// What is left of a name or label without its case, spacing, final stop and choice of characters.
fn gist(text: &str) -> String {
    let plain = text.nfkc().collect::<String>().to_lowercase();
    plain.trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether a cell is one of the usual ways to write that a value is missing.
fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null", "?"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

impl Sheet<'_> {
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// The place of the column of this name, or else of the only one whose name is much the same.
    pub fn find(&self, name: &str) -> Result<usize> {
        let names = || self.columns.iter().map(|column| &column.name);
        if let Some(place) = names().position(|other| other == name) {
            return Ok(place);
        }
        let wanted = gist(name);
        let mut alike = names().enumerate().filter(|(_, other)| gist(other) == wanted);
        match (alike.next(), alike.next()) {
            (Some((place, _)), None) => Ok(place),
            _ => Err(layout::unknown(&self.files[0].0, name, names())),
        }
    }

    /// The places of the columns that `key` names.
    pub fn find_all(&self, names: &[String], key: &str) -> Result<Vec<usize>> {
        names.iter().map(|name| self.find(name).map_err(|error| error.at(key))).collect()
    }

    /// Adds the rows of `other` to the columns at `places`. The rest must not be read again.
    pub fn append(&mut self, other: Self, places: &[usize]) -> Result<()> {
        for &place in places {
            let more = &other.columns[other.find(&self.columns[place].name)?];
            more.cells().for_each(|cell| self.columns[place].push(cell));
        }
        self.files.push((other.files[0].0.clone(), self.rows()));
        self.lines.extend(other.lines);
        Ok(())
    }

    /// A row as users count it.
    pub fn line(&self, row: usize) -> u32 {
        self.lines[row]
    }

    /// A row as users count it, with its file's name.
    pub fn place(&self, row: usize) -> String {
        let file = self.files.partition_point(|&(_, first)| first <= row) - 1;
        format!("{}, row {}", self.files[file].0.display(), self.lines[row])
    }

    /// A cell's column and contents, for a message.
    fn quote(&self, column: &TextColumn, row: usize) -> String {
        match column.cell(row) {
            "" => format!("`{}` is empty", column.name),
            cell => format!("`{}` is `{}`", column.name, layout::excerpt(cell)),
        }
    }

    /// Blames a cell. `cause` goes on from "`name` is `value`".
    pub fn fault(&self, column: &TextColumn, row: usize, cause: impl Display) -> Error {
        Error::input(format!("{}: {}{cause}", self.place(row), self.quote(column, row)))
    }
}
