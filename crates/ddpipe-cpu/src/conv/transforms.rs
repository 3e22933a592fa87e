//! The transforms of Winograd's F(4×4, 3×3), after Lavin and Gray (2016).
//!
//! With y = Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A, the weight's gradient is Gᵀ[(A dy Aᵀ) ⊙ (Bᵀ x B)]G. The
//! points are 0, ±√½, ±√2 and ∞, which keep the coefficients nearer one than ±1 and ±2 do.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use fearless_simd::prelude::*;

use crate::lanes::{Vector, splat};

/// The numbers in a transformed tile.
pub const POINTS: usize = 36;

const A: f32 = FRAC_1_SQRT_2;
const B: f32 = SQRT_2;
const A2: f32 = 0.5;
const B2: f32 = 2.0;
const A_SCALE: f32 = 1.0 / (2.0 * A2 * (A2 - B2));
const B_SCALE: f32 = 1.0 / (2.0 * B2 * (B2 - A2));

pub trait Transform<const FROM: usize, const TO: usize> {
    fn line<S: Simd>(line: [Vector<S>; FROM]) -> [Vector<S>; TO];

    /// Transforms a square along both axes. Places count in row-major order.
    #[inline(always)]
    fn square<S: Simd>(simd: S, load: impl Fn(usize) -> Vector<S>, mut store: impl FnMut(usize, Vector<S>)) {
        let mut halfway = [[splat(simd, 0.0); FROM]; TO];
        for row in 0..FROM {
            let mut line = [splat(simd, 0.0); FROM];
            for (column, value) in line.iter_mut().enumerate() {
                *value = load(row * FROM + column);
            }
            for (column, value) in halfway.iter_mut().zip(Self::line(line)) {
                column[row] = value;
            }
        }
        for (column, line) in halfway.iter().enumerate() {
            for (row, &value) in Self::line(*line).iter().enumerate() {
                store(row * TO + column, value);
            }
        }
    }
}

/// Bᵀ.
pub struct Input;

impl Transform<6, 6> for Input {
    #[inline(always)]
    fn line<S: Simd>([x0, x1, x2, x3, x4, x5]: [Vector<S>; 6]) -> [Vector<S>; 6] {
        let (even_a, odd_a) = (x2.mul_add(-B2, x4), x1.mul_add(-B2, x3));
        let (even_b, odd_b) = (x2.mul_add(-A2, x4), x1.mul_add(-A2, x3));
        let (first, last) = (x2.mul_add(-A2 - B2, x0 + x4), x3.mul_add(-A2 - B2, x1 + x5));
        [
            first,
            odd_a.mul_add(A, even_a),
            odd_a.mul_add(-A, even_a),
            odd_b.mul_add(B, even_b),
            odd_b.mul_add(-B, even_b),
            last,
        ]
    }
}

/// Aᵀ.
pub struct Output;

impl Transform<6, 4> for Output {
    #[inline(always)]
    fn line<S: Simd>([m0, m1, m2, m3, m4, m5]: [Vector<S>; 6]) -> [Vector<S>; 4] {
        let (even_a, odd_a, even_b, odd_b) = (m1 + m2, m1 - m2, m3 + m4, m3 - m4);
        [
            m0 + even_a + even_b,
            odd_a.mul_add(A, odd_b * B),
            even_a.mul_add(A2, even_b * B2),
            odd_a.mul_add(A * A2, odd_b.mul_add(B * B2, m5)),
        ]
    }
}

/// A.
pub struct OutputGradient;

impl Transform<4, 6> for OutputGradient {
    #[inline(always)]
    fn line<S: Simd>([y0, y1, y2, y3]: [Vector<S>; 4]) -> [Vector<S>; 6] {
        let (even_a, odd_a, even_b, odd_b) =
            (y2.mul_add(A2, y0), y3.mul_add(A2, y1), y2.mul_add(B2, y0), y3.mul_add(B2, y1));
        [
            y0,
            odd_a.mul_add(A, even_a),
            odd_a.mul_add(-A, even_a),
            odd_b.mul_add(B, even_b),
            odd_b.mul_add(-B, even_b),
            y3,
        ]
    }
}

/// G.
pub struct Filter;

impl Transform<3, 6> for Filter {
    #[inline(always)]
    fn line<S: Simd>([w0, w1, w2]: [Vector<S>; 3]) -> [Vector<S>; 6] {
        let (even_a, even_b) = (w2.mul_add(A2, w0) * A_SCALE, w2.mul_add(B2, w0) * B_SCALE);
        let (a, b) = (A * A_SCALE, B * B_SCALE);
        [w0, w1.mul_add(a, even_a), w1.mul_add(-a, even_a), w1.mul_add(b, even_b), w1.mul_add(-b, even_b), w2]
    }
}

/// Gᵀ.
pub struct FilterGradient;

impl Transform<6, 3> for FilterGradient {
    #[inline(always)]
    fn line<S: Simd>([u0, u1, u2, u3, u4, u5]: [Vector<S>; 6]) -> [Vector<S>; 3] {
        let (even_a, even_b) = ((u1 + u2) * A_SCALE, (u3 + u4) * B_SCALE);
        [
            u0 + even_a + even_b,
            (u1 - u2).mul_add(A * A_SCALE, (u3 - u4) * (B * B_SCALE)),
            even_a.mul_add(A2, even_b.mul_add(B2, u5)),
        ]
    }
}
