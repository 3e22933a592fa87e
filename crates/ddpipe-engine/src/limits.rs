//! How large a pipeline may be. `docs/pipelines.md` lists these for users.

pub const FILE_BYTES: u64 = 1 << 20;
/// Files or profiles that extend one another.
pub const EXTENDS: usize = 32;
/// Of nodes, and of axes and variables together.
pub const NAMES: usize = 1000;
/// Of tables and lists within each other, and of nodes and variables that read each other.
pub const DEPTH: usize = 64;
/// In a grid, and of any one node.
pub const POINTS: usize = 100_000;
/// The points of all nodes together.
pub const ALL_POINTS: usize = 1_000_000;
/// How often one point of a node may ask for more input.
pub const SEARCH_ROUNDS: usize = 1000;
/// Roughly, the values in a pipeline once every variable and `at` is written out.
pub const EXPANSION: usize = 2_000_000;
