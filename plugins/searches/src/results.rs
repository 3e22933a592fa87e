//! Joins a search algorithm to the host: reads the results so far, and asks for more.

use std::collections::{BTreeMap, HashMap};

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::mean_of;

use crate::range::Range;
use crate::replay::{Halt, Replay, identity};

/// The keys that every search has.
#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Results with one row for each point, such as those of `reduce`.
    pub table: Table,
    /// The column that guides the search, such as "validation_error".
    pub column: String,
    /// The axes or variables to search, each with its range, as in `{ lambda = { log = [1e-4, 1] } }`.
    /// A range may be `linear` instead, and `whole = true` in it rounds to whole numbers.
    #[schemars(extend("x-role" = "search"))]
    pub search: BTreeMap<String, Range>,
    /// The most points to try in all.
    #[schemars(range(min = 2, max = 1000))]
    pub points: usize,
    /// Axes to average over, such as "seed". Any other axis gets a search for each of its values.
    #[serde(default)]
    pub over: Over,
    /// Other points at which to read `table`.
    #[serde(default, rename = "at")]
    _at: At,
}

/// A point that was tried.
pub struct Tried {
    pub values: Vec<f64>,
    pub rows: Vec<usize>,
    /// Infinite if any of the rows diverged.
    pub score: f64,
}

impl Search {
    /// Asks for what `algorithm` lacks or, if that is nothing, has `conclude` sum up the points tried.
    pub fn run(
        &self,
        host: &dyn Host,
        algorithm: impl FnOnce(&mut Replay) -> Result<(), Halt>,
        conclude: impl FnOnce(Vec<Tried>) -> Result<Table>,
    ) -> Result<Answer> {
        for (name, range) in &self.search {
            range.check().map_err(|error| error.at(format!("search.{name}")))?;
        }
        let mut tried = self.tried()?;
        if host.checking() && !tried.is_empty() {
            // The first round has rehearsed both ends of each range, and its scores are made up.
            tried.iter_mut().for_each(|point| point.score = 1.0);
        } else {
            let scores: HashMap<_, _> = tried.iter().map(|point| (identity(&point.values), point.score)).collect();
            let score = |values: &[f64]| scores.get(&identity(values)).copied();
            let values =
                |shares: &[f64]| self.search.values().zip(shares).map(|(range, &share)| range.value(share)).collect();
            let mut replay = Replay::new(&values, &score, self.points);
            if let Err(Halt::Needs(points)) = algorithm(&mut replay) {
                let named = |values| self.search.keys().cloned().zip(values).collect();
                return Ok(Answer::More { request: points.into_iter().map(named).collect() });
            }
        }
        let mut result = conclude(tried)?;
        if self.column.starts_with("test_") {
            result.about.push(format!("searched on {}", self.column.replace('_', " ")));
        }
        Ok(Answer::Done(result))
    }

    /// In the order that they were asked for.
    fn tried(&self) -> Result<Vec<Tried>> {
        let table = &self.table;
        if table.columns.is_empty() {
            return Ok(Vec::new());
        }
        let scores = table.numbers(&self.column).map_err(|error| error.at("column"))?;
        // The host renames an axis if the table has a different column of that name.
        let axis = |name| table.column(&format!("sweep.{name}")).or_else(|_| table.column(name));
        let axes = self.search.keys().map(|name| axis(name.as_str()));
        let axes = axes.collect::<Result<Vec<_>>>()?;
        let values = axes.iter().map(|axis| table.numbers(&axis.name));
        let values = values.collect::<Result<Vec<_>>>()?;

        let averaged = table.columns.iter().filter(|column| self.averages(column));
        let members = table.groups(&Vec::from_iter(axes.iter().copied().chain(averaged)));
        if let Some(rows) = members.iter().find(|rows| rows.len() > 1) {
            let message = format!(
                "each point has {} rows, but a search needs one; use `reduce`, or pick a row with `at`",
                rows.len()
            );
            return Err(Error::input(message).at("table"));
        }
        let point = |rows: Vec<usize>| {
            let score = mean_of(scores, &rows);
            let sound = score.is_finite() && !rows.iter().any(|&row| table.diverged(row));
            let values = values.iter().map(|values| values[rows[0]]).collect();
            Tried { values, rows, score: if sound { score } else { f64::INFINITY } }
        };
        Ok(table.groups(&axes).into_iter().map(point).collect())
    }

    pub fn averages(&self, column: &Column) -> bool {
        let name = column.name.strip_prefix("sweep.").unwrap_or(&column.name);
        column.key && self.over.0.0.iter().any(|axis| axis == name)
    }
}
