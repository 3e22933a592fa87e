use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::{lowest, mean_of, means};

use crate::columns::{groups_by_keys, histories};

/// Chooses the best point of a sweep, as one row that other nodes can read, such as `"$best.lambda"`.
///
/// When `over` includes `seed`, it chooses on the mean over seeds, and reports that mean. A point at which any seed
/// diverged is never chosen. Ties go to the first point.
#[derive(Deserialize, JsonSchema)]
pub struct Select {
    /// The results to choose from.
    table: Table,
    /// The axes to choose along.
    #[serde(default)]
    pub over: Over,
    /// The column whose lowest value is best, such as "validation_error".
    minimise: Option<String>,
    /// The column whose highest value is best, in place of `minimise`.
    maximise: Option<String>,
    /// Other points at which to read `table`.
    #[serde(default)]
    pub at: At,
}

impl Select {
    /// The rows of each point that has a sound result for every seed.
    fn candidates(&self) -> Vec<Vec<usize>> {
        let table = &self.table;
        let mut sound = vec![true; table.rows()];
        for member in histories(table) {
            if member.iter().any(|&row| table.diverged(row)) {
                member.iter().for_each(|&row| sound[row] = false);
            }
        }
        // Histories differ in length, so a late epoch may lack some seeds.
        let seeds = groups_by_keys(table, |name| name == axes::SEED).len();
        let mut points = groups_by_keys(table, |name| name != axes::SEED);
        points.retain(|rows| rows.len() >= seeds && rows.iter().all(|&row| sound[row]));
        points
    }
}

impl Node for Select {
    const NAME: &str = "select";
    type Output = Table;

    fn run(self, _: &dyn Host) -> Result<Table> {
        let (key, name, sign) = match (&self.minimise, &self.maximise) {
            (Some(name), None) => ("minimise", name, 1.0),
            (None, Some(name)) => ("maximise", name, -1.0),
            _ => return Err(Error::input("give exactly one of `minimise` and `maximise`")),
        };
        let scores = self.table.numbers(name).map_err(|error| error.at(key))?;
        let Some(best) = lowest(self.candidates(), |rows| sign * mean_of(scores, rows)) else {
            return Err(Error::failure(format!("nothing to choose from: every point diverged or has no `{name}`")));
        };
        let mut result = means(&self.table, &[best]);
        result.columns.retain(|column| !(column.key && column.name == axes::SEED));
        result.columns.iter_mut().for_each(|column| column.key = false);
        if name.starts_with("test_") {
            result.about.push(format!("chosen on {}", name.replace('_', " ")));
        }
        Ok(result)
    }
}
