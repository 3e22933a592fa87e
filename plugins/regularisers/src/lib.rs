//! Penalties and other regularisers.

mod decoupled_decay;
mod dropout;
mod l1;
mod l2;
mod label_smoothing;
mod scope;

ddpipe_plugin::bundled_plugin!(
    regulariser l1::L1,
    regulariser l2::L2,
    regulariser decoupled_decay::DecoupledDecay,
    regulariser label_smoothing::LabelSmoothing,
    regulariser dropout::Dropout,
);
