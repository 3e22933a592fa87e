//! Plugins' own kernels: what they may do, and what is refused.

use ddpipe_cpu::Cpu;
use ddpipe_gpu::{Gpu, Limits};
use ddpipe_plugin::Cause;
use ddpipe_plugin::graph::{Op, Wgsl};
use ddpipe_plugin::prelude::*;
use ddpipe_plugin::testing::{TestHost, function, with};
use ddpipe_train::{Extra, Outcome, Training, check_fit};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::devices::{gpu_trial, trial};
use crate::fixtures::{Synthetic, bits, host, train, train_one};

const ROWS: usize = 5;
const COLUMNS: usize = 150;

/// Applies a kernel with no equivalent to the first parameter.
#[derive(Deserialize, JsonSchema)]
pub struct AnyKernel {
    text: String,
    #[serde(default)]
    name: Option<String>,
    #[serde(default)]
    in_penalty: bool,
}

impl Regulariser for AnyKernel {
    const NAME: &str = "any_kernel";

    fn apply(self, network: &mut Network, _: &dyn Host) -> Result<()> {
        let numbers = [(self.name.as_deref().unwrap_or("seven"), 7.0.into()), ("next", Tensor::from(Op::Step) + 1.0)];
        let weights = network.parameters[0].tensor();
        let value = Wgsl::new("own.wgsl", &self.text, numbers).apply(&weights, None);
        if self.in_penalty {
            network.penalties.push(value.sum());
        } else {
            network.updates.push((weights, value));
        }
        Ok(())
    }
}

/// One step that changes nothing but what the regulariser changes.
fn still(kind: &str, keys: Value, seed: u64, host: &TestHost) -> Value {
    json!({
        "data": Synthetic { shape: vec![COLUMNS], train: 4, test: 1, outputs: 2, images: false }.data(0, host),
        "model": function("mlp", json!({ "hidden": [ROWS] })),
        "regularisers": [function(kind, keys)],
        "steps": 1,
        "optimiser": { "kind": "sgd", "rate": 0 },
        "seed": seed,
    })
}

/// Every parameter, end to end, before and after the step.
fn before_and_after(outcome: &Outcome, host: &TestHost) -> [Vec<f64>; 2] {
    let moments = &outcome.extras[&Extra::Parameters].moments;
    [0, 1].map(|moment| moments[moment].arrays.iter().flat_map(|(_, array)| array.to_f64(host).unwrap()).collect())
}

fn a_kernel_has_its_numbers_other_rows_workgroup_memory_and_the_usual_names(gpu: &Gpu) {
    let text = "
        var<workgroup> record: array<f32, COLUMNS>;
        fn main(column: u32) -> f32 { return record[COLUMNS - 1 - column] * numbers.seven + numbers.next; }
        fn update(row: u32, thread: u32) {
            for (var column = thread; column < COLUMNS; column += THREADS) { record[column] = load(row + 1, column); }
            workgroupBarrier();
            for (var column = 2 * thread; column < COLUMNS; column += 2 * THREADS) { store(column, main(column)); }
        }";
    let host = host();
    let outcome = train_one(gpu, still("any_kernel", json!({ "text": text }), 0, &host), &[Extra::Parameters], &host);
    let [before, after] = before_and_after(&outcome, &host);
    for (index, found) in after.into_iter().enumerate() {
        let (row, column) = (index / COLUMNS, index % COLUMNS);
        let mirrored = if row + 1 < ROWS { before[(row + 2) * COLUMNS - 1 - column] } else { 0.0 };
        let expected = if row < ROWS && column % 2 == 0 { 7.0 * mirrored + 1.0 } else { before[index] };
        assert!((found - expected).abs() < 1e-6, "[{row}, {column}] is {found}, not {expected}");
    }
}

fn stray_indices_reach_no_other_member_or_tensor(gpu: &Gpu) {
    let text = "
        var<workgroup> few: array<f32, 2>;
        fn update(row: u32, thread: u32) {
            few[thread * 1000] = 1;
            var beyond = 0.0;
            for (var past = thread; past < 4000; past += THREADS) {
                beyond += load(ROWS + past, 0) + load(row, COLUMNS + past) + load(row, ~past) + load(~past, 0);
                store(COLUMNS + past, 9);
                store(~past, 9);
            }
            store(thread, load(row, thread) + beyond);
        }";
    let host = host();
    let members = [1, 2, 3].map(|seed| still("any_kernel", json!({ "text": text }), seed, &host));
    for outcome in train(gpu, &members, &[Extra::Parameters], &host, &()) {
        let [before, after] = before_and_after(&outcome, &host);
        assert_eq!(before, after);
    }
}

fn a_sweep_over_a_kernels_numbers_is_one_group_and_matches_the_cpu(gpu: &Gpu) {
    let host = host();
    let members =
        [0.0, 0.3, 0.57, 9.0].map(|limit| still("max_norm", json!({ "limit": limit, "parameters": "*" }), 0, &host));
    let run = |members: &[Value]| {
        let before = gpu.dispatches();
        (train(gpu, members, &[Extra::Parameters], &host, &()), gpu.dispatches() - before)
    };
    let ((together, dispatches), (alone, dispatches_alone)) = (run(&members), run(&members[2..3]));
    assert_eq!((dispatches, bits(&together[2])), (dispatches_alone, bits(&alone[0])));
    for (gpu, cpu) in together.iter().zip(train(&Cpu::new(), &members, &[Extra::Parameters], &host, &())) {
        let [[_, gpu], [_, cpu]] = [gpu, &cpu].map(|outcome| before_and_after(outcome, &host));
        assert!(gpu.iter().zip(&cpu).all(|(gpu, cpu)| (gpu - cpu).abs() <= 1e-6 * cpu.abs()));
    }
}

fn prepare(keys: Value) -> Result<Training> {
    let host = host();
    Training::prepare(still("any_kernel", keys, 0, &host), &[], &host)
}

const EMPTY: &str = "fn update(row: u32, thread: u32) {}\n";

fn the_source_is_in_the_key() {
    let key = |body: &str| prepare(json!({ "text": EMPTY.replace("{}", body) })).unwrap().key("gpu");
    assert_eq!(key("{ store(0, 1); }"), key("{ store(0, 1); }"));
    assert_ne!(key("{ store(0, 1); }"), key("{ store(0, 2); }"));
}

fn the_cpu_refuses_a_kernel_with_no_equivalent() {
    let error = check_fit(&Cpu::new(), &[prepare(json!({ "text": EMPTY })).unwrap()]).unwrap_err();
    assert_eq!((error.cause, error.node.as_deref()), (Cause::Input, Some("any_kernel")));
    assert!(error.message.contains("own.wgsl") && error.message.contains("--device gpu"), "{error}");
}

fn bad_kernels_name_their_node_line_and_cause() {
    let then = |text: &str| json!({ "text": format!("{EMPTY}{text}") });
    let cases = [
        (then("fn f() {\r\n  let é = nothing;\r\n}"), "own.wgsl:3:11, at `let é = nothing;`", "`nothing`"),
        (then("fn f() {\n  let a = 1\n}"), "own.wgsl:4:1", "expected `;`"),
        (then("fn f() {\n"), "own.wgsl:3:1: ", "expected"),
        (then("fn f() -> u32 {\n  return load(0, 0);\n}"), "own.wgsl:3:", "u32"),
        (then("fn f() {\n  break;\n}"), "own.wgsl:3:3", "outside of a `loop`"),
        (then("fn f() { store(0, numbers.eight); }"), "own.wgsl:2:", "eight"),
        (then("fn load() {}"), "own.wgsl:2:4", "redefinition of `load`"),
        (then("@group(0) @binding(2) var<storage> all_of_it: array<f32>;"), "own.wgsl:2:", "supplies the bindings"),
        (then("override size: u32;"), "own.wgsl:2:", "`override`"),
        (then("var<workgroup> big: array<f32, 40 * COLUMNS>;"), "own.wgsl:2:", "16000 bytes"),
        (then("@compute @workgroup_size(1) fn main() {}"), "own.wgsl", "supplies the entry point"),
        (json!({ "text": "" }), "own.wgsl", "must define `fn update("),
        (json!({ "text": "fn update(row: u32) {}" }), "own.wgsl", "must define `fn update("),
        (with(then(""), json!({ "name": "two words" })), "own.wgsl", "names of its numbers"),
        (with(then(""), json!({ "in_penalty": true })), "own.wgsl", "no gradient"),
    ];
    for (keys, place, cause) in cases {
        let error = prepare(keys).err().expect(cause);
        assert_eq!((error.cause, error.node.as_deref()), (Cause::Input, Some("any_kernel")));
        assert!(error.message.contains(place) && error.message.contains(cause), "{error}");
    }
}

pub fn trials() -> Vec<Trial> {
    vec![
        gpu_trial(
            "gpu::a_kernel_has_its_numbers_other_rows_workgroup_memory_and_the_usual_names",
            Limits::Default,
            a_kernel_has_its_numbers_other_rows_workgroup_memory_and_the_usual_names,
        ),
        gpu_trial(
            "gpu::stray_indices_reach_no_other_member_or_tensor",
            Limits::Default,
            stray_indices_reach_no_other_member_or_tensor,
        ),
        gpu_trial(
            "gpu::a_sweep_over_a_kernels_numbers_is_one_group_and_matches_the_cpu",
            Limits::Default,
            a_sweep_over_a_kernels_numbers_is_one_group_and_matches_the_cpu,
        ),
        trial("a_kernels_source_is_in_the_key", the_source_is_in_the_key),
        trial("the_cpu_refuses_a_kernel_with_no_equivalent", the_cpu_refuses_a_kernel_with_no_equivalent),
        trial("bad_kernels_name_their_node_line_and_cause", bad_kernels_name_their_node_line_and_cause),
    ]
}
