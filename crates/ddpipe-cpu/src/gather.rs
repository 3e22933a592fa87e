//! Makes a batch from rows of the data: picked, shifted, flipped and normalised.

use ddpipe_train::backend::{Gather, Pick, Planes, Rows, Source};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rayon::prelude::*;

use crate::lanes::{LANES, Lanes, floats, grain, splat};

pub fn run<S: Simd>(
    simd: S,
    gather: &Gather,
    rows: &Rows,
    picks: &[Pick],
    affine: Option<&[Lanes]>,
    batch: &mut [Lanes],
) {
    let planes = &gather.planes;
    let blocks = batch.par_chunks_mut(planes.elements()).zip(picks.par_chunks(LANES));
    blocks.with_min_len(grain(planes.elements() * LANES)).for_each(|(block, picks)| {
        let mut examples = [(&[][..], Pick::default()); LANES];
        for (example, pick) in examples.iter_mut().zip(picks) {
            *example = match gather.source {
                Source::Inputs => (row(rows, pick.input_row), *pick),
                Source::Targets => (row(rows, pick.target_row), Pick::default()),
            };
        }
        let examples = &examples[..picks.len()];
        if gather.bytes {
            interleave::<u8>(planes, examples, block);
        } else {
            interleave::<f32>(planes, examples, block);
        }
        if let Some(affine) = affine {
            normalise(simd, planes, floats(affine), block);
        }
    });
}

fn row<'a>(rows: &'a Rows, row: u32) -> &'a [u8] {
    let mut start = row as usize * rows.row_bytes;
    for part in rows.slices() {
        if start < part.len() {
            return &part[start..][..rows.row_bytes];
        }
        start -= part.len();
    }
    unreachable!("row {row} is past the end of the data")
}

/// Gives each example a lane.
fn interleave<T: bytemuck::Pod + Into<f32>>(planes: &Planes, examples: &[(&[u8], Pick)], block: &mut [Lanes]) {
    let moved = examples.iter().any(|(_, pick)| pick.flip || pick.shift != [0, 0]);
    // Unmoved inputs needn't be walked by rows, which may be a single element long.
    let (height, width) = if moved { (planes.height, planes.width) } else { (1, 256) };
    for (line, written) in block.chunks_mut(width).enumerate() {
        written.fill(Lanes::ZERO);
        let (channel, y, len) = (line / height, line % height, written.len());
        for (lane, (bytes, pick)) in examples.iter().enumerate().take(LANES) {
            let Some(y) = y.checked_add_signed(pick.shift[0].into()).filter(|&y| y < height) else {
                continue;
            };
            let source = &bytemuck::cast_slice::<u8, T>(bytes)[(channel * height + y) * width..][..len];
            let [skipped, blank] =
                [1, -1].map(|sign| (sign * isize::from(pick.shift[1])).clamp(0, len as isize) as usize);
            let copy = |(lanes, &value): (&mut Lanes, &T)| lanes.0[lane] = value.into();
            if pick.flip {
                written.iter_mut().rev().skip(blank).zip(&source[skipped..]).for_each(copy);
            } else {
                written[blank..].iter_mut().zip(&source[skipped..]).for_each(copy);
            }
        }
    }
}

#[simd]
fn normalise<S: Simd>(simd: S, planes: &Planes, affine: &[f32], block: &mut [Lanes]) {
    for (channel, plane) in block.chunks_mut(planes.pixels()).enumerate() {
        let (scale, offset) = (splat(simd, affine[channel]), splat(simd, affine[planes.channels + channel]));
        for lanes in plane {
            lanes.store(lanes.load(simd).mul_add(scale, offset));
        }
    }
}
