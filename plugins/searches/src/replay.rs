//! What a search algorithm sees: scores at points of the unit cube, a round at a time.

use std::collections::HashSet;

use ddpipe_plugin::statistics::lowest;

/// Where each parameter lies in its range, from 0 to 1.
pub type Shares = Vec<f64>;

#[derive(Clone, Debug)]
pub struct Trial {
    pub shares: Shares,
    /// Infinite if there is no sound result.
    pub score: f64,
}

/// Why a search goes no further.
pub enum Halt {
    /// It needs results at these values of the parameters.
    Needs(Vec<Vec<f64>>),
    /// It has tried as many points as it may.
    Spent,
}

pub struct Replay<'a> {
    /// The parameters' values at a place in the cube. Rounding may give two places the same.
    values: &'a dyn Fn(&[f64]) -> Vec<f64>,
    /// The score at some values, if it has been computed.
    score: &'a dyn Fn(&[f64]) -> Option<f64>,
    budget: usize,
    seen: HashSet<Vec<u64>>,
    /// The different points so far, in the order that they were tried.
    pub trials: Vec<Trial>,
}

/// Lets values be compared and hashed.
pub fn identity(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| (value + 0.0).to_bits()).collect()
}

impl<'a> Replay<'a> {
    pub fn new(
        values: &'a dyn Fn(&[f64]) -> Vec<f64>,
        score: &'a dyn Fn(&[f64]) -> Option<f64>,
        budget: usize,
    ) -> Self {
        Self { values, score, budget, seen: HashSet::new(), trials: Vec::new() }
    }

    pub fn is_new(&self, shares: &[f64]) -> bool {
        !self.seen.contains(&identity(&(self.values)(shares)))
    }

    /// The scores of points that can be computed together. Those tried before cost nothing.
    pub fn round(&mut self, points: &[Shares]) -> Result<Vec<f64>, Halt> {
        let (mut scores, mut missing) = (Vec::new(), Vec::new());
        for shares in points {
            let (values, new) = ((self.values)(shares), self.is_new(shares));
            if new && self.seen.len() == self.budget {
                break;
            }
            self.seen.insert(identity(&values));
            let score = (self.score)(&values);
            scores.extend(score);
            match (new, score) {
                (true, Some(score)) => self.trials.push(Trial { shares: shares.clone(), score }),
                (true, None) => missing.push(values),
                (false, _) => {}
            }
        }
        match (missing.is_empty(), scores.len() == points.len()) {
            (false, _) => Err(Halt::Needs(missing)),
            (true, false) => Err(Halt::Spent),
            (true, true) => Ok(scores),
        }
    }

    /// Tries evenly spaced points, at each of which all parameters have the same share.
    pub fn scan(&mut self, parameters: usize, points: usize) -> Result<(), Halt> {
        let point = |index: usize| vec![index as f64 / (points - 1) as f64; parameters];
        self.round(&Vec::from_iter((0..points).map(point))).map(drop)
    }

    /// The first of the trials with the lowest score, unless none is sound.
    pub fn best(&self) -> Option<&Trial> {
        lowest(self.trials.iter().filter(|trial| trial.score.is_finite()), |trial| trial.score)
    }
}
