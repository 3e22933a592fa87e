//! Connects a port to the node that it names, and applies `at` and `over`.

use std::collections::BTreeSet;

use ddpipe_plugin::value::Kind;
use ddpipe_train::Extra;
use indexmap::IndexMap;

use super::binder::Binder;
use super::expression::{Expression, Form};
use super::keys::Reading;
use super::{Filter, Label, Meaning, Needs, Port, VariableId};
use crate::document::Item;
use crate::problem::{Result, Span};

impl Binder<'_> {
    /// Makes the scope in which `reading`'s ports are read. Returns what the node sees of `at`:
    /// the entries that don't vary from point to point.
    pub fn read_at(&mut self, at: &Item, reading: &mut Reading, needs: &mut Needs) -> Result<Expression> {
        let mut scope = self.scopes[reading.scope].clone();
        self.spend(scope.len(), &at.span)?;
        let mut passed = IndexMap::new();
        for (name, item) in at.entries()? {
            if let Some(original) = self.originals.get_index_of(name.as_str()) {
                scope[original] = self.rebind(original, item, reading.scope)?;
                reading.rebound.push(scope[original]);
            }
            let mut own = Needs::default();
            let value = self.expression(item, reading.scope, &mut own)?;
            if own.axes.is_empty() {
                needs.add(&own);
                passed.insert(name.clone(), (item.key.clone(), value));
            }
        }
        reading.at = at.entries()?.clone();
        reading.upstream = self.scopes.len();
        self.scopes.push(scope);
        Expression::new(Form::Table(passed), &at.span)
    }

    /// Refuses names in `over` and `at` that meant nothing to any port.
    pub fn check_reading(&self, reading: &Reading) -> Result<()> {
        if reading.ports == 0 {
            return Ok(());
        }
        for name in &reading.over {
            if !reading.gatherable.contains(name.text()?) {
                let known: BTreeSet<_> = reading.gatherable.iter().collect();
                let problem = name.span.unknown("axis", name.text()?, known);
                return Err(problem.during(|| "`over` gathers the axes that reach the table beside it".to_owned()));
            }
        }
        let idle = |name: &&String| !reading.applied.contains(*name) && !self.originals.contains_key(name.as_str());
        match reading.at.iter().find(|(name, _)| idle(name)) {
            Some((name, item)) => Err(item.key.unknown("axis or variable", name, self.originals.keys())),
            None => Ok(()),
        }
    }

    pub fn port(
        &mut self,
        key: &str,
        item: &Item,
        wanted: Kind,
        reading: &mut Reading,
        needs: &mut Needs,
    ) -> Result<Port> {
        let (name, extra) = self.output_named(key, item, wanted)?;
        let mut own = Needs::default();
        let instance = self.read(name, reading.upstream, &item.span, &mut own)?;
        self.instances[instance].extras.extend(extra);
        reading.ports += 1;
        let (gathered, searched, labels, filters) = Default::default();
        let mut port = Port { span: item.span.clone(), instance, extra, gathered, searched, labels, filters };
        if wanted == Kind::Table {
            self.gather(&mut port, reading, &mut own)?;
            self.split_searched(&mut port, reading)?;
        }
        needs.add(&own);
        Ok(port)
    }

    /// Splits `train.predictions`, and checks that it gives what the port takes.
    fn output_named<'i>(&self, key: &str, item: &'i Item, wanted: Kind) -> Result<(&'i str, Option<Extra>)> {
        let (text, span) = (item.text()?, &item.span);
        let (name, output) = text.split_once('.').map_or((text, None), |(name, output)| (name, Some(output)));
        let Some(kind) = self.nodes.get(name).and_then(|node| self.kind(node)) else {
            return Ok((name, None));
        };
        let extras = if kind.trains() { &Extra::ALL[..] } else { &[] };
        let extra = output.map(|output| {
            let found = extras.iter().copied().find(|extra| extra.name() == output);
            found.ok_or_else(|| span.unknown("output", output, extras.iter().map(|extra| extra.name())))
        });
        let extra = extra.transpose()?;
        let given = if extra.is_some() { Kind::Snapshots } else { kind.output };
        if given == wanted {
            return Ok((name, extra));
        }
        let others = self.nodes.iter().filter(|(_, node)| self.kind(node).is_some_and(|kind| kind.output == wanted));
        let mut fitting: Vec<String> = others.map(|(name, _)| name.to_string()).collect();
        if wanted == Kind::Snapshots {
            fitting.extend(extras.iter().map(|extra| format!("{name}.{}", extra.name())));
        }
        let hint = if fitting.is_empty() {
            "add one of those that `ddpipe nodes` lists".to_owned()
        } else {
            format!("did you mean `{}`?", fitting.join("` or `"))
        };
        Err(span.error(format!("`{key}` takes a {wanted} node, but `{text}` is a {given} node; {hint}")))
    }

    /// Decides which axes a table port stacks, which columns it gains and which rows it keeps.
    fn gather(&mut self, port: &mut Port, reading: &mut Reading, needs: &mut Needs) -> Result<()> {
        let reaching = needs.variables.clone();
        let rebinds = |binder: &Self, name: &str| {
            reading.rebound.iter().any(|id| reaching.contains(id) && binder.variables[*id].name == name)
        };
        for (name, item) in &reading.at {
            if !rebinds(self, name) {
                let optional = self.originals.contains_key(name.as_str());
                let values = self.expression(item, reading.scope, needs)?;
                port.filters.push(Filter { column: name.clone(), key: item.key.clone(), values, optional });
            }
            reading.applied.insert(name.clone());
        }

        let is_pinned =
            |id: &VariableId| reaching.contains(id) && matches!(self.variables[*id].meaning, Meaning::Pinned(..));
        let pinned: Vec<_> = self.scopes[reading.upstream].iter().copied().filter(is_pinned).collect();
        let mut shown = BTreeSet::new();
        for &id in needs.axes.iter().chain(&pinned) {
            let name = &self.variables[id].name;
            reading.gatherable.insert(name.clone());
            let asked = reading.gathers_all
                || reading.searched.iter().any(|(axis, _)| *axis == id)
                || reading.over.iter().any(|axis| axis.as_text() == Some(name))
                || port.filters.iter().any(|filter| filter.column == *name);
            if asked || pinned.contains(&id) && reading.rebound.contains(&id) {
                shown.insert(id);
            }
        }
        let reaching_axes = needs.axes.clone();
        for id in self.in_file_order(&shown) {
            let mut own = Needs::default();
            let value = self.variable(id, reading.upstream, &port.span, &mut own)?;
            if reaching_axes.contains(&id) {
                port.gathered.push(id);
            }
            // A value that follows an axis that was gathered upstream has no place in a column.
            if own.axes.is_subset(&reaching_axes) {
                let name = &self.variables[id].name;
                let key = own.axes.iter().all(|&axis| self.variables[axis].name == *name);
                port.labels.retain(|outer| outer.name != *name);
                let fields = self.wanted_fields(id, &value, reading.node, &port.span)?;
                port.labels.push(Label { name: name.clone(), value, key });
                port.labels.extend(fields);
            }
        }
        needs.axes.retain(|axis| !port.gathered.contains(axis));
        Ok(())
    }

    /// Columns such as `curve.scale`, for the fields of linked values that the reader mentions.
    fn wanted_fields(&self, id: VariableId, value: &Expression, reader: &Item, span: &Span) -> Result<Vec<Label>> {
        let original = &self.variables[self.variables[id].original];
        let Meaning::Axis(values) = &original.meaning else { return Ok(Vec::new()) };
        let mut labels = Vec::new();
        for field in values.first().and_then(|value| value.entries().ok()).into_iter().flat_map(IndexMap::keys) {
            let name = format!("{}.{field}", original.name);
            let mentions = |item: &Item| {
                item.get(&name).is_some()
                    || item.as_text().is_some_and(|text| text.contains(&name) && !text.contains('$'))
            };
            if reader.any(&mentions) {
                let value = Expression::new(Form::Field(Box::new(value.clone()), field.clone()), span)?;
                labels.push(Label { name, value, key: false });
            }
        }
        Ok(labels)
    }
}
