use std::collections::{BTreeMap, HashSet};

use ddpipe_plugin::keys::Names;
use ddpipe_plugin::prelude::*;

use crate::files;
use crate::sheet::{Sheet, Spelling, parse};

/// A table of results from PyTorch or anywhere else, to plot or analyse like ddpipe's own.
///
/// The file is read as `csv` reads it, and rows are sorted by `keys`. A missing result is NaN, which a plot marks
/// as not finite.
#[derive(Deserialize, JsonSchema)]
pub struct Results {
    /// A file with a header, and a row for each measurement.
    path: File,
    /// The columns that tell rows apart, such as `["lambda", "seed", "epoch"]`, by their new names.
    keys: Names,
    /// New names for columns, such as `{ test_error = "Val. error", seed = "run" }`.
    #[serde(default)]
    rename: BTreeMap<String, String>,
    /// Columns to keep as text, though some of their cells are numbers.
    #[serde(default)]
    text: Names,
    #[serde(flatten)]
    spelling: Spelling,
}

impl Node for Results {
    const NAME: &str = "results";
    type Output = Table;

    fn run(self, _: &dyn Host) -> Result<Table> {
        let sheet = self.sheet()?;
        let (keys, text) = (sheet.find_all(&self.keys.0, "keys")?, sheet.find_all(&self.text.0, "text")?);
        if keys.iter().collect::<HashSet<_>>().len() < keys.len() {
            return Err(Error::input("a column is listed twice").at("keys"));
        }
        // pandas writes its row numbers with no name.
        let named = (0..sheet.columns.len()).filter(|&place| !sheet.columns[place].name.is_empty());
        let places: Vec<usize> = keys.iter().copied().chain(named.filter(|place| !keys.contains(place))).collect();
        let numeric: Vec<usize> = places.iter().copied().filter(|place| !text.contains(place)).collect();
        let notation = sheet.notation(&numeric)?;

        let (mut table, mut ranks) = (Table::default(), Vec::new());
        for (index, place) in places.iter().enumerate() {
            let column = &sheet.columns[*place];
            let has_number = column.cells().any(|cell| parse(cell, notation.decimal).is_some_and(f64::is_finite));
            let numbers = match sheet.numbers(column, &notation, "correct it, or add the column to `text`") {
                _ if text.contains(place) => None,
                Err(_) if !has_number => None,
                numbers => Some(numbers.map_err(|error| error.at("path"))?),
            };
            let Some(name) = self.keys.0.get(index) else {
                let as_text = || column.cells().map(str::to_owned).collect::<Vec<_>>().into();
                table = table.with(&column.name, numbers.map_or_else(as_text, Cells::from));
                continue;
            };
            let (rank, names) = match numbers {
                Some(numbers) => (numbers, None),
                None => sheet.categories(column).map(|found| (found.codes, Some(found.names)))?,
            };
            if let Some(row) = rank.iter().position(|rank| rank.is_nan()) {
                return Err(sheet.fault(column, row, ", but a key needs a value").at("keys"));
            }
            let cells = names.map_or_else(
                || Cells::from(rank.clone()),
                |names| rank.iter().map(|&code| names[code as usize].clone()).collect::<Vec<_>>().into(),
            );
            table = table.with_key(name, cells);
            ranks.push(rank);
        }
        table.about = vec![files::title(&self.path.0)];
        Ok(table.take(&sorted_rows(&sheet, &ranks)?))
    }
}

impl Results {
    /// The file, with its columns renamed.
    fn sheet(&self) -> Result<Sheet<'_>> {
        let Some(first) = self.keys.0.first() else {
            return Err(Error::input("name the columns that tell rows apart").at("keys"));
        };
        let anchor = self.rename.get(first).unwrap_or(first);
        let mut sheet = Sheet::read(&self.path.0, anchor, &self.spelling).map_err(|error| error.at("path"))?;
        let old: Vec<String> = self.rename.values().cloned().collect();
        for (place, new) in sheet.find_all(&old, "rename")?.into_iter().zip(self.rename.keys()) {
            sheet.columns[place].name.clone_from(new);
        }
        let count = |name: &str| sheet.columns.iter().filter(|column| column.name == name).count();
        match self.rename.keys().find(|name| count(name) != 1) {
            Some(name) => Err(Error::input(format!("exactly one column must end up as `{name}`")).at("rename")),
            None => Ok(sheet),
        }
    }
}

/// Sorts by each of `ranks` in turn. Rows that tie would be averaged unnoticed, so they are refused.
fn sorted_rows(sheet: &Sheet, ranks: &[Vec<f64>]) -> Result<Vec<usize>> {
    let compare = |&a: &usize, &b: &usize| {
        let mut orders = ranks.iter().map(|rank| rank[a].total_cmp(&rank[b]));
        orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
    };
    let mut rows: Vec<usize> = (0..sheet.rows()).collect();
    rows.sort_by(compare);
    match rows.windows(2).find(|pair| compare(&pair[0], &pair[1]).is_eq()) {
        Some(pair) => {
            let (first, second) = (sheet.place(pair[0]), sheet.line(pair[1]));
            let message = format!("{first} has the same keys as row {second}; add the column that tells them apart");
            Err(Error::input(message).at("keys"))
        }
        None => Ok(rows),
    }
}
