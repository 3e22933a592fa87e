//! Cuts planes into Winograd's tiles, and moves those into and out of panels of transformed points.

use std::ops::Range;

use ddpipe_train::backend::Planes;
use fearless_simd::mask32x16;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::outer::{self, Square};
use super::product::COLUMNS;
use super::transforms::{Input, Output, OutputGradient, POINTS, Transform};
use crate::lanes::{LANES, Lanes, splat};
use crate::memory::Scratch;

/// Stands for a pixel that a tile doesn't compute.
const OUTSIDE: u32 = u32::MAX;

/// The vectors that a panel has for each channel. The spare point keeps channels from competing for the same cache sets.
pub const CHANNEL_LEN: usize = (POINTS + 1) * COLUMNS;

/// One channel of a panel: each point of [`COLUMNS`] tiles.
pub type Channel = [[Lanes; COLUMNS]; POINTS + 1];

/// Pixels, in row-major order.
pub struct Tile {
    /// The rows and columns of the input's 6×6.
    outer: [[Option<usize>; 6]; 2],
    /// The 4×4 of the output.
    inner: [u32; 16],
    /// Those of `outer` that no earlier tile has.
    pub fresh: Vec<u32>,
    /// Those of `inner` that it computes.
    pub own: Vec<u32>,
    /// The rows and columns of the points that those depend on.
    needed: [Range<usize>; 2],
}

impl Tile {
    pub fn needs(&self, point: usize) -> bool {
        self.needed[0].contains(&(point / 6)) && self.needed[1].contains(&(point % 6))
    }

    /// How many it needs.
    pub fn points(&self) -> usize {
        self.needed[0].len() * self.needed[1].len()
    }
}

/// A tile along one axis. Only the first of four outputs reads the first point, and only the last reads the last. So
/// a tile of three does without one point, and a tile of two, put in the middle, without both.
struct Span {
    pixels: Range<usize>,
}

impl Span {
    fn all(size: usize) -> Vec<Self> {
        let count = size.div_ceil(4);
        (0..count).map(|index| Self { pixels: size * index / count..size * (index + 1) / count }).collect()
    }

    /// The outputs before its first pixel.
    fn skipped(&self) -> usize {
        usize::from(self.pixels.len() < 3)
    }

    fn output(&self, place: usize) -> Option<usize> {
        (self.pixels.start + place).checked_sub(self.skipped()).filter(|at| self.pixels.contains(at))
    }

    fn inputs(&self, size: usize) -> [Option<usize>; 6] {
        std::array::from_fn(|place| (self.pixels.start + place).checked_sub(self.skipped() + 1).filter(|&at| at < size))
    }

    /// The inputs that no earlier span reads.
    fn fresh(&self, size: usize) -> Range<usize> {
        self.pixels.start + usize::from(self.pixels.start > 0)..size.min(self.pixels.end + 1)
    }

    fn points(&self) -> Range<usize> {
        self.skipped()..self.skipped() + self.pixels.len().max(2) + 2
    }
}

/// A tile, and the block that it is taken from.
pub type Placed<'a> = (usize, &'a Tile);

pub fn cut(Planes { height, width, .. }: Planes) -> Vec<Tile> {
    let pixel = |y: usize, x: usize| (y * width + x) as u32;
    let pixels = |rows: Range<usize>, columns: Range<usize>| {
        rows.flat_map(|y| columns.clone().map(move |x| pixel(y, x))).collect()
    };
    let tile = |rows: &Span, columns: &Span| Tile {
        outer: [rows.inputs(height), columns.inputs(width)],
        inner: std::array::from_fn(|place| {
            rows.output(place / 4).zip(columns.output(place % 4)).map_or(OUTSIDE, |(y, x)| pixel(y, x))
        }),
        fresh: pixels(rows.fresh(height), columns.fresh(width)),
        own: pixels(rows.pixels.clone(), columns.pixels.clone()),
        needed: [rows.points(), columns.points()],
    };
    let columns = Span::all(width);
    Span::all(height).iter().flat_map(|rows| columns.iter().map(move |columns| tile(rows, columns))).collect()
}

/// `zeros` stands for a row beyond the edge.
#[simd]
pub fn transform_in<S: Simd>(
    simd: S,
    planes: &Planes,
    x: &[Lanes],
    zeros: &[Lanes],
    tiles: &[Placed],
    panel: &mut [Channel],
) {
    let (width, zero) = (planes.width, splat(simd, 0.0));
    for (channel, points) in panel[..planes.channels].iter_mut().enumerate() {
        for (column, &(block, tile)) in (0..COLUMNS).zip(tiles) {
            let plane = &x[(block * planes.channels + channel) * planes.pixels()..];
            let (mut rows, mut columns) = ([&zeros[..width]; 6], [(0, mask32x16::splat(simd, false)); 6]);
            for place in 0..6 {
                if let Some(y) = tile.outer[0][place] {
                    rows[place] = &plane[y * width..][..width];
                }
                let x = tile.outer[1][place];
                columns[place] = (x.unwrap_or(0), mask32x16::from_bitmask(simd, if x.is_some() { 0xffff } else { 0 }));
            }
            Input::square(
                simd,
                #[inline(always)]
                |place| {
                    let (x, inside) = columns[place % 6];
                    inside.select(rows[place / 6][x].load(simd), zero)
                },
                #[inline(always)]
                |point, value| points[point][column].store(value),
            );
        }
    }
}

#[simd]
pub fn transform_out<S: Simd>(
    simd: S,
    planes: &Planes,
    panel: &[Channel],
    tiles: &[Placed],
    bias: Option<&[f32]>,
    y: &mut [Lanes],
) {
    for (channel, points) in panel[..planes.channels].iter().enumerate() {
        let bias = bias.map_or(0.0, |bias| bias[channel]);
        for (column, &(block, tile)) in (0..COLUMNS).zip(tiles) {
            let plane = &mut y[(block * planes.channels + channel) * planes.pixels()..][..planes.pixels()];
            Output::square(
                simd,
                #[inline(always)]
                |point| points[point][column].load(simd),
                #[inline(always)]
                |place, value| {
                    if let Some(pixel) = plane.get_mut(tile.inner[place] as usize) {
                        pixel.store(value + bias);
                    }
                },
            );
        }
    }
}

/// Fills `squares` by tile, then by group of channels. It transposes first, while
/// a tile is 16 vectors and not 36.
#[simd]
pub fn transform_gradient<S: Simd>(
    simd: S,
    planes: &Planes,
    dy: &[Lanes],
    tiles: &[Placed],
    squares: &mut [[Square; POINTS]],
) {
    let groups = outer::groups(planes.channels);
    let mut scratch = Scratch::new(16 * LANES);
    let pixels: &mut [Square] = &mut bytemuck::cast_slice_mut(&mut scratch)[..16];
    for (squares, &(block, tile)) in squares.chunks_mut(groups).zip(tiles) {
        let block = &dy[block * planes.elements()..][..planes.elements()];
        for (points, channels) in squares.iter_mut().zip(block.chunks(LANES * planes.pixels())) {
            for (square, &pixel) in pixels.iter_mut().zip(&tile.inner) {
                outer::transpose(simd, channels.get(pixel as usize..).unwrap_or_default(), planes.pixels(), square);
            }
            for example in 0..LANES {
                OutputGradient::square(
                    simd,
                    #[inline(always)]
                    |place| pixels[place][example].load(simd),
                    #[inline(always)]
                    |point, value| points[point][example].store(value),
                );
            }
        }
    }
}
