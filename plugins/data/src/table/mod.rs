//! The nodes that read CSV files.

mod csv;
mod encode;
mod results;

pub use self::csv::Csv;
pub use self::results::Results;
