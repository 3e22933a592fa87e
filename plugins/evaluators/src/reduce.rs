use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::{lowest, means};

use crate::EPOCH_TOLERANCE;
use crate::columns::histories;

/// Reduces each training history to one row.
///
/// A history that diverged gives a diverged row. One that a stopper ended gives the row that the stopper reported,
/// unless `how` is "best". `epoch` stays as an ordinary column: the epoch chosen, or the last of those averaged.
#[derive(Deserialize, JsonSchema)]
pub struct Reduce {
    /// Histories, such as a `train` node's.
    table: Table,
    /// How many epochs at the end to look at (epochs, not rows). The default is 1.
    #[schemars(extend("exclusiveMinimum" = 0))]
    last: Option<f64>,
    /// What to report of those epochs. The default is "mean".
    how: Option<How>,
    /// The column that "best" minimises. Choosing by a `test_*` column flatters the result.
    by: Option<String>,
    /// Reports the row that this stopper would have chosen, in place of `last` and `how`.
    stopper: Option<StopperPort>,
    /// Axes to gather as columns.
    #[serde(default)]
    pub over: Over,
    /// Other points at which to read `table`.
    #[serde(default)]
    pub at: At,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum How {
    Mean,
    Best,
    Last,
}

enum Rule<'a> {
    Mean,
    Best(&'a [f64]),
    Last,
    Stopper(&'a StopperPort),
}

impl Reduce {
    fn rule(&self) -> Result<Rule<'_>> {
        if let Some(stopper) = &self.stopper {
            let clashes = [("last", self.last.is_some()), ("how", self.how.is_some()), ("by", self.by.is_some())];
            return match clashes.iter().find(|(_, given)| *given) {
                Some((key, _)) => Err(Error::input(format!("`stopper` chooses the row, so remove `{key}`")).at(key)),
                None => Ok(Rule::Stopper(stopper)),
            };
        }
        match (self.how.unwrap_or(How::Mean), &self.by) {
            (How::Best, Some(by)) => Ok(Rule::Best(self.table.numbers(by).map_err(|error| error.at("by"))?)),
            (How::Best, None) => {
                Err(Error::input("\"best\" needs `by`, the column to minimise, such as \"validation_error\"").at("how"))
            }
            (_, Some(_)) => Err(Error::input("`by` needs `how = \"best\"`").at("by")),
            (How::Mean, None) => Ok(Rule::Mean),
            (How::Last, None) => Ok(Rule::Last),
        }
    }

    fn span(&self) -> f64 {
        self.last.unwrap_or(1.0)
    }

    /// The rows of one history whose mean is its result.
    fn choose(&self, rule: &Rule, history: &[usize], epochs: &[f64], host: &dyn Host) -> Result<Vec<usize>> {
        let end = history[history.len() - 1];
        let diverged = self.table.diverged(end);
        let stopped = self.table.column(status::COLUMN).is_ok_and(|column| column.cells.show(end) == status::STOPPED);
        let recent = |&row: &usize| row == end || epochs[end] - epochs[row] < self.span() - EPOCH_TOLERANCE;
        let window = history.iter().copied().filter(recent);
        Ok(match rule {
            Rule::Stopper(stopper) if history.len() > usize::from(diverged) => {
                let sound = &history[..history.len() - usize::from(diverged)];
                let verdict = stopper.judge(&self.table.take(sound), host)?;
                // Training that had stopped in time would never have diverged.
                vec![if diverged && verdict.stop.is_none() { end } else { sound[verdict.report] }]
            }
            Rule::Best(scores) if !diverged => {
                vec![lowest(window, |&row| scores[row]).unwrap_or(end)]
            }
            Rule::Mean if !diverged && !stopped => window.collect(),
            _ => vec![end],
        })
    }
}

impl Node for Reduce {
    const NAME: &str = "reduce";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        let rule = self.rule()?;
        let epochs = self.table.numbers("epoch").map_err(|error| error.at("table"))?;
        let mut chosen = Vec::new();
        for mut history in histories(&self.table) {
            history.sort_by(|&a, &b| epochs[a].total_cmp(&epochs[b]));
            chosen.push(self.choose(&rule, &history, epochs, host)?);
        }
        let mut result = means(&self.table, &chosen);
        for column in &mut result.columns {
            column.key &= !axes::is_time(&column.name);
        }
        if let Some(by) = &self.by {
            let epochs = if self.span() == 1.0 { "epoch".to_owned() } else { format!("{} epochs", self.span()) };
            result.about.push(format!("best {} of the last {epochs}", by.replace('_', " ")));
        }
        Ok(result)
    }
}
