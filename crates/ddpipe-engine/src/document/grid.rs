//! `{ log = [a, b], points = n }`, `{ linear = … }` and `{ range = [a, b] }`.

use std::collections::HashMap;

use ddpipe_plugin::statistics::rounded;

use super::{Item, Value};
use crate::limits;
use crate::problem::Result;

pub const SPACINGS: [&str; 3] = ["log", "linear", "range"];

/// Whether a table with these keys is meant as a grid.
pub fn has_grid_keys(has: impl Fn(&str) -> bool) -> bool {
    (SPACINGS.into_iter().any(&has) || has("points")) && !["name", "kind", "use"].into_iter().any(&has)
}

pub fn is_grid(item: &Item) -> bool {
    has_grid_keys(|key| item.get(key).is_some())
}

/// Rounds to 12 significant digits, so that an extended grid meets its old points.
pub fn round(x: f64) -> f64 {
    rounded(x, 12)
}

/// The items of a list or a grid, with grids spliced in. `whole` rounds a grid's points to
/// integers and drops the repeats among them.
pub fn splice(list: &Item, whole: bool) -> Result<Vec<Item>> {
    let mut items: Vec<Item> = Vec::new();
    for item in list.items() {
        if is_grid(item) {
            let mut points = points(item)?;
            if whole {
                points.iter_mut().for_each(|point| *point = point.round());
                points.dedup();
            }
            for point in points {
                items.push(Item::from_number(point, &item.span)?);
            }
        } else {
            items.push(item.clone());
        }
        if items.len() > limits::POINTS {
            return Err(too_many(list));
        }
    }
    Ok(items)
}

/// An axis's values, without repeats.
pub fn axis(list: &Item) -> Result<Vec<Item>> {
    let mut seen = HashMap::new();
    let mut values = Vec::new();
    for item in splice(list, false)? {
        match seen.insert(item.label(), item.to_json()) {
            None => values.push(item),
            Some(earlier) if earlier == item.to_json() => {}
            Some(_) => {
                return Err(item.span.error(format!("two different values are called `{}`", item.label())));
            }
        }
    }
    if values.is_empty() {
        return Err(list.span.error("an axis needs at least one value"));
    }
    Ok(values)
}

fn too_many(item: &Item) -> crate::Problem {
    item.span.error(format!("a grid or a list has at most {} points", limits::POINTS))
}

fn points(grid: &Item) -> Result<Vec<f64>> {
    grid.allow_keys(&["log", "linear", "range", "points"])?;
    let stated: Vec<_> = SPACINGS.iter().filter_map(|&key| Some((key, grid.get(key)?))).collect();
    let [(spacing, ends)] = stated[..] else {
        return Err(grid.span.error("a grid has exactly one of `log`, `linear` and `range`"));
    };
    let (Value::List(_), [first, last]) = (&ends.value, ends.items()) else {
        return Err(ends.span.error(format!("`{spacing}` takes its two ends, such as [1, 100]")));
    };
    let (a, b) = (first.number()?, last.number()?);
    let count = match (spacing, grid.get("points")) {
        ("range", Some(points)) => {
            return Err(points.key.error("`range` takes every integer; `linear` takes `points`"));
        }
        ("range", None) if a.fract() != 0.0 || b.fract() != 0.0 || a > b => {
            return Err(ends.span.error("`range` takes two integers, the lower first"));
        }
        ("range", None) => b - a + 1.0,
        ("log", _) if a <= 0.0 || b <= 0.0 => {
            return Err(ends.span.error("both ends of a log grid must be above 0; list a 0 beside the grid"));
        }
        (_, None) => {
            return Err(grid.span.error(format!("`{spacing}` needs `points`, such as points = 10")));
        }
        (_, Some(points)) => match points.number()? {
            count if count >= 1.0 && count.fract() == 0.0 => count,
            _ => return Err(points.is_not("a whole number of points, at least 1")),
        },
    };
    if count > limits::POINTS as f64 {
        return Err(too_many(grid));
    }
    let point = |index: usize| {
        let share = index as f64 / (count - 1.0).max(1.0);
        let between = |a: f64, b: f64| a * (1.0 - share) + b * share;
        match spacing {
            "range" => a + index as f64,
            "log" => round(10f64.powf(between(a.log10(), b.log10()))),
            // Cancellation leaves a speck where a grid crosses 0.
            _ if between(a, b).abs() < 1e-13 * a.abs().min(b.abs()) => 0.0,
            _ => round(between(a, b)),
        }
    };
    Ok((0..count as usize).map(point).collect())
}
