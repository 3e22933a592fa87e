//! Turns a panel's keys into a panel for each facet.

use ddpipe_plugin::prelude::*;

use super::layer::{Curve, Curves};
use super::naming::Naming;
use super::tag::{Tag, Tagger, sort_by_tags};
use super::{AxisKeys, Heat, Look, MOST_PANELS, MOST_SERIES, Panel, Series, naming, within};
use crate::keys::{self, Format, Mark, Scale, leaves, listed};
use crate::wording::{self, distinct, join};

/// A line shows its points too, unless its layer has longer curves or more of them than this.
const FEW_POINTS: usize = 20;
const FEW_CURVES: usize = 8;
const MOST_LAYERS: usize = 100;

pub struct Draft<'a> {
    keys: &'a keys::Panel,
    layers: Vec<Curves<'a>>,
    facets: Vec<Vec<Tag>>,
    x: AxisKeys,
    y: AxisKeys,
    z: AxisKeys,
}

impl<'a> Draft<'a> {
    pub fn new(keys: &'a keys::Panel, tagger: &Tagger, checking: bool) -> Result<Self> {
        within(keys.layers.as_ref().map_or(1, Vec::len), MOST_LAYERS, "layers in a panel")
            .map_err(|error| error.at("layers"))?;
        let layers = leaves("layers", &keys.layers, &keys.layer, |layer| Curves::new(layer, keys, tagger, checking))?;
        let curves = layers.iter().map(|layer| layer.curves.len()).sum();
        within(curves, MOST_SERIES, "series").map_err(|error| error.at("layers"))?;
        let facets = facets(keys, &layers).map_err(|error| error.at("facet"))?;

        let mut plotted: Vec<_> = layers.iter().map(|layer| layer.keys).collect();
        if plotted.iter().any(|layer| layer.mark != Some(Mark::Level)) {
            plotted.retain(|layer| layer.mark != Some(Mark::Level));
        }
        let xs: Vec<&str> = plotted.iter().filter_map(|layer| layer.x.as_deref()).collect();
        let ys: Vec<&str> = plotted.iter().flat_map(|layer| listed(&layer.y)).map(String::as_str).collect();
        let x =
            axis(&keys.x_label, &xs, keys.x_scale, keys.x_format, keys.x_range).map_err(|error| error.at("x_range"))?;
        let y =
            axis(&keys.y_label, &ys, keys.y_scale, keys.y_format, keys.y_range).map_err(|error| error.at("y_range"))?;
        let zs: Vec<&str> = plotted.iter().filter_map(|layer| layer.z.as_deref()).collect();
        if zs.len() > 1 {
            return Err(Error::input("a panel holds one heat map, so state `z` in only one layer").at("layers"));
        }
        let z =
            axis(&keys.z_label, &zs, keys.z_scale, keys.z_format, keys.z_range).map_err(|error| error.at("z_range"))?;
        if x.scale == Scale::Log
            && let Some(index) = keys.verticals.iter().flatten().position(|line| line.x <= 0.0)
        {
            return Err(Error::input("a log axis has only positive numbers").at(format!("verticals.{index}.x")));
        }
        Ok(Self { keys, layers, facets, x, y, z })
    }

    pub fn panel_count(&self) -> usize {
        self.facets.len()
    }

    pub fn phrases(&self) -> impl Iterator<Item = &Vec<String>> {
        self.layers.iter().filter_map(|layer| layer.phrases.as_ref())
    }

    /// `index` is this draft's place in the plot, and `heading` has the phrases that the whole plot shares.
    pub fn panels(&self, index: usize, heading: &[String]) -> impl Iterator<Item = Panel> {
        let shared = naming::common(self.phrases());
        let own = shared.iter().filter(|phrase| !heading.contains(phrase));
        let title = self.keys.title.clone().unwrap_or_else(|| join(own));
        let names = naming::names(&self.layers);
        let remarks =
            self.layers.iter().zip(&names).filter_map(|(layer, name)| naming::remark(layer, &name.label, &shared));
        let remarks: Vec<String> = remarks.filter(|_| self.keys.title.is_none()).collect();
        let shares_y = match self.keys.share_y {
            Some(asked) => asked.then_some(usize::MAX),
            None => (self.facets.len() > 1).then_some(index),
        };
        self.facets.iter().map(move |facet| Panel {
            title: join([&title, &Tag::joined(facet).text]),
            x: self.x.clone(),
            y: self.y.clone(),
            z: self.z.clone(),
            heat: self.layers.iter().enumerate().find_map(|layer| heat(layer, facet)),
            family: index,
            verticals: self.keys.verticals.clone().unwrap_or_default(),
            series: (0..names.len())
                .flat_map(|index| series(index, &self.layers[index], &names[index], facet))
                .collect(),
            shares_y,
            remarks: remarks.clone(),
        })
    }
}

fn belongs(curve: &Curve, facet: &[Tag]) -> bool {
    let mut tags = curve.facet.iter().zip(facet);
    tags.all(|(own, tag)| own.as_ref().is_none_or(|own| own.text == tag.text))
}

fn heat((index, layer): (usize, &Curves), facet: &[Tag]) -> Option<Heat> {
    let heat = layer.curves.iter().find(|curve| belongs(curve, facet))?.heat.clone()?;
    Some(Heat { layer: index, averaged: layer.averaged.clone(), ..heat })
}

fn series(index: usize, layer: &Curves, names: &Naming, facet: &[Tag]) -> Vec<Series> {
    let curves = layer.curves.iter().zip(&names.curves);
    let curves: Vec<_> = curves.filter(|(curve, _)| curve.heat.is_none() && belongs(curve, facet)).collect();
    let is_sparse =
        curves.len() <= FEW_CURVES && curves.iter().all(|(curve, _)| curve.summary.points.len() <= FEW_POINTS);
    let mark = layer.keys.mark.unwrap_or(if is_sparse { Mark::LinePoints } else { Mark::Line });
    let series = |(curve, (hue, variant)): (&Curve, &(Tag, String))| Series {
        hue: hue.clone(),
        variant: variant.clone(),
        look: Look { is_ring: layer.keys.rings == Some(true), ..Look::neutral(mark) },
        summary: curve.summary.clone(),
        layer: index,
        source: names.label.clone(),
        subject: join([&Tag::joined(&curve.tags).text, &names.label]),
        band: layer.keys.band.unwrap_or_default(),
        averaged: layer.averaged.clone(),
        given_colour: layer.colour,
        given_dash: layer.keys.dash,
    };
    curves.into_iter().map(series).collect()
}

/// The values of the `facet` columns for each panel. There is always at least one panel.
fn facets(keys: &keys::Panel, layers: &[Curves]) -> Result<Vec<Vec<Tag>>> {
    let has_all = |table: &Table| listed(&keys.facet).iter().try_for_each(|name| table.column(name).map(drop));
    let tables = layers.iter().filter_map(|layer| layer.keys.table.as_ref());
    tables.map(has_all).reduce(Result::or).transpose()?;

    let with_tables = layers.iter().filter(|layer| layer.phrases.is_some());
    let curves = with_tables.flat_map(|layer| &layer.curves);
    let all: Vec<Vec<Tag>> = curves.filter_map(|curve| curve.facet.iter().cloned().collect()).collect();
    let texts = |tags: &[Tag]| tags.iter().map(|tag| tag.text.clone()).collect::<Vec<_>>();
    let wanted = distinct(all.iter().map(|tags| texts(tags)));
    within(wanted.len(), MOST_PANELS, "panels")?;
    let mut facets: Vec<_> =
        wanted.iter().filter_map(|wanted| all.iter().find(|tags| texts(tags) == *wanted)).cloned().collect();
    sort_by_tags(&mut facets, |tags| tags);
    Ok(if facets.is_empty() { vec![Vec::new()] } else { facets })
}

fn axis(
    label: &Option<String>,
    formulas: &[&str],
    scale: Option<Scale>,
    format: Option<Format>,
    range: Option<[f64; 2]>,
) -> Result<AxisKeys> {
    let (scale, percent) = (scale.unwrap_or_default(), format == Some(Format::Percent));
    match range {
        Some([low, high]) if low >= high => {
            return Err(Error::input(format!("a range goes from low to high, but this is from {low} to {high}")));
        }
        Some([low, _]) if low <= 0.0 && scale == Scale::Log => {
            return Err(Error::input(format!("a log axis has only positive numbers, so it can't start at {low}")));
        }
        _ => {}
    }
    let mut label = label.clone().unwrap_or_else(|| wording::axis_label(formulas));
    if percent && !label.contains('%') {
        label += " (%)";
    }
    Ok(AxisKeys { label, scale, percent, range })
}
