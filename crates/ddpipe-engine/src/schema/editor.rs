//! A JSON Schema of whole pipeline files, for editors. It is of draft 7, which they all read.
//!
//! It demands few keys, since `extends`, a profile or an enclosing plot may supply any of them.

use serde_json::{Value as Json, json};

use super::{Schema, Shape};
use crate::plugins::Registry;
use crate::slurm::Resources;

fn defined(name: &str) -> Json {
    json!({ "$ref": format!("#/definitions/{name}") })
}

fn closed(properties: Json) -> Json {
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn described(description: &str, mut schema: Json) -> Json {
    if !description.is_empty() {
        schema["description"] = description.into();
    }
    schema
}

fn or_variable(forms: impl IntoIterator<Item = Json>) -> Json {
    json!({ "anyOf": forms.into_iter().chain([defined("variable")]).collect::<Json>() })
}

fn table_of(description: &str, each: Json) -> Json {
    json!({ "description": description, "type": "object", "additionalProperties": each })
}

impl Registry {
    pub fn editor_schema(&self) -> Json {
        let number = or_variable([json!({ "type": "number" })]);
        let ends = |what| described(what, json!({ "type": "array", "items": number, "minItems": 2, "maxItems": 2 }));
        let grid = closed(json!({
            "log": ends("The ends of a grid with equal ratios."),
            "linear": ends("The ends of a grid with equal steps."),
            "range": ends("The first and last of a run of integers."),
            "points": number,
        }));
        let value = json!({ "anyOf": [defined("grid"), {}] });
        let axis = json!({ "anyOf": [{ "type": "array", "items": value }, value] });
        let slurm = closed(Resources::keys().into_iter().map(|key| (key, json!({}))).collect());
        let sections = |extends: &str| {
            closed(json!({
                "extends": { "description": extends, "type": "string" },
                "sweep": table_of("Axes. Each is a list, a grid or one value.", axis.clone()),
                "vars": table_of("Named values, which may read axes, results and each other.", json!({})),
                "nodes": table_of("Each node's kind in `use`, then its keys.", defined("node")),
                "plugins": {
                    "description": "Shared libraries, or folders of them. They run with your rights.",
                    "type": ["array", "string"],
                    "items": { "type": "string" },
                },
                "slurm": described("Resources for cluster jobs.", slurm.clone()),
            }))
        };

        let mut root = sections("A file to start from.");
        root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        root["title"] = "A ddpipe pipeline".into();
        root["properties"]["format"] = json!({ "const": 1 });
        root["properties"]["profiles"] =
            table_of("Changes that `--profile NAME` applies.", sections("A profile to start from."));
        root["definitions"] = json!({ "variable": { "type": "string", "pattern": "\\$" }, "grid": grid });
        self.define_nodes(&mut root["definitions"]);
        root
    }

    fn define_nodes(&self, definitions: &mut Json) {
        let (mut kinds, mut rules, mut offers) = (Vec::new(), Vec::new(), vec![json!({})]);
        for (place, node) in self.types().enumerate() {
            let (name, kind) = (format!("kind{place}"), json!({ "const": node.name }));
            let mut forms = Vec::from_iter(node.schema.forms().iter().map(Schema::form_for_editors));
            forms.iter_mut().for_each(|form| form["properties"]["use"] = json!({}));
            definitions[&name] = if forms.len() == 1 { forms.remove(0) } else { json!({ "anyOf": forms }) };
            rules.push(json!({ "if": { "required": ["use"], "properties": { "use": kind } }, "then": defined(&name) }));
            kinds.push(described(&node.schema.description, kind));
            offers.push(defined(&name));
        }
        // Taplo completes only from `anyOf`, and names the key at fault only under `then`.
        definitions["node"] =
            json!({ "type": "object", "properties": { "use": { "anyOf": kinds } }, "allOf": rules, "anyOf": offers });
    }
}

impl Schema {
    fn for_editors(&self) -> Json {
        let mut forms = Vec::from_iter(self.forms().iter().map(Self::form_for_editors));
        if self.forms().iter().any(Self::takes_grids) {
            forms.push(defined("grid"));
        }
        let mut schema = described(&self.description, or_variable(forms));
        if let Some(default) = &self.default {
            schema["default"] = default.clone();
        }
        schema
    }

    fn takes_grids(&self) -> bool {
        matches!(&self.shape, Shape::List { rest, .. } if matches!(rest.shape, Shape::Number { .. }))
    }

    fn form_for_editors(&self) -> Json {
        match &self.shape {
            Shape::Any | Shape::Either(_) => json!({}),
            Shape::Bool => json!({ "type": "boolean" }),
            Shape::Text | Shape::Port(_) => json!({ "type": "string" }),
            Shape::Exactly(value) => described(&self.description, json!({ "const": value })),
            Shape::Number { whole, bounds } => {
                let mut number: Json = bounds.iter().map(|bound| (bound.keyword, bound.limit)).collect();
                number["type"] = if *whole { "integer" } else { "number" }.into();
                number
            }
            Shape::List { leading, rest, .. } => {
                let items = leading.iter().chain([&**rest]).map(Self::for_editors);
                let items = items.chain(self.takes_grids().then(|| defined("grid")));
                json!({ "type": "array", "items": { "anyOf": items.collect::<Json>() } })
            }
            Shape::Table(fields) => {
                let mut table = closed(fields.named.iter().map(|(key, schema)| (key, schema.for_editors())).collect());
                if let Some(others) = &fields.others {
                    table["additionalProperties"] = others.for_editors();
                }
                described(&self.description, table)
            }
        }
    }
}
