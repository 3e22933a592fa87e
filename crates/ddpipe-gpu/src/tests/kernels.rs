use ddpipe_plugin::Random;
use ddpipe_plugin::graph::Shape;
use ddpipe_train::backend::*;

use super::cases::{self, Case};
use super::{GPU, dataset, reference, shaders, with_matrices};
use crate::Gpu;

const ROWS: usize = 9;

/// Seeded operands. Eighths are exact in f32, and make ties for pooling to break.
fn operands(case: &Case) -> Vec<Vec<f64>> {
    let operand = |(read, shape): (usize, &Shape)| {
        let random = Random::new(read as u64, "operand");
        let draw = |index| {
            let value = f64::from(random.normal(index as u64) as f32);
            match case.kernel {
                // Exact in f16 once scaled, and far outside its range otherwise.
                _ if case.mixed.is_some() => (64.0 * value).round() * 2f64.powi([40, -52, -6][read]),
                Kernel::Moments(_) => 1000.0 + (8.0 * value).round() / 8.0,
                Kernel::Norm(_) | Kernel::NormSums(_) | Kernel::NormGradient(_) if read == 0 => {
                    (8.0 * value).round() / 8.0
                }
                Kernel::Norm(_) | Kernel::NormSums(_) | Kernel::NormGradient(_) if shape.dims.len() == 2 => value.abs(),
                _ => value,
            }
        };
        (0..shape.elements() * if shape.batched { case.examples } else { 1 }).map(draw).collect()
    };
    case.reads.iter().enumerate().map(operand).collect()
}

pub fn member_step(member: usize, examples: usize) -> MemberStep {
    let random = Random::new(0, "picks");
    let pick = |example| {
        let draw = |field, bound| random.stream(example as u64).below(field, bound);
        let shift = [2, 3].map(|field| draw(field, 5) as i8 - 2);
        Pick { input_row: draw(0, ROWS) as u32, target_row: draw(1, ROWS) as u32, shift, flip: draw(4, 2) == 1 }
    };
    MemberStep { member, scalars: vec![0.5, -1.25], key: 0xdead_beef, picks: (0..examples).map(pick).collect() }
}

/// An operand as its buffer holds it, with zeros in the spare lanes.
pub fn padded(case: &Case, shape: &Shape, values: &[f64]) -> Vec<f32> {
    let (used, room) = if shape.batched { (case.examples, case.batch) } else { (1, 1) };
    let lanes = values.chunks(used).flat_map(|lanes| lanes.iter().chain(std::iter::repeat(&0.0)).take(room));
    lanes.map(|&value| value as f32).collect()
}

fn check(case: &Case) {
    check_on(&GPU, case);
}

/// Runs a case in slots 0 and 2, beside a member of NaNs and one that takes no part.
fn check_on(gpu: &Gpu, case: &Case) {
    let (label, plan, reads, output) = (case.kernel.label(), case.plan(), operands(case), case.reads.len());
    let (rows, data) = match case.kernel {
        Kernel::Gather(gather) => {
            let rows: Vec<_> = (0..ROWS * gather.planes.elements()).map(|index| (index * 37 % 251) as u8).collect();
            let floats = rows.iter().flat_map(|&value| f32::from(value).to_le_bytes());
            let mut bytes = if gather.bytes { rows.clone() } else { floats.collect() };
            let row_bytes = bytes.len() / ROWS;
            let rest = bytes.split_off(3 * row_bytes);
            (rows.into_iter().map(f64::from).collect(), dataset(vec![bytes, rest], row_bytes))
        }
        _ => (Vec::new(), dataset(Vec::new(), 0)),
    };

    let mut session = gpu.load(&plan, 4, &data).unwrap();
    for member in 0..4 {
        for (buffer, &floats) in plan.buffers.iter().enumerate() {
            let mut values = vec![f32::NAN; floats];
            if buffer < output && member % 2 == 0 {
                values = padded(case, &case.reads[buffer], &reads[buffer]);
            }
            session.write(member, buffer, &values).unwrap();
        }
    }
    let step = |members: &[usize]| Step {
        examples: case.examples,
        members: members.iter().map(|&member| member_step(member, case.examples)).collect(),
    };
    session.run(0, &step(&[1, 2])).unwrap();
    session.run(0, &step(&[0])).unwrap();
    let results = session.read(&[0, 2, 3], &[output]).unwrap().concat();
    assert!(results[0] == results[1], "{label} differs in a group, or has NaNs");
    assert!(results[2].iter().all(|value| value.is_nan()), "{label} wrote to a member that took no part");

    let (used, room) = if case.write.batched { (case.examples, case.batch) } else { (1, 1) };
    assert!(
        results[0].chunks(room).flat_map(|lanes| &lanes[used..]).all(|&lane| lane == 0.0),
        "{label} left a spare lane"
    );
    let found: Vec<_> = results[0].chunks(room).flat_map(|lanes| &lanes[..used]).collect();
    let expected = reference::compute(case, &reads, &member_step(0, case.examples), &rows);
    // A variance is judged apart from its far larger mean.
    let part = if matches!(case.kernel, Kernel::Moments(_)) { found.len() / 2 } else { found.len() };
    for (found, expected) in found.chunks(part).zip(expected.chunks(part)) {
        let error: f64 =
            found.iter().zip(expected).map(|(&&found, expected)| (f64::from(found) - expected).powi(2)).sum();
        let error = (error / expected.iter().map(|value| value * value).sum::<f64>()).sqrt();
        assert!(error < 3e-6, "{:?} is out by {error:e}", case.kernel);
    }
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn convolutions_match_plain_loops() {
    cases::convolutions().iter().for_each(check);
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn mixed_precision_matches_plain_loops_where_f16_is_exact() {
    with_matrices(|gpu| cases::mixed().iter().for_each(|case| check_on(gpu, case)));
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn normalisation_and_pooling_match_plain_loops() {
    cases::norms().iter().for_each(check);
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn gathers_shift_flip_and_rescale() {
    cases::gathers().iter().for_each(check);
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn a_plugins_kernel_reaches_every_row() {
    check(&cases::plugin());
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn expressions_match_plain_loops() {
    cases::expressions().iter().for_each(check);
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn every_tile_shape_matches_plain_loops() {
    [&shaders::THREAD_TILE[..], &shaders::WORKGROUP_TILE[..]]
        .into_iter()
        .flat_map(shaders::tile_variants)
        .for_each(|case| check(&case));
}
