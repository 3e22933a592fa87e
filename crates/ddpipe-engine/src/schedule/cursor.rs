//! Works out a node's keys at one point of the sweep, asking for whatever they read.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use ddpipe_plugin::value::{Cells, Table};

use super::output::{Argument, Content, Output};
use super::rows::matching_rows;
use super::stack::{Part, stack};
use super::{Point, Scheduler, index_at};
use crate::document::{Item, Value, grid};
use crate::limits;
use crate::plan::expression::{Context, Halt, all};
use crate::plan::{Checked, Filter, InstanceId, Keys, Meaning, Port, Setting, VariableId};
use crate::problem::Span;

/// The phrase that marks what was made from unfinished trainings.
const PARTIAL: &str = "partial";

/// Tables by the addresses of their ports.
pub type Gathered = HashMap<usize, Arc<Output>>;

pub struct Cursor<'s, 'a> {
    scheduler: &'s mut Scheduler<'a>,
    point: Point,
    /// The files that the keys name.
    pub files: Vec<PathBuf>,
    /// Whether anything that was read is incomplete.
    pub partial: bool,
    /// The points that the node has asked for, if it is a search.
    pub requested: Vec<Point>,
    pub gathered: Gathered,
    results_read: usize,
}

impl<'s, 'a> Cursor<'s, 'a> {
    pub fn new(scheduler: &'s mut Scheduler<'a>, point: &[(VariableId, usize)]) -> Self {
        Self {
            scheduler,
            point: point.to_vec(),
            files: Vec::new(),
            partial: false,
            requested: Vec::new(),
            gathered: Gathered::new(),
            results_read: 0,
        }
    }

    /// `lenient` lets a figure do without the panels and layers that have nothing to show yet.
    pub fn argument(&mut self, keys: &Keys, lenient: bool) -> Result<Argument, Halt> {
        Ok(match keys {
            Keys::Value(setting) => {
                let checked = self.setting(setting)?;
                self.files.extend_from_slice(&checked.files);
                Argument::Value(checked)
            }
            Keys::Port(port) => Argument::Input(self.input(port)?),
            Keys::Switch(_, axis, cases) => self.argument(&cases[index_at(&self.point, *axis)], lenient)?,
            Keys::List(_, items) => {
                let items = items.iter().map(|item| self.argument(item, lenient)).collect();
                Argument::List(if lenient { self.available(items)? } else { all(items)? })
            }
            Keys::Table(_, entries) => {
                let mut entries =
                    all(entries.iter().map(|(key, value)| Ok((key.clone(), self.argument(value, lenient)?))))?;
                entries.sort_by(|(a, _), (b, _)| a.cmp(b));
                Argument::Table(entries)
            }
        })
    }

    fn setting(&mut self, setting: &Setting) -> Result<Arc<Checked>, Halt> {
        if let Some(checked) = setting.recall(|axis| index_at(&self.point, axis)) {
            return Ok(checked);
        }
        let earlier = self.results_read;
        let item = setting.value.evaluate(self);
        match item.and_then(|item| Ok(setting.check(&item, |axis| index_at(&self.point, axis))?)) {
            // A rehearsal's results are made up, so their values prove nothing.
            Err(Halt::Problem(_)) if self.results_read > earlier && self.scheduler.checking() => Err(Halt::Absent),
            checked => checked,
        }
    }

    /// Those values that there are, if this run makes do with part of a sweep.
    fn available<T>(&mut self, mut values: Vec<Result<T, Halt>>) -> Result<Vec<T>, Halt> {
        let present = |value: &Result<T, Halt>| !matches!(value, Err(Halt::Absent));
        if self.scheduler.shows_partial() && values.iter().any(present) && !values.iter().all(present) {
            values.retain(present);
            self.partial = true;
        }
        all(values)
    }

    fn values(&mut self, axis: VariableId) -> Result<Arc<[Item]>, Halt> {
        let grid = match &self.scheduler.plan.variables[axis].meaning {
            Meaning::Axis(values) => return Ok(values.clone()),
            Meaning::LateAxis(grid) => grid,
            _ => unreachable!("only axes with a grid have a list of values"),
        };
        if !self.scheduler.late_axes.contains_key(&axis) {
            let mut cursor = Cursor::new(self.scheduler, &[]);
            let values = grid.evaluate(&mut cursor).and_then(|list| Ok(grid::axis(&list)?));
            let (partial, made_up) = (cursor.partial, cursor.results_read > 0 && self.scheduler.checking());
            let values = match values {
                Err(Halt::Problem(_)) if made_up => Err(Halt::Absent),
                values => values,
            };
            self.scheduler.late_axes.insert(axis, (values?.into(), partial));
        }
        let (values, partial) = &self.scheduler.late_axes[&axis];
        self.partial |= partial;
        Ok(values.clone())
    }

    /// Every combination of `axes`, the last changing fastest.
    pub fn points(&mut self, axes: &[VariableId]) -> Result<Vec<Point>, Halt> {
        let mut points = vec![Point::new()];
        for (&axis, values) in axes.iter().zip(all(axes.iter().map(|&axis| self.values(axis)))?) {
            if points.len() * values.len() > limits::POINTS {
                return Err(too_many_points(&values[0].span));
            }
            let extend = |point: Point| (0..values.len()).map(move |index| [&point[..], &[(axis, index)]].concat());
            points = points.into_iter().flat_map(extend).collect();
        }
        Ok(points)
    }

    fn output(&mut self, instance: InstanceId) -> Result<Arc<Output>, Halt> {
        let output = self.scheduler.demand(instance, &self.point)?;
        self.partial |= output.partial;
        Ok(output)
    }

    fn input(&mut self, port: &Port) -> Result<Arc<Output>, Halt> {
        if port.labels.is_empty() && port.filters.is_empty() {
            let output = self.output(port.instance)?;
            if let Some(extra) = port.extra {
                return output.extras.get(&extra).cloned().ok_or(Halt::Absent);
            }
            if !output.partial || output.table().is_none() {
                return Ok(output);
            }
        }
        let address = std::ptr::from_ref(port).addr();
        if let Some(output) = self.gathered.get(&address) {
            self.partial |= output.partial;
            return Ok(output.clone());
        }
        let outer = std::mem::replace(&mut self.partial, false);
        let table = self.gather(port);
        let partial = self.partial;
        self.partial |= outer;
        let mut table = table?;
        if partial && !table.about.iter().any(|phrase| phrase == PARTIAL) {
            table.about.push(PARTIAL.to_owned());
        }
        let output = Arc::new(Output::new(Content::Table(table), partial));
        self.gathered.insert(address, output.clone());
        Ok(output)
    }

    fn gather(&mut self, port: &Port) -> Result<Table, Halt> {
        let depth = self.point.len();
        let mut pieces = Vec::new();
        let mut points = self.points(&port.gathered)?;
        if !port.searched.is_empty() {
            if self.requested.is_empty() {
                return Ok(Table::default());
            }
            if self.requested.len().saturating_mul(points.len()) > limits::POINTS {
                return Err(too_many_points(&port.span));
            }
            let at = |asked: &Point| Vec::from_iter(points.iter().map(|point| [&asked[..], point].concat()));
            points = self.requested.iter().flat_map(at).collect();
        }
        for point in points {
            self.point.extend(point);
            let output = self.output(port.instance);
            pieces.push(output.and_then(|output| {
                let labels = port.labels.iter().map(|label| Ok((label.name.as_str(), label.value.evaluate(self)?)));
                Ok((all(labels)?, output))
            }));
            self.point.truncate(depth);
        }
        let filters = all(port.filters.iter().map(|filter| filter.values.evaluate(self)));
        let (labels, outputs): (Vec<_>, Vec<_>) = self.available(pieces)?.into_iter().unzip();
        let tables = outputs.iter().filter_map(|output| output.table());
        let parts: Vec<_> = labels.into_iter().zip(tables).map(|(labels, table)| Part { labels, table }).collect();

        let mut table = stack(&parts);
        for column in &mut table.columns {
            column.key &= port.labels.iter().all(|label| label.key || label.name != column.name);
        }
        for (filter, values) in port.filters.iter().zip(filters?) {
            table = self.filter(table, filter, &values)?;
        }
        Ok(table)
    }

    fn filter(&self, table: Table, filter: &Filter, values: &Item) -> Result<Table, Halt> {
        let column = match table.column(&filter.column) {
            Ok(column) => column,
            Err(_) if filter.optional => return Ok(table),
            Err(_) => {
                let variables = self.scheduler.plan.variables.iter().map(|variable| &variable.name);
                let known: indexmap::IndexSet<_> =
                    variables.chain(table.columns.iter().map(|column| &column.name)).collect();
                return Err(filter.key.unknown("axis, variable or column", &filter.column, known).into());
            }
        };
        match matching_rows(column, &grid::axis(values)?) {
            Ok(rows) => Ok(table.take(&rows)),
            Err(_) if self.scheduler.checking() => Ok(table),
            Err(_) if self.partial => Err(Halt::Absent),
            Err(error) => Err(values.span.blame(error).into()),
        }
    }
}

fn too_many_points(span: &Span) -> Halt {
    span.error(format!("a node has at most {} points", limits::POINTS)).into()
}

impl Context for Cursor<'_, '_> {
    fn axis(&mut self, axis: VariableId) -> Result<Item, Halt> {
        if let Meaning::Searched(span) = &self.scheduler.plan.variables[axis].meaning {
            return Ok(Item::from_number(self.scheduler.searches.value(index_at(&self.point, axis)), span)?);
        }
        Ok(self.values(axis)?[index_at(&self.point, axis)].clone())
    }

    fn result(&mut self, instance: InstanceId, name: &str, span: &Span) -> Result<Item, Halt> {
        let output = self.output(instance)?;
        let table = output.table().ok_or(Halt::Absent)?;
        let column = table.column(name).map_err(|error| span.blame(error))?;
        if table.rows() == 0 || table.rows() > 1 && !self.scheduler.checking() {
            let node = self.scheduler.plan.instances[instance].name;
            let message =
                format!("`{node}` has {} rows, but a result is read from exactly one; reduce it first", table.rows());
            return Err(span.error(message).into());
        }
        self.results_read += 1;
        Ok(match &column.cells {
            Cells::Numbers(numbers) => Item::from_number(numbers[0], span)?,
            Cells::Text(text) => Item::new(Value::Text(text[0].clone()), span),
        })
    }
}
