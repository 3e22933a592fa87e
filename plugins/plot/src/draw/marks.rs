//! The shapes that show a series.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};

use super::axis::bin_edges;
use super::frame::Frame;
use super::shape::{Pen, Rect, Shape, Spot, polygon};
use super::thin;
use crate::chart::{Colour, Look, Point, Series, Summary};
use crate::keys::{Dash, Mark, Scale};

const BAND_OPACITY: f64 = 0.18;
const LEVEL_BAND_OPACITY: f64 = 0.08;
pub const BAR_OPACITY: f64 = 0.45;
/// The opacity of a mean from which diverged runs are missing.
const FAINT: f64 = 0.4;
const RADIUS: f64 = 2.1;
/// With more points than this, those that would mostly cover one another are left out.
const DENSE: usize = 1000;
pub const LINE_WIDTH: f64 = 1.3;
pub const LEVEL_WIDTH: f64 = 0.9;

/// A panel's shapes, from back to front. Markers may overlap the frame, and the rest is clipped.
#[derive(Default)]
pub struct Strata {
    pub level_bands: Vec<Shape>,
    pub bands: Vec<Shape>,
    pub lines: Vec<Shape>,
    pub markers: Vec<Shape>,
}

pub struct Painter<'a> {
    pub frame: &'a Frame,
    pub series: &'a Series,
    /// Its place among the panel's series.
    pub index: usize,
    pub line_width: f64,
    /// The width of the finest detail that is kept.
    pub grain: f64,
}

impl Painter<'_> {
    pub fn paint(&self, strata: &mut Strata) {
        let Series { look, summary: Summary { points, levels, runs, .. }, .. } = self.series;
        levels.iter().for_each(|level| self.level(&level.1, strata));
        if self.series.is_histogram() {
            return self.histogram(strata);
        }
        // A line breaks only where every run has diverged, or where a log axis has no place for it.
        let is_log = self.frame.x.scale == Scale::Log;
        for stretch in points.split(|point| point.count == 0 && point.diverged >= *runs || is_log && point.x < 0.0) {
            let stretch: Vec<Point> = stretch.iter().copied().filter(|point| point.count > 0).collect();
            let stands_alone = look.mark == Mark::Points || stretch.len() == 1;
            if stands_alone {
                self.error_bars(&stretch, strata);
            } else {
                self.line(&stretch, strata);
                self.band(&stretch, strata);
            }
            if stands_alone || look.mark == Mark::LinePoints {
                let mut is_new = thin::sieve(self.grain_of_points(stretch.len()));
                let spots = stretch.iter().map(|point| (self.frame.spot(point.x, point.y), point.diverged > 0));
                let shown = spots.filter(|&(spot, _)| self.frame.shows(spot) && is_new(spot));
                strata.markers.extend(shown.flat_map(|(spot, hollow)| marker(look, spot, hollow)));
            }
        }
    }

    fn grain_of_points(&self, count: usize) -> f64 {
        if count > DENSE { self.grain.max(RADIUS) } else { self.grain }
    }

    fn pen(&self, whole: bool) -> Pen {
        let Look { colour, dash, .. } = self.series.look;
        // Dashed lines that coincide show through each other's gaps.
        let phase = self.index as f64 * 2.3;
        Pen { colour, dash, phase, opacity: if whole { 1.0 } else { FAINT }, width: self.line_width }
    }

    fn line(&self, points: &[Point], strata: &mut Strata) {
        let is_whole = |index: &usize| points[index - 1].diverged + points[*index].diverged == 0;
        let segments: Vec<usize> = (1..points.len()).collect();
        for run in segments.chunk_by(|a, b| is_whole(a) == is_whole(b)) {
            let spots: Vec<Spot> =
                points[run[0] - 1..=run[run.len() - 1]].iter().map(|point| self.frame.spot(point.x, point.y)).collect();
            strata.lines.push(self.pen(is_whole(&run[0])).line(thin::line(&spots, self.grain)));
        }
    }

    fn band(&self, points: &[Point], strata: &mut Strata) {
        for run in points.split(|point| point.low.is_nan()).filter(|run| run.len() > 1) {
            let edge = |pick: fn(&Point) -> f64, outer| {
                let spots: Vec<Spot> = run.iter().map(|point| self.frame.spot(point.x, pick(point))).collect();
                thin::edge(&spots, self.grain, outer)
            };
            let mut outline = edge(|point| point.high, f64::min);
            outline.extend(edge(|point| point.low, f64::max).into_iter().rev());
            strata.bands.push(Shape::Area(outline, self.series.look.colour, BAND_OPACITY));
        }
    }

    /// Where points are too dense to have a bar each, neighbours share one that spans them all.
    fn error_bars(&self, points: &[Point], strata: &mut Strata) {
        const CAP: f64 = 1.6;
        let (frame, grain) = (self.frame, self.grain_of_points(points.len()));
        let column = |point: &Point| (frame.across(point.x) / grain).floor();
        let mut spread: Vec<&Point> = points.iter().filter(|point| !point.low.is_nan()).collect();
        spread.retain(|point| frame.shows((frame.across(point.x), frame.rect.top)));
        spread.sort_by(|a, b| a.x.total_cmp(&b.x));
        for run in spread.chunk_by(|a, b| points.len() > DENSE && column(a) == column(b)) {
            let x = frame.across(run[0].x);
            let low = frame.up(run.iter().map(|point| point.low).fold(f64::MAX, f64::min));
            let high = frame.up(run.iter().map(|point| point.high).fold(f64::MIN, f64::max));
            let outline = [(x - CAP, low), (x + CAP, low), (x, low), (x, high), (x - CAP, high), (x + CAP, high)];
            strata.lines.push(Pen::new(self.series.look.colour, 0.7).line(outline));
        }
    }

    fn level(&self, point: &Point, strata: &mut Strata) {
        if point.count == 0 {
            return;
        }
        let (rect, y, look) = (self.frame.rect, self.frame.up(point.y), &self.series.look);
        let pen = Pen { dash: level_dash(look), width: LEVEL_WIDTH, ..self.pen(point.diverged == 0) };
        strata.lines.push(pen.line([(rect.left, y), (rect.right, y)]));
        if !point.low.is_nan() {
            let band = Rect { top: self.frame.up(point.high), bottom: self.frame.up(point.low), ..rect };
            strata.level_bands.push(Shape::Area(band.corners(), look.colour, LEVEL_BAND_OPACITY));
        }
    }

    fn histogram(&self, strata: &mut Strata) {
        let Series { look, summary: Summary { points, .. }, .. } = self.series;
        let edges = bin_edges(self.series, self.frame.x.scale);
        let sides = points
            .iter()
            .zip(edges.windows(2))
            .flat_map(|(point, bin)| [bin[0], bin[1]].map(|x| Point { x, ..*point }));
        let sides: Vec<Point> = sides.collect();
        for run in sides.split(|point| point.count == 0 || point.x.is_nan()).filter(|run| !run.is_empty()) {
            let base = |point: &Point| Point { y: 0.0, ..*point };
            let outline = [&[base(&run[0])], run, &[base(&run[run.len() - 1])]].concat();
            if look.mark == Mark::Steps {
                self.line(&outline, strata);
                self.band(run, strata);
            } else {
                let spots: Vec<Spot> = outline.iter().map(|point| self.frame.spot(point.x, point.y)).collect();
                strata.bands.push(Shape::Area(thin::line(&spots, self.grain), look.colour, BAR_OPACITY));
                Self { line_width: 0.6, ..*self }.line(&outline, strata);
            }
        }
        if look.mark == Mark::Bars {
            self.error_bars(points, strata);
        }
    }
}

/// A level that belongs to a line has other dashes than that line.
pub fn level_dash(look: &Look) -> Dash {
    match look.dash {
        dash if look.mark == Mark::Level => dash,
        Dash::Solid => Dash::Dashed,
        _ => Dash::Dotted,
    }
}

pub fn marker(look: &Look, spot: Spot, hollow: bool) -> Vec<Shape> {
    if look.is_ring {
        let ring = polygon(spot, 2.2 * RADIUS, 40, 0.0);
        return vec![Pen::new(look.colour, 1.1).line([&ring[..], &ring[..2]].concat())];
    }
    let solid = |radius: f64, colour: Colour| match look.marker % 4 {
        0 => Shape::Dot(spot, radius, colour),
        1 => Shape::Area(polygon(spot, 1.3 * radius, 4, FRAC_PI_4), colour, 1.0),
        2 => Shape::Area(polygon(spot, 1.35 * radius, 4, 0.0), colour, 1.0),
        _ => Shape::Area(polygon(spot, 1.25 * radius, 5, -FRAC_PI_2), colour, 1.0),
    };
    [solid(RADIUS, look.colour)].into_iter().chain(hollow.then(|| solid(0.62 * RADIUS, Colour::WHITE))).collect()
}
