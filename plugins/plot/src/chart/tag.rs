//! A column's value as a legend or a title shows it.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use ddpipe_plugin::prelude::*;

use super::MOST_SERIES;
use crate::keys::{Plot, listed};
use crate::wording::{self, join};

const USUAL_DIGITS: usize = 3;
const ALL_DIGITS: usize = 17;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tag {
    pub text: String,
    /// The column and the number that the text shows, if it shows just one.
    pub number: Option<(String, f64)>,
}

impl Tag {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), number: None }
    }

    pub fn joined(tags: &[Self]) -> Self {
        match tags {
            [only] => only.clone(),
            _ => Self::text(join(tags.iter().map(|tag| &tag.text))),
        }
    }
}

/// Sorts by each tag in turn: numbers by size, and text by first appearance.
pub fn sort_by_tags<T>(items: &mut [T], tags: impl Fn(&T) -> &[Tag]) {
    let mut places = HashMap::new();
    for tag in items.iter().flat_map(&tags) {
        let next = places.len() as f64;
        places.entry(tag.text.clone()).or_insert(next);
    }
    let rank = |tag: &Tag| tag.number.as_ref().map_or_else(|| places[&tag.text], |number| number.1);
    items.sort_by(|a, b| {
        let mut orders = tags(a).iter().zip(tags(b)).map(|(a, b)| rank(a).total_cmp(&rank(b)));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
}

/// Shows each column with enough digits to tell its values apart throughout the figure.
pub struct Tagger {
    digits: HashMap<String, usize>,
}

impl Tagger {
    pub fn new(plot: &Plot) -> Self {
        let mut values: HashMap<&String, HashSet<u64>> = HashMap::new();
        for panel in plot.panels.iter().flatten().chain([&plot.panel]) {
            for layer in panel.layers.iter().flatten().chain([&panel.layer]) {
                for name in listed(&layer.series).iter().chain(listed(&panel.facet)) {
                    let numbers = layer.table.as_ref().and_then(|table| table.numbers(name).ok()).unwrap_or_default();
                    let runs = numbers.chunk_by(|a, b| a == b);
                    values.entry(name).or_default().extend(runs.map(|run| run[0].to_bits()));
                }
            }
        }
        let digits_for = |values: &HashSet<u64>| {
            let tells_apart = |&digits: &usize| {
                let mut seen = HashSet::new();
                values.iter().take(MOST_SERIES).all(|&bits| seen.insert(wording::number(f64::from_bits(bits), digits)))
            };
            (USUAL_DIGITS..ALL_DIGITS).find(tells_apart).unwrap_or(ALL_DIGITS)
        };
        Self { digits: values.iter().map(|(&name, values)| (name.clone(), digits_for(values))).collect() }
    }

    pub fn tag(&self, column: &Column, row: usize) -> Tag {
        match &column.cells {
            Cells::Text(text) => Tag::text(&text[row]),
            Cells::Numbers(numbers) => {
                let digits = self.digits.get(&column.name).copied().unwrap_or(USUAL_DIGITS);
                let name = wording::name(&column.name);
                let text = format!("{name} = {}", wording::number(numbers[row], digits));
                Tag { text, number: Some((name, numbers[row])) }
            }
        }
    }

    pub fn tags(&self, columns: &[&Column], row: usize) -> Vec<Tag> {
        columns.iter().map(|column| self.tag(column, row)).collect()
    }
}
