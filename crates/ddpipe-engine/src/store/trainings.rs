//! Checkpoints. The first section is a summary in JSON, and each later one a tensor of `f32`.

use blake3::Hash;
use ddpipe_plugin::Result;
use ddpipe_plugin::value::Table;
use ddpipe_train::Checkpoint;
use serde::{Deserialize, Serialize};

use super::{Shelf, Store};

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub step: u64,
    pub history: Table,
    tensors: usize,
}

fn name(key: &str) -> Hash {
    blake3::hash(key.as_bytes())
}

impl Store {
    pub(crate) fn summary(&self, key: &str) -> Option<Summary> {
        serde_json::from_slice(&self.read(Shelf::Trainings, &name(key), 1)?[0]).ok()
    }

    pub(crate) fn checkpoint(&self, key: &str) -> Option<Checkpoint> {
        // Another run may replace the file between the two reads, so only the second one counts.
        let sections = self.read(Shelf::Trainings, &name(key), 1 + self.summary(key)?.tensors)?;
        let Summary { step, history, .. } = serde_json::from_slice(&sections[0]).ok()?;
        let state = sections[1..].iter().map(|bytes| bytemuck::pod_collect_to_vec(bytes)).collect();
        Some(Checkpoint { step, history, state })
    }

    pub(crate) fn save(&self, key: &str, checkpoint: &Checkpoint) -> Result<()> {
        let Checkpoint { step, history, state } = checkpoint;
        let summary = serde_json::to_vec(&Summary { step: *step, history: history.clone(), tensors: state.len() })?;
        let tensors = state.iter().map(|tensor| bytemuck::cast_slice(tensor));
        let sections: Vec<&[u8]> = [&summary[..]].into_iter().chain(tensors).collect();
        self.write(Shelf::Trainings, &name(key), &sections)
    }
}
