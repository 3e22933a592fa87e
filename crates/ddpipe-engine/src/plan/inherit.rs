//! Passes keys down, as from a plot to its panels and on to their layers.

use std::sync::Arc;

use crate::document::{Entries, Item, Value};
use crate::problem::Result;
use crate::schema::{Fields, Role};

/// Gives the tables in `entries`' inheriting lists the keys that they don't state. Ports that
/// were passed down leave `entries`, so that they are read only there.
/// `allow` is told how many values are about to be copied.
pub fn pass_down(entries: &mut Entries, fields: &Fields, mut allow: impl FnMut(usize) -> Result<()>) -> Result<()> {
    let heirs = fields.named.iter().filter(|(_, schema)| schema.inherits);
    let mut heirs: Vec<_> = heirs.filter_map(|(key, schema)| Some((key, schema.element_fields()?))).collect();
    // Panels take the plot's layers before those have inherited anything.
    heirs.sort_by_key(|(_, inner)| !inner.named.values().any(|schema| schema.inherits));

    for (key, inner) in heirs {
        let mut shared = entries.clone();
        shared.retain(|name, _| name != key && inner.named.contains_key(name));
        let Some(Value::List(children)) = entries.get_mut(key).map(|list| &mut list.value) else {
            continue;
        };
        if children.is_empty() {
            continue;
        }
        allow(children.len().saturating_mul(shared.values().map(Item::size).sum()))?;
        for child in children {
            if let Value::Table(child) = &mut child.value {
                inherit(Arc::make_mut(child), &shared, inner.with_role(Role::At));
            }
        }
        entries.retain(|name, _| !(shared.contains_key(name) && inner.named[name].holds_ports()));
    }
    Ok(())
}

fn inherit(child: &mut Entries, shared: &Entries, at: Option<&str>) {
    for (name, item) in shared {
        let own = child.entry(name.clone()).or_insert_with(|| item.clone());
        if let (true, Value::Table(own), Value::Table(outer)) = (at == Some(name), &mut own.value, &item.value) {
            inherit(Arc::make_mut(own), outer, None);
        }
    }
}
