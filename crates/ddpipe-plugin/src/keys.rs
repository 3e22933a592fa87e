//! Types for a node's keys that mean something to the host, and the schema keywords that say so.

use std::borrow::Cow;
use std::path::PathBuf;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use crate::{Error, Result};

/// Marks a port. Its value is the [`Kind`](crate::value::Kind) that the port takes.
pub const PORT: &str = "x-port";
/// Marks a key that the host interprets. Its value is `at`, `over`, `along`, `file` or `search`.
pub const ROLE: &str = "x-role";
/// Marks a list of tables. Each inherits those keys of the enclosing table that its own schema
/// has and that it doesn't state; `at` merges. A port that was passed down is read only there.
pub const INHERITS: &str = "x-inherits";

/// The schema of a node's keys, in the form that the host reads.
pub fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

macro_rules! fixed_schema {
    ($type:ty, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}
pub(crate) use fixed_schema;

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

/// A name, or a list of names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "OneOrMany")]
pub struct Names(pub Vec<String>);
fixed_schema!(Names, { "type": ["string", "array"], "items": { "type": "string" } });

impl From<OneOrMany> for Names {
    fn from(names: OneOrMany) -> Self {
        match names {
            OneOrMany::One(name) => Self(vec![name]),
            OneOrMany::Many(names) => Self(names),
        }
    }
}

/// The axes that the table ports beside this key gather as columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Over(pub Names);
fixed_schema!(Over, { "type": ["string", "array"], "items": { "type": "string" }, ROLE: "over" });

/// Other points at which the ports beside this key are read. The host has already applied it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct At(pub Map<String, Value>);
fixed_schema!(At, { "type": "object", ROLE: "at" });

/// A number in the pipeline, of which the node gets all swept values in one call, so that it
/// can share work between them. Its output is then a `Vec`, with an item for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Along(pub Vec<f64>);
fixed_schema!(Along, { "type": "number", ROLE: "along" });

/// A file or folder, which the host has resolved against the pipeline file that names it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File(pub PathBuf);
fixed_schema!(File, { "type": "string", ROLE: "file" });

/// Parameter names with `*` and `?` as wildcards. The default matches all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Patterns(pub Names);

impl Default for Patterns {
    fn default() -> Self {
        Self(Names(vec!["*".to_owned()]))
    }
}

impl Patterns {
    /// Those of `names` that match, in their order. A pattern that matches none is an error.
    pub fn select<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        let Self(Names(patterns)) = self;
        if patterns.is_empty() {
            return Err(Error::input("an empty list matches no parameter"));
        }
        let matches = |pattern: &str, name: &str| WildMatch::new(pattern).matches(name);
        if let Some(idle) = patterns.iter().find(|pattern| !names.iter().any(|name| matches(pattern, name))) {
            return Err(Error::input(format!("`{idle}` matches no parameter; the model has {}", names.join(", "))));
        }
        Ok(names.iter().copied().filter(|name| patterns.iter().any(|pattern| matches(pattern, name))).collect())
    }
}
