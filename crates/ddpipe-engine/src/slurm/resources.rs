//! The `[slurm]` table, as options of sbatch.

use crate::document::{Document, Item};
use crate::problem::Result;

/// The keys that are options of sbatch, for every job and for the shards alone.
const FOR_ALL: [&str; 5] = ["account", "partition", "qos", "time", "mem"];
const FOR_SHARDS: [&str; 4] = ["cpus_per_task", "gpus", "gres", "constraint"];
const OTHERS: [&str; 3] = ["shards", "options", "follower_options"];
/// Options that ddpipe sets, or that would part the follower from its array.
const RESERVED: [&str; 9] =
    ["array", "clusters", "no-requeue", "open-mode", "output", "signal", "test-only", "wait", "wrap"];
const DEFAULT_SHARDS: usize = 8;
/// The largest index that Slurm's default `MaxArraySize` allows.
const MAX_SHARDS: f64 = 1000.0;

pub struct Resources {
    pub(super) shards: usize,
    pub(super) for_shards: Vec<String>,
    pub(super) for_follower: Vec<String>,
}

impl Resources {
    pub fn keys() -> Vec<&'static str> {
        [&OTHERS[..], &FOR_ALL, &FOR_SHARDS].concat()
    }

    pub fn new(document: &Document) -> Result<Self> {
        let table = document.root.get("slurm");
        let get = |key: &str| table?.get(key);
        table.map(|table| table.allow_keys(&Self::keys())).transpose()?;
        let flags = |keys: &[&str], options: &str| {
            let stated = keys.iter().filter_map(|key| Some(flag(key, get(key)?)));
            stated.chain(get(options).into_iter().flat_map(Item::items).map(option)).collect::<Result<Vec<_>>>()
        };
        let shards = get("shards").map_or(Ok(DEFAULT_SHARDS), |item| match item.number()? {
            shards if shards.fract() == 0.0 && (1.0..=MAX_SHARDS).contains(&shards) => Ok(shards as usize),
            _ => Err(item.is_not(&format!("an integer from 1 to {MAX_SHARDS}"))),
        })?;
        let for_shards = flags(&[&FOR_ALL[..], &FOR_SHARDS].concat(), "options")?;
        Ok(Self { shards, for_shards, for_follower: flags(&FOR_ALL, "follower_options")? })
    }

    pub(super) fn has_gpus(&self) -> bool {
        let some = |request: &str| request.rsplit(':').next() != Some("0");
        self.for_shards.iter().filter_map(|flag| flag.split_once('=')).any(|(name, value)| match name {
            "--gres" => value.split(',').any(|request| request.split(':').next() == Some("gpu") && some(request)),
            _ => name.starts_with("--gpus") && value.split(',').any(some),
        })
    }
}

fn flag(key: &str, item: &Item) -> Result<String> {
    let name = key.replace('_', "-");
    Ok(match item.as_number() {
        Some(number) => format!("--{name}={number}"),
        None => format!("--{name}={}", item.text()?),
    })
}

fn option(item: &Item) -> Result<String> {
    let parts = item.as_text().and_then(|text| Some((text, text.strip_prefix("--")?.split('=').next()?)));
    match parts {
        Some((_, name)) if RESERVED.contains(&name) => {
            Err(item.span.error(format!("`--{name}` would upset how ddpipe runs its jobs")))
        }
        Some((text, name)) if !name.is_empty() && !name.contains(' ') => Ok(text.to_owned()),
        _ => Err(item.is_not("an option of sbatch, such as \"--exclusive\" or \"--nice=10\"")),
    }
}
