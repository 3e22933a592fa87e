//! The linear model of Yilmaz and Heckel, "Regularization-wise double descent" (2022).

mod approximate;
mod fit;
mod keys;
mod problem;
mod truth;

pub use approximate::{EquivalentPenalties, GradientDescentTheory, OptimalPenalties, RidgeGap, RidgeTheory};
pub use fit::{GradientDescentFit, RidgeFit};
