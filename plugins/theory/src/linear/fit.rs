//! Linear estimators, fitted exactly in f64.

use ddpipe_plugin::prelude::*;
use faer::Side;
use faer::prelude::*;

use super::keys::{Penalties, Rates, scaled, whole_steps};
use super::problem::{Examples, Problem};
use crate::algebra::{ShiftedSystems, check_size, gram, solve, travel};
use crate::rows::with_status;

/// Fits ridge or Tikhonov regression, with no intercept. A sweep over `lambda` shares its work.
///
/// Gives the mean squared `train_error`, `test_error` and, with that split, `validation_error`. On data from
/// `gaussian_linear` it also gives the exact `risk` and `excess_risk`, and `gap`: how far they exceed `ridge_theory`'s.
#[derive(Deserialize, JsonSchema)]
pub struct RidgeFit {
    /// Regression data with one output.
    data: Data,
    #[serde(flatten)]
    penalties: Penalties,
    /// Gives a row for each `feature` instead, with its `coefficient` and its part of `excess_risk`.
    #[serde(default)]
    per_feature: bool,
    /// Other points at which to read the ports.
    #[serde(default)]
    pub at: At,
}

/// The normal equations, in whichever form suits the penalties.
enum Ridge<'a> {
    /// θ = (XᵀX + nλ)⁻¹Xᵀy.
    Primal(ShiftedSystems),
    /// θ = Xᵀ(XXᵀ + nλ)⁻¹y, which at λ = 0 is the solution of least norm.
    Dual(ShiftedSystems, &'a Examples<'a>),
    /// XᵀX and Xᵀy for the features that aren't removed. Only Cholesky's method stays accurate when penalties or
    /// features differ by many orders of magnitude, and it needs a factorisation for each λ.
    Uneven { gram: Mat<f64>, moment: Col<f64>, kept: Vec<usize>, scales: &'a [f64] },
}

impl<'a> Ridge<'a> {
    fn new(train: &'a Examples<'a>, scales: &'a [f64]) -> Self {
        let equal = scales.iter().all(|&scale| scale == 1.0);
        if equal && scales.len() > train.count() {
            return Self::Dual(ShiftedSystems::new(gram(train.inputs().transpose()), train.targets()), train);
        }
        let (gram, moment) = (gram(train.inputs()), train.inputs() * train.targets());
        let energies = gram.diagonal().column_vector();
        if equal && energies.max() < energies.min().map(|least| 1e6 * least) {
            return Self::Primal(ShiftedSystems::new(gram, moment.as_ref()));
        }
        let kept: Vec<usize> = (0..scales.len()).filter(|&i| scales[i].is_finite()).collect();
        let gram = Mat::from_fn(kept.len(), kept.len(), |i, j| gram[(kept[i], kept[j])]);
        Self::Uneven { gram, moment: kept.iter().map(|&i| moment[i]).collect(), kept, scales }
    }

    /// A column of coefficients for each value of nλ.
    fn solve(&self, shifts: &[f64]) -> Result<Mat<f64>> {
        match self {
            Self::Primal(systems) => systems.solve(shifts),
            Self::Dual(systems, train) => Ok(train.inputs() * systems.solve(shifts)?),
            Self::Uneven { gram, moment, kept, scales } => {
                let mut estimates = Mat::zeros(scales.len(), shifts.len());
                let mut solution = Col::zeros(0);
                for (column, &shift) in shifts.iter().enumerate() {
                    // A batch's padding repeats its last value.
                    if column == 0 || shift != shifts[column - 1] {
                        solution = solve(gram.clone(), |i| shift * scales[kept[i]], moment.as_ref())?;
                    }
                    kept.iter().zip(solution.iter()).for_each(|(&i, &value)| estimates[(i, column)] = value);
                }
                Ok(estimates)
            }
        }
    }
}

impl Node for RidgeFit {
    const NAME: &str = "ridge_fit";
    type Output = Vec<Table>;

    fn run(self, host: &dyn Host) -> Result<Vec<Table>> {
        let problem = Problem::read(&self.data, host)?;
        let scales = self.penalties.scales(problem.features, host)?;
        if scales.iter().any(|&scale| scale != 1.0) {
            check_size("the Gram matrix", problem.features, problem.features).map_err(|error| error.at("data"))?;
        }
        let fit = problem.train().map(|train| {
            let ridge = Ridge::new(train, &scales);
            move |lambdas: &[f64]| {
                ridge.solve(&scaled(train.count() as f64, lambdas)).map_err(|error| error.at("lambda"))
            }
        });
        problem.report(&self.penalties.lambda.0, self.per_feature, fit, |truth, lambda| {
            truth.ridge(&scaled(lambda, &scales))
        })
    }
}

/// Fits least squares by full-batch gradient descent from zero, with no intercept.
///
/// The result is exact, and costs the same for any number of steps. Gives the columns of `ridge_fit`, with `gap`
/// measured from `gradient_descent_theory`, and `status`.
#[derive(Deserialize, JsonSchema)]
pub struct GradientDescentFit {
    /// Regression data with one output.
    data: Data,
    /// How many steps.
    #[schemars(range(min = 0))]
    steps: Along,
    #[serde(flatten)]
    rates: Rates,
    /// Gives a row for each `feature` instead, with its `coefficient` and its part of `excess_risk`.
    #[serde(default)]
    per_feature: bool,
    /// Other points at which to read `data`.
    #[serde(default)]
    pub at: At,
}

/// Along each eigenvector of the rescaled Gram matrix, the steps form a geometric series.
struct Descent {
    /// Each column is the first step's part along one eigenvector.
    first_steps: Mat<f64>,
    contractions: Vec<f64>,
}

impl Descent {
    fn new(train: &Examples, rates: &[f64]) -> Result<Self> {
        let roots: Col<f64> = rates.iter().map(|rate| (rate / train.count() as f64).sqrt()).collect();
        let rescaled = roots.as_diagonal() * train.inputs();
        let dual = rates.len() > train.count();
        let eigen = gram(if dual { rescaled.transpose() } else { rescaled.as_ref() }).self_adjoint_eigen(Side::Lower);
        let eigen =
            eigen.map_err(|_| Error::input("the data and the rate are too large to compute with").at("rate"))?;
        let (directions, weights) = match dual {
            true => (&rescaled * eigen.U(), eigen.U().transpose() * train.targets()),
            false => (eigen.U().to_owned(), eigen.U().transpose() * (&rescaled * train.targets())),
        };
        let contractions = eigen.S().column_vector().iter().map(|value| value.max(0.0)).collect();
        Ok(Self { first_steps: roots.as_diagonal() * directions * weights.as_diagonal(), contractions })
    }

    fn after(&self, steps: &[f64]) -> Mat<f64> {
        &self.first_steps
            * Mat::from_fn(self.contractions.len(), steps.len(), |i, j| travel(self.contractions[i], steps[j]))
    }
}

impl Node for GradientDescentFit {
    const NAME: &str = "gradient_descent_fit";
    type Output = Vec<Table>;

    fn run(self, host: &dyn Host) -> Result<Vec<Table>> {
        let problem = Problem::read(&self.data, host)?;
        let (steps, rates) = (whole_steps(&self.steps)?, self.rates.per_feature(problem.features)?);
        let descent = problem.train().map(|train| Descent::new(train, &rates)).transpose()?;
        let fit = descent.map(|descent| move |steps: &[f64]| Ok(descent.after(steps)));
        let tables =
            problem.report(steps, self.per_feature, fit, |truth, steps| truth.gradient_descent(&rates, steps))?;
        Ok(tables.into_iter().map(with_status).collect())
    }
}
