use ddpipe_plugin::prelude::*;

const DEFAULT_FRACTION: f64 = 0.2;

#[derive(Deserialize, JsonSchema)]
pub struct Holdout {
    /// The test examples, in the form of `path`. Without it, some of `path` are set aside at random.
    pub test_path: Option<File>,
    /// The share to set aside for testing, if there is no `test_path`. By default 0.2.
    #[schemars(extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))]
    test_fraction: Option<f64>,
    /// Decides which examples are set aside.
    #[serde(default)]
    seed: u64,
}

impl Holdout {
    /// The training and the test examples. Of `total`, the first `own` came from `path`.
    pub fn divide(&self, own: usize, total: usize) -> Result<[Vec<u32>; 2]> {
        if self.test_path.is_some() {
            return match self.test_fraction {
                Some(_) => {
                    Err(Error::input("`test_path` is the test split, so remove `test_fraction`").at("test_fraction"))
                }
                None if own == 0 || own == total => {
                    Err(Error::input("one of `path` and `test_path` has no examples left"))
                }
                None => Ok([0..own, own..total].map(|range| range.map(|row| row as u32).collect())),
            };
        }
        let size = (self.test_fraction.unwrap_or(DEFAULT_FRACTION) * total as f64).round() as usize;
        set_aside(size, total, Random::new(self.seed, "holdout")).map_err(|error| error.at("test_fraction"))
    }
}

/// The examples that stay, and `size` random others. Both keep their order, for `shuffle = false`.
pub fn set_aside(size: usize, total: usize, random: Random) -> Result<[Vec<u32>; 2]> {
    if !(1..total).contains(&size) {
        let message = format!("setting aside {size} of {total} examples would leave a split empty");
        return Err(Error::input(message));
    }
    let mut aside = random.permutation(total);
    let mut parts = [aside.split_off(size), aside];
    parts.iter_mut().for_each(|part| part.sort_unstable());
    Ok(parts)
}
