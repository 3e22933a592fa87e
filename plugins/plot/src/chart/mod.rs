//! What a figure says: its series, their names and looks, and its titles. No geometry.

mod grouping;
mod heat;
mod layer;
mod looks;
mod naming;
mod notes;
mod numbers;
mod panel;
mod roles;
mod summary;
mod tag;

use ddpipe_plugin::prelude::*;
pub use heat::Heat;
pub use looks::{Colour, Look, Ramp};
pub use summary::{Failure, Point, Summary};

use self::panel::Draft;
use self::tag::{Tag, Tagger};
use crate::keys::{Band, Dash, Mark, Plot, Scale, Vertical, leaves};
use crate::wording::join;

const MOST_PANELS: usize = 100;
/// In the whole figure.
const MOST_SERIES: usize = 10_000;

pub struct Chart {
    pub heading: String,
    pub letters: bool,
    pub panels: Vec<Panel>,
    pub ramps: Vec<Ramp>,
}

pub struct Panel {
    pub title: String,
    pub x: AxisKeys,
    pub y: AxisKeys,
    /// The scale of its heat map's colours.
    pub z: AxisKeys,
    pub heat: Option<Heat>,
    /// The same for the panels of one `facet`.
    pub family: usize,
    pub verticals: Vec<Vertical>,
    pub series: Vec<Series>,
    /// Neighbours with the same number here, and like axes, have the same y range.
    pub shares_y: Option<usize>,
    /// What holds for one layer, if no title or legend says it.
    remarks: Vec<String>,
}

#[derive(Clone, Default)]
pub struct AxisKeys {
    pub label: String,
    pub scale: Scale,
    pub percent: bool,
    pub range: Option<[f64; 2]>,
}

pub struct Series {
    /// The part of its name that its colour stands for.
    pub hue: Tag,
    /// The part of its name that its dashes and markers stand for.
    pub variant: String,
    pub look: Look,
    pub summary: Summary,
    /// The index of its layer, and that layer's name.
    layer: usize,
    source: String,
    /// Its name without its formula, since a run diverges in all of them at once.
    subject: String,
    band: Band,
    /// What its runs are, such as "seeds".
    averaged: String,
    given_colour: Option<Colour>,
    given_dash: Option<Dash>,
}

impl Series {
    pub fn name(&self) -> String {
        join([&self.hue.text, &self.variant])
    }

    pub fn all_points(&self) -> impl Iterator<Item = &Point> + Clone {
        self.summary.points.iter().chain(self.summary.levels.iter().map(|level| &level.1))
    }

    pub fn is_histogram(&self) -> bool {
        matches!(self.look.mark, Mark::Steps | Mark::Bars)
    }
}

impl Chart {
    pub fn new(plot: &Plot, checking: bool) -> Result<Self> {
        let tagger = Tagger::new(plot);
        let drafts = leaves("panels", &plot.panels, &plot.panel, |keys| Draft::new(keys, &tagger, checking))?;
        within(drafts.iter().map(Draft::panel_count).sum(), MOST_PANELS, "panels")
            .map_err(|error| error.at("panels"))?;
        let common = naming::common(drafts.iter().flat_map(Draft::phrases));
        let mut panels = Vec::new();
        let mut series = 0;
        for (index, draft) in drafts.iter().enumerate() {
            for panel in draft.panels(index, &common) {
                series += panel.series.len();
                within(series, MOST_SERIES, "series").map_err(|error| error.at("series"))?;
                panels.push(panel);
            }
        }
        let ramps = looks::assign(&mut panels);
        let letters = plot.letters.unwrap_or(panels.len() > 1);
        Ok(Self { heading: plot.heading.clone().unwrap_or_else(|| join(common)), letters, panels, ramps })
    }
}

fn within(count: usize, limit: usize, things: &str) -> Result<()> {
    if count > limit {
        return Err(Error::input(format!("this makes {count} {things}, but a figure holds at most {limit}")));
    }
    Ok(())
}
