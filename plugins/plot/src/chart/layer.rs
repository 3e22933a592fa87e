//! Splits a layer's table into curves, and each curve into points.

use ddpipe_plugin::formula::Formula;
use ddpipe_plugin::prelude::*;

use super::grouping::{Grouper, same};
use super::summary::{Failure, Point, Samples};
use super::tag::{Tag, Tagger, sort_by_tags};
use super::{Colour, MOST_SERIES, within};
use crate::keys::{Layer, Mark, Panel, Scale, listed};
use crate::wording::{self, distinct, join};

const SEED: &str = "seed";

/// A layer, summarised.
pub struct Curves<'a> {
    pub keys: &'a Layer,
    pub colour: Option<Colour>,
    pub curves: Vec<Curve>,
    /// What holds for all its rows, unless it has no table.
    pub phrases: Option<Vec<String>>,
    /// The phrase that names its seed, if it has just one.
    pub lone_seed: Option<String>,
    /// What its means are of, such as "seeds".
    pub averaged: String,
}

pub struct Curve {
    /// Its values of the panel's `facet` columns, where its table has them.
    pub facet: Vec<Option<Tag>>,
    pub tags: Vec<Tag>,
    /// An index into the layer's `y`.
    pub formula: usize,
    pub points: Vec<Point>,
    pub levels: Vec<(String, Point)>,
    pub failures: Vec<Failure>,
    pub runs: usize,
}

impl<'a> Curves<'a> {
    pub fn new(keys: &'a Layer, panel: &Panel, tagger: &Tagger, checking: bool) -> Result<Self> {
        let missing =
            |key: &str| Error::input(format!("nothing to draw: `{key}` is missing")).at(key);
        let parse = |text: &String, key: &str| Formula::parse(text).map_err(|error| error.at(key));
        let ys = listed(&keys.y).iter().map(|text| parse(text, "y")).collect::<Result<Vec<_>>>()?;
        let is_level = keys.mark == Some(Mark::Level);
        let is_constant = is_level && ys.iter().all(|y| y.names().is_empty());
        let one_row = Table::default().with("", vec![0.0]);
        let table = if is_constant {
            &one_row
        } else {
            keys.table.as_ref().ok_or_else(|| missing("table"))?
        };
        let x = if is_level {
            None
        } else {
            Some(parse(keys.x.as_ref().ok_or_else(|| missing("x"))?, "x")?)
        };
        if ys.is_empty() {
            return Err(missing("y"));
        }

        let named = |names: &[String], key: &str| -> Result<Vec<&Column>> {
            let names = names.iter().filter(|_| !is_constant);
            names.map(|name| table.column(name).map_err(|error| error.at(key))).collect()
        };
        let along = named(x.as_ref().map_or(&[], |x| x.names()), "x")?;
        let series = named(listed(&keys.series), "series")?;
        let facet: Vec<_> =
            listed(&panel.facet).iter().map(|name| table.column(name).ok()).collect();
        let splitting: Vec<&Column> = facet.iter().flatten().chain(&series).copied().collect();
        let drawn =
            |column: &Column| splitting.iter().chain(&along).any(|other| other.name == column.name);
        let mut over = named(listed(&keys.over), "over")?;
        if let Some(column) = over.iter().find(|column| drawn(column)) {
            return Err(Error::input(format!(
                "`{}` is drawn, so it can't be averaged too",
                column.name
            ))
            .at("over"));
        }
        over.retain(|column| column.name != SEED);
        over.extend(table.column(SEED).ok().filter(|seed| !drawn(seed)));
        let is_averaged = |column: &Column| over.iter().any(|other| other.name == column.name);

        let xs = match &x {
            Some(x) => evaluate(x, table).map_err(|error| error.at("x"))?,
            None => vec![f64::INFINITY; table.rows()],
        };
        let grouper = Grouper {
            others: table
                .columns
                .iter()
                .filter(|column| column.key && !is_averaged(column))
                .collect(),
            xs: &xs,
            run: &labels(table, &over),
            mark: keys.mark,
            checking,
        };
        let x_is_key = along.iter().all(|column| column.key);
        if x_is_key
            && !checking
            && let Some(row) = xs.iter().position(|x| x.is_nan())
        {
            let place = join(
                along.iter().map(|column| format!("{} = {}", column.name, column.cells.show(row))),
            );
            return Err(Error::input(format!("`x` is not a number at {place}")).at("x"));
        }
        let mut groups = table.groups(&splitting);
        let blame = if series.is_empty() { "facet" } else { "series" };
        within(groups.len() * ys.len(), MOST_SERIES, "series").map_err(|error| error.at(blame))?;
        let ys = ys
            .iter()
            .map(|y| evaluate(y, table).map_err(|error| error.at("y")))
            .collect::<Result<Vec<_>>>()?;
        let fatal: Vec<bool> = (0..table.rows()).map(|row| table.diverged(row)).collect();
        let is_off_axis = |x: f64| x.is_infinite() || x == 0.0 && panel.x_scale == Some(Scale::Log);

        let mut curves = Vec::new();
        for rows in &mut groups {
            let first = rows[0];
            let points = if x_is_key { grouper.by_x(rows) } else { grouper.by_keys(rows) };
            let points = points.map_err(|error| error.at(if is_level { "y" } else { "x" }))?;
            let places = if x_is_key { &along } else { &grouper.others };
            let place = |index: usize| Tag::joined(&tagger.tags(places, points[index][0])).text;
            for (formula, y) in ys.iter().enumerate() {
                let samples = Samples { x: &xs, y, run: grouper.run, fatal: &fatal };
                let mut summary = samples.summarise(&points, keys.band.unwrap_or_default());
                let failure = |&(index, count): &(usize, usize)| Failure {
                    x: summary.points[index].x,
                    place: place(index),
                    count,
                };
                let failures = summary.failures.iter().map(failure).collect();
                let levels =
                    summary.points.iter().enumerate().filter(|(_, point)| is_off_axis(point.x));
                let levels = levels.map(|(index, point)| (place(index), *point)).collect();
                summary.points.retain(|point| !is_off_axis(point.x));
                curves.push(Curve {
                    facet: facet
                        .iter()
                        .map(|column| column.map(|column| tagger.tag(column, first)))
                        .collect(),
                    tags: tagger.tags(&series, first),
                    formula,
                    points: summary.points,
                    levels,
                    failures,
                    runs: summary.runs,
                });
            }
        }
        sort_by_tags(&mut curves, |curve| &curve.tags);

        let is_pinned = |column: &&Column| {
            column.key
                && !drawn(column)
                && table.rows() > 0
                && (1..table.rows()).all(|row| same(column, 0, row))
        };
        let pinned =
            table.columns.iter().filter(is_pinned).map(|column| tagger.tag(column, 0).text);
        // An axis may repeat what a node says of itself: "width = 8" and "width 8".
        let pinned = pinned.filter(|phrase| !table.about.contains(&phrase.replace(" = ", " ")));
        let varied = over.iter().filter(|column| !is_pinned(column)).map(|column| {
            match column.name.as_str() {
                SEED => "seeds".to_owned(),
                name => format!("values of {}", wording::name(name)),
            }
        });
        Ok(Self {
            keys,
            colour: keys
                .colour
                .as_deref()
                .map(Colour::parse)
                .transpose()
                .map_err(|error| error.at("colour"))?,
            curves,
            phrases: (!is_constant).then(|| distinct(table.about.iter().cloned().chain(pinned))),
            lone_seed: table
                .column(SEED)
                .ok()
                .filter(is_pinned)
                .map(|seed| tagger.tag(seed, 0).text),
            averaged: match &varied.collect::<Vec<_>>()[..] {
                [] => "runs".to_owned(),
                [only] => only.clone(),
                several => format!("runs ({})", several.join(" × ")),
            },
        })
    }
}

fn evaluate(formula: &Formula, table: &Table) -> Result<Vec<f64>> {
    let columns =
        formula.names().iter().map(|name| table.numbers(name)).collect::<Result<Vec<_>>>()?;
    let mut values = Vec::new();
    let at = |row: usize| {
        values.clear();
        values.extend(columns.iter().map(|column| column[row]));
        // Adding zero turns −0 into 0, so that the two sort together.
        formula.evaluate(&values) + 0.0
    };
    Ok((0..table.rows()).map(at).collect())
}

/// A number for each row, which is the same for rows that agree in `columns`.
fn labels(table: &Table, columns: &[&Column]) -> Vec<usize> {
    let mut labels = vec![0; table.rows()];
    for (label, rows) in table.groups(columns).into_iter().enumerate() {
        rows.into_iter().for_each(|row| labels[row] = label);
    }
    labels
}
