//! Legends: what they list, and where they fit without covering anything.

use std::collections::HashMap;

use super::ink::Ink;
use super::marks::{BAR_OPACITY, LEVEL_WIDTH, LINE_WIDTH, marker};
use super::shape::{Pen, Rect, Shape, Spot};
use super::text::{self, Align, SMALL, Text};
use crate::chart::{Colour, Look, Panel, Ramp, Series};
use crate::keys::{Dash, Mark};
use crate::wording::distinct;

const SAMPLE: f64 = 18.0;
/// From a sample to its text.
const GAP: f64 = 4.0;
const BETWEEN_COLUMNS: f64 = 10.0;
pub const ROW: f64 = 11.0;
/// From a legend to the frame, and to the nearest ink.
const INSET: f64 = 5.0;
const CLEARANCE: f64 = 5.0;
const EDGE: Colour = Colour(0xD4D4D4);
/// A longer list goes under the figure.
const MOST_INSIDE: usize = 12;

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub text: String,
    /// Drawn over one another, such as a theory's line and a simulation's point.
    pub looks: Vec<Look>,
}

/// An entry for each series or, if that is shorter, one for each colour and one for each variant.
/// A ramp's colours are left to its colour bar.
pub fn entries(panel: &Panel, ramps: &[Ramp]) -> Vec<Entry> {
    let is_ramped = |series: &Series| {
        series.hue.number.as_ref().is_some_and(|number| ramps.iter().any(|ramp| ramp.column == number.0))
    };
    let all = || panel.series.iter();
    let whole = merged(all().map(|series| (series.name(), series.look)));
    let mut first_variants = HashMap::new();
    let leading =
        all().filter(|series| *first_variants.entry(&series.hue.text).or_insert(&series.variant) == &series.variant);
    let mut factored =
        merged(leading.filter(|series| !is_ramped(series)).map(|series| (series.hue.text.clone(), series.look)));
    factored
        .extend(merged(all().map(|series| (series.variant.clone(), Look { colour: Colour::MUTED, ..series.look }))));
    let hue_count = distinct(all().map(|series| &series.hue.text)).len();
    if all().any(is_ramped) || hue_count > 1 && factored.len() <= whole.len() && whole.len() > 3 {
        factored
    } else {
        whole
    }
}

/// One short legend for several panels, unless two of its entries would look or read alike.
pub fn combined<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<Vec<Entry>> {
    let mut all: Vec<Entry> = Vec::new();
    for entry in entries {
        match all.iter().find(|other| other.text == entry.text || other.looks == entry.looks) {
            Some(other) if other == entry => {}
            None if all.len() < MOST_INSIDE => all.push(entry.clone()),
            _ => return None,
        }
    }
    Some(all)
}

fn merged(looks: impl Iterator<Item = (String, Look)>) -> Vec<Entry> {
    let (mut entries, mut places) = (Vec::new(), HashMap::new());
    for (text, look) in looks.filter(|(text, _)| !text.is_empty()) {
        let place = *places.entry(text.clone()).or_insert(entries.len());
        if place == entries.len() {
            entries.push(Entry { text, looks: Vec::new() });
        }
        if !entries[place].looks.contains(&look) {
            entries[place].looks.push(look);
        }
    }
    entries
}

/// Entries set in columns, each filled from the top.
pub struct Legend<'a> {
    columns: Vec<&'a [Entry]>,
    /// Longer texts are cut short.
    longest: f64,
}

impl<'a> Legend<'a> {
    fn new(entries: &'a [Entry], rows: usize, longest: f64) -> Self {
        Self { columns: entries.chunks(rows).collect(), longest }
    }

    /// As few rows as fit in `room`.
    pub fn across(entries: &'a [Entry], room: f64) -> Self {
        let longest = room - SAMPLE - GAP;
        let most_columns = entries.len().min((room / SAMPLE) as usize);
        let mut choices =
            (2..=most_columns).rev().map(|columns| Self::new(entries, entries.len().div_ceil(columns), longest));
        choices.find(|legend| legend.width() <= room).unwrap_or_else(|| Self::new(entries, entries.len(), longest))
    }

    /// The shapes of a legend in a clear part of `rect`, if there is one.
    pub fn inside(entries: &'a [Entry], rect: Rect, ink: &Ink) -> Option<Vec<Shape>> {
        if entries.len() > MOST_INSIDE {
            return None;
        }
        // As shares of the room to spare: the corners, the middles of the sides, then along the sides.
        let corners = [(1.0, 0.0), (0.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.5, 0.0), (0.5, 1.0), (1.0, 0.5), (0.0, 0.5)];
        let shares = [0.1, 0.9, 0.2, 0.8, 0.3, 0.7, 0.4, 0.6];
        let sides = shares.into_iter().flat_map(|share| [(share, 0.0), (share, 1.0), (1.0, share), (0.0, share)]);
        let room = rect.grown(-INSET);
        (1..=3).map(|columns| Self::new(entries, entries.len().div_ceil(columns), f64::INFINITY)).find_map(|legend| {
            let (width, height) = (legend.width(), legend.height());
            let spare =
                Some((room.width() - width, room.height() - height)).filter(|spare| spare.0.min(spare.1) >= 0.0)?;
            let at = |(across, down): Spot| {
                Rect::new((room.left + across * spare.0, room.top + down * spare.1), width, height)
            };
            let found = corners.into_iter().chain(sides.clone()).map(at).find(|&rect| ink.is_clear(rect, CLEARANCE))?;
            let backing = boxed(found.grown(2.5), Colour::WHITE, 1.0, Pen::new(EDGE, 0.5));
            Some(backing.into_iter().chain(legend.shapes((found.left, found.top))).collect())
        })
    }

    fn column_width(&self, column: &[Entry]) -> f64 {
        SAMPLE + GAP + column.iter().map(|entry| text::width(&entry.text, SMALL)).fold(0.0, f64::max).min(self.longest)
    }

    pub fn width(&self) -> f64 {
        self.columns.iter().map(|column| self.column_width(column) + BETWEEN_COLUMNS).sum::<f64>() - BETWEEN_COLUMNS
    }

    pub fn height(&self) -> f64 {
        self.columns[0].len() as f64 * ROW
    }

    pub fn shapes(&self, (mut left, top): Spot) -> Vec<Shape> {
        let mut shapes = Vec::new();
        for column in &self.columns {
            for (row, entry) in column.iter().enumerate() {
                let y = top + (row as f64 + 0.5) * ROW;
                shapes.extend(entry.looks.iter().flat_map(|look| sample(look, (left, y))));
                let words = text::wrap(&entry.text.replace('\n', " "), SMALL, self.longest, 1).concat();
                shapes.push(Text::new(words, (left + SAMPLE + GAP, y), SMALL, Align::Start).into());
            }
            left += self.column_width(column) + BETWEEN_COLUMNS;
        }
        shapes
    }
}

fn sample(look: &Look, (left, y): Spot) -> Vec<Shape> {
    let line =
        |width: f64| Pen { dash: look.dash, ..Pen::new(look.colour, width) }.line([(left, y), (left + SAMPLE, y)]);
    let point = marker(look, (left + SAMPLE / 2.0, y), false);
    match look.mark {
        Mark::Line | Mark::Steps => vec![line(LINE_WIDTH)],
        Mark::Level => vec![line(LEVEL_WIDTH)],
        Mark::Points => point,
        Mark::LinePoints => [line(LINE_WIDTH)].into_iter().chain(point).collect(),
        Mark::Bars => {
            let pen = Pen { dash: look.dash, ..Pen::new(look.colour, 0.6) };
            boxed(Rect::new((left + 2.0, y - 3.0), SAMPLE - 4.0, 6.0), look.colour, BAR_OPACITY, pen).into()
        }
    }
}

fn boxed(rect: Rect, fill: Colour, opacity: f64, pen: Pen) -> [Shape; 2] {
    let corners = rect.corners();
    let outline = pen.line([&corners[..], &corners[..1]].concat());
    [Shape::Area(corners, fill, opacity), outline]
}

impl Entry {
    /// An entry for a reference line that had no room for its label.
    pub fn reference(text: String, dash: Dash) -> Self {
        Self { text, looks: vec![Look { dash, ..Look::neutral(Mark::Level) }] }
    }
}
