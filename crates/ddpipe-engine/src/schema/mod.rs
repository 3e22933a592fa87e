//! The part of JSON Schema in which plugins describe their keys.

mod check;
mod editor;
mod manual;
mod node;

use ddpipe_plugin::keys::{INHERITS, PORT, ROLE};
use ddpipe_plugin::value::Kind;
use indexmap::IndexMap;
pub use manual::inline_toml;
use serde::Deserialize;
use serde_json::Value as Json;

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub shape: Shape,
    pub role: Option<Role>,
    /// Whether this is a list of tables that inherit keys.
    pub inherits: bool,
    pub description: String,
    pub default: Option<Json>,
    examples: Vec<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    At,
    Over,
    Along,
    File,
    /// A table whose keys name the axes or variables at which the node chooses its own points.
    Search,
}

#[derive(Clone, Debug, Default)]
pub enum Shape {
    #[default]
    Any,
    Bool,
    Number {
        whole: bool,
        bounds: Vec<Bound>,
    },
    Text,
    Exactly(Json),
    Port(Kind),
    /// `leading` describes the first items, and `rest` all others.
    List {
        leading: Vec<Schema>,
        rest: Box<Schema>,
        fewest: usize,
        most: usize,
    },
    Table(Fields),
    Either(Vec<Schema>),
}

#[derive(Clone, Debug)]
pub struct Fields {
    pub named: IndexMap<String, Schema>,
    pub required: Vec<String>,
    /// What keys of any other name take, if they are allowed.
    pub others: Option<Box<Schema>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Bound {
    keyword: &'static str,
    words: &'static str,
    limit: f64,
    holds: Comparison,
}

type Comparison = fn(&f64, &f64) -> bool;

const BOUNDS: [(&str, &str, Comparison); 4] = [
    ("minimum", "at least", f64::ge),
    ("exclusiveMinimum", "above", f64::gt),
    ("maximum", "at most", f64::le),
    ("exclusiveMaximum", "below", f64::lt),
];

fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

impl Schema {
    /// Keywords that it doesn't know are left for the plugin to enforce.
    pub fn new(json: &Json) -> Self {
        let mut options = Self::options(json);
        let mut schema = match options.len() {
            0 => Self::default(),
            1 => options.remove(0),
            _ => Shape::Either(options).into(),
        };
        schema.role = Role::deserialize(&json[ROLE]).ok().or(schema.role);
        schema.inherits |= json[INHERITS] == true;
        if let Some(description) = json["description"].as_str() {
            schema.description = description.to_owned();
        }
        schema.default = json.get("default").filter(|default| !default.is_null()).cloned();
        schema.examples = list(&json["examples"]).to_vec();
        schema
    }

    /// The forms that a value may take, apart from null, which TOML can't write.
    fn options(json: &Json) -> Vec<Self> {
        if let Ok(kind) = Kind::deserialize(&json[PORT]) {
            return vec![Shape::Port(kind).into()];
        }
        let exact = json.get("const").into_iter().chain(list(&json["enum"]));
        let exact: Vec<_> =
            exact.filter(|value| !value.is_null()).map(|value| Shape::Exactly(value.clone()).into()).collect();
        if !exact.is_empty() {
            return exact;
        }
        let branches = [&json["anyOf"], &json["oneOf"]].into_iter().flat_map(list);
        let branches = branches.filter(|branch| branch["type"] != "null").map(Self::new);
        let mut options: Vec<Self> = branches.flat_map(|branch| branch.forms().to_vec()).collect();
        if options.is_empty() {
            let types = list(&json["type"]).iter().chain([&json["type"]]).filter_map(Json::as_str);
            return types.filter_map(|name| Shape::new(name, json)).map(Self::from).collect();
        }
        // A flattened enum's branches share the keys beside them.
        let shared = Fields::new(json);
        for option in &mut options {
            if let Shape::Table(fields) = &mut option.shape {
                fields.named.extend(shared.named.clone());
                fields.required.extend(shared.required.clone());
            }
        }
        options
    }

    /// Its alternatives, or else itself alone.
    pub fn forms(&self) -> &[Self] {
        if let Shape::Either(options) = &self.shape { options } else { std::slice::from_ref(self) }
    }

    pub fn holds_ports(&self) -> bool {
        match &self.shape {
            Shape::Port(_) => true,
            Shape::List { leading, rest, .. } => leading.iter().chain([&**rest]).any(Self::holds_ports),
            Shape::Table(fields) => fields.named.values().chain(fields.others.as_deref()).any(Self::holds_ports),
            Shape::Either(options) => options.iter().any(Self::holds_ports),
            _ => false,
        }
    }

    /// The keys of the tables in this list.
    pub fn element_fields(&self) -> Option<&Fields> {
        let Shape::List { rest, .. } = &self.shape else { return None };
        if let Shape::Table(fields) = &rest.shape { Some(fields) } else { None }
    }
}

impl From<Shape> for Schema {
    fn from(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }
}

impl Shape {
    fn new(name: &str, json: &Json) -> Option<Self> {
        let count = |keyword: &str| json[keyword].as_u64().map(|count| count as usize);
        Some(match name {
            "boolean" => Self::Bool,
            "string" => Self::Text,
            "number" | "integer" => {
                let bound = |&(keyword, words, holds)| {
                    Some(Bound { keyword, words, holds, limit: json.get::<&str>(keyword)?.as_f64()? })
                };
                Self::Number { whole: name == "integer", bounds: BOUNDS.iter().filter_map(bound).collect() }
            }
            "array" => Self::List {
                leading: list(&json["prefixItems"]).iter().map(Schema::new).collect(),
                rest: Box::new(Schema::new(&json["items"])),
                fewest: count("minItems").unwrap_or(0),
                most: count("maxItems").unwrap_or(usize::MAX),
            },
            "object" => Self::Table(Fields::new(json)),
            _ => return None,
        })
    }
}

impl Fields {
    fn new(json: &Json) -> Self {
        let named = json["properties"].as_object().into_iter().flatten();
        let others = &json["additionalProperties"];
        let open = others.is_object() || others == true || json[ROLE] == "at";
        Self {
            named: named.map(|(key, schema)| (key.clone(), Schema::new(schema))).collect(),
            required: list(&json["required"]).iter().filter_map(|key| Some(key.as_str()?.to_owned())).collect(),
            others: open.then(|| Box::new(Schema::new(others))),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Schema> {
        self.named.get(key).or(self.others.as_deref())
    }

    pub fn with_role(&self, role: Role) -> Option<&str> {
        self.named.iter().find(|(_, schema)| schema.role == Some(role)).map(|(key, _)| key.as_str())
    }

    /// The key that tells this table from its alternatives, such as `kind`, and its value here.
    fn tag(&self) -> Option<(&str, &str)> {
        self.required.iter().find_map(|key| match &self.named.get(key)?.shape {
            Shape::Exactly(tag) => Some((key.as_str(), tag.as_str()?)),
            _ => None,
        })
    }
}
