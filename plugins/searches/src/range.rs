use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::rounded;

/// Where to look. Give either `log` or `linear`.
#[derive(Deserialize, JsonSchema)]
pub struct Range {
    /// The two ends, for points spaced in the logarithm.
    #[schemars(inner(range(min = 1e-300, max = 1e300)))]
    log: Option<[f64; 2]>,
    /// The two ends, for evenly spaced points.
    #[schemars(inner(range(min = -1e300, max = 1e300)))]
    linear: Option<[f64; 2]>,
    /// Whether to round to whole numbers, as a width needs.
    #[serde(default)]
    whole: bool,
}

impl Range {
    pub fn check(&self) -> Result<()> {
        match (self.log, self.linear) {
            (Some(ends), None) | (None, Some(ends)) => {
                if self.whole && ends.iter().any(|end| end.fract() != 0.0) {
                    return Err(Error::input("with `whole`, both ends must be whole numbers"));
                }
                Ok(())
            }
            _ => Err(Error::input("give exactly one of `log` and `linear`, such as log = [1e-4, 1]")),
        }
    }

    /// The value at a share of the way from the first end to the second.
    pub fn value(&self, share: f64) -> f64 {
        let between = |[a, b]: [f64; 2]| a * (1.0 - share) + b * share;
        let value = match self.log {
            Some(ends) => 10f64.powf(between(ends.map(f64::log10))),
            None => self.linear.map_or(f64::NAN, between),
        };
        // Grids have 12 digits too, so a search and a sweep share their stored points.
        if self.whole { value.round() } else { rounded(value, 12) }
    }
}
