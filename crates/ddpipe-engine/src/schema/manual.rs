//! A schema in words, for errors and for `ddpipe nodes`.

use std::fmt::Write;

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

    /// Its description, then each key's.
    pub fn manual(&self) -> String {
        let mut text = format!("{}\n\n", self.description);
        self.write_parts(&mut text, 0, None);
        text.trim_end().to_owned()
    }

    /// Keys that `enclosing` has documented, and passes down, are only named.
    fn write_parts(&self, text: &mut String, depth: usize, enclosing: Option<&Fields>) {
        match &self.shape {
            Shape::List { rest, .. } => rest.write_parts(text, depth, enclosing),
            Shape::Either(options) => {
                for option in options {
                    if option.fields().is_some() || !option.description.is_empty() {
                        write_lines(text, depth, &option.summary());
                        write_lines(text, depth + 1, &option.description);
                    }
                    option.write_parts(text, depth + 1, None);
                }
            }
            Shape::Table(fields) => fields.write(text, depth, enclosing),
            _ => {}
        }
    }
}

impl Fields {
    fn write(&self, text: &mut String, depth: usize, enclosing: Option<&Self>) {
        let mut inherited = Vec::new();
        for (key, schema) in &self.named {
            if enclosing.is_some_and(|outer| outer.named.contains_key(key)) {
                inherited.push(key.as_str());
            } else if self.tag().is_none_or(|(tag_key, _)| tag_key != key) {
                let need = match &schema.default {
                    _ if self.required.contains(key) => "; required".to_owned(),
                    Some(default) if !matches!(schema.role, Some(Role::At | Role::Over)) => {
                        format!("; default {default}")
                    }
                    _ => String::new(),
                };
                write_lines(text, depth, &format!("{key}: {}{need}", schema.summary()));
                write_lines(text, depth + 1, &schema.description);
                schema.write_parts(text, depth + 1, schema.inherits.then_some(self));
            }
        }
        if !inherited.is_empty() {
            write_lines(text, depth, &format!("Inherits, and may restate: {}", inherited.join(", ")));
        }
    }
}

fn write_lines(text: &mut String, depth: usize, lines: &str) {
    for line in lines.lines() {
        _ = writeln!(text, "{}{line}", "    ".repeat(depth));
    }
}
