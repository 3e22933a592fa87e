use std::f64::consts::TAU;

/// Counter-based random numbers: each is a pure function of a seed, a purpose and an index.
///
/// Results then don't depend on the order of draws, and a checkpoint needs no generator state.
#[derive(Clone, Copy, Debug)]
pub struct Random(u64);

/// The SplitMix64 finaliser (Steele, Lea and Flood, 2014).
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

impl Random {
    pub fn new(seed: u64, purpose: &str) -> Self {
        purpose.bytes().fold(Self(mix(seed)), |random, byte| random.stream(byte.into()))
    }

    /// An independent sequence, such as that of one step.
    pub fn stream(self, index: u64) -> Self {
        Self(mix(!self.bits(index)))
    }

    pub fn bits(self, index: u64) -> u64 {
        mix(self.0.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
    }

    /// Uniform on [0, 1).
    pub fn uniform(self, index: u64) -> f64 {
        (self.bits(index) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Standard normal.
    pub fn normal(self, index: u64) -> f64 {
        let radius = (-2.0 * (1.0 - self.uniform(2 * index)).ln()).sqrt();
        radius * (TAU * self.uniform(2 * index + 1)).cos()
    }

    /// Uniform on `0..bound`.
    pub fn below(self, index: u64, bound: usize) -> usize {
        ((u128::from(self.bits(index)) * bound as u128) >> 64) as usize
    }

    pub fn permutation(self, len: usize) -> Vec<u32> {
        let mut order: Vec<u32> = (0..len as u32).collect();
        for last in (1..len).rev() {
            order.swap(last, self.below(last as u64, last + 1));
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normals_have_unit_variance_and_purposes_are_uncorrelated() {
        let (a, b) = (Random::new(1, "a"), Random::new(1, "b"));
        let mean = |f: &dyn Fn(u64) -> f64| (0..100_000).map(f).sum::<f64>() / 1e5;
        assert!(mean(&|i| a.normal(i)).abs() < 0.015);
        assert!((mean(&|i| a.normal(i).powi(2)) - 1.0).abs() < 0.02);
        assert!(mean(&|i| a.normal(i) * b.normal(i)).abs() < 0.015);
    }

    #[test]
    fn every_permutation_is_as_likely() {
        let mut counts = std::collections::HashMap::new();
        for step in 0..6000 {
            *counts.entry(Random::new(0, "order").stream(step).permutation(3)).or_insert(0) += 1;
        }
        assert_eq!(counts.len(), 6);
        assert!(counts.values().all(|count| (880..1120).contains(count)), "{counts:?}");
    }
}
