use std::collections::HashSet;

use ddpipe_plugin::keys::Names;
use ddpipe_plugin::prelude::*;

use super::encode::{Encoded, Variable, encode};
use crate::files::{self, bad};
use crate::holdout::Holdout;
use crate::sheet::{Sheet, Spelling};
use crate::standardise;

const MAX_CLASSES: usize = 10_000;

/// Your own table, with a row for each example and a header that names the columns.
///
/// It may be saved by any spreadsheet, as UTF-8. Missing values and columns of text are errors until you say what to
/// do with them. Means, deviations and categories come from the training split alone.
#[derive(Deserialize, JsonSchema)]
pub struct Csv {
    /// A file separated by commas, semicolons, tabs or bars.
    path: File,
    /// The column to predict. Regression may have several.
    target: Names,
    /// What the target is.
    task: Task,
    /// The columns to predict from, in this order. By default, all the others but those in `ignore`.
    features: Option<Names>,
    /// Columns that aren't features, such as identifiers.
    #[serde(default)]
    ignore: Names,
    /// Features that are labels. Each label in the training split becomes an input of 0 or 1.
    #[serde(default)]
    categorical: Names,
    /// What to do about a cell that is empty, or reads NA, N/A, #N/A, NaN, null or ?.
    #[serde(default)]
    #[schemars(extend("default" = "error"))]
    missing: Missing,
    /// Whether to give each numeric feature mean 0 and deviation 1.
    #[serde(default = "yes")]
    standardise: bool,
    /// Whether to do so for a regression's targets. Errors are then shares of their variance.
    #[serde(default)]
    standardise_target: bool,
    #[serde(flatten)]
    holdout: Holdout,
    #[serde(flatten)]
    spelling: Spelling,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Task {
    /// Labels, which are numbered in order of their text, or of their value if all are numbers.
    Classification,
    /// Numbers.
    Regression,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Missing {
    /// Stop, and name the row.
    #[default]
    Error,
    /// Leave the row out.
    Drop,
    /// Fill a feature with its mean in the training split. A row with no target is left out.
    Mean,
}

fn yes() -> bool {
    true
}

impl Node for Csv {
    const NAME: &str = "csv";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        let classifies = self.task == Task::Classification;
        let anchor = match &self.target.0[..] {
            [] => Err("name the column to predict"),
            [_, _, ..] if classifies => Err("classification takes one column of labels"),
            [first, ..] => Ok(first),
        };
        let anchor = anchor.map_err(|message| Error::input(message).at("target"))?;
        if classifies && self.standardise_target {
            return Err(Error::input("labels can't be standardised").at("standardise_target"));
        }
        let mut sheet = Sheet::read(&self.path.0, anchor, &self.spelling).map_err(|error| error.at("path"))?;
        let (places, own_rows) = (self.choose(&sheet)?, sheet.rows());
        if let Some(File(path)) = &self.holdout.test_path {
            let test = Sheet::read(path, anchor, &self.spelling);
            test.and_then(|test| sheet.append(test, &places)).map_err(|error| error.at("test_path"))?;
        }
        let variables = self.variables(&sheet, &places)?;
        let kept = self.usable_rows(&sheet, &places, &variables)?;
        let dropped = sheet.rows() - kept.len();
        drop(sheet);

        let own = kept.partition_point(|&row| row < own_rows);
        let rows = self.holdout.divide(own, kept.len())?;
        let rows = rows.map(|split| split.iter().map(|&place| kept[place as usize]).collect::<Vec<_>>());
        let (targets, features) = variables.split_at(self.target.0.len());
        let inputs = encode(features, &rows, self.standardise, host)?;
        let outputs = match classifies {
            true => Encoded { splits: rows.each_ref().map(|rows| targets[0].labels(rows, host)), standardised: None },
            false => encode(targets, &rows, self.standardise_target, host)?,
        };
        let facts = [(standardise::INPUTS, inputs.standardised), (standardise::TARGETS, outputs.standardised)];
        let ([train_inputs, test_inputs], [train_targets, test_targets]) = (inputs.splits, outputs.splits);
        let mut about = vec![files::title(&self.path.0)];
        about.extend((dropped > 0).then(|| format!("without {dropped} incomplete of {} rows", dropped + kept.len())));
        Ok(Data {
            train: Split { inputs: train_inputs, rows: None, targets: train_targets },
            validation: None,
            test: Split { inputs: test_inputs, rows: None, targets: test_targets },
            classes: targets[0].categories,
            normalisation: None,
            facts: facts.into_iter().filter_map(|(name, columns)| Some((name.to_owned(), columns?))).collect(),
            about,
        })
    }
}

impl Csv {
    /// The places of the targets' columns, then the features'.
    fn choose(&self, sheet: &Sheet) -> Result<Vec<usize>> {
        let mut places = sheet.find_all(&self.target.0, "target")?;
        let ignored: HashSet<usize> = sheet.find_all(&self.ignore.0, "ignore")?.into_iter().collect();
        let features = match &self.features {
            Some(names) => sheet.find_all(&names.0, "features")?,
            None => (0..sheet.columns.len()).filter(|place| !places.contains(place)).collect(),
        };
        places.extend(features.into_iter().filter(|place| !ignored.contains(place)));

        let (path, mut seen) = (&self.path.0, HashSet::new());
        if let Some(&twice) = places.iter().find(|&&place| !seen.insert(place)) {
            let name = &sheet.columns[twice].name;
            return Err(Error::input(format!("`{name}` is listed twice among `target` and `features`")));
        }
        if places.iter().any(|&place| sheet.columns[place].name.is_empty()) {
            let cause = "has a column with no name, perhaps of row numbers; name it, or add \"\" to `ignore`";
            return Err(bad(path, cause).at("path"));
        }
        if places.len() == self.target.0.len() {
            return Err(bad(path, "has no column left to predict from").at("path"));
        }
        Ok(places)
    }

    fn variables(&self, sheet: &Sheet, places: &[usize]) -> Result<Vec<Variable>> {
        let targets = &places[..self.target.0.len()];
        let mut labelled: HashSet<usize> = sheet.find_all(&self.categorical.0, "categorical")?.into_iter().collect();
        labelled.retain(|place| !targets.contains(place));
        labelled.extend(targets.iter().filter(|_| self.task == Task::Classification));
        let numeric: Vec<usize> = places.iter().copied().filter(|place| !labelled.contains(place)).collect();
        let notation = sheet.notation(&numeric)?;

        let variable = |place: &usize| {
            let column = &sheet.columns[*place];
            let (values, categories) = if labelled.contains(place) {
                let categories = sheet.categories(column)?;
                (categories.codes, Some(categories.names.len()))
            } else {
                let advice = match targets.contains(place) {
                    true => "correct it, or for labels set `task = \"classification\"`",
                    false => "correct it, or add the column to `categorical` or `ignore`",
                };
                (sheet.numbers(column, &notation, advice)?, None)
            };
            let too_large = |value: &f64| (*value as f32).is_infinite();
            if let Some(row) = values.iter().position(too_large) {
                return Err(sheet.fault(column, row, ", which is too large to train on"));
            }
            Ok(Variable { name: column.name.clone(), values, categories })
        };
        let variables: Vec<Variable> =
            places.iter().map(variable).collect::<Result<_>>().map_err(|error| error.at("path"))?;
        match variables[0].categories {
            Some(count) if !(2..=MAX_CLASSES).contains(&count) => {
                let message = format!(
                    "classification takes 2 to {MAX_CLASSES} different labels, but `{}` has {count}",
                    variables[0].name
                );
                Err(Error::input(message).at("target"))
            }
            _ => Ok(variables),
        }
    }

    fn usable_rows(&self, sheet: &Sheet, places: &[usize], variables: &[Variable]) -> Result<Vec<usize>> {
        let needed = if self.missing == Missing::Mean { self.target.0.len() } else { places.len() };
        let mut complete = vec![true; sheet.rows()];
        for (variable, &place) in variables.iter().zip(places).take(needed) {
            for row in (0..sheet.rows()).filter(|&row| variable.values[row].is_nan()) {
                if self.missing == Missing::Error {
                    let cause = "; fill it in, set `missing` to \"drop\" or \"mean\", or `ignore` the column";
                    return Err(sheet.fault(&sheet.columns[place], row, cause).at("path"));
                }
                complete[row] = false;
            }
        }
        Ok((0..sheet.rows()).filter(|&row| complete[row]).collect())
    }
}
