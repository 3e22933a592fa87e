use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::mean;

use crate::predictions::{EXAMPLE, LABEL, OUTPUT, TARGET};

/// Splits the mean loss of networks trained on resampled data into bias and variance.
///
/// Gives one row, with `loss`, `bias`, `variance`, `runs` and `status`. The bias is the loss of the networks' mean
/// output, with a jackknife correction for having only some of them, and the variance is the rest. For squared loss,
/// `bias` is thus the squared bias. It includes any noise in the targets.
#[derive(Deserialize, JsonSchema)]
pub struct BiasVariance {
    /// A `predictions` node, whose examples are the same in every run.
    table: Table,
    /// The axes along which the training set is resampled.
    #[serde(default)]
    pub over: Over,
    /// The loss to split. By default, cross-entropy for labels and squared loss for regression.
    loss: Option<Loss>,
    /// Other points at which to read `table`.
    #[serde(default)]
    pub at: At,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Loss {
    /// Of the softmax of the outputs.
    CrossEntropy,
    /// The mean over outputs of the squared difference, with labels one-hot.
    Squared,
}

impl Loss {
    fn of(self, output: &[f64], target: &[f64]) -> f64 {
        let pairs = output.iter().zip(target);
        match self {
            Self::Squared => pairs.map(|(f, y)| (f - y).powi(2)).sum::<f64>() / output.len() as f64,
            Self::CrossEntropy => {
                let top = output.iter().copied().fold(f64::MIN, f64::max);
                let log_total = top + output.iter().map(|f| (f - top).exp()).sum::<f64>().ln();
                pairs.map(|(f, y)| y * (log_total - f)).sum()
            }
        }
    }

    /// The mean loss and the bias on one example, from each run's output.
    fn split(self, outputs: &[Vec<f64>], target: &[f64]) -> [f64; 2] {
        let runs = outputs.len() as f64;
        let centre: Vec<f64> =
            (0..target.len()).map(|index| mean(outputs.iter().map(|output| output[index]))).collect();
        let without = |output: &Vec<f64>| {
            let others = centre.iter().zip(output).map(|(centre, own)| centre + (centre - own) / (runs - 1.0));
            self.of(&others.collect::<Vec<_>>(), target)
        };
        [
            mean(outputs.iter().map(|output| self.of(output, target))),
            runs * self.of(&centre, target) - (runs - 1.0) * mean(outputs.iter().map(without)),
        ]
    }
}

impl BiasVariance {
    fn numbered(&self, prefix: &str) -> Vec<&[f64]> {
        (0..).map_while(|index| self.table.numbers(&format!("{prefix}{index}")).ok()).collect()
    }
}

impl Node for BiasVariance {
    const NAME: &str = "bias_variance";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        let (outputs, targets) = (self.numbered(OUTPUT), self.numbered(TARGET));
        let labels = self.table.numbers(LABEL).ok();
        let is_whole = !outputs.is_empty() && (labels.is_some() || targets.len() == outputs.len());
        let Some(example) = self.table.column(EXAMPLE).ok().filter(|_| is_whole) else {
            return Err(Error::input("expected the table of a `predictions` node").at("table"));
        };
        let loss = match (self.loss, labels) {
            (Some(Loss::CrossEntropy), None) => {
                return Err(Error::input("cross-entropy needs integer labels").at("loss"));
            }
            (None | Some(Loss::CrossEntropy), Some(_)) => Loss::CrossEntropy,
            _ => Loss::Squared,
        };
        let cells = |columns: &[&[f64]], row: usize| columns.iter().map(|cells| cells[row]).collect();
        let target = |row: usize| -> Vec<f64> {
            let one_hot = |label| (0..outputs.len()).map(|i| f64::from(i as f64 == label)).collect();
            labels.map_or_else(|| cells(&targets, row), |labels| one_hot(labels[row]))
        };

        let examples = self.table.groups(&[example]);
        let runs = examples.first().map_or(0, Vec::len);
        if runs < 2 && (!host.checking() || self.over.0.0.is_empty()) {
            let message = "a variance needs at least two runs; name the axis that resamples in `over`";
            return Err(Error::input(message).at("over"));
        }
        let [mut total, mut bias] = [0.0; 2];
        for rows in &examples {
            let first = target(rows[0]);
            if rows.len() != runs || rows.iter().any(|&row| target(row) != first) {
                return Err(Error::input(
                    "these runs have different examples or targets; fix the data set's `seed`, \
                     and vary only that of a `resample` node",
                )
                .at("table"));
            }
            let outputs: Vec<Vec<f64>> = rows.iter().map(|&row| cells(&outputs, row)).collect();
            let [own_loss, own_bias] = loss.split(&outputs, &first);
            total += own_loss / examples.len() as f64;
            bias += own_bias / examples.len() as f64;
        }
        let is_sound = (total - bias).is_finite() || host.checking();
        let result = |value: f64| vec![if is_sound { value } else { f64::NAN }];
        let state = if is_sound { status::OK } else { status::DIVERGED };
        let about = [&self.table.about[..], &[format!("{runs} runs")]].concat();
        Ok(Table { about, ..Table::default() }
            .with("loss", result(total))
            .with("bias", result(bias))
            .with("variance", result(total - bias))
            .with("runs", vec![runs as f64])
            .with(status::COLUMN, vec![state.to_owned()]))
    }
}
