//! Convolution and its gradients, by whichever algorithm multiplies less.

mod ahead;
mod direct;
mod filters;
mod outer;
mod product;
#[cfg(test)]
mod tests;
mod tiles;
mod transforms;
mod winograd;

use ddpipe_train::backend::Conv;
use direct::Direct;
use fearless_simd::Simd;
use winograd::Winograd;

use crate::lanes::Lanes;

pub enum Convolution {
    Direct(Direct),
    Winograd(Winograd),
}

impl Convolution {
    pub fn new(conv: Conv) -> Self {
        let direct = Direct::new(conv);
        match Winograd::new(conv) {
            Some(winograd) if winograd.cost() < direct.cost() => Self::Winograd(winograd),
            _ => Self::Direct(direct),
        }
    }

    pub fn forward<S: Simd>(&self, simd: S, x: &[Lanes], weight: &[f32], bias: Option<&[f32]>, y: &mut [Lanes]) {
        match self {
            Self::Direct(direct) => direct.forward.run(simd, x, weight, bias, y),
            Self::Winograd(winograd) => winograd.forward(simd, x, weight, bias, y),
        }
    }

    pub fn input_gradient<S: Simd>(&self, simd: S, dy: &[Lanes], weight: &[f32], dx: &mut [Lanes]) {
        match self {
            Self::Direct(direct) => direct.backward.run(simd, dy, weight, None, dx),
            Self::Winograd(winograd) => winograd.input_gradient(simd, dy, weight, dx),
        }
    }

    pub fn weight_gradient<S: Simd>(&self, simd: S, x: &[Lanes], dy: &[Lanes], blocks: usize, dweight: &mut [f32]) {
        match self {
            Self::Direct(direct) => direct.weight_gradient(simd, x, dy, blocks, dweight),
            Self::Winograd(winograd) => winograd.weight_gradient(simd, x, dy, blocks, dweight),
        }
    }
}
