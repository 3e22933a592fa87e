//! The node as a host sees it. Keys are written as they are after being passed down.

mod errors;
mod files;
mod heat;
mod summaries;
mod words;

use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, with};
use serde_json::{Value, json};

/// A row for each combination of `axes`, with `y` computed from it.
pub fn sweep(axes: &[(&str, &[f64])], y: impl Fn(&[f64]) -> f64) -> Table {
    let mut rows = vec![Vec::new()];
    for (_, values) in axes {
        rows = rows.iter().flat_map(|row| values.iter().map(move |&value| [&row[..], &[value]].concat())).collect();
    }
    let mut table = Table::default();
    for (index, (name, _)) in axes.iter().enumerate() {
        table = table.with_key(name, rows.iter().map(|row| row[index]).collect::<Vec<_>>());
    }
    table.with("y", rows.iter().map(|row| y(row)).collect::<Vec<_>>())
}

pub fn counting(count: u32) -> Vec<f64> {
    (1..=count).map(f64::from).collect()
}

/// Keys that draw `y` against `x`, with `more` added or replacing those.
pub fn keys(table: &Table, x: &str, more: Value) -> Value {
    with(json!({ "table": table, "x": x, "y": "y" }), more)
}

pub struct Drawn {
    pub svg: String,
    pub numbers: Table,
    /// Each line of text, as an XML parser reads it.
    pub texts: Vec<String>,
}

impl Drawn {
    fn says(&self, text: &str) -> bool {
        self.texts.iter().any(|line| line == text)
    }

    fn mentions(&self, words: &str) -> bool {
        self.texts.join(" ").contains(words)
    }

    fn column(&self, name: &str) -> Vec<String> {
        let cells = &self.numbers.column(name).unwrap().cells;
        (0..cells.rows()).map(|row| cells.show(row)).collect()
    }
}

pub fn draw(keys: Value) -> Result<Drawn> {
    let host = TestHost::default().with::<crate::Nodes>();
    let Figure { files, numbers } = host.run("plot", keys)?;
    let svg = String::from_utf8(files[0].1.read::<u8>(&host)?.to_vec()).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let words = |text: roxmltree::Node| {
        text.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect()
    };
    let texts = document.descendants().filter(|node| node.has_tag_name("text")).map(words).collect();
    Ok(Drawn { texts, svg, numbers })
}
