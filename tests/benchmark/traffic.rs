//! Counts the dispatches of one training step on a large GPU, and the bytes that they move.
//!
//! `cargo run -p ddpipe-tests --example traffic`, with `-- --each` to list every dispatch.

use std::collections::BTreeMap;

use ddpipe_gpu::{Limits, Target, adapters};
use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, function};
use ddpipe_train::Training;
use serde_json::json;

const BATCH: usize = 128;

fn main() -> Result<()> {
    let each = std::env::args().any(|argument| argument == "--each");
    let adapter = adapters().pop().ok_or_else(|| Error::input("this needs a GPU adapter; a software one will do"))?;
    let gpu = adapter.open(Limits::Default)?;
    let host = TestHost::default().with::<ddpipe_models::Nodes>().with::<ddpipe_regularisers::Nodes>();
    let split = Split {
        inputs: Array::outline(Dtype::U8, vec![BATCH, 3, 32, 32]),
        rows: None,
        targets: Array::new(&host, [BATCH], &[0u32; BATCH]),
    };
    let data = json!({ "train": split, "test": split, "classes": 10, "facts": {}, "about": [] });

    for (model, width) in [("cnn5", 8), ("cnn5", 16), ("cnn5", 64), ("resnet18", 64)] {
        for precision in ["f32", "mixed"] {
            let keys = json!({
                "data": data,
                "model": function(model, json!({ "width": width })),
                "regularisers": [function("l2", json!({ "strength": 0.01 }))],
                "steps": 1,
                "batch_size": BATCH,
                "optimiser": { "kind": "sgd", "rate": 0.1 },
                "precision": precision,
            });
            let (plan, step) = Training::prepare(keys, &[], &host)?.plan(&gpu)?;
            let dispatches = Target::LARGE.traffic(&plan, step)?;
            let mut rows: BTreeMap<String, (usize, usize)> = BTreeMap::new();
            for (place, dispatch) in dispatches.iter().enumerate() {
                let name = dispatch.shader;
                let name = if each { format!("{place:3} {name}: {}", dispatch.launch) } else { name.to_owned() };
                let (count, bytes) = rows.entry(name).or_default();
                (*count, *bytes) = (*count + 1, *bytes + dispatch.bytes);
            }
            let total: usize = dispatches.iter().map(|dispatch| dispatch.bytes).sum();
            let megabytes = total as f64 / 1e6;
            println!("\n{model}, width {width}, {precision}: {} dispatches, {megabytes:.0} MB", dispatches.len());
            for (name, (count, bytes)) in rows {
                println!("{count:6} {:5.1}%  {name}", 100.0 * bytes as f64 / total as f64);
            }
        }
    }
    Ok(())
}
