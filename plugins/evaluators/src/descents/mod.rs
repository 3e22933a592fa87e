mod curve;
mod verdict;

use std::collections::HashSet;

use ddpipe_plugin::formula::Formula;
use ddpipe_plugin::keys::Names;
use ddpipe_plugin::prelude::*;

use self::curve::Curve;
use self::verdict::{FEWEST_SEEDS, Report};

/// Pairs of points times seeds, which is the work in one curve.
const MOST_COMPARISONS: usize = 5_000_000_000;

/// Counts the descents that repeated seeds support, finds the minima and peaks, and prints a verdict.
///
/// Gives a row for each `turn` ("minimum", "peak", or "lowest" where no rise is seen to follow), with the columns
/// that `x` reads, the mean of `y`, `descents`, `seeds` and `verdict`. A plot marks them with a layer of
/// `mark = "points"`. A point at which any seed diverged or is missing is left out.
#[derive(Deserialize, JsonSchema)]
pub struct Descents {
    /// Results with a `seed` column.
    table: Table,
    /// The axes to gather: `seed` and those that `x` reads, as in `["lambda", "seed"]`.
    #[serde(default)]
    pub over: Over,
    /// A formula over columns that grows along the curve, such as `1/lambda` or `width`.
    x: String,
    /// The column that descends.
    #[serde(default = "default_y")]
    y: String,
    /// Columns whose values each have a curve of their own.
    #[serde(default)]
    series: Names,
    /// Tests only for a fall, a rise, a fall and so on between these values of the column that `x` reads. That needs
    /// far fewer seeds, but holds only if they were chosen before seeing these results.
    #[schemars(length(min = 2, max = 1000))]
    points: Option<Vec<f64>>,
    /// The greatest chance of claiming more descents than there are.
    #[serde(default = "default_significance")]
    #[schemars(range(min = 1e-6, max = 0.25))]
    significance: f64,
    /// Other points at which to read `table`.
    #[serde(default)]
    pub at: At,
}

fn default_y() -> String {
    "test_error".to_owned()
}

fn default_significance() -> f64 {
    0.05
}

/// The table's rows, as the keys read them.
struct Rows<'a> {
    along: Vec<&'a Column>,
    series: Vec<&'a Column>,
    xs: Vec<f64>,
    ys: &'a [f64],
    seeds: Vec<usize>,
}

impl Descents {
    fn rows(&self) -> Result<Rows<'_>> {
        let table = &self.table;
        let columns = |names: &[String], key: &str| -> Result<Vec<&Column>> {
            let hinted =
                |error: Error| Error::input(format!("{error} (an axis is a column only if `over` lists it)")).at(key);
            names.iter().map(|name| table.column(name).map_err(hinted)).collect()
        };
        let x = Formula::parse(&self.x).map_err(|error| error.at("x"))?;
        let (along, series) = (columns(x.names(), "x")?, columns(&self.series.0, "series")?);
        let read = [x.names(), &self.series.0, std::slice::from_ref(&self.y)].concat();
        let mut seen = HashSet::from([axes::SEED]);
        if let Some(name) = read.iter().find(|name| !seen.insert(name)) {
            return Err(Error::input(format!(
                "`{name}` has two roles; `x`, `y`, `series` and the seeds each need their own columns"
            )));
        }
        if along.is_empty() {
            return Err(Error::input("this reads no column, so there is no curve").at("x"));
        }
        if self.points.is_some() && along.len() > 1 {
            return Err(Error::input("`points` needs an `x` that reads one column").at("points"));
        }
        Ok(Rows {
            along,
            series,
            xs: x.over_rows(table).map_err(|error| error.at("x"))?,
            ys: table.numbers(&self.y).map_err(|error| error.at("y"))?,
            seeds: table.group_indices(&Vec::from_iter(table.column(axes::SEED))),
        })
    }

    /// Sorts one curve's rows, and cuts them into points that each have their seeds in order.
    fn points<'a>(&self, rows: &Rows, curve: &'a mut [usize]) -> Result<Vec<&'a [usize]>> {
        let Rows { xs, seeds, along, .. } = rows;
        if let Some(&row) = curve.iter().find(|&&row| xs[row].is_nan()) {
            let place = verdict::place(along, row);
            return Err(Error::input(format!("this is not a number at {place}")).at("x"));
        }
        curve.sort_by(|&a, &b| xs[a].total_cmp(&xs[b]).then(seeds[a].cmp(&seeds[b])));
        let mut pairs = curve.windows(2).map(|pair| (pair[0], pair[1]));
        if let Some((a, b)) = pairs.find(|&(a, b)| xs[a] == xs[b] && seeds[a] == seeds[b]) {
            let differs = |column: &&Column| column.key && column.cells.show(a) != column.cells.show(b);
            let hint = match self.table.columns.iter().find(differs) {
                Some(Column { name, .. }) => {
                    format!("they differ in `{name}`, so pick one with `at`, or add `series = \"{name}\"`")
                }
                None => "tell repeats apart with a `seed` column, and curves with `series`".to_owned(),
            };
            let place = verdict::place(along, a);
            return Err(Error::input(format!("one seed has several rows at {place}; {hint}")).at("x"));
        }
        let mut points: Vec<&[usize]> = curve.chunk_by(|&a, &b| xs[a] == xs[b]).collect();
        if let Some(named) = &self.points {
            let (name, values) = (&along[0].name, self.table.numbers(&along[0].name)?);
            let find = |&value: &f64| {
                let near = |rows: &&[usize]| (values[rows[0]] - value).abs() <= 1e-9 * value.abs();
                let absent = || Error::input(format!("no row has {name} = {value}")).at("points");
                points.iter().position(near).ok_or_else(absent)
            };
            let places = named.iter().map(find).collect::<Result<Vec<_>>>()?;
            if !places.is_sorted_by(|a, b| a < b) {
                let message = format!("list them in order of growing {}, each once", self.x);
                return Err(Error::input(message).at("points"));
            }
            points = places.into_iter().map(|place| points[place]).collect();
        }
        Ok(points)
    }

    fn examine(&self, rows: &Rows, curve: &mut [usize]) -> Result<Report> {
        let seeds = curve.iter().map(|&row| rows.seeds[row]).collect::<HashSet<_>>().len();
        let mut points = self.points(rows, curve)?;
        let all = points.len();
        let is_sound = |&row: &usize| rows.ys[row].is_finite() && !self.table.diverged(row);
        points.retain(|point| point.len() == seeds && point.iter().all(is_sound));
        let left_out = all - points.len();
        let mut report = Report { seeds, left_out, named: self.points.is_some(), ..Report::default() };
        if points.is_empty() {
            return Ok(report);
        }
        if (points.len().pow(2) / 2).saturating_mul(seeds) > MOST_COMPARISONS {
            let message = format!(
                "{} points with {seeds} seeds are too many to compare in pairs; pick fewer with `at`",
                points.len()
            );
            return Err(Error::input(message).at("x"));
        }
        let values = |point: &&[usize]| point.iter().map(|&row| rows.ys[row]).collect();
        let curve = Curve::new(points.iter().map(values).collect());
        report.tested = seeds >= FEWEST_SEEDS && points.len() > 1 && !(report.named && left_out > 0);
        let findings = match (report.tested, report.named) {
            (false, _) => curve.untested(),
            (true, false) => curve.search(self.significance),
            (true, true) => curve.confirm(self.significance),
        };
        let turns = findings.turns.iter();
        Ok(Report {
            points: points.len(),
            descents: findings.descents,
            apparent: curve.apparent_descents(),
            margin: findings.margin,
            turns: turns.map(|&(point, turn)| (points[point][0], turn, curve.means[point])).collect(),
            ..report
        })
    }
}

impl Node for Descents {
    const NAME: &str = "descents";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        let rows = self.rows()?;
        let (mut reports, mut notes) = (Vec::new(), Vec::new());
        for mut curve in self.table.groups(&rows.series) {
            let first = curve[0];
            if host.checking() {
                reports.push(Report::outline(first));
                continue;
            }
            let report = self.examine(&rows, &mut curve)?;
            let name = verdict::place(&rows.series, first);
            let lines = report.lines(&self.x, &self.y, &rows.along, self.significance);
            notes.push(if name.is_empty() { lines } else { format!("{name}: {lines}") });
            reports.push(report);
        }
        let places = [&rows.series[..], &rows.along].concat();
        let table = verdict::table(&reports, &places, &self.y);
        Ok(Table { about: self.table.about.clone(), notes, ..table })
    }
}
