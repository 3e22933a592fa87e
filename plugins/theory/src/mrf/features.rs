//! Random features in tiles of a fixed size. A smaller model has the first features of each block of a larger one, so
//! a sweep shares them, and no sum depends on what else is in the sweep.

use ddpipe_plugin::Random;
use faer::prelude::*;

use super::activation::Block;

pub const TILE: usize = 128;

pub struct Tile {
    pub block: usize,
    /// The place in its block of the tile's first feature.
    pub start: usize,
    /// A unit vector θ/√d in each column.
    pub directions: Mat<f64>,
    /// A row for each training example.
    pub values: Mat<f64>,
}

impl Tile {
    /// How many of its features are in a model with blocks of these sizes.
    pub fn used(&self, sizes: &[usize]) -> usize {
        sizes[self.block].saturating_sub(self.start).min(TILE)
    }
}

/// Columns `start..start + count` of an endless matrix of uniform points on a sphere.
pub fn on_sphere(random: Random, dim: usize, start: usize, count: usize, radius: f64) -> Mat<f64> {
    let mut points = Mat::zeros(dim, count);
    for column in 0..count {
        let (random, point) = (random.stream((start + column) as u64), points.col_as_slice_mut(column));
        point.iter_mut().zip(random.normals()).for_each(|(x, normal)| *x = normal);
        let scale = radius / ColRef::from_slice(point).squared_norm_l2().sqrt();
        point.iter_mut().for_each(|x| *x *= scale);
    }
    points
}

/// Enough tiles for blocks of these sizes, in order. `inputs` has a column for each example.
pub fn tiles(blocks: &[Block], sizes: &[usize], inputs: &Mat<f64>, random: Random) -> Vec<Tile> {
    let inputs = inputs.transpose().to_owned();
    let tile = |block: usize, start: usize| {
        let directions = on_sphere(random.stream(block as u64), inputs.ncols(), start, TILE, 1.0);
        let mut values = &inputs * &directions;
        (0..TILE).for_each(|column| blocks[block].apply(values.col_as_slice_mut(column)));
        Tile { block, start, directions, values }
    };
    let places = (0..blocks.len()).flat_map(|block| (0..sizes[block]).step_by(TILE).map(move |start| (block, start)));
    places.map(|(block, start)| tile(block, start)).collect()
}
