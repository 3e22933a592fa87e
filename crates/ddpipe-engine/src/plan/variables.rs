//! Reads `"$name"` and `"${arithmetic}"`, and gives names new meanings for `at`.

use std::sync::Arc;

use ddpipe_plugin::formula::Formula;
use ddpipe_plugin::value::Kind;

use super::binder::{Binder, FILE_SCOPE};
use super::expression::{Expression, Form};
use super::{Meaning, Needs, ScopeId, Variable, VariableId};
use crate::document::{Item, Value, grid};
use crate::problem::{Result, Span};

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
}

/// The name in `"$name"`. Here, unlike in arithmetic, it may have hyphens.
fn whole_reference(text: &str) -> Option<&str> {
    text.strip_prefix('$').filter(|name| is_name(&name.replace('-', "_")))
}

/// Whether this is text that reads something.
pub fn is_reference(item: &Item) -> bool {
    item.as_text().is_some_and(|text| whole_reference(text).is_some() || text.contains("${"))
}

impl Binder<'_> {
    /// The first `axes` of the originals are axes.
    pub fn declare_variables(&mut self, axes: usize) -> Result<()> {
        for (original, (name, &item)) in self.originals.iter().enumerate() {
            let meaning = if original < axes { Meaning::Axis(Arc::new([])) } else { Meaning::Default(item.clone()) };
            self.variables.push(Variable { name: name.to_string(), meaning, original });
        }
        self.scopes.push((0..self.variables.len()).collect());
        for axis in 0..axes {
            let item = self.originals[axis];
            let values = self.expression(item, FILE_SCOPE, &mut Needs::default())?;
            let values = values.constant().ok_or_else(|| {
                item.span.error("an axis can read constants, but not other axes or results; try [vars] or `at`")
            })?;
            self.variables[axis].meaning = self.axis(values)?;
        }
        Ok(())
    }

    fn axis(&mut self, values: &Item) -> Result<Meaning> {
        let points = grid::axis(values)?;
        self.spend(points.len() * 4, &values.span)?;
        Ok(Meaning::Axis(points.into()))
    }

    /// What `at = { name = item }`, written in `scope`, makes of the variable `original`.
    pub fn rebind(&mut self, original: VariableId, item: &Item, scope: ScopeId) -> Result<VariableId> {
        let mut needs = Needs::default();
        let value = self.rebound_value(original, item, scope, &mut needs)?;
        let meaning = match (value.is_several(), value.constant(), needs.axes.first()) {
            (false, ..) => Meaning::Pinned(item.clone(), scope),
            (true, Some(values), _) => self.axis(values)?,
            (true, None, None) => Meaning::LateAxis(value),
            (true, None, Some(&axis)) => {
                let axis = &self.variables[axis].name;
                return Err(item
                    .span
                    .error(format!("a grid can't vary with the axis `{axis}`; gather that first with `over`")));
            }
        };
        self.variables.push(Variable { name: self.variables[original].name.clone(), meaning, original });
        Ok(self.variables.len() - 1)
    }

    /// Linked values are picked by name.
    fn rebound_value(
        &mut self,
        original: VariableId,
        item: &Item,
        scope: ScopeId,
        needs: &mut Needs,
    ) -> Result<Expression> {
        let value = self.expression(item, scope, needs)?;
        match &self.variables[original].meaning {
            Meaning::Axis(values) if values.iter().all(|value| value.get("name").is_some()) => {
                Expression::new(Form::Named(values.clone(), Box::new(value)), &item.span)
            }
            _ => Ok(value),
        }
    }

    pub fn expression(&mut self, item: &Item, scope: ScopeId, needs: &mut Needs) -> Result<Expression> {
        self.spend(4 + item.as_text().map_or(0, |text| text.len() / 8), &item.span)?;
        let form = match &item.value {
            Value::Text(text) if is_reference(item) => {
                return self.text(text, &item.span, scope, needs);
            }
            Value::List(items) => {
                Form::List(items.iter().map(|item| self.nested(item, scope, needs)).collect::<Result<_>>()?)
            }
            Value::Table(entries) => {
                let entries = entries
                    .iter()
                    .map(|(name, item)| Ok((name.clone(), (item.key.clone(), self.nested(item, scope, needs)?))));
                Form::Table(entries.collect::<Result<_>>()?)
            }
            _ => Form::Constant(item.clone()),
        };
        Expression::new(form, &item.span)
    }

    /// Variables within lists within variables could otherwise nest without limit.
    fn nested(&mut self, item: &Item, scope: ScopeId, needs: &mut Needs) -> Result<Expression> {
        self.deeper(&item.span, |binder| binder.expression(item, scope, needs))
    }

    fn text(&mut self, text: &str, span: &Span, scope: ScopeId, needs: &mut Needs) -> Result<Expression> {
        if let Some(name) = whole_reference(text) {
            return self.reference(name, span, scope, needs);
        }
        let literal = |text: &str| Expression::new(Form::Constant(Item::new(Value::Text(text.to_owned()), span)), span);
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            let (inside, after) = after.split_once('}').ok_or_else(|| span.error("a `${` is never closed by `}`"))?;
            let piece = self.formula(inside.trim(), span, scope, needs)?;
            if pieces.is_empty() && before.is_empty() && after.is_empty() {
                return Ok(piece);
            }
            pieces.extend([literal(before)?, piece]);
            rest = after;
        }
        pieces.push(literal(rest)?);
        Expression::new(Form::Text(pieces), span)
    }

    fn formula(&mut self, text: &str, span: &Span, scope: ScopeId, needs: &mut Needs) -> Result<Expression> {
        if is_name(text) {
            return self.reference(text, span, scope, needs);
        }
        self.spend(40 + text.len(), span)?;
        let formula = Formula::parse(text).map_err(|error| span.blame(error))?;
        let arguments = formula.names().iter().map(|name| self.reference(name, span, scope, needs));
        let arguments = arguments.collect::<Result<_>>()?;
        Expression::new(Form::Formula(Arc::new(formula), arguments), span)
    }

    /// `name`, `name.field` or `node.column`.
    fn reference(&mut self, path: &str, span: &Span, scope: ScopeId, needs: &mut Needs) -> Result<Expression> {
        let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
        if let Some(original) = self.originals.get_index_of(name) {
            let mut value = self.variable(self.scopes[scope][original], scope, span, needs)?;
            if let Some(fields) = rest {
                value = Expression::new(Form::Field(Box::new(value), fields.to_owned()), span)?;
            }
            return Ok(value);
        }
        match (self.nodes.get(name), rest) {
            (Some(_), None) => Err(span.error(format!(
                "`{name}` is a node: a port takes \"{name}\" with no $, and \"${name}.column\" reads a result"
            ))),
            (Some(node), Some(column)) => match self.kind(node).map(|kind| kind.output) {
                Some(Kind::Table) | None => {
                    let table = self.read(name, scope, span, needs)?;
                    Expression::new(Form::Result(table, column.to_owned()), span)
                }
                Some(kind) => {
                    Err(span.error(format!("only a table's columns can be read, and `{name}` is a {kind} node")))
                }
            },
            (None, None) => Err(span.unknown("axis or variable", name, self.originals.keys())),
            (None, Some(_)) => {
                Err(span.unknown("axis, variable or node", name, self.originals.keys().chain(self.nodes.keys())))
            }
        }
    }

    pub fn variable(&mut self, id: VariableId, scope: ScopeId, span: &Span, needs: &mut Needs) -> Result<Expression> {
        let Variable { ref name, ref meaning, original } = self.variables[id];
        let name = format!("${name}");
        let meaning = meaning.clone();
        needs.variables.insert(id);
        self.variables_read.insert(original);
        match meaning {
            Meaning::Axis(_) | Meaning::LateAxis(_) | Meaning::Searched(_) => {
                needs.axes.insert(id);
                Expression::new(Form::Axis(id), span)
            }
            Meaning::Default(item) => self.enter(name, span, |binder| binder.expression(&item, scope, needs)),
            // What it reads is already bound and downstream, so it can't start a cycle.
            Meaning::Pinned(item, outer) => {
                let trail = std::mem::take(&mut self.trail);
                let value = self.deeper(span, |binder| binder.rebound_value(original, &item, outer, needs));
                self.trail = trail;
                value
            }
        }
    }
}
