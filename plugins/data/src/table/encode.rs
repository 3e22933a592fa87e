//! Turns columns into a network's inputs and targets, by statistics of the training rows alone.

use std::iter::repeat_n;

use ddpipe_plugin::prelude::*;

use crate::standardise::moments;

const MAX_NUMBERS: usize = 1 << 30;

/// A column of numbers or of categories' codes, with NaN where one is missing.
pub struct Variable {
    pub name: String,
    pub values: Vec<f64>,
    /// How many categories there are, if it holds their codes.
    pub categories: Option<usize>,
}

enum Encoding {
    /// (x − shift) / scale, with `fill` for a missing x.
    Number { shift: f64, scale: f64, fill: f64 },
    /// Each category's input if training has it, and each input's mean.
    OneHot { inputs: Vec<Option<usize>>, means: Vec<f32> },
}

impl Variable {
    pub fn labels(&self, rows: &[usize], host: &dyn Host) -> Array {
        let labels: Vec<u32> = rows.iter().map(|&row| self.values[row] as u32).collect();
        Array::new(host, [labels.len()], &labels)
    }

    fn fit(&self, train: &[usize], standardise: bool) -> Result<Encoding> {
        let seen = train.iter().map(|&row| self.values[row]).filter(|value| !value.is_nan());
        let count = seen.clone().count();
        if count == 0 {
            let message = format!("`{}` has no value in the training split; add it to `ignore`", self.name);
            return Err(Error::input(message));
        }
        let Some(categories) = self.categories else {
            let (mean, deviation) = moments(seen);
            let (shift, scale) = if standardise { (mean, deviation) } else { (0.0, 1.0) };
            return Ok(Encoding::Number { shift, scale, fill: mean });
        };
        let (mut counts, mut means) = (vec![0u32; categories], Vec::new());
        seen.for_each(|code| counts[code as usize] += 1);
        let input = |&members: &u32| {
            (members > 0).then(|| {
                means.push(members as f32 / count as f32);
                means.len() - 1
            })
        };
        Ok(Encoding::OneHot { inputs: counts.iter().map(input).collect(), means })
    }
}

impl Encoding {
    fn width(&self) -> usize {
        match self {
            Self::Number { .. } => 1,
            Self::OneHot { means, .. } => means.len(),
        }
    }

    fn write(&self, value: f64, row: &mut Vec<f32>) {
        match self {
            Self::Number { shift, scale, fill } => {
                row.push(((if value.is_nan() { *fill } else { value } - shift) / scale) as f32);
            }
            Self::OneHot { means, .. } if value.is_nan() => row.extend(means),
            Self::OneHot { inputs, means } => {
                let hot = inputs[value as usize];
                row.extend((0..means.len()).map(|input| f32::from(hot == Some(input))));
            }
        }
    }
}

pub struct Encoded {
    /// A `[rows, numbers]` array for the training rows, and one for the test rows.
    pub splits: [Array; 2],
    /// Which of their columns were standardised, if any.
    pub standardised: Option<Array>,
}

pub fn encode(variables: &[Variable], splits: &[Vec<usize>; 2], standardise: bool, host: &dyn Host) -> Result<Encoded> {
    let encodings = variables.iter().map(|variable| variable.fit(&splits[0], standardise));
    let encodings: Vec<Encoding> = encodings.collect::<Result<_>>()?;
    let (rows, width) = (splits[0].len() + splits[1].len(), encodings.iter().map(Encoding::width).sum());
    if rows.saturating_mul(width) > MAX_NUMBERS {
        let message = format!("{rows} rows of {width} inputs are past the limit of 2³⁰ numbers");
        return Err(Error::input(message).at("categorical"));
    }
    let array = |rows: &[usize]| {
        let mut numbers = Vec::with_capacity(rows.len() * width);
        for &row in rows {
            for (variable, encoding) in variables.iter().zip(&encodings) {
                encoding.write(variable.values[row], &mut numbers);
                if numbers.last().is_some_and(|number| !number.is_finite()) {
                    let message = format!("`{}` varies too little to be standardised", variable.name);
                    return Err(Error::input(message).at("path"));
                }
            }
        }
        Ok(Array::new(host, [rows.len(), width], &numbers))
    };
    let kinds = encodings.iter().flat_map(|encoding| repeat_n(encoding, encoding.width())).zip(0u32..);
    let numeric: Vec<u32> =
        kinds.filter_map(|(kind, place)| matches!(kind, Encoding::Number { .. }).then_some(place)).collect();
    let standardised = (standardise && !numeric.is_empty()).then(|| Array::new(host, [numeric.len()], &numeric));
    Ok(Encoded { splits: [array(&splits[0])?, array(&splits[1])?], standardised })
}
