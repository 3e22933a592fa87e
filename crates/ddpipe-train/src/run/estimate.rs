//! Predicts a sweep's cost from a few timed steps.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use ddpipe_plugin::{Host, Result};

use super::examples::{collect, data_bytes};
use super::group::Group;
use super::queue::{Cohort, cohorts};
use crate::Training;
use crate::backend::{Backend, Step};

/// How long each program is repeated for.
const SAMPLE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub struct Estimate {
    pub seconds: f64,
    /// The most that is on the device at once.
    pub memory_bytes: usize,
    /// The size of all checkpoints and histories.
    pub disk_bytes: usize,
    pub kernels: Vec<KernelTime>,
}

/// The launches of one kernel in one training step of one group.
#[derive(Clone, Debug)]
pub struct KernelTime {
    pub network: String,
    pub kernel: String,
    pub launches: usize,
    pub seconds: f64,
    pub flops: f64,
}

/// Seconds for one group.
#[derive(Default)]
struct Timing {
    step: f64,
    evaluation_per_example: f64,
    launches: Vec<f64>,
}

/// The cost of finishing trainings that have already taken `done` steps.
pub fn estimate(backend: &dyn Backend, trainings: &[Training], done: &[u64], host: &dyn Host) -> Result<Estimate> {
    let mut estimate = Estimate::default();
    for cohort in cohorts(backend, trainings, 0..trainings.len())? {
        let Cohort { indices, compiled, capacity } = &cohort;
        let group: Vec<&Training> = indices.iter().take(capacity.members).map(|&index| &trainings[index]).collect();
        let sessions = capacity.sessions.min(indices.len().div_ceil(group.len()));
        // As many at once as a real run has, since they compete for the device.
        let timing = Mutex::new(Ok(Timing::default()));
        backend.serve(sessions, &|| {
            let measured = measure(backend, &cohort, &group, host);
            *timing.lock().unwrap() = measured;
        });
        let timing = timing.into_inner().unwrap()?;

        let (training, settings) = (group[0], &group[0].blueprint.settings);
        let evaluations = training.timetable.evaluations().count();
        let evaluated = settings.splits.iter().map(|&(_, examples)| examples).sum::<usize>() * evaluations;
        let whole = timing.step * training.steps() as f64 + timing.evaluation_per_example * evaluated as f64;
        let left: f64 =
            indices.iter().map(|&index| 1.0 - (done[index] as f64 / training.steps() as f64).min(1.0)).sum();
        estimate.seconds += whole * left / (group.len() * sessions) as f64;
        estimate.memory_bytes =
            estimate.memory_bytes.max(compiled.plan.bytes() * group.len() * sessions + data_bytes(training));
        let state: usize = compiled.saved.iter().map(|&buffer| compiled.plan.buffers[buffer] * size_of::<f32>()).sum();
        estimate.disk_bytes +=
            indices.len() * (state + evaluations * (training.blueprint.columns().len() + 1) * size_of::<f64>());

        let network = format!("{}; {} at once", training.about.join(", "), group.len());
        let mut kernels: Vec<KernelTime> = Vec::new();
        for (launch, seconds) in compiled.plan.programs[compiled.step].launches.iter().zip(timing.launches) {
            let (kernel, flops) =
                (launch.kernel.label(), launch.kernel.flops() * (settings.batch_size * group.len()) as f64);
            match kernels.iter_mut().find(|time| time.kernel == kernel) {
                Some(time) => {
                    (time.launches, time.seconds, time.flops) =
                        (time.launches + 1, time.seconds + seconds, time.flops + flops)
                }
                None => kernels.push(KernelTime { network: network.clone(), kernel, launches: 1, seconds, flops }),
            }
        }
        estimate.kernels.extend(kernels);
    }
    Ok(estimate)
}

fn measure(
    backend: &dyn Backend,
    Cohort { compiled, .. }: &Cohort,
    trainings: &[&Training],
    host: &dyn Host,
) -> Result<Timing> {
    let (dataset, examples) = collect(trainings, host)?;
    let session = backend.load(&compiled.plan, trainings.len(), &dataset)?;
    let mut group = Group { compiled, session, trainings, examples, active: (0..trainings.len()).collect(), step: 0 };
    (0..trainings.len()).try_for_each(|member| group.initialise(member, None, host))?;

    let batch = group.next_batch();
    let evaluated =
        compiled.plan.programs[compiled.evaluate.program].batch.min(trainings[0].blueprint.settings.splits[0].1);
    let plain = group.describe(0, |examples, _| examples.plain(0, 0..evaluated));
    let step = seconds_per_run(&mut group, compiled.step, &batch)?;
    let evaluation_per_example = seconds_per_run(&mut group, compiled.evaluate.program, &plain)? / evaluated as f64;

    let (started, mut launches) = (Instant::now(), group.session.time(compiled.step, &batch)?);
    while started.elapsed() < SAMPLE {
        launches
            .iter_mut()
            .zip(group.session.time(compiled.step, &batch)?)
            .for_each(|(least, again)| *least = least.min(again));
    }
    Ok(Timing { step, evaluation_per_example, launches })
}

fn seconds_per_run(group: &mut Group, program: usize, step: &Step) -> Result<f64> {
    let mut time = |runs: u32| {
        let started = Instant::now();
        (0..runs).try_for_each(|_| group.session.run(program, step))?;
        group
            .session
            .read(&[0], &[group.compiled.evaluate.totals])
            .map(|_| started.elapsed().as_secs_f64() / f64::from(runs))
    };
    // The first run also compiles shaders and touches memory.
    time(1)?;
    let once = time(1)?;
    if once >= SAMPLE.as_secs_f64() { Ok(once) } else { time((SAMPLE.as_secs_f64() / once).ceil().min(1e3) as u32) }
}
