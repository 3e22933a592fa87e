//! Launches that share a dispatch.

use ddpipe_plugin::Random;
use ddpipe_plugin::graph::{Binary, Shape};
use ddpipe_train::backend::*;

use super::cases::{self, Case};
use super::kernels::{member_step, padded};
use super::{GPU, dataset, default_target, with_matrices};
use crate::Gpu;
use crate::lower::Lowered;

/// A case's plan, with the statistic of its result that it can gather in one more buffer.
pub fn with_statistic(case: &Case) -> Option<Plan> {
    let (mut plan, result) = (case.plan(), case.reads.len());
    match case.kernel {
        Kernel::Conv(conv) => {
            let (kernel, write) = (Kernel::Moments(conv.output), plan.buffers.len());
            plan.programs[0].launches.push(Launch { kernel, reads: vec![result], write });
            plan.buffers.push(2 * conv.output.channels);
        }
        Kernel::Norm(_) | Kernel::NormGradient(_) => _ = cases::add_largest(&mut plan, result, case.write.clone()),
        _ => return None,
    }
    Some(plan)
}

/// The result and its statistic. A third operand, such as a bias, is near 1000.
fn run_pair(gpu: &Gpu, case: &Case, plan: &Plan) -> [Vec<f32>; 2] {
    assert!(Lowered::new(plan, gpu.target).unwrap().programs[0].last().unwrap().is_empty(), "they are not a pair");
    let (data, examples) = (dataset(Vec::new(), 0), case.examples);
    let mut session = gpu.load(plan, 2, &data).unwrap();
    for (buffer, shape) in case.reads.iter().enumerate() {
        let (random, mean) = (Random::new(buffer as u64, "operand"), if buffer == 2 { 1000.0 } else { 0.0 });
        let count = shape.elements() * if shape.batched { examples } else { 1 };
        let draw = |index| mean + if shape.dims.len() == 2 { random.uniform(index) } else { random.normal(index) };
        session.write(1, buffer, &padded(case, shape, &Vec::from_iter((0..count as u64).map(draw)))).unwrap();
    }
    session.run(0, &Step { examples, members: vec![member_step(1, examples)] }).unwrap();
    session.read(&[1], &[case.reads.len(), plan.buffers.len() - 1]).unwrap().remove(0).try_into().unwrap()
}

fn check_moments(gpu: &Gpu, change: impl Fn(Case) -> Case) {
    for (input, channels, stride, examples) in [([3, 8, 8], 8, 1, 32), ([2, 9, 7], 35, 2, 7), ([4, 4, 3], 3, 1, 301)] {
        let [case, ..] = cases::conv(input, channels, [3, 3], stride, 1, examples);
        // A short batch, so that some workgroups start where there is no example.
        let case = change(Case { batch: case.batch + 68, ..case });
        let [y, moments] = run_pair(gpu, &case, &with_statistic(&case).unwrap());
        for (channel, plane) in y.chunks(y.len() / channels).enumerate() {
            let values = plane.chunks(case.batch).flat_map(|lanes| &lanes[..examples]).map(|&value| f64::from(value));
            let count = values.clone().count() as f64;
            let mean = values.clone().sum::<f64>() / count;
            let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
            let found = [moments[channel], moments[channels + channel]].map(f64::from);
            let close = (found[0] - mean).abs() < 1e-6 * (mean.abs() + variance.sqrt())
                && (found[1] - variance).abs() < 1e-5 * variance;
            assert!(close, "{:?} has {found:?}, not {mean} and {variance}", case.kernel);
        }
    }
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn a_convolution_gathers_accurate_moments() {
    check_moments(&GPU, |case| case);
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn a_convolution_in_mixed_precision_gathers_accurate_moments() {
    with_matrices(|gpu| check_moments(gpu, cases::mix));
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn norms_gather_the_largest_magnitude_for_mixed_precision() {
    with_matrices(|gpu| {
        for (case, plan) in cases::norms().iter().filter_map(|case| Some((case, with_statistic(case)?))) {
            let [result, largest] = run_pair(gpu, case, &plan);
            assert!(largest[0] > 0.0 && largest[0] == result.iter().map(|value| value.abs()).fold(0.0, f32::max));
        }
    });
}

/// A launch for each `[a, b, sum]`, on buffers of 5000 numbers.
pub fn additions(launches: &[[BufferId; 3]]) -> Plan {
    let shape = Shape::single([5000]);
    let [first, second] = [0, 1].map(|read| Instruction::Read(read, cases::view(&shape)));
    let code = vec![first, second, Instruction::Binary(Binary::Add, 0, 1)];
    let kernel = Kernel::Expression(Expression { shape, code, reduce: None });
    let launches = launches.iter().map(|&[a, b, write]| Launch { kernel: kernel.clone(), reads: vec![a, b], write });
    let program = Program { batch: 4, block: 4, launches: launches.collect() };
    Plan { buffers: vec![5000; 9], programs: vec![program], scalars: 2 }
}

/// The third reads a result, the fourth overwrites an operand, and the last lacks bindings.
pub const ADDITIONS: [[BufferId; 3]; 7] = [[0, 1, 1], [0, 2, 3], [3, 4, 5], [0, 1, 4], [2, 3, 6], [0, 5, 5], [7, 8, 8]];

#[test]
fn maps_share_a_dispatch_while_they_are_independent_and_have_bindings() {
    let lowered = Lowered::new(&additions(&ADDITIONS), default_target()).unwrap();
    assert_eq!(lowered.programs[0].iter().map(Vec::len).collect::<Vec<_>>(), [1, 0, 1, 1, 0, 0, 1]);
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn maps_that_share_a_dispatch_give_what_they_would_in_turn() {
    let (plan, data) = (additions(&ADDITIONS), dataset(Vec::new(), 0));
    let mut expected: Vec<Vec<f32>> = (0..9).map(|buffer| (0..5000).map(|i| (i << buffer) as f32).collect()).collect();
    let mut session = GPU.load(&plan, 2, &data).unwrap();
    expected.iter().enumerate().for_each(|(buffer, values)| session.write(1, buffer, values).unwrap());
    let times = session.time(0, &Step { examples: 0, members: vec![member_step(1, 0)] }).unwrap();
    for [a, b, sum] in ADDITIONS {
        expected[sum] = expected[a].iter().zip(&expected[b]).map(|(a, b)| a + b).collect();
    }
    assert!(session.read(&[1], &Vec::from_iter(0..9)).unwrap()[0] == expected);
    assert_eq!((times.len(), times[1]), (ADDITIONS.len(), 0.0));
}
