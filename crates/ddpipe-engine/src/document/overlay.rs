//! How `extends`, profiles and `--set` change a pipeline.

use std::path::Path;
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::{Entries, Item, Value, grid};
use crate::limits;
use crate::problem::{Result, Source, Span};

/// Tables whose keys are names that the user chose, so that `kind` or `log` means nothing there.
const NAMESPACES: [&str; 5] = ["nodes", "sweep", "vars", "profiles", "at"];

/// Tables merge. Lists, grids and tables with `use` or `kind` replace whole.
pub fn merge(base: &mut Entries, overlay: Entries) {
    for (key, item) in overlay {
        let is_node = |item: &Item| item.get("use").is_some();
        let spaced = grid::SPACINGS.iter().any(|spacing| item.get(spacing).is_some());
        let whole = is_node(&item) || item.get("kind").is_some() || spaced && base.get(&key).is_some_and(grid::is_grid);
        let merges =
            !whole || NAMESPACES.contains(&key.as_str()) && item.get("use").is_none_or(|kind| kind.as_text().is_none());
        match (base.get_mut(&key).map(|old| &mut old.value), item.value) {
            (Some(Value::Table(old)), Value::Table(new)) if merges => {
                merge(Arc::make_mut(old), Arc::unwrap_or_clone(new))
            }
            (_, value) => _ = base.insert(key, Item { value, ..item }),
        }
    }
}

/// Assigns or adds the one path that `KEY=VALUE` names.
pub fn set(root: &mut Item, argument: &str, folder: &Path) -> Result<()> {
    const FLAG: &str = "--set ";
    let text = format!("{FLAG}{argument}");
    let range = FLAG.len()..text.len();
    let source = Source { name: "command line".to_owned(), text, folder: folder.to_owned() };
    let whole = Span { source: Arc::new(source), range };
    let Some((path, value)) = argument.split_once('=') else {
        return Err(whole.error("expected KEY=VALUE, such as nodes.net.width=8"));
    };
    let path_span = whole.within(FLAG.len()..FLAG.len() + path.len());
    let value = parse_value(value.trim(), &whole.within(whole.range.end - value.trim_start().len()..whole.range.end))?;

    let mut place = root;
    for key in parse_path(path, &path_span)? {
        let is = place.describe();
        place = match &mut place.value {
            Value::Table(entries) => {
                Arc::make_mut(entries).entry(key).or_insert_with(|| Item::new(Value::Table(Arc::default()), &path_span))
            }
            Value::List(items) => {
                let count = items.len();
                let item = key.parse().ok().and_then(|index: usize| items.get_mut(index));
                item.ok_or_else(|| {
                    path_span.error(format!("`{key}` is no index of a list of {count}, which counts from 0"))
                })?
            }
            _ => return Err(path_span.error(format!("can't set `{key}` within {is}"))),
        };
    }
    *place = Item { key: path_span, ..value };
    Ok(())
}

fn parse_path(path: &str, span: &Span) -> Result<Vec<String>> {
    let bad = || span.error("expected a dotted path, such as nodes.net.width");
    let assignment = format!("{path}=0");
    let mut value = DeValue::Table(DeTable::parse(&assignment).map_err(|_| bad())?.into_inner());
    let mut keys = Vec::new();
    while let DeValue::Table(table) = value {
        let (key, inner) = table.into_iter().next().ok_or_else(bad)?;
        keys.push(key.into_inner().into_owned());
        value = inner.into_inner();
    }
    if keys.len() > limits::DEPTH || path.contains('\n') { Err(bad()) } else { Ok(keys) }
}

/// Reads TOML, or else a bare word as text, since the shell removes quotes.
fn parse_value(text: &str, span: &Span) -> Result<Item> {
    let place =
        |range: std::ops::Range<usize>| span.within(span.range.start + range.start..span.range.start + range.end);
    match DeValue::parse(text) {
        Ok(value) => Item::from_toml(&value, &place, 0),
        Err(_) if text.is_empty() => Err(span.error("expected a value after the `=`")),
        Err(error) if text.starts_with(['[', '{', '"', '\'']) => {
            Err(error.span().map_or(span.clone(), place).error(error.message()))
        }
        Err(_) => Ok(Item::new(Value::Text(text.to_owned()), span)),
    }
}
