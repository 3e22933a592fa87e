//! Columns of labels.

use std::collections::HashMap;

use ddpipe_plugin::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::{Decimal, Sheet, TextColumn, gist, is_missing, parse};

pub struct Categories {
    /// In order of value if all are numbers, and otherwise of text.
    pub names: Vec<String>,
    /// Each row's place among `names`, or NaN if it is missing.
    pub codes: Vec<f64>,
}

impl Sheet<'_> {
    pub fn categories(&self, column: &TextColumn) -> Result<Categories> {
        let exact = self.spelling.exact_text;
        // Each spelling, with the first row that has it.
        let (mut spellings, mut seen) = (Vec::new(), HashMap::new());
        let mut spelling_of = |(row, cell)| {
            *seen.entry(cell).or_insert_with(|| {
                let present = if exact { !str::is_empty(cell) } else { !is_missing(cell) };
                present.then(|| {
                    spellings.push((cell.nfc().collect::<String>(), row));
                    spellings.len() - 1
                })
            })
        };
        let rows: Vec<Option<usize>> = column.cells().enumerate().map(&mut spelling_of).collect();

        let values = |decimal| spellings.iter().map(|(text, _)| parse(text, decimal)).collect();
        let values: Option<Vec<f64>> = Decimal::BOTH.into_iter().filter(|_| !exact).find_map(values);
        if !exact && values.is_none() {
            self.refuse_lookalikes(column, &spellings)?;
        }
        let compare = |&a: &usize, &b: &usize| match &values {
            // Adding zero turns −0 into 0.
            Some(values) => (values[a] + 0.0).total_cmp(&(values[b] + 0.0)),
            None => spellings[a].0.cmp(&spellings[b].0),
        };
        let mut order: Vec<usize> = (0..spellings.len()).collect();
        order.sort_by(compare);
        let (mut names, mut codes) = (Vec::new(), vec![0.0; order.len()]);
        for same in order.chunk_by(|a, b| compare(a, b).is_eq()) {
            same.iter().for_each(|&spelling| codes[spelling] = names.len() as f64);
            names.push(spellings[same[0]].0.clone());
        }
        let codes = rows.into_iter().map(|row| row.map_or(f64::NAN, |spelling| codes[spelling]));
        Ok(Categories { names, codes: codes.collect() })
    }

    fn refuse_lookalikes(&self, column: &TextColumn, spellings: &[(String, usize)]) -> Result<()> {
        let mut gists = HashMap::new();
        for spelling @ (text, row) in spellings {
            let (other, other_row) = *gists.entry(gist(text)).or_insert(spelling);
            if other != text {
                let cause = format!(
                    ", but in row {} {}; spell them alike, or set `exact_text = true` if they differ",
                    self.lines[*other_row],
                    self.quote(column, *other_row),
                );
                return Err(self.fault(column, *row, cause));
            }
        }
        Ok(())
    }
}
