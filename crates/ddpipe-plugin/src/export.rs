//! The plugin's side of the C interface, behind [`plugin!`](crate::plugin).

mod foreign_host;
mod panics;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_slice, from_value, to_value, to_vec};

use self::foreign_host::ForeignHost;
use crate::abi::{self, Bytes, Callbacks};
use crate::graph::Network;
use crate::message::{Description, NodeKind, Reply, Request};
use crate::value::{Kind, Output, Table};
use crate::{Error, Host, Model, Node, Regulariser, Result, Stopper, keys};

/// Exports nodes from a shared library. Each is given as `node`, `model`, `regulariser` or
/// `stopper`, then its type.
#[macro_export]
macro_rules! plugin {
    ($($role:ident $type:ty),* $(,)?) => {
        $crate::export_as!("ddpipe_plugin_entry", None, $($role $type),*);
    };
}

/// Like [`plugin!`], for a plugin that is also linked into the executable. Its entry symbol is
/// `<crate>_entry`, since two linked crates can't export one name.
#[doc(hidden)]
#[macro_export]
macro_rules! bundled_plugin {
    ($($role:ident $type:ty),* $(,)?) => {
        $crate::export_as!(
            concat!(env!("CARGO_CRATE_NAME"), "_entry"),
            Some(env!("DDPIPE_SOURCE_HASH")),
            $($role $type),*
        );
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_as {
    ($symbol:expr, $source_hash:expr, $($role:ident $type:ty),*) => {
        /// This library's nodes.
        pub struct Nodes;

        impl $crate::export::Library for Nodes {
            const SOURCE_HASH: Option<&str> = $source_hash;
            const NODES: &[$crate::export::Exported] = &[$($crate::export::$role::<$type>()),*];
        }

        #[unsafe(export_name = $symbol)]
        pub extern "C" fn entry() -> *const $crate::abi::Plugin {
            static TABLE: $crate::abi::Plugin = $crate::export::table::<Nodes>();
            &TABLE
        }
    };
}

pub trait Library {
    const SOURCE_HASH: Option<&str>;
    const NODES: &[Exported];
}

/// A node with its type erased.
#[derive(Clone, Copy)]
pub struct Exported {
    pub(crate) name: &'static str,
    output: Kind,
    gathers_all: bool,
    schema: fn() -> Value,
    pub(crate) call: Call,
}

type Call = fn(keys: Value, argument: Value, host: &dyn Host) -> Reply;

const fn exported<T: JsonSchema>(name: &'static str, output: Kind, call: Call) -> Exported {
    Exported { name, output, gathers_all: false, schema: keys::schema::<T>, call }
}

fn parse<T: DeserializeOwned>(keys: Value) -> Result<T> {
    from_value(keys).map_err(Error::input)
}

pub const fn node<T: Node>() -> Exported {
    let call: Call = |keys, _, host| Ok(to_value(parse::<T>(keys)?.run(host)?)?);
    Exported { gathers_all: T::GATHERS_ALL, ..exported::<T>(T::NAME, T::Output::KIND, call) }
}

pub const fn model<T: Model>() -> Exported {
    exported::<T>(T::NAME, Kind::Model, |keys, network, host| {
        let mut network = Network::from_json(network)?;
        network.output = parse::<T>(keys)?.build(&mut network, host)?;
        network.to_json()
    })
}

pub const fn regulariser<T: Regulariser>() -> Exported {
    exported::<T>(T::NAME, Kind::Regulariser, |keys, network, host| {
        let mut network = Network::from_json(network)?;
        parse::<T>(keys)?.apply(&mut network, host)?;
        network.to_json()
    })
}

pub const fn stopper<T: Stopper>() -> Exported {
    exported::<T>(T::NAME, Kind::Stopper, |keys, history, _| {
        let stopper = parse::<T>(keys)?;
        let mut history: Table = from_value(history)?;
        if !stopper.sees_test_columns() {
            history.columns.retain(|column| !column.name.starts_with("test_"));
        }
        Ok(to_value(stopper.judge(&history)?)?)
    })
}

pub const fn table<L: Library>() -> abi::Plugin {
    abi::Plugin {
        version: abi::VERSION,
        size: size_of::<abi::Plugin>() as u32,
        describe: describe::<L>,
        call: call::<L>,
    }
}

pub(crate) fn find<'a>(nodes: &'a [Exported], kind: &str) -> Result<&'a Exported> {
    let found = nodes.iter().find(|node| node.name == kind);
    found.ok_or_else(|| Error::unknown("node kind", kind, nodes.iter().map(|node| node.name)))
}

unsafe extern "C" fn describe<L: Library>(callbacks: *const Callbacks) {
    let kind = |node: &Exported| NodeKind {
        name: node.name.to_owned(),
        output: node.output,
        gathers_all: node.gathers_all,
        schema: (node.schema)(),
    };
    // A bundled plugin may share the host's panic hook, which isn't its own to change.
    if L::SOURCE_HASH.is_none() {
        panics::silence();
    }
    // SAFETY: the host's table is valid until this call returns.
    answer(unsafe { &*callbacks }, || {
        let source_hash = L::SOURCE_HASH.map(str::to_owned);
        Ok(to_value(Description { source_hash, nodes: L::NODES.iter().map(kind).collect() })?)
    });
}

unsafe extern "C" fn call<L: Library>(callbacks: *const Callbacks, request: Bytes) {
    // SAFETY: the host's table and request are valid until this call returns.
    let (callbacks, request) = unsafe { (&*callbacks, request.as_slice()) };
    answer(callbacks, || {
        let Request { kind, keys, argument, checking, data_folder } = from_slice(request)?;
        let host = ForeignHost { callbacks, checking, data_folder: &data_folder };
        (find(L::NODES, &kind)?.call)(keys, argument, &host)
    });
}

/// Replies with the result of `work`.
fn answer(callbacks: &Callbacks, work: impl FnOnce() -> Reply) {
    let json = to_vec(&panics::catch(work)).unwrap_or_default();
    // SAFETY: `json` outlives the callback, which gets the host's own context.
    unsafe { (callbacks.reply)(callbacks.context, Bytes::new(&json)) }
}
