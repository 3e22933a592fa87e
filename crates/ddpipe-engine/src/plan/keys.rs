//! Walks a node's keys beside its schema, to find its ports.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::binder::Binder;
use super::expression::{Expression, Form};
use super::variables::is_reference;
use super::{Keys, Meaning, Needs, ScopeId, Setting, VariableId, inherit};
use crate::document::{Entries, Item, Value};
use crate::problem::{Result, Span};
use crate::schema::{Role, Schema, Shape};

/// How the ports in one table of keys are read.
pub struct Reading<'n> {
    /// Where the keys themselves are read.
    pub scope: ScopeId,
    /// Where the ports are read, once `at` has been applied.
    pub upstream: ScopeId,
    pub gathers_all: bool,
    /// The whole node that reads.
    pub node: &'n Item,
    pub over: Vec<Item>,
    pub at: Entries,
    /// What `at` has made of the variables that it names.
    pub rebound: Vec<VariableId>,
    /// The axes that the node searches, and where it names each.
    pub searched: Vec<(VariableId, Span)>,
    /// The names that `over` may give, and those in `at` that have had an effect.
    pub gatherable: HashSet<String>,
    pub applied: HashSet<String>,
    pub ports: usize,
}

impl<'n> Reading<'n> {
    pub fn new(scope: ScopeId, gathers_all: bool, node: &'n Item) -> Self {
        let (over, at, rebound, searched, gatherable, applied) = Default::default();
        Self { scope, upstream: scope, gathers_all, node, over, at, rebound, searched, gatherable, applied, ports: 0 }
    }
}

impl<'a> Binder<'a> {
    fn keys(
        &mut self,
        key: &str,
        item: &Item,
        schema: &'a Schema,
        reading: &mut Reading,
        needs: &mut Needs,
    ) -> Result<Keys<'a>> {
        if !schema.holds_ports() {
            let value = self.expression(item, reading.scope, needs)?;
            return self.setting(key, value, schema);
        }
        if is_reference(item) {
            let choice = self.expression(item, reading.scope, needs)?;
            return self.deeper(&item.span, |binder| binder.switch(key, &choice, schema, reading, needs));
        }
        let form = schema.choose(key, item)?[0];
        match &form.shape {
            Shape::Port(kind) => Ok(Keys::Port(self.port(key, item, *kind, reading, needs)?)),
            Shape::List { .. } if form.holds_ports() => {
                let items = item.items().iter().zip(form.elements(key, item, item.items().len())?);
                let items = items.map(|(item, schema)| self.keys(key, item, schema, reading, needs));
                Ok(Keys::List(item.span.clone(), items.collect::<Result<_>>()?))
            }
            Shape::Table(_) if form.holds_ports() => self.table(key, item, form, reading, needs),
            _ => self.expression(item, reading.scope, needs).and_then(|value| self.setting(key, value, form)),
        }
    }

    /// Ports that a variable or an axis names, as in `model = "$model"`.
    fn switch(
        &mut self,
        key: &str,
        choice: &Expression,
        schema: &'a Schema,
        reading: &mut Reading,
        needs: &mut Needs,
    ) -> Result<Keys<'a>> {
        if let Some(item) = choice.constant() {
            return self.keys(key, item, schema, reading, needs);
        }
        let (whole, field) = match &choice.form {
            Form::Field(whole, field) => (&**whole, Some(field)),
            _ => (choice, None),
        };
        if let Form::Axis(axis) = whole.form
            && let Meaning::Axis(values) = self.variables[axis].meaning.clone()
        {
            let cases = values.iter().map(|value| {
                let case = field.map_or(Ok(value.clone()), |field| choice.field(value, field))?;
                self.keys(key, &case, schema, reading, needs)
            });
            return Ok(Keys::Switch(choice.span.clone(), axis, cases.collect::<Result<_>>()?));
        }
        Err(choice
            .span
            .error(format!("`{key}` names nodes, so it can come from a constant or an axis, but can't be computed")))
    }

    pub fn table(
        &mut self,
        name: &str,
        item: &Item,
        schema: &'a Schema,
        outer: &mut Reading,
        needs: &mut Needs,
    ) -> Result<Keys<'a>> {
        let fields = schema.fields().ok_or_else(|| item.is_not(&schema.summary()))?;
        fields.check_keys(name, item)?;
        let mut entries = item.entries()?.clone();
        self.spend(10 * entries.len(), &item.span)?;
        let role = |role| fields.with_role(role).filter(|key| item.get(key).is_some());
        let (at, over, search) = (role(Role::At), role(Role::Over), role(Role::Search));
        for (key, entry) in &mut entries {
            if [at, search].contains(&Some(key.as_str())) || fields.get(key).is_some_and(|schema| schema.inherits) {
                self.spell_out(entry, outer.scope, needs)?;
            }
        }
        inherit::pass_down(&mut entries, fields, |copies| self.spend(4 * copies, &item.span))?;

        let mut own = Reading::new(outer.scope, outer.gathers_all, outer.node);
        let mut keys = IndexMap::new();
        if let Some(key) = at {
            let passed = self.read_at(&entries[key], &mut own, needs)?;
            keys.insert(key.to_owned(), self.setting(key, passed, &fields.named[key])?);
        }
        if let Some(key) = over {
            let names = self.expression(&entries[key], outer.scope, needs)?;
            let constant =
                names.constant().ok_or_else(|| names.span.error(format!("`{key}` takes an axis's name, with no $")))?;
            own.over = constant.items().to_vec();
        }
        if let Some(key) = search {
            self.read_search(&entries[key], &mut own)?;
            outer.searched.clone_from(&own.searched);
        }
        let reading = if at.or(over).or(search).is_some() { &mut own } else { outer };
        for (key, entry) in entries.iter().filter(|(key, _)| Some(key.as_str()) != at) {
            if let Some(schema) = fields.get(key) {
                keys.insert(key.clone(), self.keys(key, entry, schema, reading, needs)?);
            }
        }
        self.check_reading(&own)?;
        Ok(Keys::Table(item.span.clone(), keys))
    }

    /// Replaces a variable that stands for a table or a list of tables, whose keys are needed now.
    fn spell_out(&mut self, item: &mut Item, scope: ScopeId, needs: &mut Needs) -> Result<()> {
        if let Value::List(items) = &mut item.value {
            return items.iter_mut().try_for_each(|item| self.spell_out(item, scope, needs));
        }
        if is_reference(item) {
            let value = self.expression(item, scope, needs)?;
            *item = value.constant().ok_or_else(|| item.span.error("this can't vary with the sweep"))?.clone();
        }
        Ok(())
    }

    fn setting(&self, key: &str, value: Expression, schema: &'a Schema) -> Result<Keys<'a>> {
        Ok(Keys::Value(Box::new(Setting::new(key, value, schema, &self.variables)?)))
    }
}
