//! Splits a layer's table into curves, and each curve into points.

use ddpipe_plugin::formula::Formula;
use ddpipe_plugin::prelude::*;

use super::grouping::Grouper;
use super::heat::{self, Heat};
use super::roles::Roles;
use super::summary::{Point, Samples, Summary};
use super::tag::{Tag, Tagger, sort_by_tags};
use super::{Colour, MOST_SERIES, within};
use crate::keys::{Layer, Mark, Panel, Scale, listed};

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

#[derive(Default)]
pub struct Curve {
    /// Its values of the panel's `facet` columns, where its table has them.
    pub facet: Vec<Option<Tag>>,
    pub tags: Vec<Tag>,
    /// An index into the layer's `y`.
    pub formula: usize,
    pub summary: Summary,
    pub heat: Option<Heat>,
}

impl<'a> Curves<'a> {
    pub fn new(keys: &'a Layer, panel: &Panel, tagger: &Tagger, checking: bool) -> Result<Self> {
        if let Some(z) = &keys.z {
            return heat::layer(keys, z, panel, tagger, checking);
        }
        let missing = |key: &str| Error::input(format!("nothing to draw: `{key}` is missing")).at(key);
        let parse = |text: &String, key: &str| Formula::parse(text).map_err(|error| error.at(key));
        let colour = keys.colour.as_deref().map(Colour::parse).transpose().map_err(|error| error.at("colour"))?;
        let ys = listed(&keys.y).iter().map(|text| parse(text, "y")).collect::<Result<Vec<_>>>()?;
        if ys.is_empty() {
            return Err(missing("y"));
        }
        let is_level = keys.mark == Some(Mark::Level);
        if is_level && ys.iter().all(|y| y.names().is_empty()) {
            let curves = ys.iter().enumerate().map(constant).collect::<Result<_>>()?;
            return Ok(Self { keys, colour, curves, phrases: None, lone_seed: None, averaged: String::new() });
        }
        let table = keys.table.as_ref().ok_or_else(|| missing("table"))?;
        let x = if is_level { None } else { Some(parse(keys.x.as_ref().ok_or_else(|| missing("x"))?, "x")?) };
        let roles = Roles::new(table, x.as_ref().map_or(&[], Formula::names), keys, panel)?;

        let mut groups = table.groups(&roles.splitting());
        let blame = if roles.series.is_empty() { "facet" } else { "series" };
        within(groups.len() * ys.len(), MOST_SERIES, "series").map_err(|error| error.at(blame))?;
        let xs = match &x {
            Some(x) => x.over_rows(table).map_err(|error| error.at("x"))?,
            None => vec![f64::INFINITY; table.rows()],
        };
        let ys = ys.iter().map(|y| y.over_rows(table).map_err(|error| error.at("y"))).collect::<Result<Vec<_>>>()?;
        let fatal: Vec<bool> = (0..table.rows()).map(|row| table.diverged(row)).collect();
        let run = roles.runs();
        let grouper =
            Grouper { along: &roles.along, others: roles.others(), xs: &xs, run: &run, mark: keys.mark, checking };
        let is_off_axis = |x: f64| x.is_infinite() || x == 0.0 && panel.x_scale == Some(Scale::Log);

        let mut curves = Vec::new();
        for rows in &mut groups {
            let first = rows[0];
            let points = grouper.points(rows).map_err(|error| error.at(if is_level { "y" } else { "x" }))?;
            let place = |row: usize| Tag::joined(&tagger.tags(grouper.placing(), row)).text;
            for (formula, y) in ys.iter().enumerate() {
                let samples = Samples { x: &xs, y, run: &run, fatal: &fatal };
                curves.push(Curve {
                    facet: roles.facet_tags(tagger, first),
                    heat: None,
                    tags: tagger.tags(&roles.series, first),
                    formula,
                    summary: samples.summarise(&points, keys.band.unwrap_or_default(), place, is_off_axis),
                });
            }
        }
        sort_by_tags(&mut curves, |curve| &curve.tags);
        Ok(Self { colour, ..Self::of_table(keys, curves, &roles, tagger) })
    }

    pub fn of_table(keys: &'a Layer, curves: Vec<Curve>, roles: &Roles, tagger: &Tagger) -> Self {
        Self {
            keys,
            colour: None,
            curves,
            phrases: Some(roles.phrases(tagger)),
            lone_seed: roles.lone_seed(tagger),
            averaged: roles.averaged(),
        }
    }
}

/// A level that reads no table.
fn constant((formula, y): (usize, &Formula)) -> Result<Curve> {
    let y = y.evaluate(&[]);
    if !y.is_finite() {
        return Err(Error::input(format!("a level needs a finite height, but this is {y}")).at("y"));
    }
    let point = Point { x: f64::INFINITY, y, low: f64::NAN, high: f64::NAN, count: 1, diverged: 0 };
    let summary = Summary { levels: vec![(String::new(), point)], runs: 1, ..Summary::default() };
    Ok(Curve { formula, summary, ..Curve::default() })
}
