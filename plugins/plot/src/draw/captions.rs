//! What goes above and below the panels: the heading, colour bars, notes and any legend that
//! found no room inside.

use super::grid::BORDER;
use super::legend::{Entry, Legend, ROW};
use super::shape::{Pen, Rect, Shape};
use super::svg::Page;
use super::text::{self, Align, HEADING, LABEL, LEADING, NOTE, SMALL, Text};
use crate::chart::{Colour, Ramp};

const GAP: f64 = 4.0;
const SWATCH: f64 = 34.0;
const BAR_HEIGHT: f64 = 6.0;

/// Each of these adds to the bottom of the page.
impl Page {
    fn room(&self) -> f64 {
        self.width - 2.0 * BORDER
    }

    fn add_lines(&mut self, lines: &[String], size: f64, colour: Colour) {
        let block = Text::block(lines, (self.width / 2.0, self.height), size, Align::Middle);
        self.shapes.extend(block.map(|text| text.coloured(colour).into()));
        self.height += lines.len() as f64 * size * LEADING;
    }

    pub fn add_heading(&mut self, heading: &str) {
        self.add_lines(&text::wrap(heading, HEADING, self.room(), 6), HEADING, Colour::INK);
        self.height += if heading.is_empty() { 0.0 } else { GAP };
    }

    pub fn add_note(&mut self, note: &str) {
        self.add_lines(&text::wrap(note, NOTE, self.room(), 20), NOTE, Colour::MUTED);
    }

    /// `owners` names the panels that it is for, unless it is the only legend.
    pub fn add_legend(&mut self, entries: &[Entry], owners: &str) {
        let owners = text::wrap(owners, SMALL, self.room() / 3.0, 1).concat();
        let indent = if owners.is_empty() { 0.0 } else { text::width(&owners, SMALL) + 2.0 * GAP };
        let legend = Legend::across(entries, self.room() - indent);
        let left = (self.width - indent - legend.width()) / 2.0;
        if !owners.is_empty() {
            self.shapes.push(Text::new(owners, (left, self.height + ROW / 2.0), SMALL, Align::Start).into());
        }
        self.shapes.extend(legend.shapes((left + indent, self.height)));
        self.height += legend.height() + GAP;
    }

    /// A swatch for each value, with as many of them labelled as fit.
    pub fn add_colour_bar(&mut self, ramp: &Ramp) {
        let name = text::wrap(&ramp.column, LABEL, self.room() / 4.0, 1).concat();
        let indent = text::width(&name, LABEL) + 2.0 * GAP;
        let labels: Vec<&String> = ramp.steps.iter().map(|step| &step.0).collect();
        let widest = labels.iter().map(|label| text::width(label, SMALL)).fold(0.0, f64::max);
        let count = labels.len();
        let length = (SWATCH * count as f64).min(300.0).min(self.room() - indent - widest / 2.0);
        let (left, swatch) = ((self.width + indent - length - widest / 2.0) / 2.0, length / count as f64);
        let (top, bottom) = (self.height + 2.0, self.height + 2.0 + BAR_HEIGHT);
        self.shapes.push(Text::new(name, (left - 2.0 * GAP, top.midpoint(bottom)), LABEL, Align::End).into());
        let gaps = ((count - 1) / ((widest + GAP) / swatch).ceil() as usize).max(1);
        let labelled: Vec<usize> = (0..=gaps).map(|gap| (gap * (count - 1) + gaps / 2) / gaps).collect();
        for (index, (step, label)) in ramp.steps.iter().zip(labels).enumerate() {
            let start = left + index as f64 * swatch;
            // Each reaches under the next, so that no seam shows.
            let right = (start + 2.0 * swatch).min(left + length);
            self.shapes.push(Shape::Area(Rect { left: start, top, right, bottom }.corners(), step.1, 1.0));
            if labelled.contains(&index) {
                let x = start + swatch / 2.0;
                self.shapes.push(Pen::new(Colour::INK, 0.5).line([(x, bottom), (x, bottom + 2.0)]));
                self.shapes.push(Text::new(label, (x, bottom + SMALL), SMALL, Align::Middle).into());
            }
        }
        self.height = bottom + 1.5 * SMALL + GAP;
    }
}
