//! Lays a chart out as a page of shapes.

mod axis;
mod captions;
mod flags;
mod frame;
mod grid;
mod heat;
mod ink;
mod legend;
mod marks;
mod panel;
mod shape;
mod svg;
#[cfg(test)]
mod tests;
mod text;
mod thin;
mod ticks;

pub use grid::Grid;

use self::axis::Axis;
use self::frame::Frame;
use self::grid::BORDER;
use self::heat::Bar;
use self::panel::Drawing;
use self::svg::Page;
use crate::chart::{Chart, Panel};

/// The shares by which a y axis may grow to make room for a legend.
const HEADROOMS: [f64; 3] = [0.1, 0.2, 0.35];

pub fn page(chart: &Chart, grid: &Grid) -> Page {
    let mut page = Page { width: grid.width, height: BORDER, shapes: Vec::new() };
    page.add_heading(&chart.heading);

    let ys = y_axes(&chart.panels);
    let numbers: Vec<f64> = ys.iter().map(|y| frame::beside(y, grid.height)).collect();
    let bars: Vec<_> = chart.panels.iter().map(|panel| Bar::new(panel, &chart.panels, grid.height)).collect();
    let bar_widths: Vec<f64> = bars.iter().map(|bar| bar.as_ref().map_or(0.0, Bar::width)).collect();
    let (rects, words, bottom) = grid.arrange(&chart.panels, &numbers, &bar_widths, page.height);
    page.shapes.extend(words);
    page.height = bottom;
    let draw = |(index, panel)| {
        let frame = Frame { rect: rects[index], x: Axis::horizontal(panel), y: ys[index] };
        Drawing::new(panel, frame, &chart.ramps, Option::as_ref(&bars[index]))
    };
    let mut drawings: Vec<Drawing> = chart.panels.iter().enumerate().map(draw).collect();

    add_legends(chart, &mut drawings, &mut page);
    chart.ramps.iter().for_each(|ramp| page.add_colour_bar(ramp));

    chart.notes().iter().for_each(|note| page.add_note(note));
    if drawings.iter().any(|drawing| drawing.has_triangles) {
        page.add_note("A triangle at an edge points to values beyond it.");
    }
    page.height += BORDER;
    for Drawing { shapes, legend, .. } in drawings {
        page.shapes.extend(shapes.into_iter().chain(legend.into_iter().flatten()));
    }
    page
}

/// Shows each different legend once: in a panel that has it, or else under them all.
fn add_legends(chart: &Chart, drawings: &mut [Drawing], page: &mut Page) {
    let mut outside = Vec::new();
    for index in 0..drawings.len() {
        let entries = &drawings[index].entries;
        let owners: Vec<usize> = (0..drawings.len()).filter(|&other| drawings[other].entries == *entries).collect();
        if owners[0] != index || entries.is_empty() || owners.iter().any(|&owner| drawings[owner].take_legend()) {
            continue;
        }
        match with_headroom(chart, index, &drawings[index]) {
            Some(roomier) => drawings[index] = roomier,
            None => outside.push(owners),
        }
    }
    let entries = drawings.iter().flat_map(|drawing| &drawing.entries);
    if !outside.is_empty()
        && let Some(entries) = legend::combined(entries)
    {
        drawings.iter_mut().for_each(|drawing| drawing.legend = None);
        return page.add_legend(&entries, "");
    }
    for owners in outside {
        page.add_legend(&drawings[owners[0]].entries, &chart.scope(&owners));
    }
}

fn y_axes(panels: &[Panel]) -> Vec<Axis> {
    let kind = |panel: &Panel| (panel.shares_y, panel.y.scale, panel.y.percent, panel.y.range);
    let families = panels.chunk_by(|a, b| a.shares_y.is_some() && kind(a) == kind(b));
    families.flat_map(|family| vec![Axis::vertical(&family[0].y, family.iter()); family.len()]).collect()
}

/// The panel with its legend over its data, if its y axis is free to grow that far.
fn with_headroom(chart: &Chart, index: usize, drawing: &Drawing) -> Option<Drawing> {
    let (panel, frame) = (&chart.panels[index], drawing.frame);
    let beside = |y: &Axis| frame::beside(y, frame.rect.height());
    let is_free = panel.y.range.is_none() && panel.shares_y.is_none() && panel.heat.is_none();
    let axes = HEADROOMS.into_iter().map(|share| frame.y.raised(share));
    axes.filter(|y| is_free && beside(y) <= beside(&frame.y) + 2.0).find_map(|y| {
        let mut roomier = Drawing::new(panel, Frame { y, ..frame }, &chart.ramps, None);
        (roomier.entries == drawing.entries && roomier.take_legend()).then_some(roomier)
    })
}
