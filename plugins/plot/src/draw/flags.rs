//! Marks on a panel's edge for what can't be drawn inside it.

use std::collections::HashSet;

use super::frame::Frame;
use super::shape::{Pen, Shape, Spot, polygon};
use crate::chart::{Colour, Panel, Series};
use crate::keys::Mark;

const SIZE: f64 = 2.4;
/// The room that each takes.
pub const PITCH: f64 = 2.0 * SIZE + 1.0;
/// How many can queue at one place.
const DEEPEST: u8 = 3;
const UP: Spot = (0.0, -1.0);

#[derive(Default)]
pub struct Flags {
    pub shapes: Vec<Shape>,
    pub has_triangles: bool,
}

impl Flags {
    /// A cross at the top wherever runs diverged, and a triangle towards values beyond the axes.
    pub fn new(frame: &Frame, panel: &Panel) -> Self {
        let (mut flags, mut crosses, mut triangles, mut queue) =
            (Self::default(), HashSet::new(), HashSet::new(), HashSet::new());
        // Each colour shows once at a place, behind any others that are there.
        let mut place = |seen: &mut HashSet<_>, spot: Spot, (across, down): Spot, colour: Colour| {
            let (x, y) = frame.rect.nearest(spot);
            let cell = ((x / PITCH) as i32, (y / PITCH) as i32);
            seen.insert((cell, colour)).then_some(())?;
            let depth = f64::from((0..DEEPEST).find(|&depth| queue.insert((cell, depth)))?) * PITCH;
            Some((x - depth * across, y - depth * down))
        };
        for series in &panel.series {
            let colour = series.look.colour;
            for failure in &series.summary.failures {
                let x = if failure.x.is_nan() { frame.rect.right } else { frame.across(failure.x) };
                if let Some(spot) = place(&mut crosses, (x, frame.rect.top), UP, colour) {
                    flags.shapes.extend(cross(spot, Pen::new(colour, 1.3)));
                }
            }
        }
        for series in &panel.series {
            for (spot, side) in beyond(frame, series) {
                if let Some(centre) = place(&mut triangles, spot, side, series.look.colour) {
                    let corners = polygon(centre, 1.4 * SIZE, 3, side.1.atan2(side.0));
                    flags.shapes.push(Shape::Area(corners, series.look.colour, 1.0));
                    flags.has_triangles = true;
                }
            }
        }
        flags
    }
}

pub fn cross((x, y): Spot, pen: Pen) -> [Shape; 2] {
    [SIZE, -SIZE].map(|rise| pen.line([(x - SIZE, y - rise), (x + SIZE, y + rise)]))
}

/// What lies outside the axes, each with its direction: every lone point, and one spot for each
/// stretch of a line.
fn beyond(frame: &Frame, series: &Series) -> Vec<(Spot, Spot)> {
    // An empty bin has no place on a log axis, and needs no mark.
    let drawn =
        series.summary.points.iter().filter(|point| point.count > 0 && !(series.is_histogram() && point.y == 0.0));
    let spots: Vec<Spot> = drawn.map(|point| frame.spot(point.x, point.y)).collect();
    let distance = |spot: &Spot| {
        let edge = frame.rect.nearest(*spot);
        (spot.0 - edge.0, spot.1 - edge.1)
    };
    let side = |spot: &Spot| match distance(spot) {
        _ if frame.shows(*spot) => (0.0, 0.0),
        (0.0, up) => (0.0, up.signum()),
        (across, _) => (across.signum(), 0.0),
    };
    let is_joined = !matches!(series.look.mark, Mark::Points | Mark::LinePoints);
    let stretches = spots.chunk_by(|a, b| side(a) == side(b) && (is_joined || side(a).0 != 0.0));
    // Above or below, the peak stands for a stretch; to one side, the point that comes next.
    let rank = |spot: &Spot| {
        if side(spot).0 == 0.0 { distance(spot).1.abs() } else { -distance(spot).0.abs() }
    };
    let chosen = stretches.filter_map(|stretch| stretch.iter().copied().max_by(|a, b| rank(a).total_cmp(&rank(b))));
    let levels = series
        .summary
        .levels
        .iter()
        .filter(|level| level.1.count > 0)
        .map(|level| (frame.rect.right, frame.up(level.1.y)));
    chosen.chain(levels).filter(|&spot| !frame.shows(spot)).map(|spot| (spot, side(&spot))).collect()
}
