//! Marks on a panel's edge for what can't be drawn inside it.

use super::frame::Frame;
use super::shape::{Pen, Shape, Spot, polygon};
use super::thin;
use crate::chart::{Colour, Panel, Series};
use crate::keys::Mark;

const SIZE: f64 = 2.4;
/// How many crosses can stand under one another.
const DEEPEST: u8 = 3;

/// Triangles that point to values beyond the axes: one for each lone point, and one for each
/// stretch of a line.
pub fn triangles(frame: &Frame, series: &Series) -> Vec<Shape> {
    // An empty bin has no place on a log axis, and needs no mark.
    let drawn = series
        .points
        .iter()
        .filter(|point| point.count > 0 && !(series.is_histogram() && point.y == 0.0));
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
    let chosen = stretches
        .filter_map(|stretch| stretch.iter().copied().max_by(|a, b| rank(a).total_cmp(&rank(b))));
    let levels = series
        .levels
        .iter()
        .filter(|level| level.1.count > 0)
        .map(|level| (frame.rect.right, frame.up(level.1.y)));
    let mut is_new = thin::sieve(2.0 * SIZE);
    let beyond =
        chosen.chain(levels).filter(|&spot| !frame.shows(spot) && is_new(frame.rect.nearest(spot)));
    let triangle = |spot: Spot| {
        let (across, up) = side(&spot);
        Shape::Area(
            polygon(frame.rect.nearest(spot), 1.4 * SIZE, 3, up.atan2(across)),
            series.look.colour,
            1.0,
        )
    };
    beyond.map(triangle).collect()
}

/// A cross at the top wherever runs diverged. Those of several series stand under one another.
pub fn crosses(frame: &Frame, panel: &Panel) -> Vec<Shape> {
    let mut is_free = thin::sieve(2.0 * SIZE);
    let mut shapes = Vec::new();
    for series in &panel.series {
        let mut is_new = thin::sieve(2.0 * SIZE);
        for failure in &series.failures {
            let x = if failure.x.is_nan() { frame.rect.right } else { frame.across(failure.x) };
            let (x, top) = frame.rect.nearest((x, frame.rect.top));
            let mut spots =
                (0..DEEPEST).map(|depth| (x, top + f64::from(depth) * (2.0 * SIZE + 1.0)));
            if is_new((x, top))
                && let Some(spot) = spots.find(|&spot| is_free(spot))
            {
                shapes.extend(cross(spot, series.look.colour));
            }
        }
    }
    shapes
}

fn cross((x, y): Spot, colour: Colour) -> [Shape; 2] {
    [SIZE, -SIZE]
        .map(|rise| Pen::new(colour, 1.3).line([(x - SIZE, y - rise), (x + SIZE, y + rise)]))
}
