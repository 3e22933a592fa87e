use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::{lowest, means};

use crate::coordinates;
use crate::results::{Search, Tried};

/// Searches several parameters for the lowest result, and gives the best point as one row, read as in `"$tuned.lambda"`.
///
/// It first moves all parameters through their ranges together, so equal ranges start it from the best single value.
/// Then it moves each alone while that helps, halves the step, and repeats. The minimum is a local one. A point at
/// which any seed diverged is never chosen, and ties go to the point tried first.
#[derive(Deserialize, JsonSchema)]
pub struct Minimise {
    #[serde(flatten)]
    search: Search,
    /// How many evenly spaced points to start with. Their spacing is the first step.
    #[serde(default = "default_first_points")]
    #[schemars(range(min = 2, max = 1000))]
    first_points: usize,
}

fn default_first_points() -> usize {
    7
}

impl Node for Minimise {
    const NAME: &str = "minimise";
    type Output = Answer;

    fn run(self, host: &dyn Host) -> Result<Answer> {
        let Self { search, first_points } = self;
        if search.search.is_empty() {
            return Err(Error::input("name at least one axis or variable").at("search"));
        }
        let first_points = first_points.min(search.points);
        search.run(
            host,
            |replay| coordinates::minimise(replay, search.search.len(), first_points),
            |tried| conclude(&search, &tried),
        )
    }
}

fn conclude(search: &Search, tried: &[Tried]) -> Result<Table> {
    let sound = tried.iter().filter(|point| point.score.is_finite());
    let best = lowest(sound, |point| point.score).ok_or_else(|| {
        let column = &search.column;
        Error::failure(format!("nothing to choose from: every point diverged or has no `{column}`"))
    })?;
    let mut result = means(&search.table, std::slice::from_ref(&best.rows));
    result.columns.retain(|column| !search.averages(column));
    result.columns.iter_mut().for_each(|column| column.key = false);

    let chosen = || search.search.iter().zip(&best.values);
    let settings: Vec<_> = chosen().map(|((name, _), value)| setting(name, *value)).collect();
    let mut note = format!("the best of {} points is {{ {} }}", tried.len(), settings.join(", "));
    for ((name, range), value) in chosen() {
        if [range.value(0.0), range.value(1.0)].contains(value) {
            note += &format!("; `{name}` is at an end of its range");
        }
    }
    result.notes.push(note);
    Ok(result)
}

/// As TOML.
fn setting(name: &str, value: f64) -> String {
    let bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let key = if bare { name.to_owned() } else { format!("{name:?}") };
    format!("{key} = {value:?}")
}
