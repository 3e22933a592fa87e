//! A heat map's cells, and the colour bar beside them.

use super::axis::{Axis, edges};
use super::flags::{PITCH, cross};
use super::frame::Frame;
use super::shape::{Pen, Rect, Shape, polygon};
use super::text::{self, Align, LABEL, LEADING, SMALL, Text};
use super::thin;
use super::ticks::{Room, Ticks};
use crate::chart::{Colour, Heat, Panel};

/// From the axes to the bar, and the bar's width.
const GAP: f64 = 7.0;
const BAR: f64 = 7.0;
const TICK: f64 = 2.5;
/// How many colours there are. Neighbours of one colour are drawn as one.
const SHADES: u32 = 128;
/// Each patch reaches this far under the next, so that no seam shows.
const OVERLAP: f64 = 0.5;
const DIVERGED: Colour = Colour(0xC8C8C8);

/// The scale of a heat map's colours.
pub struct Bar {
    axis: Axis,
    label: Vec<String>,
    ticks: Vec<(f64, String)>,
    /// Whether values lie beyond its low end and its high one.
    pub exceeded: [bool; 2],
}

impl Bar {
    /// For a `panel` with a heat map. Those of one `facet` have the same scale.
    pub fn new(panel: &Panel, all: &[Panel], height: f64) -> Option<Self> {
        let zs = |heat: &Heat| heat.cells.values().map(|cell| cell.z).collect::<Vec<_>>();
        let own = zs(panel.heat.as_ref()?);
        let family = all.iter().filter(|other| other.family == panel.family);
        let values: Vec<f64> = family.flat_map(|other| &other.heat).flat_map(zs).collect();
        let axis = Axis::tight(&panel.z, &values);
        let beyond = |test: fn(f64) -> bool| own.iter().any(|&z| test(axis.fraction(z)));
        Some(Self {
            axis,
            label: text::wrap(&panel.z.label, LABEL, height, 2),
            ticks: Ticks::new(&axis, Room::Up(height)).major,
            exceeded: [beyond(|share| share < -1e-9), beyond(|share| share > 1.0 + 1e-9)],
        })
    }

    /// The room that it takes beside the axes.
    pub fn width(&self) -> f64 {
        self.up_to_label() + self.label.len() as f64 * LABEL * LEADING
    }

    fn up_to_label(&self) -> f64 {
        let numbers = self.ticks.iter().map(|tick| text::width(&tick.1, SMALL)).fold(0.0, f64::max);
        GAP + BAR + TICK + 2.0 + numbers + 2.0
    }

    pub fn shapes(&self, axes: Rect) -> Vec<Shape> {
        let rect = Rect { left: axes.right + GAP, right: axes.right + GAP + BAR, ..axes };
        let up = |share: f64| rect.bottom - share * rect.height();
        let mut shapes = Vec::new();
        for index in 0..SHADES {
            let [low, high] = [index, index + 1].map(|edge| f64::from(edge) / f64::from(SHADES));
            let patch = Rect { top: (up(high) - OVERLAP).max(rect.top), bottom: up(low), ..rect };
            shapes.push(Shape::Area(patch.corners(), shade(low.midpoint(high)), 1.0));
        }
        for (share, outwards) in [(0.0, 1.0), (1.0, -1.0)] {
            if self.exceeded[share as usize] {
                let radius = BAR / 3f64.sqrt();
                let centre = (rect.left + BAR / 2.0, up(share) + outwards * radius / 2.0);
                let corners = polygon(centre, radius, 3, outwards * std::f64::consts::FRAC_PI_2);
                shapes.push(Shape::Area(corners, shade(share), 1.0));
            }
        }
        for (share, label) in &self.ticks {
            let (x, y) = (rect.right + TICK, up(*share));
            shapes.push(Pen::new(Colour::INK, 0.7).line([(rect.right, y), (x, y)]));
            shapes.push(Text::new(label, (x + 2.0, y), SMALL, Align::Start).into());
        }
        let anchor = (axes.right + self.up_to_label(), up(0.5));
        shapes.extend(Text::block(&self.label, anchor, LABEL, Align::Upwards).map(Shape::from));
        shapes
    }

    /// The cells, and a cross on those where only some runs diverged.
    pub fn cells(&self, heat: &Heat, frame: &Frame) -> (Vec<Shape>, Vec<Shape>) {
        let xs = edges(&heat.centres[0], frame.x.scale);
        let ys = edges(&heat.centres[1], frame.y.scale);
        let rect = |[column, low]: [usize; 2], high: usize| Rect {
            left: frame.across(xs[column]),
            right: frame.across(xs[column + 1]),
            bottom: frame.up(ys[low]),
            top: frame.up(ys[high + 1]),
        };
        let (mut colours, mut crosses) = (Vec::new(), Vec::new());
        let mut is_new = thin::sieve(PITCH);
        for (&place, cell) in &heat.cells {
            let share = self.axis.fraction(cell.z);
            colours.push((place, if cell.count == 0 { DIVERGED } else { shade(share) }));
            let Rect { left, right, top, bottom } = rect(place, place[1]);
            let middle = (left.midpoint(right), top.midpoint(bottom));
            if cell.count > 0 && cell.diverged > 0 && frame.shows(middle) && is_new(middle) {
                crosses.extend(cross(middle, Pen::new(if share < 0.6 { Colour::WHITE } else { Colour::INK }, 0.7)));
            }
        }
        let stacks = colours.chunk_by(|(a, one), (b, other)| one == other && [a[0], a[1] + 1] == *b);
        let patch = |stack: &[([usize; 2], Colour)]| {
            let own = rect(stack[0].0, stack[stack.len() - 1].0[1]);
            let patch = Rect { right: own.right + OVERLAP, top: own.top - OVERLAP, ..own };
            Shape::Area(patch.corners(), stack[0].1, 1.0)
        };
        (stacks.map(patch).collect(), crosses)
    }
}

fn shade(share: f64) -> Colour {
    let last = f64::from(SHADES - 1);
    Colour::viridis((share * f64::from(SHADES)).floor().clamp(0.0, last) / last)
}
