//! Makes an instance of a node for each scope that it is read in.

use std::collections::{BTreeSet, HashMap, HashSet};

use ddpipe_plugin::value::Kind;
use indexmap::IndexMap;

use super::keys::Reading;
use super::{Instance, InstanceId, Needs, ScopeId, Variable, VariableId};
use crate::document::{Document, Item, Value};
use crate::limits;
use crate::plugins::{NodeType, Registry};
use crate::problem::{Result, Span};

/// The scope in which names mean what the file says.
pub const FILE_SCOPE: ScopeId = 0;

pub struct Binder<'a> {
    registry: &'a Registry,
    pub nodes: IndexMap<&'a str, &'a Item>,
    pub instances: Vec<Instance<'a>>,
    pub variables: Vec<Variable>,
    /// The file's axes and variables, which come first in `variables`.
    pub originals: IndexMap<&'a str, &'a Item>,
    /// For each scope, what stands for each of `originals`.
    pub scopes: Vec<Vec<VariableId>>,
    known: HashMap<(&'a str, ScopeId), InstanceId>,
    /// The nodes and variables that are being bound, outermost first.
    pub trail: Vec<String>,
    depth: usize,
    /// How much more the pipeline may expand.
    budget: usize,
    pub nodes_read: HashSet<&'a str>,
    pub variables_read: HashSet<VariableId>,
}

impl<'a> Binder<'a> {
    pub fn new(document: &'a Document, registry: &'a Registry) -> Result<Self> {
        let section = |name| document.section(name).map(|(name, item)| (name.as_str(), item));
        let mut binder = Self {
            registry,
            nodes: section("nodes").collect(),
            instances: Vec::new(),
            variables: Vec::new(),
            originals: section("sweep").chain(section("vars")).collect(),
            scopes: Vec::new(),
            known: HashMap::new(),
            trail: Vec::new(),
            depth: 0,
            budget: limits::EXPANSION,
            nodes_read: HashSet::new(),
            variables_read: HashSet::new(),
        };
        binder.declare_variables(section("sweep").count())?;
        Ok(binder)
    }

    pub fn spend(&mut self, cost: usize, span: &Span) -> Result<()> {
        let left = self.budget.checked_sub(cost);
        self.budget = left.unwrap_or(0);
        left.map(drop).ok_or_else(|| span.error("written out in full, this pipeline passes the limit on size"))
    }

    /// Runs `bind` for the node or variable called `name`, unless that is reading itself.
    pub fn enter<T>(&mut self, name: String, span: &Span, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if let Some(start) = self.trail.iter().position(|outer| *outer == name) {
            let path = self.trail[start..].join(" → ");
            return Err(span.error(format!("a cycle: {path} → {name}; make one of them read something else")));
        }
        self.trail.push(name);
        let bound = self.deeper(span, bind);
        self.trail.pop();
        bound
    }

    /// Guards the stack.
    pub fn deeper<T>(&mut self, span: &Span, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::DEPTH {
            return Err(span.error(format!("nodes, variables and lists nest at most {} deep", limits::DEPTH)));
        }
        self.depth += 1;
        let bound = bind(self);
        self.depth -= 1;
        bound
    }

    /// The instance of a node that something at `span` reads, whose needs become the reader's.
    pub fn read(&mut self, name: &str, scope: ScopeId, span: &Span, needs: &mut Needs) -> Result<InstanceId> {
        let (&name, _) = self.nodes.get_key_value(name).ok_or_else(|| span.unknown("node", name, self.nodes.keys()))?;
        self.nodes_read.insert(name);
        let id = self.instance(name, scope, span)?;
        let upstream = &self.instances[id].needs;
        needs.axes.extend(&upstream.axes);
        needs.variables.extend(&upstream.variables);
        needs.instances.insert(id);
        self.spend(upstream.variables.len(), span)?;
        Ok(id)
    }

    /// None if its `use` is at fault, which binding it reports.
    pub fn kind(&self, node: &Item) -> Option<&'a NodeType> {
        self.registry.get(node.get("use")?.as_text()?).ok()
    }

    pub fn instance(&mut self, name: &'a str, scope: ScopeId, span: &Span) -> Result<InstanceId> {
        if let Some(&id) = self.known.get(&(name, scope)) {
            return Ok(id);
        }
        self.spend(100, span)?;
        let instance = self.enter(name.to_owned(), span, |binder| {
            binder.bind_node(name, scope).map_err(|problem| problem.during(|| format!("in node `{name}`")))
        })?;
        self.instances.push(instance);
        self.known.insert((name, scope), self.instances.len() - 1);
        Ok(self.instances.len() - 1)
    }

    fn bind_node(&mut self, name: &'a str, scope: ScopeId) -> Result<Instance<'a>> {
        let node = self.nodes[name];
        let mut entries = node.entries()?.clone();
        let Some(kind) = entries.shift_remove("use") else {
            let others = self.nodes.iter().filter(|(_, other)| other.get("use").is_some());
            let misspelt = ddpipe_plugin::Error::unknown("node", name, others.map(|(name, _)| name));
            return Err(node.key.error(format!(
                "a new node needs `use`, one of the kinds in `ddpipe nodes`; otherwise this is an {misspelt}"
            )));
        };
        let kind = self.registry.get(kind.text()?).map_err(|error| kind.span.blame(error))?;
        let table = Item { value: Value::Table(entries.into()), span: node.key.clone(), key: node.key.clone() };
        let mut needs = Needs::default();
        let mut reading = Reading::new(scope, kind.gathers_all, node);
        let form = kind.schema.choose(name, &table)?[0];
        let keys = self.table(name, &table, form, &mut reading, &mut needs)?;

        let axes = self.in_file_order(&needs.axes);
        let axis_name = |axis: &VariableId| &self.variables[*axis].name;
        if let Some(pair) = axes.windows(2).find(|pair| axis_name(&pair[0]) == axis_name(&pair[1])) {
            let axis = axis_name(&pair[0]);
            return Err(node
                .key
                .error(format!("two different grids of `{axis}` reach `{name}`; gather one with `over`")));
        }
        if let (true, Some(axis)) = (kind.gathers_all && kind.output == Kind::Figure, axes.first().map(axis_name)) {
            return Err(node
                .key
                .error(format!("`{name}` draws one figure, so its keys can't vary with the axis `{axis}`")));
        }
        let (labels, extras) = Default::default();
        let searched: Vec<_> = reading.searched.iter().map(|(axis, _)| *axis).collect();
        let follows_training = self.follows_training(&needs);
        // A search decides which networks train next, so every shard must follow it.
        let feeds_training = follows_training && !searched.is_empty();
        Ok(Instance {
            name,
            kind,
            keys,
            axes,
            labels,
            extras,
            feeds_training,
            on_demand: false,
            searched,
            follows_training,
            needs,
            scope,
        })
    }

    pub fn in_file_order(&self, variables: &BTreeSet<VariableId>) -> Vec<VariableId> {
        let mut ordered: Vec<_> = variables.iter().copied().collect();
        ordered.sort_by_key(|&id| self.variables[id].original);
        ordered
    }
}
