//! Makes a round's calls to plugins, in parallel, unless their results are stored.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use blake3::Hash;
use ddpipe_plugin::Error;
use ddpipe_plugin::value::Kind;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use serde_json::Value as Json;

use super::{Argument, Call, Content, Output, Scheduler, Task, Work};
use crate::console::Progress;
use crate::host::{Runtime, credit};
use crate::plugins::NodeType;
use crate::problem::Result;
use crate::schema::Role;

/// Data is bulky, so it is stored only if it took this long to load or generate.
const SLOW_DATA: Duration = Duration::from_millis(250);

/// Calls that differ only along one key.
pub struct Batch {
    /// A hash of all else.
    pub id: Hash,
    /// It lacks that key.
    pub(super) call: Call,
    /// The key's values, if it has any, by the names of their results.
    pub(super) values: IndexMap<Hash, Option<Argument>>,
}

/// The key that a node can sweep within one call.
pub fn along_key(kind: &NodeType) -> Option<&str> {
    kind.schema.fields()?.with_role(Role::Along)
}

type Results = Vec<(Hash, Option<Arc<Output>>)>;
type Fault = (Task, Error);

impl Scheduler<'_> {
    pub(super) fn make_calls(&mut self) -> Result<()> {
        let mut batches: Vec<_> = std::mem::take(&mut self.calls).into_values().collect();
        let settled: Vec<_> = batches.par_iter_mut().map(|batch| self.settle(batch)).collect();
        self.results.extend(settled.into_iter().flatten());
        batches.retain(|batch| !batch.values.is_empty());

        let results = self.answer_all(batches).map_err(|(task, error)| self.blame(&task, error))?;
        self.results.extend(results.into_iter().flatten());
        Ok(())
    }

    fn kind(&self, call: &Call) -> &NodeType {
        self.plan.instances[call.task.instance].kind
    }

    /// Takes out the calls whose results are stored, and those that this run leaves undone.
    fn settle(&self, batch: &mut Batch) -> Results {
        let instance = &self.plan.instances[batch.call.task.instance];
        let (kind, id) = (instance.kind.output, batch.id.as_bytes());
        let due = match self.work {
            _ if instance.feeds_training => true,
            Work::All | Work::Collect => true,
            Work::Shard(shard) if kind == Kind::Table => shard.has(usize::from(id[0]) << 8 | usize::from(id[1])),
            Work::Shard(_) => kind != Kind::Figure,
            Work::Survey => false,
        };
        let (mut recall, mut results) = (self.recall(&batch.id), Results::new());
        batch.values.retain(|name, _| match recall(name).and_then(|json| Content::new(kind, &json).ok()) {
            None if due => true,
            content => {
                results.push((*name, content.map(|content| Arc::new(Output::new(content, batch.call.partial)))));
                false
            }
        });
        results
    }

    fn answer_all(&self, batches: Vec<Batch>) -> Result<Vec<Results>, Fault> {
        let node = |batch: &Batch| self.plan.instances[batch.call.task.instance].name;
        let task =
            format!("computing {}", Vec::from_iter(IndexSet::<_>::from_iter(batches.iter().map(node))).join(", "));
        let (progress, done) = (Progress::new(task, 0, batches.len() as u64), AtomicU64::new(0));

        // The readers of the same data on demand run together, so that it is made once.
        let mut groups: IndexMap<Vec<Hash>, Vec<Batch>> = IndexMap::new();
        for mut batch in batches {
            let data: Vec<_> = batch.call.keys.recipes().iter().map(|recipe| recipe.digest).collect();
            groups.entry(if data.is_empty() { vec![batch.id] } else { data }).or_default().push(batch);
        }
        let results = until_failure(groups.into_values().collect(), |mut group| {
            let scratch = self.runtime.scratch();
            let runtime = if self.make_data(&mut group, &scratch)? { &scratch } else { self.runtime };
            until_failure(group, |batch| {
                let results = self.answer(&batch, runtime).map_err(|error| (batch.call.task.clone(), error));
                progress.reach(done.fetch_add(1, Relaxed) + 1);
                results
            })
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Puts data in place of the recipes that `readers` have, and returns whether there were any.
    fn make_data(&self, readers: &mut [Batch], scratch: &Runtime) -> Result<bool, Fault> {
        let mut made = HashMap::new();
        for input in readers.iter_mut().flat_map(|batch| batch.call.keys.recipes()) {
            if let (Content::Recipe(recipe), false) = (&input.content, made.contains_key(&input.digest)) {
                let data = self.call(recipe, scratch).and_then(|replies| self.output(&recipe.call, &replies[0]));
                made.insert(input.digest, data.map_err(|error| (recipe.call.task.clone(), error))?);
            }
            *input = made[&input.digest].clone();
        }
        Ok(!made.is_empty())
    }

    fn answer(&self, batch: &Batch, runtime: &Runtime) -> Result<Results, Error> {
        let (call, names, started) = (&batch.call, batch.values.keys().copied(), Instant::now());
        let replies = match self.call(batch, runtime) {
            // Part of a sweep may be too little for a node.
            Err(_) if call.partial => return Ok(names.map(|name| (name, None)).collect()),
            replies => replies?,
        };
        let keep = !call.partial && (self.kind(call).output != Kind::Data || started.elapsed() >= SLOW_DATA);
        let results = names.clone().zip(&replies).map(|(name, reply)| Ok((name, Some(self.output(call, reply)?))));
        let results = results.collect::<Result<_, Error>>()?;
        if keep {
            self.remember(&batch.id, names.zip(replies))?;
        }
        Ok(results)
    }

    fn output(&self, call: &Call, reply: &Json) -> Result<Arc<Output>, Error> {
        let content = Content::new(self.kind(call).output, reply).map_err(|error| credit(self.kind(call), error))?;
        let output = Arc::new(Output::new(content, call.partial));
        if self.checking() {
            return Ok(self.outlines.lock().unwrap().entry(output.digest).or_insert_with(|| output.clone()).clone());
        }
        Ok(output)
    }

    /// A reply for each of a batch's results.
    fn call(&self, Batch { call, values, .. }: &Batch, runtime: &Runtime) -> Result<Vec<Json>, Error> {
        let (kind, mut keys) = (self.kind(call), call.keys.to_json()?);
        let Some(key) = along_key(kind) else { return Ok(vec![runtime.call(kind, keys, Json::Null)?]) };
        if values[0].is_some() {
            keys[key] = values.values().flatten().map(Argument::to_json).collect::<Result<_, Error>>()?;
        }
        match runtime.call(kind, keys, Json::Null)? {
            Json::Array(replies) if replies.len() == values.len() => Ok(replies),
            _ => Err(credit(kind, Error::failure(format!("the plugin didn't give a result for each `{key}`")))),
        }
    }
}

/// Works on items in parallel. Those after a failed one are skipped and those before it go on, so the error is
/// always the first.
fn until_failure<T: Send, U: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<U, Fault> + Sync,
) -> Result<Vec<U>, Fault> {
    let failed = AtomicUsize::new(usize::MAX);
    let attempts = items.into_par_iter().with_max_len(1).enumerate().filter(|(index, _)| *index < failed.load(Relaxed));
    let attempts = attempts.map(|(index, item)| work(item).inspect_err(|_| _ = failed.fetch_min(index, Relaxed)));
    attempts.collect::<Vec<_>>().into_iter().collect()
}
