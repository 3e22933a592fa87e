use ddpipe_plugin::prelude::*;

/// 4 GiB of inputs.
const MAX_NUMBERS: usize = 1 << 29;

/// Regression data from a linear model: y = ⟨x, θ⟩ + noise, with independent Gaussian features.
///
/// The coefficients and the test split don't depend on `train_size`, and a larger split starts with a smaller one.
#[derive(Deserialize, JsonSchema)]
pub struct GaussianLinear {
    /// How many examples to train on.
    #[schemars(range(min = 1))]
    train_size: usize,
    /// How many examples to test on.
    #[serde(default = "default_test_size")]
    #[schemars(range(min = 1))]
    test_size: usize,
    /// The standard deviation of each feature.
    #[schemars(length(min = 1), inner(range(min = 0, max = 1e30)))]
    deviations: Vec<f64>,
    /// θ, with an entry for each feature. By default each is drawn from N(0, 1).
    #[schemars(inner(range(min = -1e30, max = 1e30)))]
    coefficients: Option<Vec<f64>>,
    /// The standard deviation of the noise.
    #[serde(default)]
    #[schemars(range(min = 0, max = 1e30))]
    noise: f64,
    /// Decides the examples, and the coefficients if they are drawn.
    #[serde(default)]
    seed: u64,
}

fn default_test_size() -> usize {
    1000
}

/// Fills a row with standard normals, and returns one more. Inlined, its loop would lose registers to the caller's.
#[inline(never)]
fn fill(row: &mut [f64], random: Random) -> f64 {
    let mut normals = random.normals();
    for x in row {
        *x = normals.next().expect("they are endless");
    }
    normals.next().expect("they are endless")
}

/// With several sums, so that no addition waits for the one before.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (mut sums, (a, a_rest), (b, b_rest)) = ([0.0; 8], a.as_chunks::<8>(), b.as_chunks::<8>());
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

impl GaussianLinear {
    fn draw(&self, name: &str, examples: usize, coefficients: &[f64], host: &dyn Host) -> Result<Split> {
        let features = coefficients.len();
        if examples.saturating_mul(features) > MAX_NUMBERS {
            let message = format!("{examples} examples of {features} features pass the limit of {MAX_NUMBERS} numbers");
            return Err(Error::input(message).at(format!("{name}_size")));
        }
        let (input_shape, target_shape) = ([examples, features], [examples, 1]);
        if host.checking() {
            let outline = |shape| Array::outline(Dtype::F64, shape);
            return Ok(Split { inputs: outline(input_shape), rows: None, targets: outline(target_shape) });
        }
        let random = Random::new(self.seed, &format!("gaussian_linear.{name}"));
        let mut targets = Vec::with_capacity(examples);
        let inputs = Array::filled(host, input_shape, |inputs| {
            for (example, row) in (0..).zip(inputs.chunks_mut(features)) {
                let noise = self.noise * fill(row, random.stream(example));
                row.iter_mut().zip(&self.deviations).for_each(|(x, deviation)| *x *= deviation);
                targets.push(dot(row, coefficients) + noise);
            }
        });
        Ok(Split { inputs, rows: None, targets: Array::new(host, target_shape, &targets) })
    }
}

impl Node for GaussianLinear {
    const NAME: &str = "gaussian_linear";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        let features = self.deviations.len();
        let random = Random::new(self.seed, "gaussian_linear.coefficients");
        let drawn = || (0..features as u64).map(|index| random.normal(index)).collect();
        let coefficients = self.coefficients.clone().unwrap_or_else(drawn);
        if coefficients.len() != features {
            let message = format!("there are {} coefficients but {features} deviations", coefficients.len());
            return Err(Error::input(message).at("coefficients"));
        }
        let facts = [("coefficients", &coefficients), ("deviations", &self.deviations), ("noise", &vec![self.noise])];
        Ok(Data {
            train: self.draw("train", self.train_size, &coefficients, host)?,
            validation: None,
            test: self.draw("test", self.test_size, &coefficients, host)?,
            classes: None,
            normalisation: None,
            facts: facts.map(|(name, values)| (name.to_owned(), Array::new(host, [values.len()], values))).into(),
            about: vec!["Gaussian linear data".to_owned()],
        })
    }
}
