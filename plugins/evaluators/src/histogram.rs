use ddpipe_plugin::prelude::*;

use crate::snapshots::moment_at;

/// Counts the entries of parameters or gradients, at one step of training, in bins of equal width.
///
/// Gives `value` (the bin's centre), `count`, and `density`: the share of all entries, per unit of value.
#[derive(Deserialize, JsonSchema)]
pub struct Histogram {
    /// Such as "train.gradients" or "train.parameters".
    snapshots: Snapshots,
    /// The arrays to pool, by name, with `*` as a wildcard.
    #[serde(default)]
    parameters: Patterns,
    /// How many steps had been taken: 0, or a step at which the training was evaluated.
    #[serde(default)]
    step: u64,
    /// How many bins.
    #[serde(default = "default_bins")]
    #[schemars(range(min = 1, max = 100_000))]
    bins: usize,
    /// The outer edges; entries beyond them are in no bin. By default, the lowest and highest entries.
    #[schemars(length(equal = 2))]
    range: Option<Vec<f64>>,
    /// Other points at which to read `snapshots`.
    #[serde(default)]
    pub at: At,
}

fn default_bins() -> usize {
    50
}

impl Histogram {
    fn arrays(&self, host: &dyn Host) -> Result<Vec<&Array>> {
        let Some(moment) = moment_at(&self.snapshots, Some(self.step), host)? else { return Ok(Vec::new()) };
        let names: Vec<&str> = moment.arrays.iter().map(|(name, _)| name.as_str()).collect();
        let chosen = self.parameters.select(&names).map_err(|error| error.at("parameters"))?;
        Ok(moment.arrays.iter().filter(|(name, _)| chosen.contains(&name.as_str())).map(|(_, array)| array).collect())
    }

    fn stated_range(&self) -> Result<Option<(f64, f64)>> {
        match self.range.as_deref() {
            None => Ok(None),
            Some(&[low, high]) if low < high && (high - low).is_finite() => Ok(Some((low, high))),
            Some(_) => Err(Error::input("expected a lower edge, then a higher one").at("range")),
        }
    }
}

fn extent(entries: &[f64]) -> (f64, f64) {
    let (low, high) = entries.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    let margin = if low < high { 0.0 } else { 0.5 * low.abs().max(1.0) };
    (low - margin, high + margin)
}

impl Node for Histogram {
    const NAME: &str = "histogram";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        let (arrays, range) = (self.arrays(host)?, self.stated_range()?);
        let about = self.snapshots.about.clone();
        if host.checking() {
            return Ok(Table { about, ..Table::outline(&["value"], &["count", "density"]) });
        }
        let mut entries = Vec::new();
        for array in arrays {
            entries.extend(array.to_f64(host)?);
        }
        if entries.is_empty() || entries.iter().any(|x| !x.is_finite()) {
            return Err(Error::input(format!("the training had diverged by step {}", self.step)).at("step"));
        }
        let (low, high) = range.unwrap_or_else(|| extent(&entries));
        let width = (high - low) / self.bins as f64;
        let mut counts = vec![0.0; self.bins];
        for x in entries.iter().filter(|&x| (low..=high).contains(x)) {
            counts[(((x - low) / width) as usize).min(self.bins - 1)] += 1.0;
        }
        let centres: Vec<f64> = (0..self.bins).map(|bin| low + (bin as f64 + 0.5) * width).collect();
        let densities: Vec<f64> = counts.iter().map(|count| count / (entries.len() as f64 * width)).collect();
        let table = Table { about, ..Table::default() };
        Ok(table.with_key("value", centres).with("count", counts).with("density", densities))
    }
}
