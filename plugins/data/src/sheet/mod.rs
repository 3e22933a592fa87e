//! Reads CSV files as spreadsheets save them, and refuses what is ambiguous.

mod categories;
mod layout;
mod numbers;

use std::collections::HashMap;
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
    /// Takes text as it stands: `a` and `A` may be two categories, and `NA` and `Total` are labels like any other.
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
    let unseen = |c: char| c.is_whitespace() || c.is_control() || c == '\u{200b}' || c == '\u{feff}';
    let words: Vec<&str> = plain.split(unseen).filter(|word| !word.is_empty()).collect();
    words.join(" ").trim_end_matches('.').to_owned()
}

/// Whether a cell is one of the usual ways to write that a value is missing.
fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null", "?"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

impl Sheet<'_> {
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// For each name, the place of its column, or else of the only one whose name is much the same.
    pub fn find(&self, names: &[String]) -> Result<Vec<usize>> {
        let known = || self.columns.iter().map(|column| &column.name);
        let exact: HashMap<&String, usize> = known().zip(0..).collect();
        let mut alike = HashMap::new();
        for (place, name) in known().enumerate() {
            alike.entry(gist(name)).and_modify(|only| *only = None).or_insert(Some(place));
        }
        let find = |name: &String| {
            let found = exact.get(name).copied().or_else(|| *alike.get(&gist(name))?);
            found.ok_or_else(|| layout::unknown(&self.files[0].0, name, known()))
        };
        names.iter().map(find).collect()
    }

    /// The places of the columns that `key` names.
    pub fn find_all(&self, names: &[String], key: &str) -> Result<Vec<usize>> {
        self.find(names).map_err(|error| error.at(key))
    }

    /// Adds the rows of `other` to the columns at `places`. The rest must not be read again.
    pub fn append(&mut self, other: Self, places: &[usize]) -> Result<()> {
        let names: Vec<_> = places.iter().map(|&place| self.columns[place].name.clone()).collect();
        for (&place, more) in places.iter().zip(other.find(&names)?) {
            other.columns[more].cells().for_each(|cell| self.columns[place].push(cell));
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
