//! Makes a round's calls to plugins, in parallel, unless their results are stored.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use blake3::Hash;
use ddpipe_plugin::Error;
use ddpipe_plugin::value::Kind;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use serde_json::Value as Json;

use super::{Call, Content, Output, Scheduler, Work};
use crate::console::Progress;
use crate::host::credit;
use crate::problem::Result;
use crate::store::Shelf;

/// Data is bulky, so it is stored only if it took this long to load or generate.
const SLOW_DATA: Duration = Duration::from_millis(250);

type Named = (Hash, Call);

impl Scheduler<'_> {
    pub(super) fn make_calls(&mut self) -> Result<()> {
        let mut batches: IndexMap<Hash, Vec<Named>> = IndexMap::new();
        for (name, call) in std::mem::take(&mut self.calls) {
            batches.entry(call.along.as_ref().map_or(name, |&(_, _, rest)| rest)).or_default().push((name, call));
        }
        let nodes: IndexSet<_> =
            batches.values().map(|batch| self.plan.instances[batch[0].1.task.instance].name).collect();
        let task = format!("computing {}", Vec::from_iter(nodes).join(", "));
        let (progress, done) = (Progress::new(task, 0, batches.len() as u64), AtomicU64::new(0));
        let batches: Vec<_> = batches.into_iter().collect();
        // Calls after a failed one are skipped, and those before it go on, so the error is always the first.
        let failed = AtomicU64::new(u64::MAX);
        let outputs = batches.par_iter().with_max_len(1).enumerate().map(|(index, (id, batch))| {
            if index as u64 > failed.load(Ordering::Relaxed) {
                return Ok(Vec::new());
            }
            let outputs = self.answer(id, batch);
            progress.reach(done.fetch_add(1, Ordering::Relaxed) + 1);
            outputs.inspect_err(|_| _ = failed.fetch_min(index as u64, Ordering::Relaxed))
        });
        for (outputs, (_, batch)) in outputs.collect::<Vec<_>>().into_iter().zip(&batches) {
            let outputs = outputs.map_err(|error| self.blame(&batch[0].1.task, error))?;
            self.results.extend(batch.iter().map(|(name, _)| *name).zip(outputs));
        }
        Ok(())
    }

    /// The outputs of calls that differ only along one key.
    fn answer(&self, id: &Hash, batch: &[Named]) -> Result<Vec<Option<Arc<Output>>>, Error> {
        let first = &batch[0].1;
        let instance = &self.plan.instances[first.task.instance];
        let kind = instance.kind.output;
        let recall = |(name, _): &Named| Content::new(kind, self.recall(name)?).ok();
        let mut contents: Vec<_> = batch.iter().map(recall).collect();
        let missing: Vec<_> = batch.iter().zip(&mut contents).filter(|(_, content)| content.is_none()).collect();

        let due = match self.work {
            _ if instance.feeds_training => true,
            Work::All | Work::Collect => true,
            Work::Shard(shard) if kind == Kind::Table => {
                shard.has(usize::from(id.as_bytes()[0]) << 8 | usize::from(id.as_bytes()[1]))
            }
            Work::Shard(_) => kind != Kind::Figure,
            Work::Survey => false,
        };
        if due && !missing.is_empty() {
            let started = Instant::now();
            let replies = match self.call(missing.iter().map(|((_, call), _)| call).collect()) {
                // Part of a sweep may be too little for a node.
                Err(_) if first.partial => Vec::new(),
                replies => replies?,
            };
            let keep = !first.partial && (kind != Kind::Data || started.elapsed() >= SLOW_DATA);
            for (((name, _), content), reply) in missing.into_iter().zip(replies) {
                let stored = keep.then(|| reply.clone());
                *content = Some(Content::new(kind, reply).map_err(|error| credit(instance.kind, error))?);
                stored.map_or(Ok(()), |reply| self.remember(name, &reply))?;
            }
        }
        Ok(contents.into_iter().map(|content| Some(Arc::new(Output::new(content?, first.partial)))).collect())
    }

    fn call(&self, calls: Vec<&Call>) -> Result<Vec<Json>, Error> {
        let kind = self.plan.instances[calls[0].task.instance].kind;
        let mut keys = calls[0].keys.to_json()?;
        let Some((key, value, _)) = &calls[0].along else {
            return Ok(vec![self.runtime.call(kind, keys, Json::Null)?]);
        };
        if !value.is_null() {
            keys[key] = calls.iter().flat_map(|call| &call.along).map(|(_, value, _)| value.clone()).collect();
        }
        match self.runtime.call(kind, keys, Json::Null)? {
            Json::Array(replies) if replies.len() == calls.len() => Ok(replies),
            _ => Err(credit(kind, Error::failure(format!("the plugin didn't give a result for each `{key}`")))),
        }
    }

    /// A stored result, if its arrays are stored too.
    pub(super) fn recall(&self, name: &Hash) -> Option<Json> {
        let sections = self.runtime.store.filter(|_| !self.force)?.read(Shelf::Results, name, 1)?;
        let result = serde_json::from_slice(&sections[0]).ok()?;
        handles(&result).iter().all(|handle| self.runtime.arrays.is_stored(handle)).then_some(result)
    }

    pub(super) fn remember(&self, name: &Hash, result: &Json) -> Result<(), Error> {
        let Some(store) = self.runtime.store else { return Ok(()) };
        handles(result).iter().try_for_each(|handle| self.runtime.arrays.persist(handle))?;
        store.write(Shelf::Results, name, &[&serde_json::to_vec(result)?])
    }
}

/// The arrays that a value refers to.
fn handles(value: &Json) -> Vec<&str> {
    match value {
        Json::Array(items) => items.iter().flat_map(handles).collect(),
        Json::Object(fields) => match fields.get("handle").and_then(Json::as_str) {
            Some(handle) => vec![handle],
            None => fields.values().flat_map(handles).collect(),
        },
        _ => Vec::new(),
    }
}
