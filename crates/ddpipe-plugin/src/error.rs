use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an error is, which decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Something that the user typed or supplied.
    Input,
    /// Something that went wrong while running.
    Failure,
}

/// An error that the host can trace to a line of the pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub cause: Cause,
    pub message: String,
    /// The dotted path of the key at fault within its node, such as `panels.0.x`.
    #[serde(default)]
    pub key: Option<String>,
    /// The node at fault, if it is not the one being run. Set by the host.
    #[serde(default)]
    pub node: Option<String>,
}

impl Error {
    pub fn input(message: impl Display) -> Self {
        Self { cause: Cause::Input, message: message.to_string(), key: None, node: None }
    }

    pub fn failure(message: impl Display) -> Self {
        Self { cause: Cause::Failure, ..Self::input(message) }
    }

    /// Reports a `name` that is none of the `known` ones, and suggests the nearest.
    pub fn unknown(what: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let likeness =
            |other: &str| strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let hint = match nearest {
            None => "there are none".to_owned(),
            Some(nearest) if likeness(nearest) >= 0.5 => format!("did you mean `{nearest}`?"),
            Some(_) => format!("expected one of `{}`", known.join("`, `")),
        };
        Self::input(format!("unknown {what} `{name}`; {hint}"))
    }

    /// Blames `key`, or puts it in front of the key already blamed.
    pub fn at(mut self, key: impl Display) -> Self {
        if self.node.is_none() {
            self.key = Some(self.key.map_or_else(|| key.to_string(), |inner| format!("{key}.{inner}")));
        }
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::failure(format!("malformed message: {error}"))
    }
}
