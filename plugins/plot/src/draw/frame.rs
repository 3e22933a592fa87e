//! A panel's axes: where values fall, and the lines and numbers around them.

use super::axis::Axis;
use super::shape::{Pen, Rect, Shape, Spot};
use super::text::{self, Align, SMALL, Text};
use super::ticks::{Room, Ticks};
use crate::chart::Colour;

const TICK: f64 = 3.0;
const MINOR_TICK: f64 = 1.7;
/// From an axis to its numbers.
const GAP: f64 = TICK + 2.0;
/// The room that the x axis's numbers take below it.
pub const BELOW: f64 = GAP + SMALL + 3.0;
/// How far the last of them may reach past its end.
pub const OVERHANG: f64 = 9.0;
const GRID: Colour = Colour(0xE8E8E8);

#[derive(Clone, Copy)]
pub struct Frame {
    pub rect: Rect,
    pub x: Axis,
    pub y: Axis,
}

/// The room that a y axis's numbers take beside it.
pub fn beside(y: &Axis, height: f64) -> f64 {
    let widths = Ticks::new(y, Room::Up(height)).major.into_iter().map(|tick| text::width(&tick.1, SMALL));
    widths.fold(0.0, f64::max) + GAP + 3.0
}

impl Frame {
    pub fn across(&self, x: f64) -> f64 {
        self.rect.left + self.x.fraction(x) * self.rect.width()
    }

    pub fn up(&self, y: f64) -> f64 {
        self.rect.bottom - self.y.fraction(y) * self.rect.height()
    }

    pub fn spot(&self, x: f64, y: f64) -> Spot {
        (self.across(x), self.up(y))
    }

    /// Whether `spot` is inside, or on the edge but for rounding.
    pub fn shows(&self, spot: Spot) -> bool {
        self.rect.grown(0.01).holds(spot)
    }

    pub fn shapes(&self) -> Vec<Shape> {
        let Rect { left, top, right, bottom } = self.rect;
        let (width, height) = (self.rect.width(), self.rect.height());
        let (xs, ys) = (Ticks::new(&self.x, Room::Across(width)), Ticks::new(&self.y, Room::Up(height)));
        let (grid, pen, fine) = (Pen::new(GRID, 0.5), Pen::new(Colour::INK, 0.7), Pen::new(Colour::INK, 0.5));
        let mut shapes = Vec::new();
        for (place, label) in xs.major {
            let x = left + place * width;
            let middle = x.min(right + OVERHANG - text::width(&label, SMALL) / 2.0);
            shapes.extend([grid.line([(x, top), (x, bottom)]), pen.line([(x, bottom), (x, bottom + TICK)])]);
            shapes.push(Text::new(label, (middle, bottom + GAP + SMALL / 2.0 + 1.0), SMALL, Align::Middle).into());
        }
        for (place, label) in ys.major {
            let y = bottom - place * height;
            shapes.extend([grid.line([(left, y), (right, y)]), pen.line([(left, y), (left - TICK, y)])]);
            shapes.push(Text::new(label, (left - GAP, y), SMALL, Align::End).into());
        }
        for (xs, ys, pen, length) in [(xs.middle, ys.middle, pen, TICK), (xs.minor, ys.minor, fine, MINOR_TICK)] {
            let (xs, ys) = (xs.iter().map(|x| left + x * width), ys.iter().map(|y| bottom - y * height));
            shapes.extend(xs.map(|x| pen.line([(x, bottom), (x, bottom + length)])));
            shapes.extend(ys.map(|y| pen.line([(left, y), (left - length, y)])));
        }
        shapes.push(pen.line([(left, top), (left, bottom), (right, bottom)]));
        shapes
    }
}
