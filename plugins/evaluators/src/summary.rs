use ddpipe_plugin::prelude::*;

pub const SEED: &str = "seed";

/// A row for each group of rows, none of them empty.
///
/// Numeric results are averaged. Keys and text come from the group's last row.
pub fn means(table: &Table, groups: &[Vec<usize>]) -> Table {
    let last_rows: Vec<usize> = groups.iter().map(|rows| rows[rows.len() - 1]).collect();
    let mut summary = table.take(&last_rows);
    for (column, source) in summary.columns.iter_mut().zip(&table.columns) {
        if let (Cells::Numbers(numbers), false) = (&source.cells, source.key) {
            column.cells = Cells::Numbers(groups.iter().map(|rows| mean(numbers, rows)).collect());
        }
    }
    summary
}

pub fn mean(numbers: &[f64], rows: &[usize]) -> f64 {
    let first = numbers[rows[0]];
    // Summing would turn a constant 0.1 into 0.09999999999999999.
    if rows.iter().all(|&row| numbers[row] == first) {
        return first;
    }
    rows.iter().map(|&row| numbers[row]).sum::<f64>() / rows.len() as f64
}

/// The first of `items` with the lowest score that is a number.
pub fn lowest<T>(items: impl IntoIterator<Item = T>, score: impl Fn(&T) -> f64) -> Option<T> {
    let scored = items.into_iter().map(|item| (score(&item), item)).filter(|(score, _)| !score.is_nan());
    scored.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
}

/// Groups rows by the key columns whose names pass `test`.
pub fn groups_by_keys(table: &Table, test: impl Fn(&str) -> bool) -> Vec<Vec<usize>> {
    table.groups(&table.columns.iter().filter(|column| column.key && test(&column.name)).collect::<Vec<_>>())
}
