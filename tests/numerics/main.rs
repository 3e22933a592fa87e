//! Runs one body for each test on every device.

mod devices;
mod fixtures;
mod groups;
#[path = "../outside/max_norm/src/max_norm.rs"]
mod max_norm;
mod mixed;
mod nodes;
mod pytorch;
mod refusals;
mod resume;
mod statistics;
mod wgsl;

use devices::on_every_device;
use libtest_mimic::Arguments;

fn main() {
    let trials = [pytorch::tests(), groups::tests(), resume::tests(), statistics::tests()]
        .into_iter()
        .flatten()
        .flat_map(on_every_device);
    let trials = trials
        .chain(groups::trials())
        .chain(refusals::trials())
        .chain(wgsl::trials())
        .chain(mixed::trials())
        .chain(pytorch::mixed_trials());
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
