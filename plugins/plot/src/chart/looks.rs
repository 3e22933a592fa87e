//! Gives each series a colour, dashes and a marker. A name keeps its colour throughout a figure.

use std::collections::{HashMap, HashSet};

use ddpipe_plugin::prelude::*;

use super::tag::Tag;
use super::{Panel, Series};
use crate::keys::{Dash, Mark};
use crate::wording::distinct;

/// As 0xRRGGBB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Colour(pub u32);

/// The colour-blind-safe palette of Okabe and Ito, strongest on white first, then a grey.
const NAMED: [(&str, Colour); 9] = [
    ("blue", Colour(0x0072B2)),
    ("red", Colour(0xD55E00)),
    ("green", Colour(0x009E73)),
    ("purple", Colour(0xCC79A7)),
    ("orange", Colour(0xE69F00)),
    ("sky", Colour(0x56B4E9)),
    ("black", Colour(0x000000)),
    ("yellow", Colour(0xF0E442)),
    ("grey", Colour(0x8C8C8C)),
];

/// Viridis (van der Walt and Smith) at each tenth.
const RAMP: [u32; 11] =
    [0x440154, 0x482475, 0x414487, 0x355F8D, 0x2A788E, 0x21918C, 0x22A884, 0x44BF70, 0x7AD151, 0xBDDF26, 0xFDE725];
/// A numeric column with more values than this gets the ramp.
const MOST_UNORDERED: usize = 6;

pub const DASHES: [Dash; 4] = [Dash::Solid, Dash::Dashed, Dash::Dotted, Dash::Alternating];

impl Colour {
    pub const WHITE: Self = Self(0xFFFFFF);
    pub const INK: Self = Self(0x1A1A1A);
    pub const MUTED: Self = Self(0x555555);

    pub fn parse(text: &str) -> Result<Self> {
        if let Some(digits) = text.strip_prefix('#') {
            let is_hex = digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
            let colour = u32::from_str_radix(digits, 16).ok().filter(|_| is_hex).map(Self);
            return colour
                .ok_or_else(|| Error::input(format!("`{text}` needs six hexadecimal digits, as in `#0072b2`")));
        }
        let found = NAMED.iter().find(|named| named.0 == text).map(|named| named.1);
        found.ok_or_else(|| Error::unknown("colour", text, NAMED.map(|named| named.0)))
    }

    /// The colour of the item at `rank` among `count`. The palest yellow is too faint for a line.
    fn ramp(rank: usize, count: usize) -> Self {
        Self::viridis(0.9 * rank as f64 / (count - 1) as f64)
    }

    /// `share` is from 0 to 1.
    pub fn viridis(share: f64) -> Self {
        let place = share * (RAMP.len() - 1) as f64;
        let (from, to) = (RAMP[place.floor() as usize].to_be_bytes(), RAMP[place.ceil() as usize].to_be_bytes());
        let mix =
            |i: usize| (f64::from(from[i]) * (1.0 - place.fract()) + f64::from(to[i]) * place.fract()).round() as u8;
        Self(u32::from_be_bytes([0, mix(1), mix(2), mix(3)]))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Look {
    pub mark: Mark,
    pub colour: Colour,
    pub dash: Dash,
    /// Which shape its points have. The first is a circle.
    pub marker: usize,
    pub is_ring: bool,
}

impl Look {
    pub fn neutral(mark: Mark) -> Self {
        Self {
            mark,
            colour: Colour::MUTED,
            dash: if mark == Mark::Level { Dash::Dashed } else { Dash::Solid },
            marker: 0,
            is_ring: false,
        }
    }
}

/// The values of one column, in order, each with its colour.
pub struct Ramp {
    pub column: String,
    pub steps: Vec<(String, Colour)>,
}

pub fn assign(panels: &mut [Panel]) -> Vec<Ramp> {
    let (ramps, mut colours) = ramps(panels);
    for series in panels.iter().flat_map(|panel| &panel.series) {
        if let Some(colour) = series.given_colour
            && !series.hue.text.is_empty()
        {
            colours.entry(series.hue.text.clone()).or_insert(colour);
        }
    }
    let mut uses = [0; NAMED.len()];
    for index in 0..panels.len() {
        let hues = distinct(automatic(&panels[index]).map(|hue| hue.text.clone()));
        let open: Vec<&String> = hues.iter().filter(|hue| !hue.is_empty() && !colours.contains_key(*hue)).collect();
        for (rank, &hue) in open.iter().enumerate() {
            let colour = if open.len() > NAMED.len() {
                Colour::ramp(rank, open.len())
            } else {
                let beside = panels.iter().filter(|panel| automatic(panel).any(|other| other.text == *hue));
                let mut taken = taken(beside, &colours);
                // A series without a name is its panel's subject, and has the first colour.
                taken.extend(hues.iter().any(String::is_empty).then_some(NAMED[0].1));
                // Another panel's colour is better than black, yellow or grey.
                let cost = |&i: &usize| (taken.contains(&NAMED[i].1), i >= MOST_UNORDERED, uses[i]);
                let choice = (0..NAMED.len()).min_by_key(cost).unwrap_or(0);
                uses[choice] += 1;
                NAMED[choice].1
            };
            colours.insert(hue.clone(), colour);
        }
    }
    for panel in panels {
        let taken = taken([&*panel].into_iter(), &colours);
        let spare = NAMED.iter().map(|named| named.1).find(|colour| !taken.contains(colour)).unwrap_or(Colour::INK);
        for series in &mut panel.series {
            let unnamed = if series.look.mark == Mark::Level { Colour::MUTED } else { spare };
            series.look.colour = series.given_colour.or(colours.get(&series.hue.text).copied()).unwrap_or(unnamed);
        }
        vary(&mut panel.series);
    }
    ramps
}

/// The hues of a panel that leave their colour to us.
fn automatic(panel: &Panel) -> impl Iterator<Item = &Tag> {
    panel.series.iter().filter(|series| series.given_colour.is_none()).map(|series| &series.hue)
}

fn taken<'a>(panels: impl Iterator<Item = &'a Panel>, colours: &HashMap<String, Colour>) -> HashSet<Colour> {
    let colour = |series: &Series| series.given_colour.or(colours.get(&series.hue.text).copied());
    panels.flat_map(|panel| &panel.series).filter_map(colour).collect()
}

fn ramps(panels: &[Panel]) -> (Vec<Ramp>, HashMap<String, Colour>) {
    let numbered = || panels.iter().flat_map(automatic).filter_map(|hue| Some((hue.number.as_ref()?, &hue.text)));
    let (mut ramps, mut colours) = (Vec::new(), HashMap::new());
    for column in distinct(numbered().map(|(number, _)| &number.0)) {
        let mut values: Vec<_> =
            numbered().filter(|(number, _)| number.0 == *column).map(|(number, text)| (number.1, text)).collect();
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        values.dedup_by_key(|value| value.1);
        if values.len() > MOST_UNORDERED {
            let steps: Vec<_> = values
                .iter()
                .enumerate()
                .map(|(rank, value)| (value.1.rsplit(' ').take(1).collect(), Colour::ramp(rank, values.len())))
                .collect();
            colours.extend(values.iter().zip(&steps).map(|(value, step)| (value.1.clone(), step.1)));
            ramps.push(Ramp { column: column.clone(), steps });
        }
    }
    (ramps, colours)
}

/// Tells a panel's variants apart, by dashes for lines and by shapes for points.
fn vary(all: &mut [Series]) {
    let variants = |has: fn(&Series) -> bool| {
        distinct(all.iter().filter(|series| has(series)).map(|series| series.variant.clone()))
    };
    let lines =
        variants(|series| series.given_dash.is_none() && !matches!(series.look.mark, Mark::Points | Mark::Level));
    let points = variants(|series| matches!(series.look.mark, Mark::Points | Mark::LinePoints));
    for series in all {
        let place = |variants: &[String]| variants.iter().position(|variant| *variant == series.variant).unwrap_or(0);
        let usual = if series.look.mark == Mark::Level { Dash::Dashed } else { DASHES[place(&lines) % DASHES.len()] };
        series.look.dash = series.given_dash.unwrap_or(usual);
        series.look.marker = place(&points);
    }
}
