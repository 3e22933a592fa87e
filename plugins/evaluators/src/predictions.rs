use ddpipe_plugin::prelude::*;

use crate::snapshots::moment_at;

pub const EXAMPLE: &str = "example";
pub const LABEL: &str = "label";
/// These are numbered from 0.
pub const OUTPUT: &str = "output_";
pub const TARGET: &str = "target_";

/// Lists a trained network's outputs beside the targets, as a table that `bias_variance` can gather.
///
/// Gives a row for each `example`, with `output_0`, `output_1` and so on (before any softmax), and `label`, or
/// `target_0` and so on in regression. The outputs of a training that diverged are NaN.
#[derive(Deserialize, JsonSchema)]
pub struct Predictions {
    /// Such as "train.predictions". Give that training a short `evaluate`, since it keeps them at each evaluation.
    snapshots: Snapshots,
    /// The data that it was trained on.
    data: Data,
    /// "train", "validation" or "test".
    #[serde(default = "default_split")]
    split: String,
    /// How many steps had been taken: 0, or a step at which the training was evaluated. By default, the last.
    step: Option<u64>,
    /// Other points at which to read `snapshots` and `data`.
    #[serde(default)]
    pub at: At,
}

fn default_split() -> String {
    "test".to_owned()
}

fn with_columns(table: Table, prefix: &str, array: &Array, host: &dyn Host) -> Result<Table> {
    let (values, width) = (array.to_f64(host)?, array.shape.get(1).copied().unwrap_or(1));
    Ok((0..width).fold(table, |table, index| {
        let column: Vec<f64> = values.iter().skip(index).step_by(width).copied().collect();
        table.with(&format!("{prefix}{index}"), column)
    }))
}

impl Predictions {
    /// NaN if the training had diverged.
    fn outputs(&self, split: &Split, host: &dyn Host) -> Result<Array> {
        let (examples, width) =
            (split.examples(), self.data.classes.or(split.targets.shape.get(1).copied()).unwrap_or(1));
        // Outputs may still be finite at the step that diverged.
        let fatal = self.snapshots.moments.last().filter(|_| self.snapshots.diverged).map(|moment| moment.step);
        let Some(moment) = moment_at(&self.snapshots, self.step, host)?.filter(|moment| Some(moment.step) != fatal)
        else {
            return Ok(Array::new(host, [examples, width], &vec![f32::NAN; examples * width]));
        };
        let Some((_, outputs)) = moment.arrays.iter().find(|(name, _)| *name == self.split) else {
            let message = format!(
                "these hold no predictions for the {} split; read \"NAME.predictions\" of a training on `data`",
                self.split
            );
            return Err(Error::input(message).at("snapshots"));
        };
        if outputs.shape != [examples, width] {
            let shape = &outputs.shape;
            let message =
                format!("this has {examples} examples with {width} outputs, but the predictions have shape {shape:?}");
            return Err(Error::input(message).at("data"));
        }
        Ok(outputs.clone())
    }
}

impl Node for Predictions {
    const NAME: &str = "predictions";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        let names = self.data.splits().map(|(name, _)| name);
        let (_, split) = (self.data.splits().find(|(name, _)| *name == self.split))
            .ok_or_else(|| Error::unknown("split", &self.split, names).at("split"))?;
        let outputs = self.outputs(split, host)?;
        // A rehearsal needs only the columns.
        let examples = if host.checking() { 1 } else { split.examples() };
        let rehearsed = |array: &Array| match host.checking() {
            true => Array::outline(array.dtype, [1, array.shape.get(1).copied().unwrap_or(1)]),
            false => array.clone(),
        };
        let table = Table { about: self.snapshots.about.clone(), ..Table::default() }
            .with_key(EXAMPLE, Vec::from_iter((0..examples).map(|example| example as f64)));
        let (table, targets) = (with_columns(table, OUTPUT, &rehearsed(&outputs), host)?, rehearsed(&split.targets));
        match self.data.classes {
            Some(_) => Ok(table.with(LABEL, targets.to_f64(host)?)),
            None => with_columns(table, TARGET, &targets, host),
        }
    }
}
