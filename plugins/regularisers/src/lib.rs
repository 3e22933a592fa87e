//! Penalties and other regularisers.

mod dropout;
mod l2;

ddpipe_plugin::bundled_plugin!(regulariser l2::L2, regulariser dropout::Dropout);
