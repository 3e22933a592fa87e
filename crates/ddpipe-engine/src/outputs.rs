//! Writes a run's tables, figures and record.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ddpipe_plugin::value::{Cells, Figure, Kind, Table};
use ddpipe_plugin::{Error, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::document::Item;
use crate::plugins::NodeType;
use crate::problem::cannot;
use crate::schedule::{Content, Fate, Output, Part, Scheduler, stack};
use crate::store::write_atomically;

/// File systems allow 255 for a whole name.
const STEM_BYTES: usize = 200;

type Labels<'a> = Vec<(&'a str, Item)>;

/// All that one node computed.
pub struct Computed<'a> {
    kind: &'a NodeType,
    /// In the order of their labels.
    points: Vec<(Labels<'a>, Arc<Output>)>,
}

/// By node, with those upstream first.
pub fn collect<'a>(scheduler: &mut Scheduler<'a>) -> IndexMap<&'a str, Computed<'a>> {
    let instances = &scheduler.plan.instances;
    let mut nodes: IndexMap<_, _> =
        instances.iter().map(|node| (node.name, Computed { kind: node.kind, points: Vec::new() })).collect();
    let mut seen = HashSet::new();
    for (task, fate) in scheduler.fates() {
        let instance = &instances[task.instance];
        if let (Fate::Done(output), Kind::Table | Kind::Figure | Kind::Data) = (fate, instance.kind.output)
            && seen.insert((scheduler.describe(&task), output.digest))
        {
            nodes[instance.name].points.push((scheduler.labels(&task), output));
        }
    }
    nodes.retain(|_, node| !node.points.is_empty());
    for node in nodes.values_mut() {
        node.points.sort_by(|(a, _), (b, _)| compare(a, b));
    }
    nodes
}

/// Numbers ascend, then text.
fn compare(a: &Labels, b: &Labels) -> Ordering {
    let pair = |((a_name, a), (b_name, b)): (&(&str, Item), &(&str, Item))| {
        let number = |item: &Item| item.as_number().unwrap_or(f64::INFINITY);
        let text = |item: &Item| item.as_number().is_none().then(|| item.label());
        a_name.cmp(b_name).then(number(a).total_cmp(&number(b))).then_with(|| text(a).cmp(&text(b)))
    };
    a.iter().zip(b).map(pair).find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
}

/// Returns the files written, figures last. `record` gains the data's hashes.
pub fn write(folder: &Path, scheduler: &mut Scheduler, mut record: Json) -> Result<Vec<PathBuf>> {
    let nodes = collect(scheduler);
    let of_kind = |kind| nodes.iter().filter(move |(_, node)| node.kind.output == kind);
    let mut written = Vec::new();
    let mut save = |name: String, contents: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
        let path = folder.join(name);
        write_atomically(&path, contents).map_err(cannot("write", &path))?;
        written.push(path);
        Ok::<_, Error>(())
    };

    record["data"] = of_kind(Kind::Data).map(|(name, node)| (*name, node.hashes())).collect();
    save("run.json".to_owned(), &|file| Ok(serde_json::to_writer_pretty(file, &record)?))?;
    for (name, node) in of_kind(Kind::Table) {
        let parts = node
            .points
            .iter()
            .filter_map(|(labels, output)| Some(Part { labels: labels.clone(), table: output.table()? }));
        let table = stack(&parts.collect::<Vec<_>>());
        save(format!("{name}.csv"), &|file| write_csv(file, &table))?;
    }
    for (name, node) in of_kind(Kind::Figure) {
        let (mut figures, mut stems) = (Vec::new(), HashSet::new());
        for (labels, output) in &node.points {
            let Content::Json(json) = &output.content else { continue };
            figures.push((labels, Figure::deserialize(json)?));
        }
        let parts = figures.iter().map(|(labels, figure)| Part { labels: labels.to_vec(), table: &figure.numbers });
        let table = stack(&parts.collect::<Vec<_>>());
        save(format!("{name}.csv"), &|file| write_csv(file, &table))?;
        for (labels, figure) in &figures {
            let stem = file_stem(name, labels, &mut stems);
            for (extension, array) in &figure.files {
                if !extension.chars().all(|c| c.is_ascii_alphanumeric()) {
                    return Err(Error::failure(format!(
                        "{} gave a figure the extension {extension:?}",
                        node.kind.origin
                    )));
                }
                let contents = array.bytes(scheduler.runtime)?;
                save(format!("{stem}.{extension}"), &|file| file.write_all((*contents).as_ref()))?;
            }
        }
    }
    Ok(written)
}

/// Such as `weights,lambda=0.1,seed=2`. It gains a number if it would match one of `taken`, even
/// on a file system that ignores case.
fn file_stem(node: &str, labels: &Labels, taken: &mut HashSet<String>) -> String {
    let safe = |text: &str| text.replace(|c: char| !c.is_alphanumeric() && !".-".contains(c), "_");
    let mut stem = node.to_owned();
    stem.extend(labels.iter().map(|(name, item)| format!(",{}={}", safe(name), safe(&item.label()))));
    stem.truncate(stem.floor_char_boundary(STEM_BYTES));
    if !taken.insert(stem.to_lowercase()) {
        stem = format!("{stem}~{}", taken.len() + 1);
        taken.insert(stem.to_lowercase());
    }
    stem
}

impl Computed<'_> {
    fn hashes(&self) -> Json {
        let point = |(labels, output): &(Labels, Arc<Output>)| {
            let at: Json = labels.iter().map(|(name, item)| (*name, item.to_json())).collect();
            let hashed = if matches!(output.content, Content::Recipe(_)) { "recipe" } else { "blake3" };
            json!({ "at": at, hashed: output.digest.to_string() })
        };
        self.points.iter().map(point).collect()
    }
}

fn write_csv(file: &mut dyn Write, table: &Table) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(file);
    csv.write_record(table.columns.iter().map(|column| inert(&column.name)))?;
    let mut digits = zmij::Buffer::new();
    for row in 0..table.rows() {
        for column in &table.columns {
            match &column.cells {
                Cells::Text(text) => csv.write_field(inert(&text[row]))?,
                Cells::Numbers(numbers) => csv.write_field(digits.format(numbers[row]).trim_end_matches(".0"))?,
            }
        }
        csv.write_record(None::<&[u8]>)?;
    }
    csv.flush()
}

/// Keeps a spreadsheet from running text as a formula.
fn inert(text: &str) -> String {
    let formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    format!("{}{text}", if formula { "'" } else { "" })
}
