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

/// Stands for a pixel beyond the edge.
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
    /// Those of `inner` that lie inside.
    pub own: Vec<u32>,
}

/// A tile, and the block that it is taken from.
pub type Placed<'a> = (usize, &'a Tile);

pub fn cut(Planes { height, width, .. }: Planes) -> Vec<Tile> {
    let pixel = |y: usize, x: usize| if y < height && x < width { (y * width + x) as u32 } else { OUTSIDE };
    let inside = |rows: Range<usize>, columns: Range<usize>| {
        let all = rows.flat_map(|y| columns.clone().map(move |x| pixel(y, x)));
        all.filter(|&pixel| pixel != OUTSIDE).collect()
    };
    let unseen = |start: usize| start + usize::from(start > 0)..start + 5;
    let tile = |top: usize, left: usize| Tile {
        outer: [(top, height), (left, width)]
            .map(|(start, size)| std::array::from_fn(|place| (start + place).checked_sub(1).filter(|&at| at < size))),
        inner: std::array::from_fn(|place| pixel(top + place / 4, left + place % 4)),
        fresh: inside(unseen(top), unseen(left)),
        own: inside(top..top + 4, left..left + 4),
    };
    (0..height).step_by(4).flat_map(|top| (0..width).step_by(4).map(move |left| tile(top, left))).collect()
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
