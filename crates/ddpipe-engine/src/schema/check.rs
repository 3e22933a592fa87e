//! Checks what the user wrote against a schema, and turns it into a plugin's JSON.

use std::path::PathBuf;

use serde_json::Value as Json;

use super::{Fields, Role, Schema, Shape};
use crate::document::{Item, Value, grid, sorted_object};
use crate::problem::{Problem, Result};

impl Schema {
    /// `item` is the value of `key`, with no variables left in it. The files that it names are
    /// added to `files`.
    pub fn check(&self, key: &str, item: &Item, files: &mut Vec<PathBuf>) -> Result<Json> {
        if let (Some(Role::File), Some(name)) = (self.role, item.as_text()) {
            let path = item.span.source.folder.join(name);
            let text =
                path.to_str().ok_or_else(|| item.span.error("this file's folder has a name that isn't UTF-8"))?;
            files.push(path.clone());
            return Ok(text.into());
        }
        let forms = self.choose(key, item)?;
        let mut attempts = forms.iter().map(|form| form.check_form(key, item, files));
        let first = attempts.next().unwrap_or_else(|| Err(self.mismatch(key, item)));
        first.or_else(|problem| attempts.find(Result::is_ok).unwrap_or(Err(problem)))
    }

    /// The forms that `item` may be meant as, likeliest first. There is at least one.
    pub fn choose(&self, key: &str, item: &Item) -> Result<Vec<&Self>> {
        let mut forms: Vec<&Self> = self.forms().iter().filter(|form| form.resembles(item)).collect();
        let tags: Vec<_> = forms.iter().filter_map(|form| form.fields()?.tag()).collect();
        forms.retain(|form| {
            let tag = form.fields().and_then(Fields::tag);
            tag.is_none_or(|(key, tag)| item.get(key).and_then(Item::as_text) == Some(tag))
        });
        forms.sort_by_key(|form| form.fields().is_some_and(|fields| fields.check_keys(key, item).is_err()));
        match (forms.is_empty(), tags.first()) {
            (false, _) => Ok(forms),
            (true, None) => Err(self.mismatch(key, item)),
            (true, Some(&(tag_key, _))) => {
                let known: Vec<_> = tags.iter().map(|&(_, tag)| tag).collect();
                Err(match item.get(tag_key) {
                    Some(tag) => tag.span.unknown(&format!("{key} {tag_key}"), &tag.label(), known),
                    None => item.span.error(format!("`{key}` needs `{tag_key}`, one of `{}`", known.join("`, `"))),
                })
            }
        }
    }

    pub fn fields(&self) -> Option<&Fields> {
        if let Shape::Table(fields) = &self.shape { Some(fields) } else { None }
    }

    /// Whether a list of these takes grids, and if so whether of integers.
    fn numeric(&self) -> Option<bool> {
        if let Shape::Number { whole, .. } = self.shape { Some(whole) } else { None }
    }

    fn resembles(&self, item: &Item) -> bool {
        match (&self.shape, &item.value) {
            (Shape::Exactly(value), _) => *value == item.to_json(),
            (Shape::List { rest, .. }, Value::Table(_)) => rest.numeric().is_some() && grid::is_grid(item),
            (Shape::Any, _)
            | (Shape::Bool, Value::Bool(_))
            | (Shape::Number { .. }, Value::Number(_))
            | (Shape::Text | Shape::Port(_), Value::Text(_))
            | (Shape::List { .. }, Value::List(_))
            | (Shape::Table(_), Value::Table(_)) => true,
            _ => false,
        }
    }

    fn check_form(&self, key: &str, item: &Item, files: &mut Vec<PathBuf>) -> Result<Json> {
        match &self.shape {
            Shape::Number { whole, bounds } => {
                let x = item.number()?;
                let fits = bounds.iter().all(|bound| (bound.holds)(&x, &bound.limit));
                if fits && (!whole || item.to_json().is_i64()) {
                    Ok(item.to_json())
                } else {
                    Err(self.mismatch(key, item))
                }
            }
            Shape::List { rest, .. } => {
                let spliced = rest.numeric().map(|whole| grid::splice(item, whole)).transpose()?;
                let items = spliced.as_deref().unwrap_or(item.items());
                let schemas = self.elements(key, item, items.len())?;
                items.iter().zip(schemas).map(|(item, schema)| schema.check(key, item, files)).collect()
            }
            Shape::Table(fields) => {
                fields.check_keys(key, item)?;
                let entries = item.entries()?.iter().filter_map(|(key, item)| {
                    Some(fields.get(key)?.check(key, item, files).map(|json| (key.clone(), json)))
                });
                Ok(sorted_object(entries.collect::<Result<Vec<_>>>()?))
            }
            _ => Ok(item.to_json()),
        }
    }

    /// The schemas of a list's items, if it may have `count` of them.
    pub fn elements(&self, key: &str, list: &Item, count: usize) -> Result<impl Iterator<Item = &Self> + use<'_>> {
        let Shape::List { leading, rest, fewest, most } = &self.shape else {
            return Err(self.mismatch(key, list));
        };
        let wanted = match count {
            _ if (*fewest..=*most).contains(&count) => {
                return Ok(leading.iter().chain(std::iter::repeat(&**rest)));
            }
            _ if fewest == most => format!("exactly {fewest}"),
            _ if count < *fewest => format!("at least {fewest}"),
            _ => format!("at most {most}"),
        };
        Err(list.span.error(format!("`{key}` has {count} items, but takes {wanted}")))
    }

    fn mismatch(&self, key: &str, item: &Item) -> Problem {
        let choice = |form: &Self| {
            if let Shape::Exactly(value) = &form.shape { value.as_str().map(str::to_owned) } else { None }
        };
        if let (Some(choices), Some(text)) =
            (self.forms().iter().map(choice).collect::<Option<Vec<_>>>(), item.as_text())
        {
            return item.span.unknown(key, text, choices);
        }
        let takes = |test: &dyn Fn(&Self) -> bool| self.forms().iter().any(test);
        let number = takes(&|form| form.numeric().is_some());
        let hint = match &item.value {
            Value::Text(text) if number && text.parse::<f64>().is_ok() || text == "true" || text == "false" => {
                "; remove the quotes".to_owned()
            }
            Value::Text(_) if number => "; a variable is written \"$name\", and arithmetic \"${2 * name}\"".to_owned(),
            Value::Text(text)
                if takes(&|form| form.fields().and_then(Fields::tag).is_some_and(|(_, tag)| tag == text)) =>
            {
                format!("; write {{ kind = {text:?} }}")
            }
            Value::Number(_) if self.numeric() == Some(true) && item.as_number().is_some_and(|x| x.fract() != 0.0) => {
                "; \"${round(name)}\" rounds a variable".to_owned()
            }
            _ if takes(&|form| matches!(&form.shape, Shape::List { rest, .. } if rest.resembles(item))) => {
                "; put it in [brackets]".to_owned()
            }
            _ if number && (grid::is_grid(item) || matches!(item.value, Value::List(_))) => {
                "; to sweep it, put these under [sweep] and write \"$name\" here".to_owned()
            }
            _ => String::new(),
        };
        item.span.error(format!("`{key}` takes {}, not {}{hint}", self.summary(), item.describe()))
    }
}

impl Fields {
    /// Refuses unknown and missing keys in `table`, which is the value of `name`.
    pub fn check_keys(&self, name: &str, table: &Item) -> Result<()> {
        if let Some((key, item)) = table.entries()?.iter().find(|(key, _)| self.get(key).is_none()) {
            return Err(item.key.unknown("key", key, self.named.keys()));
        }
        match self.required.iter().find(|key| table.get(key).is_none()) {
            Some(key) => {
                let takes = self.get(key).map(Schema::summary).unwrap_or_default();
                Err(table.key.error(format!("`{name}` needs `{key}`: {takes}")))
            }
            None => Ok(()),
        }
    }
}
