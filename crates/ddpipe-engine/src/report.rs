//! Summaries of a run for the user to read.

use ddpipe_plugin::value::Kind;
use ddpipe_train::Estimate;
use indexmap::{IndexMap, IndexSet};

use crate::console::{bytes, columns, count, duration, say, show};
use crate::plugins::NodeType;
use crate::schedule::{Fate, Scheduler};

/// How many diverged trainings are named.
const NAMED: usize = 20;

pub fn divergences(scheduler: &mut Scheduler) {
    let mut lines = IndexSet::new();
    for (task, fate) in scheduler.fates() {
        if scheduler.plan.instances[task.instance].kind.trains()
            && let Fate::Done(output) = fate
            && let Some(history) = output.table()
            && let Some(last) = history.rows().checked_sub(1).filter(|&last| history.diverged(last))
        {
            let time = &history.columns[0];
            lines.insert(format!("{} diverged by {} {}", scheduler.describe(&task), time.name, time.cells.show(last)));
        }
    }
    lines.iter().take(NAMED).for_each(show);
    if lines.len() > NAMED {
        show(format!("and {} more diverged; see the `status` column", lines.len() - NAMED));
    }
}

/// What tables say in words, such as a verdict.
pub fn notes(scheduler: &mut Scheduler) {
    let mut lines = IndexSet::new();
    for (task, fate) in scheduler.fates() {
        if let Fate::Done(output) = fate {
            let notes = output.table().into_iter().flat_map(|table| &table.notes);
            lines.extend(notes.map(|note| format!("{}: {note}", scheduler.describe(&task))));
        }
    }
    lines.iter().for_each(say);
}

/// For each `wanted` node, how many of its points are stored, could run now, and wait for others.
pub fn tally<'a>(scheduler: &mut Scheduler<'a>, wanted: fn(&NodeType) -> bool) -> IndexMap<&'a str, [usize; 3]> {
    let instances = &scheduler.plan.instances;
    let shown = instances.iter().filter(|node| wanted(node.kind));
    let mut tally: IndexMap<_, _> = shown.map(|node| (node.name, [0; 3])).collect();
    let mut seen = IndexSet::new();
    for (task, fate) in scheduler.fates() {
        if !wanted(instances[task.instance].kind) || !seen.insert(scheduler.describe(&task)) {
            continue;
        }
        let column = match fate {
            Fate::Done(_) => 0,
            Fate::Left => 1,
            Fate::Blocked => 2,
        };
        tally.entry(instances[task.instance].name).and_modify(|counts| counts[column] += 1);
    }
    tally
}

/// Whether a node's results are kept from run to run.
fn is_stored(kind: &NodeType) -> bool {
    matches!(kind.output, Kind::Table | Kind::Snapshots | Kind::Figure)
}

pub fn survey(scheduler: &mut Scheduler) {
    let mut rows = vec![["node", "stored", "to run", "waiting on those"].map(str::to_owned)];
    for (node, [stored, ready, blocked]) in tally(scheduler, is_stored) {
        rows.push([node.to_owned(), stored.to_string(), ready.to_string(), blocked.to_string()]);
    }
    show(columns(&rows));
}

pub struct Cost {
    pub trainings: usize,
    pub device: String,
    pub estimate: Estimate,
}

pub fn cost(Cost { trainings, device, estimate }: &Cost) {
    show(format!(
        "{} would take about {} on {device}, with {} of memory and {} of disk",
        count(*trainings, "training"),
        duration(estimate.seconds),
        bytes(estimate.memory_bytes as u64),
        bytes(estimate.disk_bytes as u64)
    ));
}

pub fn kernels(estimate: &Estimate) {
    let mut networks: IndexMap<&str, Vec<_>> = IndexMap::new();
    estimate.kernels.iter().for_each(|kernel| networks.entry(&kernel.network).or_default().push(kernel));
    for (network, mut kernels) in networks {
        kernels.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let seconds: f64 = kernels.iter().map(|kernel| kernel.seconds).sum();
        let row = |name: &str, launches: usize, time: f64, flops: f64| {
            let (share, rate) = (100.0 * time / seconds, flops / time.max(1e-12) / 1e9);
            [
                name.to_owned(),
                format!("{launches:8}"),
                format!("{:9.3}", time * 1e3),
                format!("{share:5.1}"),
                format!("{rate:8.1}"),
            ]
        };
        let mut rows = vec![["kernel", "launches", "ms a step", "    %", " GFLOP/s"].map(str::to_owned)];
        rows.extend(kernels.iter().map(|kernel| row(&kernel.kernel, kernel.launches, kernel.seconds, kernel.flops)));
        let (launches, flops) =
            (kernels.iter().map(|kernel| kernel.launches).sum(), kernels.iter().map(|kernel| kernel.flops).sum());
        rows.push(row("all", launches, seconds, flops));
        show(format!("{network}\n{}\n", columns(&rows)));
    }
}
