//! What a node's schema tells the commands that describe and verify it.

use ddpipe_plugin::value::Kind;
use serde_json::Value as Json;

use super::manual::Style;
use super::{Schema, Shape};
use crate::plugins::NodeType;

impl NodeType {
    /// What it gives, in a word. Whatever writes files is a figure to the host.
    pub fn gives(&self) -> String {
        if self.output == Kind::Figure { "files".to_owned() } else { self.output.to_string() }
    }

    /// Its [manual](Self::manual), in Markdown.
    pub fn markdown(&self) -> String {
        self.schema.page(Style::Markdown)
    }

    /// Keys that it must accept.
    pub fn examples(&self) -> &[Json] {
        &self.schema.examples
    }

    /// Whether some key of an example is a port.
    pub fn reads_nodes(&self, example: &Json) -> bool {
        let mut keys = self.schema.forms().iter().filter_map(Schema::fields).flat_map(|fields| &fields.named);
        keys.any(|(key, schema)| schema.holds_ports() && example.get(key).is_some())
    }

    /// Why users couldn't state its keys, or learn of them.
    pub fn schema_faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        if self.schema.description.trim().is_empty() {
            faults.push("it has no description; in Rust, that is the struct's doc comment".to_owned());
        }
        if self.schema.forms().iter().filter_map(Schema::fields).any(|fields| fields.named.contains_key("use")) {
            faults.push("no key can be called `use`, which names the kind of node".to_owned());
        }
        self.schema.find_faults(&self.name, &mut faults);
        faults
    }
}

impl Schema {
    fn find_faults(&self, key: &str, faults: &mut Vec<String>) {
        match &self.shape {
            Shape::Number { bounds, .. } => {
                let default = self.default.as_ref().and_then(Json::as_f64);
                if let Some(default) = default.filter(|x| !bounds.iter().all(|bound| (bound.holds)(x, &bound.limit))) {
                    faults.push(format!("`{key}` takes {}, but its default is {default}", self.summary()));
                }
            }
            Shape::List { leading, rest, .. } => {
                leading.iter().chain([&**rest]).for_each(|item| item.find_faults(key, faults));
            }
            Shape::Either(options) => options.iter().for_each(|option| option.find_faults(key, faults)),
            Shape::Table(fields) => {
                let undeclared = fields.required.iter().filter(|key| fields.get(key).is_none());
                faults.extend(undeclared.map(|key| format!("`{key}` is required, but isn't among the properties")));
                fields.named.iter().for_each(|(key, schema)| schema.find_faults(key, faults));
            }
            _ => {}
        }
    }
}
