//! Joins the tables of several points into one.

use std::borrow::Cow;
use std::collections::HashSet;

use ddpipe_plugin::value::{Cells, Column, Table};
use indexmap::IndexMap;

use crate::document::Item;

/// One point's table, and the values that say which point it is.
pub struct Part<'a> {
    pub labels: Vec<(&'a str, Item)>,
    pub table: &'a Table,
}

/// Adds the labels as leading key columns. One that a table's own column contradicts is renamed
/// `sweep.NAME`. A column that a part lacks is blank there.
pub fn stack(parts: &[Part]) -> Table {
    let mut contradicted = HashSet::new();
    for Part { labels, table } in parts {
        let differs = |(name, item): &&(&str, Item)| {
            table.columns.iter().any(|own| own.name == *name && own.cells != repeated(item, table.rows()))
        };
        contradicted.extend(labels.iter().filter(differs).map(|(name, _)| *name));
    }
    let mut columns: IndexMap<Cow<str>, Column> = IndexMap::new();
    let mut rows = 0;
    for Part { labels, table } in parts {
        for (place, (name, item)) in labels.iter().enumerate() {
            let name = if contradicted.contains(name) { format!("sweep.{name}").into() } else { Cow::from(*name) };
            if !columns.contains_key(&name) {
                columns.shift_insert(place.min(columns.len()), name.clone(), empty(&name, true));
            }
            append(&mut columns[&name].cells, rows, &repeated(item, table.rows()));
        }
        for column in &table.columns {
            let stacked = columns.entry(Cow::from(&column.name)).or_insert_with(|| empty(&column.name, column.key));
            append(&mut stacked.cells, rows, &column.cells);
        }
        rows += table.rows();
    }
    columns.values_mut().for_each(|column| pad(&mut column.cells, rows));
    let mut about = parts.first().map(|part| part.table.about.clone()).unwrap_or_default();
    about.retain(|phrase| parts.iter().all(|part| part.table.about.contains(phrase)));
    Table { columns: columns.into_values().collect(), about, notes: Vec::new() }
}

fn repeated(item: &Item, rows: usize) -> Cells {
    item.as_number().map_or_else(|| vec![item.label(); rows].into(), |x| vec![x; rows].into())
}

fn empty(name: &str, key: bool) -> Column {
    Column { name: name.to_owned(), key, cells: Cells::Numbers(Vec::new()) }
}

fn pad(cells: &mut Cells, rows: usize) {
    match cells {
        Cells::Numbers(numbers) => numbers.resize(rows, f64::NAN),
        Cells::Text(text) => text.resize(rows, String::new()),
    }
}

/// Puts `more` at row `start`. A column that mixes numbers with text becomes text.
fn append(cells: &mut Cells, start: usize, more: &Cells) {
    let as_text = |cells: &Cells| (0..cells.rows()).map(|row| cells.show(row)).collect::<Vec<_>>();
    if let (Cells::Numbers(_), Cells::Text(_)) = (&cells, more) {
        *cells = as_text(cells).into();
    }
    pad(cells, start);
    match (cells, more) {
        (Cells::Numbers(numbers), Cells::Numbers(more)) => numbers.extend(more),
        (Cells::Text(text), more) => text.extend(as_text(more)),
        (Cells::Numbers(_), Cells::Text(_)) => {}
    }
}
