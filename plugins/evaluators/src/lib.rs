//! Early stoppers and readers of training results.

pub mod histogram;
pub mod reduce;
pub mod select;
pub mod stoppers;
mod summary;

ddpipe_plugin::bundled_plugin!(
    node reduce::Reduce,
    node select::Select,
    node histogram::Histogram,
    stopper stoppers::EarlyStop,
    stopper stoppers::InterpolationStop,
);

/// Epochs may be fractions, so differences between them carry rounding error.
const EPOCH_TOLERANCE: f64 = 1e-9;
