use ddpipe_plugin::prelude::*;

use crate::bends;
use crate::results::Search;

/// Samples a curve along one parameter, adding points where it bends, and gives `table`'s rows at all of them.
///
/// It starts with a few even points, and then halves the intervals beside the sharpest bends. It can't find a dip that
/// no first point touches. Noise bends a curve too, so average over seeds with `over`.
#[derive(Deserialize, JsonSchema)]
pub struct Refine {
    #[serde(flatten)]
    search: Search,
    /// How many evenly spaced points to start with.
    #[serde(default = "default_first_points")]
    #[schemars(range(min = 2, max = 1000))]
    first_points: usize,
    /// How many points to add at a time. More fill a GPU better, and fewer are placed better.
    #[serde(default = "default_per_round")]
    #[schemars(range(min = 1))]
    per_round: usize,
}

fn default_first_points() -> usize {
    8
}

fn default_per_round() -> usize {
    4
}

impl Node for Refine {
    const NAME: &str = "refine";
    type Output = Answer;

    fn run(self, host: &dyn Host) -> Result<Answer> {
        let Self { search, first_points, per_round } = self;
        if search.search.len() != 1 {
            return Err(Error::input("name exactly one axis or variable").at("search"));
        }
        search.run(
            host,
            |replay| bends::refine(replay, first_points.min(search.points), per_round),
            |mut tried| {
                tried.sort_by(|a, b| a.values[0].total_cmp(&b.values[0]));
                Ok(search.table.take(&Vec::from_iter(tried.into_iter().flat_map(|point| point.rows))))
            },
        )
    }
}
