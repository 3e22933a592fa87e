use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::lowest;

use crate::EPOCH_TOLERANCE;

/// Stops when a column has not fallen for `patience` epochs, and reports the epoch at which it was lowest.
#[derive(Deserialize, JsonSchema)]
pub struct EarlyStop {
    /// The column to watch.
    #[serde(default = "default_monitor")]
    monitor: String,
    /// How many epochs to wait for an improvement.
    #[serde(default = "default_epochs")]
    #[schemars(range(min = 0))]
    patience: f64,
    /// A fall of no more than this doesn't count as an improvement.
    #[serde(default)]
    #[schemars(range(min = 0))]
    min_delta: f64,
    /// Lets `monitor` name a `test_*` column, which makes the reported test error too low.
    #[serde(default)]
    allow_test_data: bool,
}

fn default_monitor() -> String {
    "validation_error".to_owned()
}

fn default_epochs() -> f64 {
    10.0
}

impl EarlyStop {
    fn monitored<'a>(&self, history: &'a Table) -> Result<&'a [f64]> {
        let monitor = &self.monitor;
        if monitor.starts_with("test_") && !self.allow_test_data {
            return Err(Error::input(format!(
                "stopping on `{monitor}` chooses on test data; watch `validation_error`, or set `allow_test_data = true`"
            )));
        }
        let is_validation = |name: &str| name.starts_with("validation_");
        if is_validation(monitor) && !history.columns.iter().any(|column| is_validation(&column.name)) {
            return Err(Error::input(format!(
                "there is no `{monitor}`, since the data has no validation split; pass it through `validation_split`"
            )));
        }
        history.numbers(monitor)
    }
}

impl Stopper for EarlyStop {
    const NAME: &str = "early_stop";

    fn sees_test_columns(&self) -> bool {
        self.allow_test_data
    }

    fn judge(self, history: &Table) -> Result<Verdict> {
        let values = self.monitored(history).map_err(|error| error.at("monitor"))?;
        let epochs = history.numbers("epoch")?;
        let (mut record, mut improved) = (f64::INFINITY, 0);
        let stop = (0..values.len()).find(|&row| {
            if values[row] < record - self.min_delta {
                (record, improved) = (values[row], row);
            }
            row > improved && epochs[row] - epochs[improved] >= self.patience - EPOCH_TOLERANCE
        });
        let end = stop.unwrap_or(values.len() - 1);
        Ok(Verdict { stop, report: lowest(0..=end, |&row| values[row]).unwrap_or(end) })
    }
}

/// Stops some epochs after the training error first reaches 0, and reports the last epoch.
#[derive(Deserialize, JsonSchema)]
pub struct InterpolationStop {
    /// How many more epochs to train for.
    #[serde(default = "default_epochs")]
    #[schemars(range(min = 0))]
    after: f64,
}

impl Stopper for InterpolationStop {
    const NAME: &str = "interpolation_stop";

    fn judge(self, history: &Table) -> Result<Verdict> {
        let (epochs, errors) = (history.numbers("epoch")?, history.numbers("train_error")?);
        let stop = errors.iter().position(|&error| error == 0.0).and_then(|fitted| {
            (fitted..epochs.len()).find(|&row| epochs[row] - epochs[fitted] >= self.after - EPOCH_TOLERANCE)
        });
        Ok(Verdict { stop, report: stop.unwrap_or(epochs.len() - 1) })
    }
}
