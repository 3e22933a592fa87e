use ddpipe_plugin::prelude::*;
use faer::prelude::*;

use crate::algebra::{check_size, decay, travel};
use crate::rows::{titled, with_rows, with_status};

const COLUMNS: [&str; 4] =
    ["row_space_drift", "null_space_drift", "linearised_row_space_drift", "linearised_null_space_drift"];

/// How far training moves the parameters within the row space of the initial Jacobian, which changes the predictions,
/// and within its null space, which to first order doesn't.
///
/// For each evaluated `step` after 0, it gives the norms `row_space_drift` and `null_space_drift`. The columns
/// `linearised_row_space_drift` and `linearised_null_space_drift` predict them from the network's linearisation. They
/// assume squared loss, full batches, plain SGD at a constant rate, and one `l2` on all parameters.
#[derive(Deserialize, JsonSchema)]
pub struct Drift {
    /// The data that was trained on.
    data: Data,
    /// Such as "train.parameters".
    parameters: Snapshots,
    /// Such as "train.jacobian".
    jacobian: Snapshots,
    /// Such as "train.predictions".
    predictions: Snapshots,
    /// The optimiser's `rate`.
    #[schemars(range(min = 0))]
    rate: f64,
    /// The `strength` of `l2`.
    #[serde(default)]
    #[schemars(range(min = 0))]
    strength: f64,
    /// Other points at which to read the ports.
    #[serde(default)]
    pub at: At,
}

fn initial<'a>(snapshots: &'a Snapshots, key: &str) -> Result<&'a Snapshot> {
    let found = snapshots.moments.iter().find(|moment| moment.step == 0 && !moment.arrays.is_empty());
    found.ok_or_else(|| Error::input("there is no snapshot at step 0").at(key))
}

fn mismatch(key: &str) -> Error {
    Error::input(format!("this doesn't fit the other ports; expected \"NAME.{key}\", where NAME trained on `data`"))
        .at(key)
}

fn flatten(moment: &Snapshot, host: &dyn Host) -> Result<Col<f64>> {
    let arrays = moment.arrays.iter().map(|(_, array)| array.to_f64(host)).collect::<Result<Vec<_>>>()?;
    Ok(arrays.into_iter().flatten().collect())
}

/// The norms of a vector's parts inside and outside the span of `basis`.
fn parts(basis: MatRef<f64>, vector: &Col<f64>) -> [f64; 2] {
    let inside = basis.transpose() * vector;
    [inside.norm_l2(), (vector - basis * &inside).norm_l2()]
}

impl Drift {
    /// The initial predictions on the training split.
    fn initial_predictions(&self) -> Result<&Array> {
        let found = initial(&self.predictions, "predictions")?.arrays.iter().find(|(name, _)| name == "train");
        let outputs = self.data.train.targets.elements().saturating_mul(self.data.classes.unwrap_or(1));
        found.map(|(_, array)| array).filter(|array| array.elements() == outputs).ok_or_else(|| mismatch("predictions"))
    }

    /// The Jacobian's array for each parameter, in the order of `start`.
    fn jacobian_blocks(&self, start: &Snapshot, outputs: usize) -> Result<Vec<&Array>> {
        let blocks = &initial(&self.jacobian, "jacobian")?.arrays;
        let block = |(name, parameter): &(String, Array)| {
            let fits = |block: &Array| block.shape.split_first() == Some((&outputs, &parameter.shape[..]));
            let found = blocks.iter().find(|(other, block)| other == name && fits(block));
            found.map(|(_, block)| block).ok_or_else(|| mismatch("jacobian"))
        };
        start.arrays.iter().map(block).collect()
    }

    /// y − f0. Labels count as one-hot rows.
    fn residuals(&self, predictions: &Array, host: &dyn Host) -> Result<Col<f64>> {
        let (targets, predictions) = (self.data.train.targets.to_f64(host)?, predictions.to_f64(host)?);
        let target =
            |i: usize| self.data.classes.map_or_else(|| targets[i], |k| f64::from(targets[i / k] == (i % k) as f64));
        Ok(Col::from_fn(predictions.len(), |i| target(i) - predictions[i]))
    }
}

/// Jᵀ, with a column for each output.
fn stack(blocks: &[&Array], parameters: usize, outputs: usize, host: &dyn Host) -> Result<Mat<f64>> {
    let (mut stacked, mut first) = (Mat::zeros(parameters, outputs), 0);
    for block in blocks {
        let (values, width) = (block.to_f64(host)?, block.elements() / outputs);
        stacked.subrows_mut(first, width).copy_from(MatRef::from_column_major_slice(&values, width, outputs));
        first += width;
    }
    Ok(stacked)
}

impl Node for Drift {
    const NAME: &str = "drift";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        let (start, predictions) = (initial(&self.parameters, "parameters")?, self.initial_predictions()?);
        let (outputs, parameters) =
            (predictions.elements(), start.arrays.iter().map(|(_, array)| array.elements()).sum());
        let blocks = self.jacobian_blocks(start, outputs)?;
        check_size("the Jacobian", outputs, parameters).map_err(|error| error.at("jacobian"))?;
        let table = titled(&self.parameters.about);
        if host.checking() {
            return Ok(with_status(with_rows(table.with_key("step", vec![1.0]), COLUMNS, &[[1.0; 4]])));
        }

        let svd = stack(&blocks, parameters, outputs, host)?.thin_svd();
        let svd = svd.map_err(|_| Error::input("the Jacobian isn't finite").at("jacobian"))?;
        // Smaller singular values are the rounding error of an f32 Jacobian.
        let omega = svd.S().column_vector();
        let rank = omega.iter().take_while(|&&value| value > 4.0 * f64::from(f32::EPSILON) * omega[0]).count();
        let basis = svd.U().subcols(0, rank);

        // Training descends the mean squared error; the formulas have half its sum.
        let (eta, lambda) = (2.0 * self.rate / outputs as f64, self.strength * outputs as f64 / 2.0);
        let theta = flatten(start, host)?;
        let (pull, inside) = (svd.V().transpose() * self.residuals(predictions, host)?, basis.transpose() * &theta);
        let [_, outside] = parts(basis, &theta);

        let (mut steps, mut rows) = (Vec::new(), Vec::new());
        for moment in self.parameters.moments.iter().filter(|moment| moment.step > 0) {
            let (step, now) = (moment.step as f64, flatten(moment, host)?);
            if now.nrows() != parameters {
                return Err(mismatch("parameters"));
            }
            let [row_space, null_space] = parts(basis, &(now - &theta));
            let along = |i: usize| {
                eta * (omega[i] * pull[i] - lambda * inside[i]) * travel(eta * (omega[i].powi(2) + lambda), step)
            };
            steps.push(step);
            rows.push([
                row_space,
                null_space,
                Col::from_fn(rank, along).norm_l2(),
                decay(eta * lambda, step).1.abs() * outside,
            ]);
        }
        Ok(with_status(with_rows(table.with_key("step", steps), COLUMNS, &rows)))
    }
}
