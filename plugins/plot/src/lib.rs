//! The `plot` node. [`chart`] decides what a figure says, and [`draw`] where everything goes.

mod chart;
mod draw;
mod keys;
#[cfg(test)]
mod tests;
mod wording;

use ddpipe_plugin::prelude::*;

use crate::chart::Chart;
use crate::draw::Grid;
use crate::keys::Plot;

impl Node for Plot {
    const NAME: &str = "plot";
    const GATHERS_ALL: bool = true;
    type Output = Figure;

    fn run(self, host: &dyn Host) -> Result<Figure> {
        let chart = Chart::new(&self, host.checking())?;
        let grid = Grid::new(&self, &chart)?;
        let file = if host.checking() {
            Array::outline(Dtype::U8, [0])
        } else {
            let svg = draw::page(&chart, &grid).to_svg()?;
            Array::new(host, [svg.len()], svg.as_bytes())
        };
        Ok(Figure { files: vec![("svg".to_owned(), file)], numbers: chart.numbers() })
    }
}

ddpipe_plugin::bundled_plugin!(node Plot);
