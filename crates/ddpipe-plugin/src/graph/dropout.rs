use super::{Op, Tensor};

impl Tensor {
    /// PyTorch's dropout. In training it zeroes each value with probability `rate`, and divides
    /// the rest by 1 − `rate`.
    pub fn dropout(&self, rate: f64) -> Self {
        let dropped = Self::from(Op::Uniform(self.shape().clone())).less(rate);
        dropped.select(0.0, self * (1.0 / (1.0 - rate))).if_training(self)
    }
}
