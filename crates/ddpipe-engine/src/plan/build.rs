//! Finds what runs, binds it, and finishes the plan.

use std::collections::{BTreeSet, HashMap, HashSet};

use ddpipe_plugin::value::Kind;

use super::binder::{Binder, FILE_SCOPE};
use super::{Instance, InstanceId, Label, Meaning, Needs, Plan, VariableId};
use crate::document::Document;
use crate::limits;
use crate::plugins::Registry;
use crate::problem::Result;

impl<'a> Plan<'a> {
    pub fn new(document: &'a Document, registry: &'a Registry) -> Result<Self> {
        // Binding each node alone shows what it reads. It may fail there and still make sense
        // under its readers' `at`, or not be needed, so only what runs reports its errors.
        let mut survey = Binder::new(document, registry)?;
        let mut failures = Vec::new();
        for (name, node) in survey.nodes.clone() {
            failures.extend(survey.instance(name, FILE_SCOPE, &node.key).err().map(|problem| (name, problem)));
        }
        let mut roots: Vec<_> = survey.nodes.iter().filter(|(name, _)| !survey.nodes_read.contains(*name)).collect();
        if roots.iter().any(|(_, node)| document.owns(node)) {
            roots.retain(|(_, node)| document.owns(node));
        }

        let mut binder = Binder::new(document, registry)?;
        let roots = roots.into_iter().map(|(name, node)| binder.instance(name, FILE_SCOPE, &node.key));
        let mut roots = roots.collect::<Result<Vec<_>>>()?;
        let reached = |binder: &Binder, name: &str| binder.instances.iter().any(|instance| instance.name == name);
        // A cycle has no root to reach it from.
        let stranded = |name: &str| !reached(&binder, name) && (roots.is_empty() || document.owns(survey.nodes[name]));
        if let Some((_, problem)) = failures.into_iter().find(|(name, _)| stranded(name)) {
            return Err(problem);
        }
        // The file's own nodes also run if their only readers are inherited ones that don't.
        for (name, node) in survey.nodes.iter().rev().filter(|(_, node)| document.owns(node)) {
            if !reached(&binder, name) {
                roots.push(binder.instance(name, FILE_SCOPE, &node.key)?);
            }
        }
        binder.check_size()?;
        binder.label()?;
        binder.mark_feeders();
        binder.mark_on_demand(&roots);
        let unread = binder.originals.keys().enumerate().filter(|(id, _)| !survey.variables_read.contains(id));
        let unread = unread.map(|(_, name)| name.to_string()).collect();
        Ok(Self { instances: binder.instances, variables: binder.variables, roots, unread })
    }
}

impl Binder<'_> {
    fn check_size(&self) -> Result<()> {
        let mut total = 0usize;
        for instance in &self.instances {
            let sizes = instance.axes.iter().map(|&axis| match &self.variables[axis].meaning {
                Meaning::Axis(values) => values.len(),
                _ => 1,
            });
            let points = sizes.fold(1, usize::saturating_mul);
            total = total.saturating_add(points);
            if points > limits::POINTS || total > limits::ALL_POINTS {
                return Err(self.nodes[instance.name].key.error(format!(
                    "the sweep gives `{}` {points} points; the limit is {} for a node, and {} for all nodes",
                    instance.name,
                    limits::POINTS,
                    limits::ALL_POINTS
                )));
            }
        }
        Ok(())
    }

    /// Labels each instance with its axes, and with whatever `at` rebinds in any instance of its node.
    fn label(&mut self) -> Result<()> {
        let mut rebound: HashMap<&str, BTreeSet<VariableId>> = HashMap::new();
        for instance in &self.instances {
            let in_scope = |id: &&VariableId| self.scopes[instance.scope][self.variables[**id].original] == **id;
            let changed = instance.needs.variables.iter().filter(in_scope).filter(|&&id| id >= self.originals.len());
            rebound.entry(instance.name).or_default().extend(changed.map(|&id| self.variables[id].original));
        }
        for id in 0..self.instances.len() {
            let Instance { name, scope, ref needs, .. } = self.instances[id];
            let (needs, span) = (needs.clone(), &self.nodes[name].key);
            let candidates = rebound[name].iter().map(|&original| self.scopes[scope][original]);
            let mut shown: BTreeSet<_> = candidates.filter(|id| needs.variables.contains(id)).collect();
            // With `at = { a = "${a / 2}" }`, this node is labelled with the half.
            let names: HashSet<_> = shown.iter().map(|&id| self.variables[id].original).collect();
            shown.extend(needs.axes.iter().filter(|&&id| !names.contains(&self.variables[id].original)));
            for variable in self.in_file_order(&shown) {
                let mut own = Needs::default();
                let value = self.variable(variable, scope, span, &mut own)?;
                if own.axes.is_subset(&needs.axes) {
                    let name = self.variables[variable].name.clone();
                    self.instances[id].labels.push(Label { name, value, key: true });
                }
            }
        }
        Ok(())
    }

    /// Such data reads no other node, and only goes into tables. A search would have it made again in every round.
    fn mark_on_demand(&mut self, roots: &[InstanceId]) {
        let is_searched = |&axis: &VariableId| matches!(self.variables[axis].meaning, Meaning::Searched(_));
        let keeps = |reader: &&Instance| {
            reader.kind.output != Kind::Table || !reader.searched.is_empty() || reader.axes.iter().any(is_searched)
        };
        let inputs = self.instances.iter().filter(keeps).flat_map(|reader| &reader.needs.instances);
        let kept: HashSet<_> = inputs.chain(roots).copied().collect();
        for (id, instance) in self.instances.iter_mut().enumerate() {
            let is_source = instance.kind.output == Kind::Data && instance.needs.instances.is_empty();
            instance.on_demand = is_source && !instance.feeds_training && !kept.contains(&id);
        }
    }

    fn mark_feeders(&mut self) {
        for id in (0..self.instances.len()).rev() {
            let instance = &self.instances[id];
            if instance.feeds_training || instance.kind.trains() {
                for input in instance.needs.instances.clone() {
                    self.instances[input].feeds_training = true;
                }
            }
        }
    }
}
