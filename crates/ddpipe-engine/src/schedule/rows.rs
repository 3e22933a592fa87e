//! Finds the rows of a table that `at` names.

use std::collections::HashSet;

use ddpipe_plugin::value::{Cells, Column, Table};
use ddpipe_plugin::{Error, Result};

use crate::document::Item;

/// The rows in which `column` has one of `values`. It is an error for a value to match none.
pub fn matching_rows(column: &Column, values: &[Item]) -> Result<Vec<usize>> {
    // Numbers match to nine digits, so that a typed 0.3 finds a computed one.
    let spell = |x: f64| format!("{:.8e}", x + 0.0);
    let whole = Table { columns: vec![column.clone()], ..Table::default() };
    let groups = whole.groups(&[column]);
    let cell = |rows: &Vec<usize>| match &column.cells {
        Cells::Numbers(numbers) => spell(numbers[rows[0]]),
        Cells::Text(text) => text[rows[0]].clone(),
    };
    let spelling = |value: &Item| match (&column.cells, value.as_number()) {
        (Cells::Numbers(_), Some(x)) => spell(x),
        _ => value.label(),
    };
    let cells: Vec<String> = groups.iter().map(cell).collect();
    let present: HashSet<&String> = cells.iter().collect();
    if let Some(absent) = values.iter().find(|value| !present.contains(&spelling(value))) {
        let known: Vec<_> = groups.iter().map(|rows| column.cells.show(rows[0])).collect();
        let known = match &known[..] {
            [first, second, _, _, _, _, _, .., last] => format!("{first}, {second}, …, {last}"),
            few => few.join(", "),
        };
        return Err(Error::input(format!("no row has {} = {}; there are {known}", column.name, absent.label())));
    }
    let wanted: HashSet<String> = values.iter().map(spelling).collect();
    let matches = groups.into_iter().zip(&cells).filter(|(_, cell)| wanted.contains(*cell));
    let mut rows: Vec<usize> = matches.flat_map(|(rows, _)| rows).collect();
    rows.sort_unstable();
    Ok(rows)
}
