use ddpipe_plugin::Cause;
use ddpipe_plugin::graph::{Binary, Shape};
use ddpipe_train::backend::*;

use super::{GPU, cases, dataset, default_target, open};
use crate::lower::Lowered;
use crate::{Limits, Target};

const DEFAULT_BINDING: usize = 128 << 20;

fn step(members: usize, picks: Vec<Pick>) -> Step {
    let member = |member| MemberStep { member, scalars: vec![member as f32, 0.0], key: 0, picks: picks.clone() };
    Step { examples: picks.len(), members: (0..members).map(member).collect() }
}

fn one_launch(kernel: Kernel, reads: Vec<BufferId>, floats: usize) -> Plan {
    let program = Program { batch: 4, block: 4, launches: vec![Launch { kernel, reads, write: 0 }] };
    Plan { buffers: vec![floats], programs: vec![program], scalars: 2 }
}

/// Adds the member's first scalar to its buffer, in place.
fn counter(floats: usize) -> Plan {
    let shape = Shape::single([floats]);
    let code =
        vec![Instruction::Read(0, cases::view(&shape)), Instruction::Scalar(0), Instruction::Binary(Binary::Add, 0, 1)];
    one_launch(Kernel::Expression(Expression { shape, code, reduce: None }), vec![0], floats)
}

#[test]
fn a_tensor_past_the_binding_limit_is_the_users_to_fix() {
    let [forward, ..] = cases::conv([3, 32, 32], 512, [3, 3], 1, 1, 128);
    let error = Lowered::new(&forward.plan(), default_target()).err().unwrap();
    assert_eq!(error.cause, Cause::Input);
    assert!(error.message.contains("conv 3×32×32 → 512×32×32 takes 256 MiB"), "{error}");
}

#[test]
fn a_wide_layer_fits_the_default_limits_without_winograd() {
    for case in cases::conv([64, 32, 32], 128, [3, 3], 1, 1, 128) {
        let uses_winograd = |binding_bytes| {
            Lowered::new(&case.plan(), Target { binding_bytes, ..default_target() }).unwrap().programs[0][0].len() > 2
        };
        assert!(!uses_winograd(DEFAULT_BINDING) && uses_winograd(2 * DEFAULT_BINDING));
    }
}

#[test]
fn a_launch_that_would_overrun_its_buffer_is_refused() {
    for case in
        [cases::convolutions(), cases::norms(), cases::gathers(), cases::expressions(), cases::mixed()].iter().flatten()
    {
        for buffer in 0..=case.reads.len() {
            let mut plan = case.plan();
            plan.buffers[buffer] -= 1;
            assert!(Lowered::new(&plan, Target::LARGE).is_err(), "{}", case.kernel.label());
        }
    }
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn queued_steps_and_writes_take_effect_in_order() {
    let (plan, data) = (counter(3), dataset(Vec::new(), 0));
    let mut session = GPU.load(&plan, 3, &data).unwrap();
    (0..3).for_each(|member| session.write(member, 0, &[1.0, 2.0, 3.0]).unwrap());
    (0..20).for_each(|_| session.run(0, &step(3, Vec::new())).unwrap());
    session.write(1, 0, &[0.5]).unwrap();
    assert_eq!(session.time(0, &step(2, Vec::new())).unwrap().len(), 1);
    assert_eq!(session.read(&[2, 1], &[0]).unwrap().concat(), [[41.0, 42.0, 43.0], [1.5, 23.0, 24.0]]);
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn a_read_larger_than_the_staging_buffer_comes_back_whole() {
    let (plan, data) = (counter(10_000_001), dataset(Vec::new(), 0));
    let values: Vec<_> = (0..plan.buffers[0]).map(|index| index as f32).collect();
    let mut session = GPU.load(&plan, 2, &data).unwrap();
    (0..2).for_each(|member| session.write(member, 0, &values).unwrap());
    assert!(session.read(&[0, 1], &[0]).unwrap().concat().iter().all(|found| *found == values));
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn a_group_takes_as_many_dispatches_as_one_member() {
    let ([.., gradient], gpu) = (cases::conv([3, 32, 32], 8, [3, 3], 1, 1, 32), open(Limits::Default));
    let (plan, data) = (gradient.plan(), dataset(Vec::new(), 0));
    let counts = [1, 32].map(|members| {
        let before = gpu.dispatches();
        gpu.load(&plan, members, &data).unwrap().run(0, &step(members, vec![Pick::default(); 32])).unwrap();
        gpu.dispatches() - before
    });
    assert_eq!(counts, [2, 2]);
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn rows_are_gathered_from_every_page_and_no_further() {
    let planes = Planes::of(&[3, 32, 32]);
    let plan = one_launch(Kernel::Gather(Gather { source: Source::Inputs, bytes: true, planes }), Vec::new(), 4 * 3072);
    let rows =
        |rows: std::ops::Range<usize>| rows.map(|row| [(row % 251) as u8; 3072]).collect::<Vec<_>>().into_flattened();
    let mut data = dataset(vec![rows(0..40_000), rows(40_000..50_000)], 3072);
    data.targets.parts.clear();
    let mut session = GPU.load(&plan, 1, &data).unwrap();

    let last_of_page = (DEFAULT_BINDING / 3072 - 1) as u32;
    let picked = [49_999, last_of_page, 1, last_of_page + 1];
    let picking = |rows: [u32; 4]| step(1, rows.map(|input_row| Pick { input_row, ..Pick::default() }).to_vec());
    session.run(0, &picking(picked)).unwrap();
    assert_eq!(session.read(&[0], &[0]).unwrap()[0][0], picked.map(|row| (row % 251) as f32).repeat(3072));
    assert!(session.run(0, &picking([0, 0, 0, 50_000])).is_err());
}

#[test]
#[ignore = "needs a GPU adapter; run with --include-ignored"]
fn a_group_at_capacity_fits_and_device_errors_are_failures() {
    let (plan, data, gpu) = (counter(10 << 20), dataset(Vec::new(), 0), open(Limits::Default));
    let capacity = gpu.capacity(&plan, 0).unwrap();
    assert_eq!(capacity.members, 3);
    let attempt = |members| {
        let mut session = gpu.load(&plan, members, &data)?;
        session.run(0, &step(1, Vec::new()))?;
        session.read(&[], &[])
    };
    assert_eq!(attempt(4).unwrap_err().cause, Cause::Failure);
    assert_eq!(attempt(1 << 20).unwrap_err().cause, Cause::Failure);
    attempt(3).unwrap();
    gpu.device.destroy();
    assert_eq!(attempt(1).unwrap_err().cause, Cause::Failure);
}
