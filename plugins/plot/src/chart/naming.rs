//! Names each curve of a panel, in two parts: one that a colour stands for, and one for dashes.

use std::collections::HashSet;

use super::layer::{Curve, Curves};
use super::looks::DASHES;
use super::tag::Tag;
use crate::keys::{Mark, listed};
use crate::wording::{self, distinct, join};

/// The phrases that are in every list.
pub fn common<'a>(mut lists: impl Iterator<Item = &'a Vec<String>>) -> Vec<String> {
    let first = lists.next().cloned().unwrap_or_default();
    lists.fold(first, |common, list| common.into_iter().filter(|phrase| list.contains(phrase)).collect())
}

pub struct Naming {
    /// The layer's own name, which may be empty.
    pub label: String,
    /// The hue and the variant of each of its curves.
    pub curves: Vec<(Tag, String)>,
}

pub fn names(layers: &[Curves]) -> Vec<Naming> {
    let is_unnamed = |layer: &Curves| layer.keys.label.is_none() && layer.phrases.is_some();
    let formulas = distinct(layers.iter().filter(|layer| is_unnamed(layer)).flat_map(|layer| listed(&layer.keys.y)));
    let named = |(index, layer): (usize, &Curves)| {
        let ys = listed(&layer.keys.y);
        let parts = |curve: &Curve| {
            let formula = (ys.len() > 1).then(|| Tag::text(wording::formula(&ys[curve.formula])));
            curve.tags.iter().cloned().chain(formula).collect()
        };
        let mut label = label(layers, index);
        if let [y] = ys
            && formulas.len() > 1
            && is_unnamed(layer)
        {
            label = join([wording::formula(y), label]);
        }
        Naming { curves: split(layer, &label, layer.curves.iter().map(parts).collect()), label }
    };
    layers.iter().enumerate().map(named).collect()
}

/// What holds for one layer but not for its whole panel, and isn't in its name.
pub fn remark(layer: &Curves, label: &str, shared: &[String]) -> Option<String> {
    let is_unsaid = |phrase: &&String| {
        !shared.contains(phrase) && !label.contains(*phrase) && Some(*phrase) != layer.lone_seed.as_ref()
    };
    let unsaid = join(layer.phrases.iter().flatten().filter(is_unsaid));
    let name = match layer.keys.mark {
        _ if !label.is_empty() => label,
        Some(Mark::Points) => "Points",
        Some(Mark::Bars) => "Bars",
        Some(Mark::Level) => "Level",
        _ => "Lines",
    };
    (!unsaid.is_empty()).then(|| format!("{name}: {unsaid}."))
}

/// A layer's label, or whatever else tells it from a layer that would look the same.
fn label(layers: &[Curves], index: usize) -> String {
    let layer = &layers[index];
    let shared = common(layers.iter().filter_map(|layer| layer.phrases.as_ref()));
    let is_points = |layer: &Curves| layer.keys.mark == Some(Mark::Points);
    let tags =
        |layer: &'_ Curves| layer.curves.iter().map(|curve| Tag::joined(&curve.tags).text).collect::<HashSet<_>>();
    let is_twin = |other: &&Curves| {
        other.keys.label.is_none()
            && other.keys.y == layer.keys.y
            && is_points(other) == is_points(layer)
            && !tags(other).is_disjoint(&tags(layer))
    };
    let label = layer.keys.label.clone().unwrap_or_else(|| {
        let twins: Vec<&Curves> = layers.iter().filter(is_twin).collect();
        let alike = common(twins.iter().filter_map(|twin| twin.phrases.as_ref()));
        let own = join(layer.phrases.iter().flatten().filter(|phrase| !alike.contains(phrase)));
        let is_unique = twins.iter().filter(|twin| twin.phrases == layer.phrases).count() == 1;
        let is_mean = layer.curves.iter().any(|curve| curve.summary.runs > 1);
        match own {
            _ if twins.len() < 2 => String::new(),
            own if is_unique && !own.is_empty() => own,
            _ if is_unique && is_mean && twins.iter().any(|twin| twin.lone_seed.is_some()) => "mean".to_owned(),
            own => join([own, format!("layer {}", index + 1)]),
        }
    });
    // One seed drawn beside others was picked, and the figure must say so.
    match &layer.lone_seed {
        Some(seed) if !shared.contains(seed) && !label.to_lowercase().contains("seed") => join([&label, seed]),
        _ => label,
    }
}

fn split(layer: &Curves, label: &str, parts: Vec<Vec<Tag>>) -> Vec<(Tag, String)> {
    let count = |pick: fn(&[Tag]) -> &[Tag]| distinct(parts.iter().map(|parts| Tag::joined(pick(parts)).text)).len();
    let depth = parts.first().map_or(0, Vec::len);
    let can_dash = |patterns: usize| layer.keys.dash.is_none() && patterns <= DASHES.len();
    let whole = count(|parts| parts);
    let dashes_all = layer.colour.is_some() && can_dash(whole);
    let dashes_last = depth > 1
        && can_dash(count(|parts| &parts[parts.len() - 1..]))
        && (2..whole).contains(&count(|parts| &parts[..parts.len() - 1]));
    let name = |parts: &Vec<Tag>| match &parts[..] {
        _ if dashes_all => (Tag::text(label), Tag::joined(parts).text),
        _ if layer.colour.is_some() || depth == 0 => (Tag::text(label), String::new()),
        [rest @ .., last] if dashes_last => (Tag::joined(rest), join([label, &last.text])),
        _ => (Tag::joined(parts), label.to_owned()),
    };
    parts.iter().map(name).collect()
}
