//! `ddpipe nodes`.

use ddpipe_engine::console::columns;
use ddpipe_engine::{NodeType, Registry};

const INTRODUCTION: &str = "\
# Nodes

Every kind of node that comes with ddpipe, and its keys. `ddpipe nodes KIND` prints one entry, and \
`ddpipe nodes --markdown` writes this page from the plugins' doc comments.";

pub fn describe(node: &NodeType) -> String {
    format!("{} gives {}, and is from {}\n\n{}", node.name, node.gives(), node.origin, node.manual())
}

/// By the library that each is from.
pub fn list(registry: &Registry) -> String {
    let nodes = Vec::from_iter(registry.types());
    let family = |family: &[&NodeType]| {
        let rows = family.iter().map(|node| [format!("  {}", node.name), node.gives(), node.headline()]);
        format!("From {}:\n{}\n\n", family[0].origin, columns(&Vec::from_iter(rows)))
    };
    let families: String = nodes.chunk_by(|a, b| a.origin == b.origin).map(family).collect();
    families + "`ddpipe nodes KIND` describes one, with its keys."
}

/// The manual's page, which groups them by what they give.
pub fn reference(registry: &Registry) -> String {
    let mut nodes = Vec::from_iter(registry.types());
    nodes.sort_by_key(|node| node.output as u8);
    let row = |group: &[&NodeType]| {
        let links = group.iter().map(|node| format!("[`{0}`](#{0})", node.name));
        format!("\n| {} | {} |", group[0].gives(), Vec::from_iter(links).join(", "))
    };
    let index: String = nodes.chunk_by(|a, b| a.output == b.output).map(row).collect();
    let entry = |node: &&NodeType| format!("\n\n## {}\n\n{}", node.name, node.markdown());
    format!("{INTRODUCTION}\n\n| gives | nodes |\n|---|---|{index}{}", String::from_iter(nodes.iter().map(entry)))
}
