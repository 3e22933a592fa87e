//! What a layer does with each column of its table.

use ddpipe_plugin::prelude::*;

use super::grouping::same;
use super::tag::{Tag, Tagger};
use crate::keys::{Layer, Panel, listed};
use crate::wording::{self, distinct};

pub struct Roles<'a> {
    table: &'a Table,
    /// Those that `x` reads.
    pub along: Vec<&'a Column>,
    pub series: Vec<&'a Column>,
    /// The panel's `facet` columns, where this table has them.
    pub facet: Vec<Option<&'a Column>>,
    /// Those that tell runs apart.
    pub over: Vec<&'a Column>,
}

impl<'a> Roles<'a> {
    pub fn new(table: &'a Table, along: &[String], layer: &Layer, panel: &Panel) -> Result<Self> {
        let named = |names: &[String], key: &str| -> Result<Vec<&Column>> {
            names.iter().map(|name| table.column(name).map_err(|error| error.at(key))).collect()
        };
        let mut roles = Self {
            table,
            along: named(along, "x")?,
            series: named(listed(&layer.series), "series")?,
            facet: listed(&panel.facet).iter().map(|name| table.column(name).ok()).collect(),
            over: named(listed(&layer.over), "over")?,
        };
        if let Some(column) = roles.over.iter().find(|column| roles.is_drawn(column)) {
            let message = format!("`{}` is drawn, so it can't be averaged too", column.name);
            return Err(Error::input(message).at("over"));
        }
        let seed = table.column(axes::SEED).ok().filter(|seed| !roles.is_drawn(seed) && !roles.is_averaged(seed));
        roles.over.extend(seed);
        Ok(roles)
    }

    /// Those that tell curves apart.
    pub fn splitting(&self) -> Vec<&'a Column> {
        self.facet.iter().flatten().chain(&self.series).copied().collect()
    }

    /// A row's values of the panel's `facet` columns, where this table has them.
    pub fn facet_tags(&self, tagger: &Tagger, row: usize) -> Vec<Option<Tag>> {
        self.facet.iter().map(|column| column.map(|column| tagger.tag(column, row))).collect()
    }

    /// The key columns that aren't averaged.
    pub fn others(&self) -> Vec<&'a Column> {
        self.table.columns.iter().filter(|column| column.key && !self.is_averaged(column)).collect()
    }

    /// A number for each row, which is the same for the rows of one run.
    pub fn runs(&self) -> Vec<usize> {
        self.table.group_indices(&self.over)
    }

    /// What holds for all rows: what the table says of itself, and each axis with just one value.
    pub fn phrases(&self, tagger: &Tagger) -> Vec<String> {
        let Table { columns, about, .. } = self.table;
        let pinned = columns.iter().filter(|column| self.is_pinned(column));
        let pinned = pinned.map(|column| tagger.tag(column, 0).text);
        // An axis may repeat what a node has said: "width = 8" and "width 8".
        let pinned = pinned.filter(|phrase| !about.contains(&phrase.replace(" = ", " ")));
        distinct(about.iter().cloned().chain(pinned))
    }

    pub fn lone_seed(&self, tagger: &Tagger) -> Option<String> {
        let seed = self.table.column(axes::SEED).ok().filter(|seed| self.is_pinned(seed));
        seed.map(|seed| tagger.tag(seed, 0).text)
    }

    /// What the means are of, such as "seeds".
    pub fn averaged(&self) -> String {
        let varied = self.over.iter().filter(|column| !self.is_pinned(column));
        let plurals = varied.map(|column| match column.name.as_str() {
            axes::SEED => "seeds".to_owned(),
            name => format!("values of {}", wording::name(name)),
        });
        match &plurals.collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            several => format!("runs ({})", several.join(" × ")),
        }
    }

    fn is_drawn(&self, column: &Column) -> bool {
        self.splitting().iter().chain(&self.along).any(|other| other.name == column.name)
    }

    fn is_averaged(&self, column: &Column) -> bool {
        self.over.iter().any(|other| other.name == column.name)
    }

    fn is_pinned(&self, column: &Column) -> bool {
        let rows = self.table.rows();
        column.key && !self.is_drawn(column) && rows > 0 && (1..rows).all(|row| same(column, 0, row))
    }
}
