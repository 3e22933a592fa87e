//! Closed-form risks and exact solvers. `docs/theory.md` has the formulas.

mod algebra;
pub mod drift;
pub mod linear;
pub mod mrf;
mod rows;

ddpipe_plugin::bundled_plugin!(
    node linear::RidgeTheory,
    node linear::RidgeFit,
    node linear::RidgeGap,
    node linear::OptimalPenalties,
    node linear::GradientDescentTheory,
    node linear::GradientDescentFit,
    node linear::EquivalentPenalties,
    node mrf::MrfTheory,
    node mrf::MrfSimulation,
    node drift::Drift,
);
