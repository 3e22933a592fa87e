//! What users type. The host has passed keys down, so only the innermost tables are read.

use ddpipe_plugin::keys::Names;
use ddpipe_plugin::prelude::*;

/// In points.
pub const INCH: f64 = 72.0;
pub const MILLIMETRES_PER_INCH: f64 = 25.4;

/// Draws tables as a figure in SVG, PDF or PNG, and writes the plotted numbers beside it.
///
/// A plot holds panels, and a panel holds layers. Keys pass down from plot to panel to layer, so
/// a simple figure needs only `table`, `x` and `y`. Seeds become a mean with a band. Any other
/// axis must be in `x`, `series`, `facet`, `over` or `at`.
#[derive(Deserialize, JsonSchema)]
pub struct Plot {
    /// The text above the whole figure. By default, what all its tables have in common; "" for none.
    pub heading: Option<String>,
    /// How many panels go in a row. By default up to three.
    #[schemars(range(min = 1, max = 16))]
    pub columns: Option<usize>,
    /// The figure's width, in inches or as in "89mm". Text keeps its size. By default 3.6 for one column and 7 for two.
    pub width: Option<Length>,
    /// The height of each panel's axes, in inches or as in "40mm". By default it follows their width.
    pub panel_height: Option<Length>,
    /// The files to write besides the SVG, such as `["pdf", "png"]`.
    #[serde(default)]
    pub formats: Vec<FileFormat>,
    /// A PNG's pixels per inch.
    #[serde(default = "default_dpi")]
    #[schemars(range(min = 20, max = 2400))]
    pub dpi: f64,
    /// Whether panels are lettered (a), (b) and so on. By default they are, if there are several.
    pub letters: Option<bool>,
    /// The panels, from left to right and then down. Without it, the plot is its own panel.
    #[schemars(extend("x-inherits" = true))]
    pub panels: Option<Vec<Panel>>,
    #[serde(flatten)]
    pub panel: Panel,
}

fn default_dpi() -> f64 {
    300.0
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Length {
    Inches(f64),
    WithUnit(String),
}

impl Length {
    /// It must lie between `least` and `most`.
    pub fn inches(&self, [least, most]: [f64; 2]) -> Result<f64> {
        let inches = match self {
            Self::Inches(inches) => *inches,
            Self::WithUnit(text) => {
                let read = |(unit, per_inch): (&str, f64)| {
                    Some(text.trim().strip_suffix(unit)?.trim().parse::<f64>().ok()? / per_inch)
                };
                let units =
                    [("in", 1.0), ("mm", MILLIMETRES_PER_INCH), ("cm", MILLIMETRES_PER_INCH / 10.0), ("pt", INCH)];
                units.into_iter().find_map(read).ok_or_else(|| {
                    Error::input(format!("expected a number and then in, mm, cm or pt, as in \"89mm\", not `{text}`"))
                })?
            }
        };
        if !(least..=most).contains(&inches) {
            let [low, high] = [least, most].map(|end| end * MILLIMETRES_PER_INCH);
            return Err(Error::input(format!(
                "expected {least} to {most} inches (\"{:.0}mm\" to \"{high:.0}mm\")",
                low.ceil()
            )));
        }
        Ok(inches)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    Svg,
    Pdf,
    Png,
}

impl FileFormat {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Svg => "svg",
            Self::Pdf => "pdf",
            Self::Png => "png",
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Panel {
    /// The text above a panel. By default, what sets its tables apart from other panels'; "" for none.
    pub title: Option<String>,
    /// A column, or several, whose values each get a panel. A layer without it is drawn in all of them.
    pub facet: Option<Names>,
    /// Whether neighbouring panels have the same y range. By default those of one `facet` do.
    pub share_y: Option<bool>,
    /// The text under the x axis. By default it is made from `x`: `1/lambda` shows as 1/λ.
    pub x_label: Option<String>,
    /// The text beside the y axis. By default it is made from `y`: `test_error` shows as Test error.
    pub y_label: Option<String>,
    /// The x axis's scale, by default linear. A zero on a log axis is drawn as a labelled level line.
    pub x_scale: Option<Scale>,
    /// The y axis's scale, by default linear.
    pub y_scale: Option<Scale>,
    /// How the x axis shows numbers: `percent` shows 0.2 as 20.
    pub x_format: Option<Format>,
    /// How the y axis shows numbers: `percent` shows 0.2 as 20.
    pub y_format: Option<Format>,
    /// The ends of the x axis, in the table's units. A triangle on the edge marks what lies beyond.
    pub x_range: Option<[f64; 2]>,
    /// The ends of the y axis, in the table's units: `[0, 0.2]` for 0% to 20%.
    pub y_range: Option<[f64; 2]>,
    /// The text beside a heat map's colour bar. By default it is made from `z`.
    pub z_label: Option<String>,
    /// The colour bar's scale, by default linear.
    pub z_scale: Option<Scale>,
    /// How the colour bar shows numbers: `percent` shows 0.2 as 20.
    pub z_format: Option<Format>,
    /// The ends of the colour bar, in the table's units. Values beyond them take the ends' colours.
    pub z_range: Option<[f64; 2]>,
    /// Vertical reference lines, such as `[{ x = 1, label = "N = n" }]`.
    #[schemars(length(max = 100))]
    pub verticals: Option<Vec<Vertical>>,
    /// What is drawn in a panel, from back to front. Without it, the panel is its own layer.
    #[schemars(extend("x-inherits" = true))]
    pub layers: Option<Vec<Layer>>,
    #[serde(flatten)]
    pub layer: Layer,
}

#[derive(Deserialize, JsonSchema)]
pub struct Layer {
    /// The table to draw.
    pub table: Option<Table>,
    /// Other points at which to read the table, such as `{ lambda = 0 }`.
    #[expect(dead_code, reason = "the host applies it")]
    pub at: Option<At>,
    /// A formula over columns, such as `1/lambda`. Where it is infinite, a labelled level line is drawn.
    pub x: Option<String>,
    /// A formula over columns, or a list of them with a series for each.
    pub y: Option<Names>,
    /// A formula over columns, which makes the layer a heat map with a cell for each `x` and `y`.
    pub z: Option<String>,
    /// A column whose values each get a colour. Of several columns, the last sets the dashes.
    pub series: Option<Names>,
    /// Columns to average over, besides `seed`.
    pub over: Option<Names>,
    /// The spread shown around a mean. By default, one standard deviation either way.
    pub band: Option<Band>,
    /// How values are drawn. By default a line, with points if there are few. `steps` and `bars`
    /// take `x` as the bins' centres. `level` is a horizontal line, and needs no `x`.
    pub mark: Option<Mark>,
    /// The layer's name in the legend. Layers with the same label share a colour and an entry.
    pub label: Option<String>,
    /// One colour for the whole layer: blue, red, green, purple, orange, sky, black, yellow, grey or `#rrggbb`.
    pub colour: Option<String>,
    /// One pattern for all the layer's lines.
    pub dash: Option<Dash>,
    /// Draws points as large rings, to pick out places on a curve, such as those that `descents` finds.
    pub rings: Option<bool>,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Vertical {
    /// Where the line crosses the x axis.
    pub x: f64,
    /// The text beside the line.
    pub label: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    #[default]
    Linear,
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Plain,
    Percent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Band {
    #[default]
    Deviation,
    StandardError,
    Range,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Line,
    Points,
    LinePoints,
    Steps,
    Bars,
    Level,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dash {
    Solid,
    Dashed,
    Dotted,
    #[serde(rename = "dash_dot")]
    Alternating,
}

pub fn listed(names: &Option<Names>) -> &[String] {
    names.as_ref().map_or(&[], |names| &names.0)
}

/// Applies `read` to each item of the list under `key`, or to `own` if there is no such list.
pub fn leaves<'a, T, U>(
    key: &str,
    list: &'a Option<Vec<T>>,
    own: &'a T,
    mut read: impl FnMut(&'a T) -> Result<U>,
) -> Result<Vec<U>> {
    match list {
        None => Ok(vec![read(own)?]),
        Some(list) if list.is_empty() => Err(Error::input(format!("`{key}` is empty")).at(key)),
        Some(list) => {
            list.iter().enumerate().map(|(i, item)| read(item).map_err(|error| error.at(i).at(key))).collect()
        }
    }
}
