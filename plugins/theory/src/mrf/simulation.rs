use ddpipe_plugin::prelude::*;
use faer::prelude::*;

use super::Setting;
use super::exact_risk::ExactRisk;
use super::features::{TILE, Tile, on_sphere, tiles};
use crate::algebra::{BATCH, ShiftedSystems, add_gram, check_size, gram, solve};
use crate::rows::with_rows;

/// The exact risk takes time in proportion to the square of this.
const MAX_FEATURES: usize = 200_000;
/// A reduction to a band costs about as much as this many Cholesky factorisations.
const MANY_LAMBDAS: usize = 8;

/// Draws the model of `mrf_theory` at a finite size, fits it in f64, and computes its risk exactly, with no test set.
///
/// Gives `excess_risk`, the mean squared `train_error`, and `features`, the total of the blocks' rounded sizes. With
/// one seed, a larger model extends a smaller one on the same data, so a sweep over `features_over_samples` shares
/// most of its work.
#[derive(Deserialize, JsonSchema)]
pub struct MrfSimulation {
    /// d, the inputs' dimension.
    #[schemars(range(min = 3, max = 100_000))]
    dim: usize,
    #[serde(flatten)]
    setting: Setting,
    /// The penalty λ, in |y − Za|² + dλ|a|².
    #[schemars(range(min = 0, max = 1e30))]
    lambda: Option<f64>,
    /// Several penalties in place of `lambda`, which share a factorisation. Each gets a row, with the column `lambda`.
    #[schemars(length(min = 1), inner(range(min = 0, max = 1e30)))]
    lambdas: Option<Vec<f64>>,
    /// Decides the data and the features.
    #[serde(default)]
    seed: u64,
}

/// Fits models in order of size.
struct Fitter<'a> {
    tiles: &'a [Tile],
    labels: Col<f64>,
    /// dλ for each penalty.
    shifts: Vec<f64>,
    /// For each block, how many of its features are in a running sum of ZZᵀ, and that sum.
    sums: Vec<(usize, Mat<f64>)>,
}

impl Fitter<'_> {
    fn solve(&self, gram: Mat<f64>, b: &Col<f64>) -> Result<Mat<f64>> {
        if self.shifts.len() >= MANY_LAMBDAS && b.nrows() > 0 {
            return ShiftedSystems::new(gram, b.as_ref()).solve(&self.shifts);
        }
        let mut solutions = Mat::zeros(b.nrows(), self.shifts.len());
        let grams = std::iter::repeat_n(gram, self.shifts.len());
        for ((mut column, &shift), gram) in solutions.col_iter_mut().zip(&self.shifts).zip(grams) {
            column.copy_from(solve(gram, |_| shift, b.as_ref())?);
        }
        Ok(solutions)
    }

    /// The features of each tile that a model uses.
    fn used(&self, sizes: &[usize]) -> Vec<MatRef<'_, f64>> {
        self.tiles.iter().map(|tile| tile.values.subcols(0, tile.used(sizes))).collect()
    }

    /// The weights of each tile's used features, and the residuals. Each has a column for each penalty.
    fn fit(&mut self, sizes: &[usize]) -> Result<(Vec<Mat<f64>>, Mat<f64>)> {
        let (samples, penalties) = (self.labels.nrows(), self.shifts.len());
        if sizes.iter().sum::<usize>() > samples {
            let gram = self.outer_gram(sizes);
            let duals = self.solve(gram, &self.labels)?;
            let residuals = &duals * ColRef::from_slice(&self.shifts).as_diagonal();
            return Ok((self.used(sizes).iter().map(|z| z.transpose() * &duals).collect(), residuals));
        }
        let used = self.used(sizes);
        let columns: Vec<_> = used.iter().flat_map(|z| z.col_iter()).collect();
        let z = Mat::from_fn(samples, columns.len(), |i, j| columns[j][i]);
        let weights = self.solve(gram(z.transpose()), &(z.transpose() * &self.labels))?;
        let residuals = Mat::from_fn(samples, penalties, |i, _| self.labels[i]) - &z * &weights;
        let by_tile = used.iter().scan(0, |end, z| {
            *end += z.ncols();
            Some(weights.subrows(*end - z.ncols(), z.ncols()).to_owned())
        });
        Ok((by_tile.collect(), residuals))
    }

    /// ZZᵀ. Whole tiles stay in the running sums for larger models.
    fn outer_gram(&mut self, sizes: &[usize]) -> Mat<f64> {
        let samples = self.labels.nrows();
        let mut total = Mat::zeros(samples, samples);
        for tile in self.tiles {
            let (summed, sum) = &mut self.sums[tile.block];
            match tile.used(sizes) {
                TILE if tile.start == *summed => {
                    sum.resize_with(samples, samples, |_, _| 0.0);
                    add_gram(sum, tile.values.as_ref());
                    *summed += TILE;
                }
                0 | TILE => {}
                part => add_gram(&mut total, tile.values.subcols(0, part)),
            }
        }
        for column in 0..samples {
            for (_, sum) in self.sums.iter().filter(|(summed, _)| *summed > 0) {
                let lower =
                    total.col_as_slice_mut(column)[column..].iter_mut().zip(&sum.col_as_slice(column)[column..]);
                lower.for_each(|(total, part)| *total += part);
            }
        }
        total
    }
}

impl MrfSimulation {
    fn penalties(&self) -> Result<(&str, &[f64])> {
        match (&self.lambda, &self.lambdas) {
            (Some(lambda), None) => Ok(("lambda", std::slice::from_ref(lambda))),
            (None, Some(lambdas)) => Ok(("lambdas", lambdas)),
            _ => Err(Error::input("give exactly one of `lambda` and `lambdas`")),
        }
    }

    fn samples(&self) -> usize {
        (self.setting.samples_over_dim * self.dim as f64).round() as usize
    }

    /// The size of each block in a model.
    fn sizes(&self, ratio: f64, fractions: &[f64], penalties: usize) -> Result<Vec<usize>> {
        let samples = self.samples();
        let features = ratio * samples as f64;
        if features > MAX_FEATURES as f64 {
            return Err(Error::input(format!("that makes {features:.0} features; the limit is {MAX_FEATURES}")));
        }
        let sizes: Vec<usize> = fractions.iter().map(|fraction| (fraction * features).round() as usize).collect();
        let padded = sizes.iter().map(|size| size.next_multiple_of(TILE)).sum();
        check_size("the features and their weights", padded, samples + self.dim + penalties)?;
        if sizes.iter().sum::<usize>() > samples {
            check_size("the blocks' Gram matrices", samples, samples * sizes.len())?;
        }
        Ok(sizes)
    }

    /// Each model's excess risk and training error, for each penalty in turn.
    fn simulate(&self, models: &[Vec<usize>], lambdas: &[f64]) -> Result<Vec<[f64; 2]>> {
        let (setting, samples) = (&self.setting, self.samples());
        let random = |purpose: &str| Random::new(self.seed, &format!("mrf_simulation.{purpose}"));
        let inputs = on_sphere(random("inputs"), self.dim, 0, samples, (self.dim as f64).sqrt());
        let noise = random("noise");
        let label = |i| setting.offset + setting.signal * inputs[(0, i)] + setting.noise * noise.normal(i as u64);

        let mut order: Vec<usize> = (0..models.len()).collect();
        order.sort_by_key(|&model| &models[model]);
        let Some(&largest) = order.last() else { return Ok(Vec::new()) };
        let tiles = tiles(&setting.blocks, &models[largest], &inputs, random("features"));
        let mut fitter = Fitter {
            tiles: &tiles,
            labels: Col::from_fn(samples, label),
            shifts: lambdas.iter().map(|lambda| lambda * self.dim as f64).collect(),
            sums: vec![(0, Mat::new()); setting.blocks.len()],
        };
        let exact = ExactRisk::new(setting, self.dim);
        let mut results = vec![[0.0; 2]; models.len() * lambdas.len()];
        // Taking some models at a time bounds the memory for their weights.
        for group in order.chunks((16 * BATCH).div_ceil(lambdas.len())) {
            let count = group.len() * lambdas.len();
            let place = |column: usize| group[column / lambdas.len()] * lambdas.len() + column % lambdas.len();
            let mut weights = vec![Mat::zeros(TILE, count.next_multiple_of(BATCH)); tiles.len()];
            for (&model, first) in group.iter().zip((0..).step_by(lambdas.len())) {
                let (fitted, residuals) = fitter.fit(&models[model])?;
                for (all, own) in weights.iter_mut().zip(fitted) {
                    all.submatrix_mut(0, first, own.nrows(), own.ncols()).copy_from(own);
                }
                for (residual, column) in residuals.col_iter().zip(first..) {
                    results[place(column)][1] = residual.squared_norm_l2() / samples as f64;
                }
            }
            for (column, risk) in exact.of(&tiles, &weights, count).into_iter().enumerate() {
                results[place(column)][0] = risk;
            }
        }
        Ok(results)
    }
}

impl Node for MrfSimulation {
    const NAME: &str = "mrf_simulation";
    type Output = Vec<Table>;

    fn run(self, host: &dyn Host) -> Result<Vec<Table>> {
        let ((key, lambdas), fractions) = (self.penalties()?, self.setting.fractions()?);
        if self.samples() == 0 {
            return Err(
                Error::input(format!("in {} dimensions that makes no examples", self.dim)).at("samples_over_dim")
            );
        }
        check_size("the inputs", self.samples(), self.dim.max(lambdas.len()))
            .map_err(|error| error.at("samples_over_dim"))?;
        let sizes =
            self.setting.features_over_samples.0.iter().map(|&ratio| self.sizes(ratio, &fractions, lambdas.len()));
        let models: Vec<_> = sizes.collect::<Result<_>>().map_err(|error| error.at("features_over_samples"))?;
        let results = match host.checking() {
            true => vec![[1.0; 2]; models.len() * lambdas.len()],
            false => self.simulate(&models, lambdas).map_err(|error| error.at(key))?,
        };
        let titled =
            self.lambdas.iter().fold(self.setting.table(), |table, lambdas| table.with_key("lambda", lambdas.clone()));
        let table = |(sizes, rows): (&Vec<usize>, &[[f64; 2]])| {
            let features = vec![sizes.iter().sum::<usize>() as f64; rows.len()];
            with_rows(titled.clone(), ["excess_risk", "train_error"], rows).with("features", features)
        };
        Ok(models.iter().zip(results.chunks(lambdas.len())).map(table).collect())
    }
}
