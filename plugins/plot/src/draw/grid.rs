//! The figure's size, and the room that each panel's words take around its axes.

use ddpipe_plugin::{Error, Result};

use super::frame::{BELOW, OVERHANG};
use super::shape::{Rect, Shape};
use super::text::{self, Align, LABEL, LEADING, Text};
use crate::chart::{Chart, Panel};
use crate::keys::{INCH, Length, Plot};
use crate::wording::letter;

/// The least width of a panel with its labels, in inches.
const NARROWEST: f64 = 1.6;
/// What a colour bar adds to that.
const BAR: f64 = 0.6;
/// The blank border of the page.
pub const BORDER: f64 = 4.0;
const LINE: f64 = LABEL * LEADING;
/// From a title to the axes under it, which leaves room for marks on their top edge.
const UNDER_TITLE: f64 = 6.0;
const BETWEEN_ROWS: f64 = 8.0;
const BETWEEN_COLUMNS: f64 = 5.0;

pub struct Grid {
    pub width: f64,
    /// The height of each panel's axes.
    pub height: f64,
    columns: usize,
    letters: bool,
}

impl Grid {
    pub fn new(plot: &Plot, chart: &Chart) -> Result<Self> {
        let panels = chart.panels.len();
        let usual = match panels {
            4 => 2,
            ..=12 => 3,
            _ => 4,
        };
        let inches = |length: &Option<Length>, limits, key: &str| {
            length.as_ref().map(|length| length.inches(limits).map_err(|error| error.at(key))).transpose()
        };
        let width = inches(&plot.width, [2.0, 40.0], "width")?;
        let height = inches(&plot.panel_height, [0.8, 20.0], "panel_height")?;
        let has_bar = chart.panels.iter().any(|panel| panel.heat.is_some());
        let narrowest = NARROWEST + if has_bar { BAR } else { 0.0 };
        let fitting = width.map_or(usual, |width| (width / narrowest) as usize);
        let columns = plot.columns.unwrap_or(usual.min(fitting)).clamp(1, panels);
        let width = width.unwrap_or(if columns == 1 { 3.6 } else { ((narrowest + 0.8) * columns as f64).max(7.0) });
        if width < narrowest * columns as f64 {
            let message =
                format!("{columns} columns of panels need a width of {:.1} inches", narrowest * columns as f64);
            return Err(Error::input(message).at("width"));
        }
        let height = height.unwrap_or((0.62 * width / columns as f64).clamp(1.2, 4.0));
        Ok(Self { width: width * INCH, height: height * INCH, columns, letters: chart.letters })
    }

    /// Sets the panels in rows from `top` down, where `numbers` is the room that each one's y axis
    /// needs, and `bars` the room for its colour bar. Returns their axes, their titles and labels, and where they end.
    pub fn arrange(
        &self,
        panels: &[Panel],
        numbers: &[f64],
        bars: &[f64],
        mut top: f64,
    ) -> (Vec<Rect>, Vec<Shape>, f64) {
        let y_labels: Vec<_> =
            panels.iter().map(|panel| text::wrap(&panel.y.label, LABEL, self.height + 2.0 * UNDER_TITLE, 2)).collect();
        let margin_of = |index: usize| y_labels[index].len() as f64 * LINE + numbers[index];
        let widest = |of: &dyn Fn(usize) -> f64| -> Vec<f64> {
            let down = |column| (column..panels.len()).step_by(self.columns).map(of).fold(0.0, f64::max);
            (0..self.columns).map(down).collect()
        };
        let (margins, afters) = (widest(&margin_of), widest(&|index| bars[index].max(OVERHANG)));
        let spare = self.width
            - 2.0 * BORDER
            - margins.iter().chain(&afters).sum::<f64>()
            - (self.columns - 1) as f64 * BETWEEN_COLUMNS;
        let width = (spare / self.columns as f64).max(4.0 * LABEL);

        let (mut rects, mut texts) = (Vec::new(), Vec::new());
        for row in panels.chunks(self.columns) {
            let indent = if self.letters { (1.4 + 0.6 * letter(panels.len() - 1).len() as f64) * LABEL } else { 0.0 };
            let titles: Vec<_> =
                row.iter().map(|panel| text::wrap(&panel.title, LABEL, width + OVERHANG - indent, 4)).collect();
            let x_labels: Vec<_> =
                row.iter().map(|panel| text::wrap(&panel.x.label, LABEL, width + OVERHANG, 3)).collect();
            let tallest = |blocks: &[Vec<String>]| blocks.iter().map(Vec::len).max().unwrap_or(0);
            let axes_top = top + tallest(&titles).max(self.letters.into()) as f64 * LINE + UNDER_TITLE;
            let mut left = BORDER;
            for ((title, x_label), margin) in titles.iter().zip(&x_labels).zip(&margins) {
                let index = rects.len();
                let rect = Rect::new((left + margin, axes_top), width, self.height);
                let top = axes_top - UNDER_TITLE - title.len().max(1) as f64 * LINE;
                if self.letters {
                    let letter =
                        Text::new(format!("({})", letter(index)), (rect.left, top + LINE / 2.0), LABEL, Align::Start);
                    texts.push(Text { bold: true, ..letter });
                }
                texts.extend(Text::block(title, (rect.left + indent, top), LABEL, Align::Start));
                texts.extend(Text::block(
                    x_label,
                    (rect.left + width / 2.0, rect.bottom + BELOW),
                    LABEL,
                    Align::Middle,
                ));
                texts.extend(Text::block(
                    &y_labels[index],
                    (left, axes_top + self.height / 2.0),
                    LABEL,
                    Align::Upwards,
                ));
                rects.push(rect);
                left = rect.right + afters[index % self.columns] + BETWEEN_COLUMNS;
            }
            top = axes_top + self.height + BELOW + tallest(&x_labels) as f64 * LINE + BETWEEN_ROWS;
        }
        (rects, texts.into_iter().map(Shape::Text).collect(), top - BETWEEN_ROWS / 2.0)
    }
}
