//! Validates plugins' kernels, with no device.

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex};

use ddpipe_plugin::graph::{Network, Op};
use ddpipe_plugin::{Error, Result};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, Module, Span};

use crate::backend::Wgsl;

/// What WebGPU promises a workgroup, less what `workgroup_sum` takes, and rounded down.
const WORKGROUP_BYTES: u32 = 16_000;

const STAND_IN_BACKEND: &str = "
fn ddpipe_old(index: u32) -> f32 { return 0; }
fn ddpipe_set_new(index: u32, value: f32) {}
fn ddpipe_number(index: u32) -> f32 { return 0; }
@compute @workgroup_size(THREADS) fn ddpipe_main() { ddpipe_row(0, 0); }";

/// Refuses a network with a kernel that a GPU would refuse.
pub fn check_kernels(network: &Network) -> Result<()> {
    // Every point of a sweep brings the same kernels.
    static VALID: LazyLock<Mutex<HashSet<Wgsl>>> = LazyLock::new(Mutex::default);
    for tensor in network.tensors() {
        let Op::Wgsl(source) = tensor.op() else { continue };
        let kernel = Wgsl::new(source, tensor.shape());
        if !VALID.lock().unwrap().contains(&kernel) {
            let shader = kernel.shader(STAND_IN_BACKEND);
            validate(&shader).map_err(|fault| fault.report(&kernel, &shader))?;
            VALID.lock().unwrap().insert(kernel);
        }
    }
    Ok(())
}

/// Why a network can't train on the CPU, if it can't.
pub fn gpu_only(network: &Network) -> Option<Error> {
    network.tensors().into_iter().find_map(|tensor| match (tensor.op(), tensor.inputs()) {
        (Op::Wgsl(source), [_, _]) => Some(Error::input(format!(
            "the kernel {} has no equivalent expression for the CPU to run; use --device gpu",
            source.file
        ))),
        _ => None,
    })
}

struct Fault {
    cause: String,
    /// The most telling first.
    spans: Vec<Span>,
}

fn validate(shader: &str) -> Result<(), Fault> {
    let module = naga::front::wgsl::parse_str(shader).map_err(|error| Fault {
        cause: [error.message()].into_iter().chain(error.notes()).collect::<Vec<_>>().join("; "),
        spans: error.labels().map(|(span, _)| span).collect(),
    })?;
    keeps_to_contract(&module)?;
    Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).map(drop).map_err(|error| {
        let causes = std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |cause| cause.source());
        let mut spans: Vec<Span> = error.spans().map(|&(span, _)| span).collect();
        spans.reverse();
        Fault { cause: causes.map(ToString::to_string).collect::<Vec<_>>().join(": "), spans }
    })
}

fn keeps_to_contract(module: &Module) -> Result<(), Fault> {
    let fault = |cause: &str, span| Err(Fault { cause: cause.to_owned(), spans: Vec::from_iter(span) });
    if module.entry_points.len() > 1 {
        return fault("ddpipe supplies the entry point; define `fn update(row: u32, thread: u32)` instead", None);
    }
    if let Some((handle, _)) = module.overrides.iter().next() {
        return fault("nothing sets an `override`; use `const` or `numbers`", Some(module.overrides.get_span(handle)));
    }
    let mut shared = 0u32;
    for (handle, global) in module.global_variables.iter() {
        let span = Some(module.global_variables.get_span(handle));
        match global.space {
            AddressSpace::Private => {}
            AddressSpace::WorkGroup if global.name.as_deref() == Some("ddpipe_terms") => {}
            AddressSpace::WorkGroup => {
                let bytes = module.types[global.ty].inner.try_size(module.to_ctx());
                shared = shared.saturating_add(bytes.and_then(|b| b.checked_next_multiple_of(16)).unwrap_or(u32::MAX));
                if shared > WORKGROUP_BYTES {
                    return fault(&format!("workgroup memory is past the limit of {WORKGROUP_BYTES} bytes"), span);
                }
            }
            _ => return fault("ddpipe supplies the bindings; use `load`, `store` and `numbers`", span),
        }
    }
    Ok(())
}

impl Fault {
    fn report(&self, Wgsl { source, rows, columns }: &Wgsl, shader: &str) -> Error {
        let authors_start = shader.len() - source.text.len();
        let starts = || self.spans.iter().filter_map(|span| Some(span.to_range()?.start));
        let line_at = |start: usize| shader.lines().nth(shader[..start].matches('\n').count()).unwrap_or("").trim();
        let place = match (starts().find(|&start| start >= authors_start), starts().next().map(line_at)) {
            (Some(start), _) => {
                let before = shader[authors_start..start].rsplit('\n');
                let column = before.clone().next().map_or(0, |text| text.chars().count()) + 1;
                let quote = Some(line_at(start)).filter(|line| !line.is_empty()).map(|line| format!(", at `{line}`"));
                format!(":{}:{column}{}", before.count(), quote.unwrap_or_default())
            }
            (None, Some(line)) if line.ends_with(": f32,") => ", in the names of its numbers".to_owned(),
            (None, Some(_)) => ", which must define `fn update(row: u32, thread: u32)`".to_owned(),
            (None, None) => String::new(),
        };
        Error::input(format!("invalid WGSL for a {rows}×{columns} tensor in {}{place}: {}", source.file, self.cause))
    }
}
