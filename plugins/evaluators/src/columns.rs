//! The columns that tell a table's rows apart.

use ddpipe_plugin::prelude::*;

/// Groups rows by the key columns whose names pass `test`.
pub fn groups_by_keys(table: &Table, test: impl Fn(&str) -> bool) -> Vec<Vec<usize>> {
    table.groups(&table.columns.iter().filter(|column| column.key && test(&column.name)).collect::<Vec<_>>())
}

/// The rows of each training.
pub fn histories(table: &Table) -> Vec<Vec<usize>> {
    groups_by_keys(table, |name| !axes::is_time(name))
}
