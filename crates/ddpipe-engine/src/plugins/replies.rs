//! Checks what a third-party plugin returns, while a fault can still be traced to it.

use std::collections::HashSet;
use std::fmt::Display;

use ddpipe_plugin::graph::{Init, Network};
use ddpipe_plugin::value::{Array, Data, Figure, Kind, Snapshots, Split, Table};
use ddpipe_plugin::{Error, Host, Result, Verdict};
use ddpipe_train::check_kernels;
use serde::Deserialize;
use serde_json::Value as Json;

/// An outline reads as zeros, which must fit in memory.
const MAX_OUTLINE_BYTES: usize = 1 << 34;

pub fn check(kind: Kind, argument: &Json, reply: &Json, host: &dyn Host) -> Result<()> {
    // A node that takes a whole axis gives a list.
    let results = reply.as_array().map_or(std::slice::from_ref(reply), Vec::as_slice);
    let wrong = |why: Error| Error { message: format!("the plugin's {kind} has the wrong shape: {why}"), ..why };
    let checked = match kind {
        Kind::Model | Kind::Regulariser => return check_kernels(&network(argument, reply, host).map_err(wrong)?),
        Kind::Stopper => Verdict::from_json(reply, Table::deserialize(argument)?.rows()).map(drop),
        Kind::Data => results.iter().try_for_each(|result| data(&read(result)?, host)),
        Kind::Snapshots => results.iter().try_for_each(|result| {
            read::<Snapshots>(result)?.moments.iter().try_for_each(|moment| arrays(&moment.arrays, host))
        }),
        Kind::Figure => results.iter().try_for_each(|result| arrays(&read::<Figure>(result)?.files, host)),
        // The scheduler checks the rest of every table as it reads it.
        Kind::Table => results.iter().try_for_each(|table| {
            let columns = table["columns"].as_array().into_iter().flatten();
            distinct("columns", columns.filter_map(|column| column["name"].as_str()))
        }),
    };
    checked.map_err(wrong)
}

fn read<'a, T: Deserialize<'a>>(json: &'a Json) -> Result<T> {
    T::deserialize(json).map_err(Error::failure)
}

fn require(holds: bool, otherwise: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::failure(otherwise)) }
}

fn network(given: &Json, reply: &Json, host: &dyn Host) -> Result<Network> {
    let (given, network) = (Network::from_json(given.clone())?, Network::from_json(reply.clone())?);
    if network.input.op() != given.input.op() || network.targets.shape() != given.targets.shape() {
        let (input, targets) = (given.input.shape(), given.targets.shape());
        return Err(Error::input(format!("its input must stay the data's, {input}, and its targets {targets}")));
    }
    for parameter in &network.parameters {
        if let Init::Values(values) = &parameter.init {
            array(&parameter.name, values, host)?;
        }
    }
    Ok(network)
}

fn distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    names.try_for_each(|name| require(seen.insert(name), format_args!("two {what} are named `{name}`")))
}

fn arrays(named: &[(String, Array)], host: &dyn Host) -> Result<()> {
    distinct("arrays", named.iter().map(|(name, _)| name.as_str()))?;
    named.iter().try_for_each(|(name, contents)| array(name, contents, host))
}

fn array(name: &str, array: &Array, host: &dyn Host) -> Result<()> {
    let checked = match array.handle {
        Some(_) => array.bytes(host).map(drop),
        None if !host.checking() => Err(Error::failure("it has no handle, which is allowed only while checking")),
        None => require(
            array.elements() <= MAX_OUTLINE_BYTES / array.dtype.bytes(),
            format_args!("an outline of shape {:?} is past the limit of 16 GiB", array.shape),
        ),
    };
    checked.map_err(|why| Error::failure(format!("in `{name}`, {why}")))
}

fn data(data: &Data, host: &dyn Host) -> Result<()> {
    for (name, Split { inputs, rows, targets }) in data.splits() {
        let mut parts =
            [("inputs", inputs), ("targets", targets)].into_iter().chain(rows.iter().map(|rows| ("rows", rows)));
        parts
            .try_for_each(|(part, contents)| array(part, contents, host))
            .map_err(|why| Error::failure(format!("{why}, in the {name} split")))?;
    }
    data.facts.iter().try_for_each(|(name, fact)| array(name, fact, host))?;
    data.check(host).map_err(Error::failure)
}
