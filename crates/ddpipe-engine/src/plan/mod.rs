//! A checked graph of nodes, in which every name has been traced to what it means.
//!
//! `at` gives names other meanings upstream, so one node of the file may have several instances.

mod binder;
mod build;
pub mod expression;
mod inherit;
mod keys;
mod ports;
mod search;
mod setting;
mod variables;

use std::collections::BTreeSet;
use std::sync::Arc;

use ddpipe_train::Extra;
use expression::Expression;
use indexmap::IndexMap;
pub use setting::{Checked, Setting};

use crate::document::Item;
use crate::plugins::NodeType;
use crate::problem::Span;

pub type InstanceId = usize;
pub type VariableId = usize;

pub struct Plan<'a> {
    /// Each comes after those that it reads.
    pub instances: Vec<Instance<'a>>,
    pub variables: Vec<Variable>,
    pub roots: Vec<InstanceId>,
    /// The axes and variables that no node reads.
    pub unread: Vec<String>,
}

pub struct Instance<'a> {
    pub name: &'a str,
    pub kind: &'a NodeType,
    pub keys: Keys<'a>,
    /// It runs once for each combination of these, which are in the order of the file.
    pub axes: Vec<VariableId>,
    /// What tells its points from each other and from the node's other instances' points.
    pub labels: Vec<Label>,
    /// The further outputs of `train` that something reads.
    pub extras: BTreeSet<Extra>,
    /// Whether a training needs it.
    pub feeds_training: bool,
    /// Whether it is data that is made only while its readers run, so that a sweep never holds all of it.
    pub on_demand: bool,
    /// The axes along which it asks for its input.
    pub searched: Vec<VariableId>,
    follows_training: bool,
    needs: Needs,
    scope: ScopeId,
}

/// An axis or a variable, or what `at` has made of one.
pub struct Variable {
    pub name: String,
    pub meaning: Meaning,
    /// The variable of this name in the file.
    original: VariableId,
}

#[derive(Clone)]
pub enum Meaning {
    Axis(Arc<[Item]>),
    /// An axis whose values come from results.
    LateAxis(Expression),
    /// An axis whose values a search asks for as it goes.
    Searched(Span),
    /// An entry of `[vars]`, which follows the variables that it reads wherever they are rebound.
    Default(Item),
    /// One value given by `at`, to be read in the scope around that.
    Pinned(Item, ScopeId),
}

/// Identifies a meaning for each of the file's axes and variables.
type ScopeId = usize;

/// What something depends on.
#[derive(Clone, Default)]
struct Needs {
    /// The axes that reach it.
    axes: BTreeSet<VariableId>,
    /// All that it or anything upstream reads, gathered or not.
    variables: BTreeSet<VariableId>,
    /// What it reads directly.
    instances: BTreeSet<InstanceId>,
}

impl Needs {
    fn add(&mut self, other: &Self) {
        self.axes.extend(&other.axes);
        self.variables.extend(&other.variables);
        self.instances.extend(&other.instances);
    }
}

/// A node's keys, taken apart as far as its ports.
pub enum Keys<'a> {
    Value(Box<Setting<'a>>),
    Port(Port),
    List(Span, Vec<Keys<'a>>),
    Table(Span, IndexMap<String, Keys<'a>>),
    /// Ports that an axis chooses between, with a case for each of its values.
    Switch(Span, VariableId, Vec<Keys<'a>>),
}

pub struct Port {
    pub span: Span,
    pub instance: InstanceId,
    pub extra: Option<Extra>,
    /// The axes along which tables are stacked.
    pub gathered: Vec<VariableId>,
    /// Further axes, stacked only at the points that the reader has asked for.
    pub searched: Vec<VariableId>,
    /// The columns put in front of them.
    pub labels: Vec<Label>,
    pub filters: Vec<Filter>,
}

/// A column that says at which point a table was computed.
pub struct Label {
    pub name: String,
    pub value: Expression,
    /// Whether it tells rows apart, rather than following from other columns.
    pub key: bool,
}

/// An entry of `at` that rebinds nothing, and so keeps the rows that have its values.
pub struct Filter {
    pub column: String,
    pub key: Span,
    pub values: Expression,
    /// It names a variable that this table doesn't depend on, so needn't match a column.
    pub optional: bool,
}

impl Plan<'_> {
    /// The axes of `[sweep]`, with their values.
    pub fn sweep(&self) -> impl Iterator<Item = (&str, &[Item])> {
        self.variables.iter().enumerate().filter_map(|(id, variable)| match &variable.meaning {
            Meaning::Axis(values) if variable.original == id => Some((variable.name.as_str(), &values[..])),
            _ => None,
        })
    }
}

impl Keys<'_> {
    /// The place nearest to a dotted path, such as `panels.0.x`.
    pub fn locate(&self, path: &[&str]) -> Span {
        let inner = match (self, path) {
            (Self::Table(_, entries), [key, ..]) => entries.get(*key),
            (Self::List(_, items), [index, ..]) => index.parse().ok().and_then(|index: usize| items.get(index)),
            _ => None,
        };
        match (self, inner) {
            (_, Some(inner)) => inner.locate(&path[1..]),
            (Self::Value(setting), _) => setting.value.locate(path),
            (
                Self::Port(Port { span, .. }) | Self::List(span, _) | Self::Table(span, _) | Self::Switch(span, ..),
                _,
            ) => span.clone(),
        }
    }
}
