//! Everything within one panel's axes.

use super::flags::Flags;
use super::frame::Frame;
use super::heat::Bar;
use super::ink::Ink;
use super::legend::{self, Entry, Legend};
use super::marks::{LINE_WIDTH, Painter, Strata, level_dash};
use super::shape::{Pen, Rect, Shape};
use super::text::{Align, SMALL, Text};
use crate::chart::{Colour, Panel, Ramp};
use crate::keys::{Dash, Mark};
use crate::wording::{distinct, number};

/// The finest detail kept of a series, and about how many such columns a panel keeps in all.
const FINEST: f64 = 0.3;
const MOST_COLUMNS: f64 = 20_000.0;
/// With more series than this, lines are thinner.
const MANY_SERIES: usize = 10;
/// More levels than this share an entry in the legend, in place of a label each.
const MOST_LABELLED: usize = 3;

pub struct Drawing {
    pub frame: Frame,
    pub shapes: Vec<Shape>,
    /// What its legend must list.
    pub entries: Vec<Entry>,
    /// Its legend, once that has a place inside.
    pub legend: Option<Vec<Shape>>,
    pub has_triangles: bool,
    ink: Ink,
}

impl Drawing {
    pub fn new(panel: &Panel, frame: Frame, ramps: &[Ramp], bar: Option<&Bar>) -> Self {
        let rect = frame.rect;
        let mut strata = Strata::default();
        let verticals = panel.verticals.iter().map(|line| frame.across(line.x));
        let pen = Pen { dash: Dash::Dotted, ..Pen::new(Colour::MUTED, 0.8) };
        strata.lines.extend(verticals.map(|x| pen.line([(x, rect.bottom), (x, rect.top)])));

        let grain = (rect.width() * panel.series.len() as f64 / MOST_COLUMNS).clamp(FINEST, 4.0);
        let line_width = if panel.series.len() > MANY_SERIES { 1.0 } else { LINE_WIDTH };
        for (index, series) in panel.series.iter().enumerate() {
            Painter { frame: &frame, series, index, line_width, grain }.paint(&mut strata);
        }
        let Flags { shapes: flags, mut has_triangles } = Flags::new(&frame, panel);
        let Strata { level_bands, bands, lines, mut markers } = strata;
        markers.extend(flags);

        let mut ink = Ink::new(rect);
        [&bands, &lines, &markers].into_iter().for_each(|shapes| ink.add(shapes));
        let mut cells = Vec::new();
        if let Some((heat, bar)) = panel.heat.as_ref().zip(bar) {
            let (patches, crosses) = bar.cells(heat, &frame);
            cells = patches;
            markers.extend(crosses.into_iter().chain(bar.shapes(rect)));
            has_triangles |= bar.exceeded.contains(&true);
            ink.add(&cells);
        }
        let mut drawing =
            Self { frame, shapes: markers, entries: legend::entries(panel, ramps), legend: None, has_triangles, ink };
        drawing.label_levels(panel);
        drawing.label_verticals(panel);
        if cells.is_empty() && panel.series.iter().all(|series| series.all_points().all(|point| point.count == 0)) {
            let words = if panel.series.iter().all(|series| series.summary.failures.is_empty()) {
                "No data"
            } else {
                "All diverged"
            };
            let middle = (rect.left.midpoint(rect.right), rect.top.midpoint(rect.bottom));
            drawing.label([Text::new(words, middle, SMALL, Align::Middle).coloured(Colour::MUTED)].into_iter());
        }
        // A level's label may lie on its faint band, but the legend may not.
        drawing.ink.add(&level_bands);
        let clipped = Shape::Clipped(rect, [cells, level_bands, bands, lines].into_iter().flatten().collect());
        drawing.shapes.splice(..0, frame.shapes().into_iter().chain([clipped]));
        drawing
    }

    /// Draws the legend, if there is room for it.
    pub fn take_legend(&mut self) -> bool {
        self.legend = Legend::inside(&self.entries, self.frame.rect, &self.ink);
        self.legend.is_some()
    }

    /// Writes the first of `choices` that covers nothing, if any.
    fn label(&mut self, mut choices: impl Iterator<Item = Text>) -> bool {
        let Some(text) = choices.find(|text| self.ink.is_clear(text.bounds(), 1.0)) else {
            return false;
        };
        self.shapes.push(text.into());
        self.ink.add(&self.shapes[self.shapes.len() - 1..]);
        true
    }

    fn label_levels(&mut self, panel: &Panel) {
        let lines = panel.series.iter().filter(|series| series.look.mark != Mark::Level);
        let levels =
            lines.flat_map(|series| series.summary.levels.iter().map(|(label, point)| (label, point, &series.look)));
        let levels: Vec<_> = levels.filter(|level| level.1.count > 0).collect();
        let rect = self.frame.rect;
        let (mut labelled, mut unlabelled) = (Vec::new(), Vec::new());
        for &(label, point, look) in &levels {
            let (_, y) = rect.nearest(self.frame.spot(point.x, point.y));
            let coincides = |&(other, height): &(&String, f64)| other == label && (height - y).abs() < 2.0;
            if labelled.iter().any(coincides) {
                continue;
            }
            // Near the end of the axis that the level continues.
            let (end, inwards, align) =
                if point.x > 0.0 { (rect.right, -1.0, Align::End) } else { (rect.left, 1.0, Align::Start) };
            let spots = steps(rect.width())
                .flat_map(|step| [-7.0, 7.0, -10.0, 10.0].map(|rise| (end + inwards * step, y + rise)));
            let choices = spots.map(|spot| Text::new(label, spot, SMALL, align).coloured(look.colour));
            if levels.len() <= MOST_LABELLED && self.label(choices) {
                labelled.push((label, y));
            } else {
                unlabelled.push((label, level_dash(look)));
            }
        }
        let entries = distinct(unlabelled.iter().map(|level| level.0)).into_iter();
        self.entries.extend(entries.map(|label| Entry::reference(label.clone(), unlabelled[0].1)));
    }

    fn label_verticals(&mut self, panel: &Panel) {
        let rect @ Rect { top, .. } = self.frame.rect;
        for line in &panel.verticals {
            let (x, Some(label)) = (self.frame.across(line.x), &line.label) else { continue };
            let sides = |step: f64| {
                [(3.0, Align::Start), (-3.0, Align::End)]
                    .map(|(gap, align)| Text::new(label, (x + gap, top + 2.0 + step), SMALL, align))
            };
            let choices = steps(rect.height()).flat_map(sides).map(|text| text.coloured(Colour::MUTED));
            if self.frame.shows((x, top)) && !self.label(choices) {
                self.entries.push(Entry::reference(format!("{label} (at {})", number(line.x, 4)), Dash::Dotted));
            }
        }
    }
}

/// Places to try along a line of this length.
fn steps(length: f64) -> impl Iterator<Item = f64> {
    (1..(length / 3.0) as u32).map(|step| 3.0 * f64::from(step))
}
