//! The plotted numbers, as a tidy table.

use ddpipe_plugin::prelude::*;

use super::{Chart, Point};
use crate::wording::letter;

impl Chart {
    pub fn numbers(&self) -> Table {
        let [mut panels, mut titles, mut names] = [const { Vec::new() }; 3];
        let (mut layers, mut points) = (Vec::new(), Vec::new());
        for (index, panel) in self.panels.iter().enumerate() {
            for series in &panel.series {
                points.extend(series.all_points());
                panels.resize(points.len(), letter(index));
                titles.resize(points.len(), panel.title.clone());
                layers.resize(points.len(), series.layer as f64 + 1.0);
                names.resize(points.len(), series.name());
            }
        }
        let column = |pick: fn(&Point) -> f64| points.iter().map(pick).collect::<Vec<_>>();
        let state = |point: &Point| {
            if point.diverged > 0 { status::DIVERGED } else { status::OK }.to_owned()
        };
        Table::default()
            .with_key("panel", panels)
            .with("title", titles)
            .with_key("layer", layers)
            .with_key("series", names)
            .with_key("x", column(|point| point.x))
            .with("y", column(|point| point.y))
            .with("low", column(|point| point.low))
            .with("high", column(|point| point.high))
            .with("seeds", column(|point| point.count as f64))
            .with("diverged", column(|point| point.diverged as f64))
            .with(status::COLUMN, points.iter().map(state).collect::<Vec<_>>())
    }
}
