//! A heat map's cells: the mean of `z` at each `x` and `y`.

use std::collections::BTreeMap;

use ddpipe_plugin::formula::Formula;
use ddpipe_plugin::prelude::*;
use ddpipe_plugin::statistics::mean_of;

use super::grouping::{loose, same};
use super::layer::{Curve, Curves};
use super::roles::Roles;
use super::tag::{Tag, Tagger};
use super::{MOST_PANELS, within};
use crate::keys::{Layer, Panel, Scale, listed};
use crate::wording::distinct;

const MOST_CELLS: usize = 1_000_000;

#[derive(Clone, Default)]
pub struct Heat {
    /// The values of each axis, in order. The grid may be uneven, and have holes.
    pub centres: [Vec<f64>; 2],
    /// By their places among the centres.
    pub cells: BTreeMap<[usize; 2], Cell>,
    /// Where the rows are that the axes have no place for, as in "λ = 0".
    pub left_out: Vec<String>,
    /// What its means are of, such as "seeds".
    pub averaged: String,
    /// The index of its layer.
    pub layer: usize,
}

#[derive(Clone, Copy)]
pub struct Cell {
    /// The mean of the runs that didn't diverge, or NaN if there are none.
    pub z: f64,
    pub count: usize,
    /// How many more had diverged, here or at an earlier epoch.
    pub diverged: usize,
}

/// One axis's values by row, and the columns that they come from.
struct Side<'a> {
    columns: Vec<&'a Column>,
    values: Vec<f64>,
    is_log: bool,
}

impl<'a> Side<'a> {
    fn new(key: &str, formula: &Formula, table: &'a Table, scale: Option<Scale>) -> Result<Self> {
        let values = formula.over_rows(table).map_err(|error| error.at(key))?;
        let columns = formula.names().iter().filter_map(|name| table.column(name).ok()).collect();
        Ok(Self { columns, values, is_log: scale == Some(Scale::Log) })
    }

    fn shows(&self, row: usize) -> bool {
        self.values[row].is_finite() && (!self.is_log || self.values[row] > 0.0)
    }

    fn is_time(&self) -> bool {
        self.columns.iter().any(|column| axes::is_time(&column.name))
    }
}

struct Mapper<'a> {
    table: &'a Table,
    roles: &'a Roles<'a>,
    sides: [Side<'a>; 2],
    zs: Vec<f64>,
    run: Vec<usize>,
    checking: bool,
}

/// A layer with `z`. It has a curve with no points for each facet, to hold that facet's map.
pub fn layer<'a>(keys: &'a Layer, z: &str, panel: &Panel, tagger: &Tagger, checking: bool) -> Result<Curves<'a>> {
    let missing = |key: &str| Error::input(format!("a heat map needs one `{key}`")).at(key);
    let parse = |text: &str, key: &str| Formula::parse(text).map_err(|error| error.at(key));
    let table = keys.table.as_ref().ok_or_else(|| missing("table"))?;
    let x = parse(keys.x.as_ref().ok_or_else(|| missing("x"))?, "x")?;
    let [y] = listed(&keys.y) else { return Err(missing("y")) };
    let y = parse(y, "y")?;
    if !listed(&keys.series).is_empty() {
        return Err(Error::input("a heat map's colours show `z`, so use `facet` here").at("series"));
    }
    let sides = [Side::new("x", &x, table, panel.x_scale)?, Side::new("y", &y, table, panel.y_scale)?];
    let roles = Roles::new(table, &[x.names(), y.names()].concat(), keys, panel)?;
    let zs = parse(z, "z")?.over_rows(table).map_err(|error| error.at("z"))?;
    let mapper = Mapper { table, roles: &roles, sides, zs, run: roles.runs(), checking };

    let groups = table.groups(&roles.splitting());
    within(groups.len(), MOST_PANELS, "panels").map_err(|error| error.at("facet"))?;
    let curve = |rows: &Vec<usize>| {
        let heat = Some(mapper.map(rows, tagger)?);
        Ok(Curve { facet: roles.facet_tags(tagger, rows[0]), heat, ..Curve::default() })
    };
    Ok(Curves::of_table(keys, groups.iter().map(curve).collect::<Result<_>>()?, &roles, tagger))
}

impl Mapper<'_> {
    fn map(&self, rows: &[usize], tagger: &Tagger) -> Result<Heat> {
        let (mut shown, mut left_out) = (Vec::new(), Vec::new());
        for &row in rows {
            match self.sides.iter().find(|side| !side.shows(row)) {
                Some(side) => left_out.push(Tag::joined(&tagger.tags(&side.columns, row)).text),
                None => shown.push(row),
            }
        }
        let centres = self.sides.each_ref().map(|side| {
            let mut values: Vec<f64> = shown.iter().map(|&row| side.values[row]).collect();
            values.sort_by(f64::total_cmp);
            values.dedup();
            values
        });
        within(centres[0].len().saturating_mul(centres[1].len()), MOST_CELLS, "cells in a heat map")
            .map_err(|error| error.at("z"))?;
        let place = |row: usize| {
            [0, 1].map(|axis| centres[axis].partition_point(|&centre| centre < self.sides[axis].values[row]))
        };
        shown.sort_by_cached_key(|&row| (place(row), self.run[row]));
        let mut cells = BTreeMap::new();
        for rows in shown.chunk_by(|&a, &b| place(a) == place(b)) {
            cells.insert(place(rows[0]), self.cell(rows)?);
        }
        // A history ends where it diverges, so its later cells have no row to say so.
        if let Some(time) = self.sides.iter().position(Side::is_time) {
            let values = &self.sides[time].values;
            let clock = self.table.numbers("epoch").unwrap_or(values);
            let earliest = shown.iter().min_by(|&&a, &&b| clock[a].total_cmp(&clock[b]));
            let is_backwards = earliest.is_some_and(|&row| place(row)[time] > 0);
            for &row in shown.iter().filter(|&&row| self.table.diverged(row)) {
                let mut later = place(row);
                for moment in if is_backwards { 0..later[time] } else { later[time] + 1..centres[time].len() } {
                    later[time] = moment;
                    cells.entry(later).or_insert(Cell { z: f64::NAN, count: 0, diverged: 0 }).diverged += 1;
                }
            }
        }
        Ok(Heat { centres, cells, left_out: distinct(left_out), ..Heat::default() })
    }

    /// `rows` are in order of their runs.
    fn cell(&self, rows: &[usize]) -> Result<Cell> {
        let is_outline = |side: &Side| self.checking && side.columns.iter().any(|column| !column.key);
        if rows.len() > 1 && !self.sides.iter().any(is_outline) {
            let varies = |column: &&Column| rows.iter().any(|&row| !same(column, rows[0], row));
            if let Some(column) = self.roles.others().into_iter().find(varies) {
                return Err(loose(column, "takes several values within one cell", &["facet"]).at("z"));
            }
            if !self.checking && rows.windows(2).any(|pair| self.run[pair[0]] == self.run[pair[1]]) {
                return Err(Error::input(
                    "several rows fall in one cell, and no axis tells them apart; \
                     name a column that does in `facet` or `over`",
                )
                .at("z"));
            }
        }
        let is_sound = |&row: &usize| self.zs[row].is_finite() && !self.table.diverged(row);
        let sound: Vec<usize> = rows.iter().copied().filter(is_sound).collect();
        Ok(Cell { z: mean_of(&self.zs, &sound), count: sound.len(), diverged: rows.len() - sound.len() })
    }
}
