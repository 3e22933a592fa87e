//! A plugin's own kernel, with what the host promises it.

use ddpipe_plugin::graph::{Shape, WgslSource};

/// `(tensor, numbers) → tensor`. A workgroup of [`Self::THREADS`] threads takes each row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wgsl {
    pub source: WgslSource,
    pub rows: usize,
    pub columns: usize,
}

impl Wgsl {
    pub const THREADS: usize = 64;

    pub fn new(source: &WgslSource, shape: &Shape) -> Self {
        let rows = shape.dims.first().copied().unwrap_or(1);
        Self { source: source.clone(), rows, columns: shape.elements() / rows }
    }

    /// A whole shader, which ends with the author's text.
    ///
    /// `backend` has the entry point, and the functions that `wgsl_contract.wgsl` asks for.
    pub fn shader(&self, backend: &str) -> String {
        let (Self { source, rows, columns }, threads) = (self, Self::THREADS);
        // A struct can't be empty.
        let fields: String = source.numbers.iter().map(|name| format!("    {name}: f32,\n")).collect();
        let loads: String = (0..source.numbers.len()).map(|place| format!("ddpipe_number({place}), ")).collect();
        format!(
            "const ROWS = {rows}u;\nconst COLUMNS = {columns}u;\nconst THREADS = {threads}u;\n\
             struct ddpipe_Numbers {{\n{fields}    ddpipe_end: f32,\n}}\n\
             fn ddpipe_numbers() -> ddpipe_Numbers {{ return ddpipe_Numbers({loads}0); }}\n\
             {}{backend}\n{}",
            include_str!("wgsl_contract.wgsl"),
            source.text,
        )
    }
}
