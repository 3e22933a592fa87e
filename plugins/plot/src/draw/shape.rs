//! What a page is made of. Lengths are in points, from its top left corner.

use super::text::Text;
use crate::chart::Colour;
use crate::keys::Dash;

pub type Spot = (f64, f64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn new((left, top): Spot, width: f64, height: f64) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn grown(&self, by: f64) -> Self {
        Self { left: self.left - by, top: self.top - by, right: self.right + by, bottom: self.bottom + by }
    }

    pub fn holds(&self, (x, y): Spot) -> bool {
        (self.left..=self.right).contains(&x) && (self.top..=self.bottom).contains(&y)
    }

    /// The nearest spot that it holds.
    pub fn nearest(&self, (x, y): Spot) -> Spot {
        (x.clamp(self.left, self.right), y.clamp(self.top, self.bottom))
    }

    pub fn corners(&self) -> Vec<Spot> {
        vec![(self.left, self.bottom), (self.left, self.top), (self.right, self.top), (self.right, self.bottom)]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pen {
    pub colour: Colour,
    pub opacity: f64,
    pub width: f64,
    pub dash: Dash,
    /// How far into its dashes a line starts.
    pub phase: f64,
}

impl Pen {
    pub fn new(colour: Colour, width: f64) -> Self {
        Self { colour, opacity: 1.0, width, dash: Dash::Solid, phase: 0.0 }
    }

    pub fn line(self, spots: impl Into<Vec<Spot>>) -> Shape {
        Shape::Line(spots.into(), self)
    }
}

#[derive(Clone, Debug)]
pub enum Shape {
    Line(Vec<Spot>, Pen),
    /// A polygon, with its opacity.
    Area(Vec<Spot>, Colour, f64),
    /// A disc, with its radius.
    Dot(Spot, f64, Colour),
    Text(Text),
    Clipped(Rect, Vec<Shape>),
}

/// The corners of a regular polygon, of which the first lies at `angle` clockwise from the right.
pub fn polygon((x, y): Spot, radius: f64, sides: u8, angle: f64) -> Vec<Spot> {
    let angles = (0..sides).map(|i| angle + std::f64::consts::TAU * f64::from(i) / f64::from(sides));
    angles.map(|angle| (x + radius * angle.cos(), y + radius * angle.sin())).collect()
}
