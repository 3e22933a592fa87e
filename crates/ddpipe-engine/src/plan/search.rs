//! Makes axes of the names that a node searches over.

use super::binder::Binder;
use super::keys::Reading;
use super::{Meaning, Needs, Port, Variable};
use crate::document::Item;
use crate::problem::Result;

impl Binder<'_> {
    /// Adds to what `at` has made of the scope in which `reading`'s ports are read.
    pub fn read_search(&mut self, search: &Item, reading: &mut Reading) -> Result<()> {
        let mut scope = self.scopes[reading.upstream].clone();
        self.spend(scope.len(), &search.span)?;
        for (name, item) in search.entries()? {
            let original = self.originals.get_index_of(name.as_str());
            let original = original.ok_or_else(|| item.key.unknown("axis or variable", name, self.originals.keys()))?;
            if let Some(fixed) = reading.at.get(name) {
                return Err(fixed.key.error(format!("`{name}` is searched, so `at` can't set it")));
            }
            scope[original] = self.variables.len();
            reading.searched.push((scope[original], item.key.clone()));
            let meaning = Meaning::Searched(item.span.clone());
            self.variables.push(Variable { name: name.clone(), meaning, original });
        }
        reading.upstream = self.scopes.len();
        self.scopes.push(scope);
        Ok(())
    }

    /// Sets the searched axes apart from the others that a port gathers.
    pub fn split_searched(&self, port: &mut Port, reading: &Reading) -> Result<()> {
        for (axis, span) in &reading.searched {
            let Some(place) = port.gathered.iter().position(|gathered| gathered == axis) else {
                let (name, table) = (&self.variables[*axis].name, self.instances[port.instance].name);
                return Err(span.error(format!("`{table}` doesn't vary with `{name}`, so there is nothing to search")));
            };
            port.searched.push(port.gathered.remove(place));
        }
        let mut gathered = port.gathered.iter().map(|&axis| &self.variables[axis]);
        match gathered.find(|axis| matches!(axis.meaning, Meaning::Searched(_))) {
            Some(Variable { name, .. }) => Err(port
                .span
                .error(format!("a later node searches `{name}`, so this one can gather it only with a grid in `at`"))),
            None => Ok(()),
        }
    }

    /// Whether something with these needs reads a training, however indirectly.
    pub fn follows_training(&self, needs: &Needs) -> bool {
        let mut inputs = needs.instances.iter().map(|&id| &self.instances[id]);
        inputs.any(|input| input.follows_training || input.kind.trains())
    }
}
