//! Summaries of results, so that every node that reads a table agrees on them.

use crate::value::{Cells, Table};

/// NaN if there are no values, and exact if all are equal.
pub fn mean(values: impl IntoIterator<Item = f64, IntoIter: Clone>) -> f64 {
    let values = values.into_iter();
    let first = values.clone().next().unwrap_or(f64::NAN);
    // Summing would turn a constant 0.1 into 0.09999999999999999.
    if values.clone().all(|value| value == first) {
        return first;
    }
    let (count, sum) = values.clone().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    // Dividing first rounds more often, but can't overflow.
    if sum.is_finite() { sum / count } else { values.map(|value| value / count).sum() }
}

/// The mean of these rows of a column.
pub fn mean_of(numbers: &[f64], rows: &[usize]) -> f64 {
    mean(rows.iter().map(|&row| numbers[row]))
}

/// A row for each group of rows, none of them empty.
///
/// Numeric results are averaged. Keys and text come from the group's last row.
pub fn means(table: &Table, groups: &[Vec<usize>]) -> Table {
    let last_rows: Vec<usize> = groups.iter().map(|rows| rows[rows.len() - 1]).collect();
    let mut summary = table.take(&last_rows);
    for (column, source) in summary.columns.iter_mut().zip(&table.columns) {
        if let (Cells::Numbers(numbers), false) = (&source.cells, source.key) {
            column.cells = Cells::Numbers(groups.iter().map(|rows| mean_of(numbers, rows)).collect());
        }
    }
    summary
}

/// The first of `items` with the lowest score that is a number.
pub fn lowest<T>(items: impl IntoIterator<Item = T>, score: impl Fn(&T) -> f64) -> Option<T> {
    let scored = items.into_iter().map(|item| (score(&item), item)).filter(|(score, _)| !score.is_nan());
    scored.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
}

/// `value` to this many significant digits, of which there is at least one.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_keeps_a_constant_and_does_not_overflow() {
        assert_eq!([mean([0.1; 10]), mean([1.0, 2.0]), mean([f64::INFINITY; 2])], [0.1, 1.5, f64::INFINITY]);
        assert_eq!(mean([f64::MAX, f64::MAX / 2.0]), 0.75 * f64::MAX);
        assert!(mean([]).is_nan() && mean([1.0, f64::NAN]).is_nan());
    }
}
