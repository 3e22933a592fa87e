//! Stopping, and carrying on from a journal.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{function, with};
use ddpipe_train::backend::Backend;
use ddpipe_train::{Checkpoint, Extra, Journal};
use serde_json::json;

use crate::devices::{Test, test};
use crate::fixtures::{bits, host, small_cnn, train, train_one};

#[derive(Default)]
struct Memory {
    checkpoints: Mutex<HashMap<String, Checkpoint>>,
    /// How often progress was reported: once a step, and once at the end.
    reports: AtomicU64,
    /// The reports after which to interrupt, or zero.
    patience: AtomicU64,
}

impl Journal for Memory {
    fn history(&self, key: &str) -> Option<Table> {
        Some(self.checkpoint(key)?.history)
    }

    fn checkpoint(&self, key: &str) -> Option<Checkpoint> {
        self.checkpoints.lock().unwrap().get(key).cloned()
    }

    fn save(&self, key: &str, checkpoint: &Checkpoint) -> Result<()> {
        self.checkpoints.lock().unwrap().insert(key.to_owned(), checkpoint.clone());
        Ok(())
    }

    fn advanced(&self, _: usize, _: u64) {
        self.reports.fetch_add(1, Relaxed);
    }

    fn interrupted(&self) -> bool {
        (1..=self.reports.load(Relaxed)).contains(&self.patience.load(Relaxed))
    }
}

pub fn an_interrupted_or_lengthened_training_repeats_no_step(backend: &dyn Backend, precision: &str) {
    let (host, journal) = (host(), Memory::default());
    let keys = |changes| with(with(small_cnn(0.01, 4, &host), json!({ "precision": precision })), changes);
    let run = |changes, patience| {
        journal.patience.store(patience, Relaxed);
        (train(backend, &[keys(changes)], &[], &host, &journal).remove(0), journal.reports.swap(0, Relaxed))
    };
    let (interrupted, _) = run(json!({ "epochs": 2 }), 4);
    assert!(!interrupted.finished && interrupted.history.rows() == 1);
    assert_eq!(run(json!({ "epochs": 2 }), 0).1, 2 + 1);
    let (lengthened, reports) = run(json!({ "epochs": 3 }), 0);
    assert_eq!((bits(&lengthened), reports), (bits(&train_one(backend, keys(json!({})), &[], &host)), 3 + 1));
    assert_eq!(run(json!({ "epochs": 1 }), 0).1, 1);

    // An evaluation that wasn't stored is computed afresh, and the longer run's state is kept.
    let odd = json!({ "epochs": null, "steps": 4 });
    assert_eq!(bits(&run(odd.clone(), 0).0), bits(&train_one(backend, keys(odd), &[], &host)));
    assert_eq!(run(json!({ "epochs": 4 }), 0).1, 3 + 1);
}

fn a_stopper_ends_training_at_the_row_that_it_reports(backend: &dyn Backend) {
    let (host, journal) = (host(), Memory::default());
    let stopped =
        with(small_cnn(0.01, 4, &host), json!({ "epochs": 1000, "stopper": function("stop_at", json!({ "row": 2 })) }));
    let history = train(backend, &[stopped], &[], &host, &journal).remove(0).history;
    let whole = train_one(backend, small_cnn(0.01, 4, &host), &[], &host).history;
    assert_eq!(history.numbers("test_loss").unwrap(), &whole.numbers("test_loss").unwrap()[..2]);
    assert_eq!(history.column(status::COLUMN).unwrap().cells.show(1), status::STOPPED);
    assert_eq!(journal.reports.load(Relaxed), 9 + 1);
}

fn the_weights_output_is_that_of_the_reported_row(backend: &dyn Backend) {
    let host = host();
    let weights = |changes| {
        train_one(backend, with(small_cnn(0.01, 4, &host), changes), &[Extra::Weights], &host).extras[&Extra::Weights]
            .clone()
    };
    let stopped = weights(json!({ "stopper": function("stop_at", json!({ "row": 2 })) }));
    assert_eq!(stopped, weights(json!({ "epochs": 2 })));
    let [Snapshot { step: 6, arrays }] = &stopped.moments[..] else { panic!("{stopped:?}") };
    let (_, variance) = arrays.iter().find(|(name, _)| name == "bn2.running_var").unwrap();
    assert!(variance.to_f64(&host).unwrap().iter().all(|&variance| variance > 0.5 && variance != 1.0));
}

pub fn tests() -> Vec<Test> {
    vec![
        test("the_weights_output_is_that_of_the_reported_row", the_weights_output_is_that_of_the_reported_row),
        test("an_interrupted_or_lengthened_training_repeats_no_step", |backend| {
            an_interrupted_or_lengthened_training_repeats_no_step(backend, "f32")
        }),
        test("a_stopper_ends_training_at_the_row_that_it_reports", a_stopper_ends_training_at_the_row_that_it_reports),
    ]
}
