//! Early stoppers and readers of training results.

pub mod bias_variance;
mod columns;
pub mod descents;
pub mod histogram;
pub mod predictions;
pub mod reduce;
pub mod select;
mod snapshots;
pub mod stoppers;

ddpipe_plugin::bundled_plugin!(
    node reduce::Reduce,
    node select::Select,
    node histogram::Histogram,
    node descents::Descents,
    node predictions::Predictions,
    node bias_variance::BiasVariance,
    stopper stoppers::EarlyStop,
    stopper stoppers::InterpolationStop,
);

/// Epochs may be fractions, so differences between them carry rounding error.
const EPOCH_TOLERANCE: f64 = 1e-9;
