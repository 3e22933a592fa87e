//! Builds result tables.

use ddpipe_plugin::prelude::*;

pub fn titled(about: &[String]) -> Table {
    Table { about: about.to_vec(), ..Table::default() }
}

/// Adds a column of results for each name.
pub fn with_rows<const N: usize>(table: Table, names: [&str; N], rows: &[[f64; N]]) -> Table {
    let column = |index: usize| rows.iter().map(|row| row[index]).collect::<Vec<_>>();
    names.iter().enumerate().fold(table, |table, (index, name)| table.with(name, column(index)))
}

/// Marks as diverged each row with a result that isn't finite.
pub fn with_status(mut table: Table) -> Table {
    let mut results: Vec<&mut Vec<f64>> = (table.columns.iter_mut())
        .filter_map(|column| match &mut column.cells {
            Cells::Numbers(numbers) if !column.key => Some(numbers),
            _ => None,
        })
        .collect();
    let mut statuses = vec![status::OK.to_owned(); results.first().map_or(0, |numbers| numbers.len())];
    for (row, state) in statuses.iter_mut().enumerate() {
        if results.iter().any(|numbers| !numbers[row].is_finite()) {
            results.iter_mut().for_each(|numbers| numbers[row] = f64::NAN);
            *state = status::DIVERGED.to_owned();
        }
    }
    table.with(status::COLUMN, statuses)
}
