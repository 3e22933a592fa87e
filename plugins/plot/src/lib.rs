//! The `plot` node. [`chart`] decides what a figure says, and [`draw`] where everything goes.

mod chart;
mod convert;
mod draw;
mod font;
mod keys;
#[cfg(test)]
mod tests;
mod wording;

use ddpipe_plugin::prelude::*;

use crate::chart::Chart;
use crate::convert::convert;
use crate::draw::Grid;
use crate::keys::{FileFormat, Plot};
use crate::wording::distinct;

impl Node for Plot {
    const NAME: &str = "plot";
    const GATHERS_ALL: bool = true;
    type Output = Figure;

    fn run(self, host: &dyn Host) -> Result<Figure> {
        let chart = Chart::new(&self, host.checking())?;
        let grid = Grid::new(&self, &chart)?;
        let svg = (!host.checking()).then(|| draw::page(&chart, &grid).to_svg()).transpose()?;
        let file = |format: FileFormat| {
            let contents = svg.as_ref().map(|svg| convert(svg, format, self.dpi)).transpose()?;
            let array =
                contents.map_or(Array::outline(Dtype::U8, [0]), |bytes| Array::new(host, [bytes.len()], &bytes));
            Ok((format.extension().to_owned(), array))
        };
        let formats = distinct([FileFormat::Svg].into_iter().chain(self.formats.iter().copied()));
        let files = formats.into_iter().map(file).collect::<Result<_>>()?;
        Ok(Figure { files, numbers: chart.numbers() })
    }
}

ddpipe_plugin::bundled_plugin!(node Plot);
