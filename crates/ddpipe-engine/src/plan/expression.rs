//! A value that may depend on the point of the sweep, and on results.

use std::collections::BTreeSet;
use std::sync::Arc;

use ddpipe_plugin::formula::Formula;
use indexmap::IndexMap;

use super::{InstanceId, VariableId};
use crate::document::{Item, Value, grid};
use crate::problem::{Problem, Span};

#[derive(Clone)]
pub struct Expression {
    pub span: Span,
    pub form: Form,
}

#[derive(Clone)]
pub enum Form {
    Constant(Item),
    Axis(VariableId),
    /// A column of a table that has one row.
    Result(InstanceId, String),
    Field(Box<Expression>, String),
    /// With a value for each of its names.
    Formula(Arc<Formula>, Vec<Expression>),
    /// Pieces to be joined.
    Text(Vec<Expression>),
    List(Vec<Expression>),
    /// Each entry has the span of its key.
    Table(IndexMap<String, (Span, Expression)>),
    /// Swaps names for the linked values that they name.
    Named(Arc<[Item]>, Box<Expression>),
}

/// Why there is no value.
pub enum Halt {
    /// It needs work that has now been asked for.
    Waiting,
    /// It needs work that this run won't do.
    Absent,
    Problem(Problem),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

/// Collects values. It goes on past those that must wait, so that all work is asked for at once.
pub fn all<T>(values: impl IntoIterator<Item = Result<T, Halt>>) -> Result<Vec<T>, Halt> {
    let (mut ready, mut halt) = (Vec::new(), None);
    for value in values {
        match value {
            Ok(value) => ready.push(value),
            Err(Halt::Absent) => halt = halt.or(Some(Halt::Absent)),
            Err(Halt::Waiting) => halt = Some(Halt::Waiting),
            Err(problem) => return Err(problem),
        }
    }
    halt.map_or(Ok(ready), Err)
}

/// What an expression reads.
pub trait Context {
    fn axis(&mut self, _axis: VariableId) -> Result<Item, Halt> {
        Err(Halt::Waiting)
    }

    fn result(&mut self, _table: InstanceId, _column: &str, _span: &Span) -> Result<Item, Halt> {
        Err(Halt::Waiting)
    }
}

/// Knows nothing, so only constants have values.
impl Context for () {}

impl Expression {
    /// Works out now whatever needs no context.
    pub fn new(form: Form, span: &Span) -> Result<Self, Problem> {
        let mut expression = Self { span: span.clone(), form };
        match expression.evaluate(&mut ()) {
            Ok(item) => expression.form = Form::Constant(item),
            Err(Halt::Problem(problem)) => return Err(problem),
            Err(_) => {}
        }
        Ok(expression)
    }

    pub fn constant(&self) -> Option<&Item> {
        if let Form::Constant(item) = &self.form { Some(item) } else { None }
    }

    /// Whether it is a list or a grid.
    pub fn is_several(&self) -> bool {
        match &self.form {
            Form::Constant(item) => matches!(item.value, Value::List(_)) || grid::is_grid(item),
            Form::List(_) => true,
            Form::Table(entries) => grid::has_grid_keys(|key| entries.contains_key(key)),
            Form::Named(_, names) => names.is_several(),
            _ => false,
        }
    }

    /// The axes that it reads, or none if it also reads a result.
    pub fn axes(&self) -> Option<BTreeSet<VariableId>> {
        let parts: Vec<&Self> = match &self.form {
            Form::Constant(_) => Vec::new(),
            Form::Axis(axis) => return Some([*axis].into()),
            Form::Result(..) => return None,
            Form::Field(inner, _) | Form::Named(_, inner) => vec![inner],
            Form::Formula(_, parts) | Form::Text(parts) | Form::List(parts) => parts.iter().collect(),
            Form::Table(entries) => entries.values().map(|(_, value)| value).collect(),
        };
        Some(parts.into_iter().map(Self::axes).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The place nearest to a dotted path within it.
    pub fn locate(&self, path: &[&str]) -> Span {
        match (&self.form, path) {
            (Form::Constant(item), _) => {
                let inner = path.iter().scan(item, |item, key| item.get(key).inspect(|inner| *item = inner));
                inner.last().unwrap_or(item).span.clone()
            }
            (Form::Table(entries), [key, rest @ ..]) if entries.contains_key(*key) => entries[*key].1.locate(rest),
            _ => self.span.clone(),
        }
    }

    pub fn evaluate(&self, context: &mut dyn Context) -> Result<Item, Halt> {
        let mut each = |parts: &[Self]| all(parts.iter().map(|part| part.evaluate(context)));
        let value = match &self.form {
            Form::Constant(item) => return Ok(item.clone()),
            Form::Axis(axis) => return context.axis(*axis),
            Form::Result(table, column) => return context.result(*table, column, &self.span),
            Form::Field(whole, field) => return Ok(self.field(&whole.evaluate(context)?, field)?),
            Form::Named(values, names) => return Ok(look_up(values, &names.evaluate(context)?)?),
            Form::Formula(formula, arguments) => {
                let numbers = each(arguments)?.into_iter().zip(formula.names()).map(|(item, name)| {
                    item.as_number()
                        .ok_or_else(|| self.span.error(format!("`{name}` is {}, not a number", item.describe())))
                });
                let numbers = numbers.collect::<Result<Vec<_>, _>>()?;
                return Ok(Item::from_number(formula.evaluate(&numbers), &self.span)?);
            }
            Form::Text(pieces) => {
                let show = |item: &Item| item.as_number().map_or_else(|| item.label(), |x| grid::round(x).to_string());
                Value::Text(each(pieces)?.iter().map(show).collect())
            }
            Form::List(items) => Value::List(each(items)?),
            Form::Table(entries) => {
                let entries = entries.iter().map(|(name, (key, value))| {
                    Ok((name.clone(), Item { key: key.clone(), ..value.evaluate(context)? }))
                });
                Value::Table(Arc::new(all(entries)?.into_iter().collect()))
            }
        };
        Ok(Item::new(value, &self.span))
    }

    /// The part of `whole` at a dotted path.
    pub fn field(&self, whole: &Item, path: &str) -> Result<Item, Problem> {
        path.split('.')
            .try_fold(whole, |whole, field| {
                whole.get(field).ok_or_else(|| match &whole.value {
                    Value::Table(entries) => self
                        .span
                        .unknown("field", field, entries.keys())
                        .during(|| format!("in the value {}", whole.label())),
                    _ => self.span.error(format!("{} has no field `{field}`", whole.describe())),
                })
            })
            .cloned()
    }
}

fn look_up(values: &[Item], names: &Item) -> Result<Item, Problem> {
    match &names.value {
        Value::Table(_) => Ok(names.clone()),
        Value::List(items) => {
            let items = items.iter().map(|name| look_up(values, name)).collect::<Result<_, _>>()?;
            Ok(Item::new(Value::List(items), &names.span))
        }
        _ => {
            let found = values.iter().find(|value| value.label() == names.label()).cloned();
            found.ok_or_else(|| names.span.unknown("name", &names.label(), values.iter().map(Item::label)))
        }
    }
}
