//! Both algorithms against the definition, on shapes that reach every kind of tile and remainder.

use ddpipe_plugin::Random;
use ddpipe_train::backend::Planes;
use fearless_simd::{Level, dispatch};

use super::*;
use crate::lanes::{LANES, floats, floats_mut};

fn normals(vectors: usize, purpose: &str) -> Vec<Lanes> {
    let (mut values, random) = (vec![Lanes::ZERO; vectors], Random::new(0, purpose));
    floats_mut(&mut values).iter_mut().zip(0..).for_each(|(value, index)| *value = random.normal(index) as f32);
    values
}

/// y, dx and dweight.
fn by_definition(conv: &Conv, blocks: usize, x: &[Lanes], weight: &[f32], dy: &[Lanes]) -> [Vec<f32>; 3] {
    let Conv { input, output, kernel, stride, padding } = *conv;
    let (mut y, mut dx) = (vec![Lanes::ZERO; dy.len()], vec![Lanes::ZERO; x.len()]);
    let mut dweight = vec![0.0; weight.len()];
    let source = |at: usize, tap: usize, size: usize| (at * stride + tap).checked_sub(padding).filter(|&at| at < size);
    for to in 0..blocks * output.elements() {
        let (block, filter, pixel) =
            (to / output.elements(), to / output.pixels() % output.channels, to % output.pixels());
        for tap in 0..conv.taps() {
            let row = source(pixel / output.width, tap / kernel[1], input.height);
            let Some((row, column)) = row.zip(source(pixel % output.width, tap % kernel[1], input.width)) else {
                continue;
            };
            for channel in 0..input.channels {
                let from = block * input.elements() + channel * input.pixels() + row * input.width + column;
                let place = (filter * input.channels + channel) * conv.taps() + tap;
                for lane in 0..LANES {
                    y[to].0[lane] += weight[place] * x[from].0[lane];
                    dx[from].0[lane] += weight[place] * dy[to].0[lane];
                    dweight[place] += x[from].0[lane] * dy[to].0[lane];
                }
            }
        }
    }
    [floats(&y).to_vec(), floats(&dx).to_vec(), dweight]
}

fn check(channels: [usize; 2], [height, width]: [usize; 2], size: usize, stride: usize, blocks: usize) {
    let extent = |pixels: usize| (pixels + size / 2 * 2 - size) / stride + 1;
    let input = Planes { channels: channels[0], height, width };
    let output = Planes { channels: channels[1], height: extent(height), width: extent(width) };
    let conv = Conv { input, output, kernel: [size; 2], stride, padding: size / 2 };
    let (x, dy) = (normals(blocks * input.elements(), "x"), normals(blocks * output.elements(), "dy"));
    let weights = channels[0] * channels[1] * conv.taps();
    let weight = &floats(&normals(weights.div_ceil(LANES), "weight"))[..weights].to_vec();
    let expected = by_definition(&conv, blocks, &x, weight, &dy);

    let algorithms = [Some(Convolution::Direct(Direct::new(conv))), Winograd::new(conv).map(Convolution::Winograd)];
    for algorithm in algorithms.iter().flatten() {
        let (mut y, mut dx, mut dweight) = (dy.clone(), x.clone(), weight.clone());
        dispatch!(Level::new(), simd => {
            algorithm.forward(simd, &x, weight, None, &mut y);
            algorithm.input_gradient(simd, &dy, weight, &mut dx);
            algorithm.weight_gradient(simd, &x, &dy, blocks, &mut dweight);
        });
        for (found, expected) in [floats(&y), floats(&dx), &dweight].into_iter().zip(&expected) {
            let scale = expected.iter().fold(0.0, |most, value| value.abs().max(most));
            assert!(
                found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 2e-5 * scale),
                "{conv:?}, {blocks} blocks"
            );
        }
    }
}

#[test]
fn random_shapes_match_the_definition() {
    for case in 0..60 {
        let draw = |index, most| 1 + Random::new(case, "shape").below(index, most);
        let (size, stride) = if case % 2 == 0 { (3, 1) } else { (draw(0, 5), draw(1, 3)) };
        check([draw(2, 20), draw(3, 50)], [draw(4, 13), draw(5, 13)], size, stride, draw(6, 5));
    }
}

#[test]
fn tiles_cover_a_map_once_with_two_spare_points_each_along_an_axis() {
    for size in 2..20 {
        let tiles = tiles::cut(Planes { channels: 1, height: size, width: size });
        let mut pixels: Vec<u32> = tiles.iter().flat_map(|tile| tile.own.clone()).collect();
        pixels.sort();
        assert_eq!(pixels, Vec::from_iter(0..(size * size) as u32));
        let points: usize = tiles.iter().map(tiles::Tile::points).sum();
        assert_eq!(points, (size + 2 * size.div_ceil(4)).pow(2), "size {size}");
    }
}

#[test]
fn sums_that_outgrow_the_cache_match_the_definition() {
    check([259, 257], [2, 9], 3, 1, 7);
}
