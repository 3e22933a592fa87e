//! Nodes that choose their own points.
//!
//! A call holds no state, so each one replays its search from the start, on the results so far,
//! until it meets a round that hasn't been computed.

mod bends;
mod coordinates;
mod minimise;
mod range;
mod refine;
mod replay;
mod results;

ddpipe_plugin::bundled_plugin!(node minimise::Minimise, node refine::Refine);
