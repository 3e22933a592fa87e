//! A schema in words, for errors and for `ddpipe nodes`.

use std::fmt::Write;

use serde_json::Value as Json;

use super::{Fields, Role, Schema, Shape};

impl Schema {
    /// What it takes, such as "an integer, at least 1".
    pub fn summary(&self) -> String {
        match &self.shape {
            _ if self.role == Some(Role::File) => "a path".to_owned(),
            Shape::Any => "any value".to_owned(),
            Shape::Bool => "true or false".to_owned(),
            Shape::Text => "text".to_owned(),
            Shape::Exactly(value) => value.to_string(),
            Shape::Port(kind) => format!("the name of a {kind} node"),
            Shape::Number { whole, bounds } => {
                let noun = if *whole { "an integer" } else { "a number" };
                // Unlike `Display`, `Debug` writes 1e30 with an exponent.
                let limit = |limit: f64| format!("{limit:?}").trim_end_matches(".0").to_owned();
                let bounds: Vec<_> =
                    bounds.iter().map(|bound| format!("{} {}", bound.words, limit(bound.limit))).collect();
                if bounds.is_empty() { noun.to_owned() } else { format!("{noun} ({})", bounds.join(" and ")) }
            }
            Shape::List { rest, .. } => format!("a list, each {}", rest.summary()),
            Shape::Table(fields) => match fields.tag() {
                Some((key, tag)) => format!("{{ {key} = {tag:?}, … }}"),
                None => "a table".to_owned(),
            },
            Shape::Either(options) => options.iter().map(Self::summary).collect::<Vec<_>>().join(" or "),
        }
    }

    pub fn manual(&self) -> String {
        self.page(Style::Plain)
    }

    /// Its description, then each key's, then its examples.
    pub(super) fn page(&self, style: Style) -> String {
        let mut page = Page { text: format!("{}\n\n", self.description), style };
        self.write_parts(&mut page, 0, None);
        for example in self.examples.iter().filter_map(inline_toml) {
            _ = write!(page.text, "\nFor example: {}\n", style.code(&example));
        }
        page.text.trim().to_owned()
    }

    /// Keys that `enclosing` has documented, and passes down, are only named.
    fn write_parts(&self, page: &mut Page, depth: usize, enclosing: Option<&Fields>) {
        match &self.shape {
            Shape::List { rest, .. } => rest.write_parts(page, depth, enclosing),
            Shape::Either(options) => {
                for option in options {
                    let listed = option.fields().is_some() || !option.description.is_empty();
                    if listed {
                        page.entry(depth, &option.summary(), &option.description);
                    }
                    option.write_parts(page, depth + usize::from(listed), None);
                }
            }
            Shape::Table(fields) => fields.write(page, depth, enclosing),
            _ => {}
        }
    }
}

impl Fields {
    fn write(&self, page: &mut Page, depth: usize, enclosing: Option<&Self>) {
        let (mut inherited, style) = (Vec::new(), page.style);
        for (key, schema) in &self.named {
            if enclosing.is_some_and(|outer| outer.named.contains_key(key)) {
                inherited.push(style.code(key));
            } else if self.tag().is_none_or(|(tag_key, _)| tag_key != key) {
                let need = match schema.default.as_ref().and_then(inline_toml) {
                    _ if self.required.contains(key) => "; required".to_owned(),
                    Some(default) if !matches!(schema.role, Some(Role::At | Role::Over)) => {
                        format!("; default {}", style.code(&default))
                    }
                    _ => String::new(),
                };
                page.entry(depth, &format!("{}: {}{need}", style.code(key), schema.summary()), &schema.description);
                schema.write_parts(page, depth + 1, schema.inherits.then_some(self));
            }
        }
        if !inherited.is_empty() {
            page.entry(depth, &format!("Inherits, and may restate: {}", inherited.join(", ")), "");
        }
    }
}

/// A value as a pipeline would state it. None if it holds a null.
pub fn inline_toml(value: &Json) -> Option<String> {
    Some(toml::Value::try_from(value).ok()?.to_string())
}

#[derive(Clone, Copy)]
pub(super) enum Style {
    Plain,
    Markdown,
}

impl Style {
    fn code(self, text: &str) -> String {
        match self {
            Self::Plain => text.to_owned(),
            Self::Markdown => format!("`{text}`"),
        }
    }
}

struct Page {
    text: String,
    style: Style,
}

impl Page {
    fn entry(&mut self, depth: usize, heading: &str, description: &str) {
        match self.style {
            Style::Plain => {
                let lines = description.lines().map(|line| (depth + 1, line));
                for (depth, line) in [(depth, heading)].into_iter().chain(lines) {
                    _ = writeln!(self.text, "{}{line}", "    ".repeat(depth));
                }
            }
            Style::Markdown => {
                let line = format!("{}- {heading}. {}", "  ".repeat(depth), description.replace('\n', " "));
                _ = writeln!(self.text, "{}", line.trim_end());
            }
        }
    }
}
