//! A pipeline's text as a tree that remembers where each part was written.

pub mod grid;
mod load;
mod overlay;
mod syntax;

use std::sync::Arc;

use ddpipe_plugin::Error;
use indexmap::IndexMap;
pub use load::{Document, Request};
use serde_json::{Number, Value as Json};
use toml::Spanned;
use toml::de::DeValue;

use crate::limits;
use crate::problem::{Result, Span};

pub type Entries = IndexMap<String, Item>;

#[derive(Clone, Debug)]
pub struct Item {
    pub value: Value,
    pub span: Span,
    /// Where its key is, if it has one.
    pub key: Span,
}

#[derive(Clone, Debug)]
pub enum Value {
    Bool(bool),
    /// Finite. A whole number is always an integer, so `1.0` and `1` never differ.
    Number(Number),
    Text(String),
    List(Vec<Item>),
    /// Shared, since each point of a sweep copies its linked values.
    Table(Arc<Entries>),
}

impl Item {
    pub fn new(value: Value, span: &Span) -> Self {
        Self { value, span: span.clone(), key: span.clone() }
    }

    pub fn from_number(x: f64, span: &Span) -> Result<Self> {
        let whole = x.fract() == 0.0 && x.abs() < i64::MAX as f64;
        let number = if whole { Some((x as i64).into()) } else { Number::from_f64(x) };
        let number = number.ok_or_else(|| span.error(format!("expected a finite number, not {x}")))?;
        Ok(Self::new(Value::Number(number), span))
    }

    /// `place` turns a range of the text that was parsed into a span.
    fn from_toml(
        toml: &Spanned<DeValue>,
        place: &dyn Fn(std::ops::Range<usize>) -> Span,
        depth: usize,
    ) -> Result<Self> {
        let span = place(toml.span());
        if depth > limits::DEPTH {
            return Err(span.error(format!("tables and lists nest at most {} deep", limits::DEPTH)));
        }
        let inner = |toml| Self::from_toml(toml, place, depth + 1);
        let value = match toml.get_ref() {
            DeValue::Boolean(flag) => Value::Bool(*flag),
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Datetime(date) => Value::Text(date.to_string()),
            DeValue::Integer(integer) => {
                let parsed = i64::from_str_radix(integer.as_str(), integer.radix());
                Value::Number(parsed.map_err(|error| span.error(error))?.into())
            }
            DeValue::Float(float) => {
                let parsed = float.as_str().parse().map_err(|error| span.error(error))?;
                return Self::from_number(parsed, &span);
            }
            DeValue::Array(items) => Value::List(items.iter().map(inner).collect::<Result<_>>()?),
            DeValue::Table(table) => {
                let entries = table.iter().map(|(key, value)| {
                    Ok((key.get_ref().to_string(), Self { key: place(key.span()), ..inner(value)? }))
                });
                Value::Table(Arc::new(entries.collect::<Result<_>>()?))
            }
        };
        Ok(Self::new(value, &span))
    }

    /// A table's entry, or a list's by its index.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Table(entries) => entries.get(key),
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// Whether this or anything within it passes `test`.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match &self.value {
                Value::List(items) => items.iter().any(|item| item.any(test)),
                Value::Table(entries) => entries.values().any(|item| item.any(test)),
                _ => false,
            }
    }

    /// How many values it is made of, itself included.
    pub fn size(&self) -> usize {
        1 + match &self.value {
            Value::List(items) => items.iter().map(Self::size).sum(),
            Value::Table(entries) => entries.values().map(Self::size).sum(),
            Value::Text(text) => text.len() / 64,
            _ => 0,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        if let Value::Number(number) = &self.value { number.as_f64() } else { None }
    }

    pub fn text(&self) -> Result<&str> {
        self.as_text().ok_or_else(|| self.is_not("text"))
    }

    pub fn number(&self) -> Result<f64> {
        self.as_number().ok_or_else(|| self.is_not("a number"))
    }

    pub fn entries(&self) -> Result<&Entries> {
        if let Value::Table(entries) = &self.value { Ok(entries) } else { Err(self.is_not("a table")) }
    }

    /// A list's items, or else itself alone.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    pub fn is_not(&self, expected: &str) -> crate::Problem {
        self.span.error(format!("expected {expected}, not {}", self.describe()))
    }

    /// Refuses any key that isn't `known`.
    pub fn allow_keys(&self, known: &[&str]) -> Result<()> {
        match self.entries()?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, item)) => Err(item.key.blame(Error::unknown("key", key, known))),
            None => Ok(()),
        }
    }

    /// What it is, for an error.
    pub fn describe(&self) -> String {
        match &self.value {
            Value::Bool(flag) => flag.to_string(),
            Value::Number(number) => number.to_string(),
            Value::Text(text) => format!("the text {text:?}"),
            Value::List(_) => "a list".to_owned(),
            Value::Table(_) if grid::is_grid(self) => "a grid".to_owned(),
            Value::Table(_) => "a table".to_owned(),
        }
    }

    /// How it reads in a table's cell or a legend. Linked values show their name.
    pub fn label(&self) -> String {
        match (&self.value, self.get("name")) {
            (Value::Text(text), _) => text.clone(),
            (_, Some(name)) => name.label(),
            _ => self.to_json().to_string(),
        }
    }

    /// Keys are sorted, so that their order can't matter.
    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => number.clone().into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Table(entries) => sorted_object(entries.iter().map(|(key, item)| (key.clone(), item.to_json()))),
        }
    }
}

pub fn sorted_object(entries: impl IntoIterator<Item = (String, Json)>) -> Json {
    let mut object: serde_json::Map<_, _> = entries.into_iter().collect();
    object.sort_keys();
    object.into()
}
