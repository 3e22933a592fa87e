//! The plotted numbers, as a tidy table.

use ddpipe_plugin::prelude::*;

use super::heat::{Cell, Heat};
use super::{Chart, Point};
use crate::wording::letter;

impl Chart {
    pub fn numbers(&self) -> Table {
        let [mut panels, mut titles, mut names] = [const { Vec::new() }; 3];
        let (mut layers, mut points, mut zs) = (Vec::new(), Vec::new(), Vec::new());
        for (index, panel) in self.panels.iter().enumerate() {
            let mut label = |rows: usize, layer: usize, name: String| {
                panels.resize(rows, letter(index));
                titles.resize(rows, panel.title.clone());
                layers.resize(rows, layer as f64 + 1.0);
                names.resize(rows, name);
            };
            if let Some(heat @ Heat { centres: [xs, ys], .. }) = &panel.heat {
                for (&[column, row], &Cell { z, count, diverged }) in &heat.cells {
                    let (low, high) = (f64::NAN, f64::NAN);
                    points.push(Point { x: xs[column], y: ys[row], low, high, count, diverged });
                    zs.push(z);
                }
                label(points.len(), heat.layer, String::new());
            }
            for series in &panel.series {
                points.extend(series.all_points());
                zs.resize(points.len(), f64::NAN);
                label(points.len(), series.layer, series.name());
            }
        }
        let column = |pick: fn(&Point) -> f64| points.iter().map(pick).collect::<Vec<_>>();
        let state = |point: &Point| if point.diverged > 0 { status::DIVERGED } else { status::OK }.to_owned();
        let table = Table::default()
            .with_key("panel", panels)
            .with("title", titles)
            .with_key("layer", layers)
            .with_key("series", names)
            .with_key("x", column(|point| point.x))
            .with("y", column(|point| point.y));
        let has_heat = self.panels.iter().any(|panel| panel.heat.is_some());
        let table = if has_heat { table.with("z", zs) } else { table };
        table
            .with("low", column(|point| point.low))
            .with("high", column(|point| point.high))
            .with("seeds", column(|point| point.count as f64))
            .with("diverged", column(|point| point.diverged as f64))
            .with(status::COLUMN, points.iter().map(state).collect::<Vec<_>>())
    }
}
