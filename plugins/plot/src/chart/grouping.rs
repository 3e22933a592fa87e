//! Which rows of a curve make one point. Only runs may be averaged.

use std::cmp::Ordering;

use ddpipe_plugin::prelude::*;

use crate::keys::Mark;
use crate::wording::join;

pub struct Grouper<'a> {
    /// The columns that `x` reads.
    pub along: &'a [&'a Column],
    /// The key columns that aren't averaged.
    pub others: Vec<&'a Column>,
    pub xs: &'a [f64],
    pub run: &'a [usize],
    pub mark: Option<Mark>,
    pub checking: bool,
}

impl Grouper<'_> {
    /// Sorts one curve's rows and cuts them into points.
    pub fn points<'r>(&self, rows: &'r mut [usize]) -> Result<Vec<&'r [usize]>> {
        let points = if self.x_is_key() { self.by_x(rows) } else { self.by_keys(rows) }?;
        let is_ragged =
            || points.iter().any(|rows| self.run[rows[0]] != self.run[points[0][0]] || rows.len() != points[0].len());
        if matches!(self.mark, Some(Mark::Steps | Mark::Bars)) && !self.checking && is_ragged() {
            return Err(Error::input(
                "these runs have different bins, so they can't be averaged; give their histograms one `range`",
            ));
        }
        Ok(points)
    }

    /// The columns that say where a point is.
    pub fn placing(&self) -> &[&Column] {
        if self.x_is_key() { self.along } else { &self.others }
    }

    fn x_is_key(&self) -> bool {
        self.along.iter().all(|column| column.key)
    }

    /// A point for each value of `x`, in order.
    fn by_x<'r>(&self, rows: &'r mut [usize]) -> Result<Vec<&'r [usize]>> {
        if !self.checking
            && let Some(&row) = rows.iter().find(|&&row| self.xs[row].is_nan())
        {
            let cell = |column: &&Column| format!("{} = {}", column.name, column.cells.show(row));
            return Err(Error::input(format!("`x` is not a number at {}", join(self.along.iter().map(cell)))));
        }
        let order = |a: &usize, b: &usize| self.xs[*a].total_cmp(&self.xs[*b]);
        rows.sort_by(|a, b| order(a, b).then(self.run[*a].cmp(&self.run[*b])));
        let points: Vec<&[usize]> = rows.chunk_by(|a, b| order(a, b).is_eq()).collect();
        let pairs = || points.iter().flat_map(|rows| rows.windows(2));
        for column in &self.others {
            if let Some(pair) = pairs().find(|pair| !same(column, pair[0], pair[1])) {
                let [one, other] = [pair[0], pair[1]].map(|row| column.cells.show(row));
                return Err(loose_on_line(
                    column,
                    &format!("takes several values within one point, such as {one} and {other}"),
                ));
            }
            let is_in_x = self.along.iter().any(|other| other.name == column.name);
            if !is_in_x && self.mark != Some(Mark::Points) && recurs(column, rows) {
                return Err(loose_on_line(column, "goes back and forth along one line"));
            }
        }
        if !self.checking && pairs().any(|pair| self.run[pair[0]] == self.run[pair[1]]) {
            return Err(Error::input(
                "several rows fall on one point, and no axis tells them apart; \
                 name a column that does in `series` or `over`",
            ));
        }
        Ok(points)
    }

    /// For an `x` that is a result, and so differs between runs: a point for each combination of
    /// the other keys, in their order.
    fn by_keys<'r>(&self, rows: &'r mut [usize]) -> Result<Vec<&'r [usize]>> {
        let order = |a: &usize, b: &usize| {
            let mut orders = self.others.iter().map(|column| compare(column, *a, *b));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        rows.sort_by(|a, b| order(a, b).then(self.run[*a].cmp(&self.run[*b])));
        if self.mark != Some(Mark::Points) {
            // A line follows one key, and any other must be tied to it.
            let mut varying = self.others.iter().filter(|column| rows.iter().any(|&row| !same(column, rows[0], row)));
            if let Some(followed) = varying.next() {
                let is_free = |column: &&&Column| {
                    rows.windows(2).any(|pair| same(followed, pair[0], pair[1]) && !same(column, pair[0], pair[1]))
                };
                if let Some(free) = varying.find(is_free) {
                    return Err(loose_on_line(followed, &format!("and `{}` both vary along one line", free.name)));
                }
            }
        }
        let repeats = |pair: &[usize]| order(&pair[0], &pair[1]).is_eq() && self.run[pair[0]] == self.run[pair[1]];
        if rows.windows(2).any(repeats) {
            // The keys don't tell the rows apart, so x has to.
            return self.by_x(rows);
        }
        Ok(rows.chunk_by(|a, b| order(a, b).is_eq()).collect())
    }
}

/// Whether `column` returns to a value that it had left, as when two curves are interleaved.
fn recurs(column: &Column, rows: &[usize]) -> bool {
    let mut changes: Vec<usize> = rows.chunk_by(|&a, &b| same(column, a, b)).map(|run| run[0]).collect();
    changes.sort_by(|&a, &b| compare(column, a, b));
    changes.windows(2).any(|pair| same(column, pair[0], pair[1]))
}

fn loose_on_line(column: &Column, problem: &str) -> Error {
    loose(column, problem, &["series", "facet"])
}

/// `keys` are those that could draw the column.
pub fn loose(column: &Column, problem: &str, keys: &[&str]) -> Error {
    let name = &column.name;
    let ways: Vec<String> = keys.iter().map(|key| format!("`{key} = \"{name}\"`")).collect();
    Error::input(format!(
        "`{name}` {problem}; draw it with {}, \
         pick a value with `at = {{ {name} = ... }}`, or average it with `over = \"{name}\"`",
        ways.join(" or ")
    ))
}

fn compare(column: &Column, a: usize, b: usize) -> Ordering {
    match &column.cells {
        Cells::Numbers(numbers) => numbers[a].total_cmp(&numbers[b]),
        Cells::Text(text) => text[a].cmp(&text[b]),
    }
}

pub fn same(column: &Column, a: usize, b: usize) -> bool {
    compare(column, a, b).is_eq()
}
