use std::f64::consts::TAU;

/// Counter-based random numbers: each is a pure function of a seed, a purpose and an index.
///
/// Results then don't depend on the order of draws, and a checkpoint needs no generator state.
#[derive(Clone, Copy, Debug)]
pub struct Random(u64);

/// The SplitMix64 finaliser (Steele, Lea and Flood, 2014).
#[inline]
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

    #[inline]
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

#[cfg(feature = "normals")]
mod normals {
    use std::convert::Infallible;

    use rand_core::{TryRng, utils::fill_bytes_via_next_word};
    use rand_distr::{Distribution, StandardNormal};

    use super::Random;

    /// A stream's bits, from one index on.
    struct Sequence(Random, u64);

    impl TryRng for Sequence {
        type Error = Infallible;

        fn try_next_u32(&mut self) -> Result<u32, Infallible> {
            self.try_next_u64().map(|bits| bits as u32)
        }

        #[inline]
        fn try_next_u64(&mut self) -> Result<u64, Infallible> {
            self.1 += 1;
            Ok(self.0.bits(self.1 - 1))
        }

        fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
            fill_bytes_via_next_word(bytes, || self.try_next_u64())
        }
    }

    impl Random {
        /// Endless standard normals, by the ziggurat method. They come much faster than from [`Self::normal`], but
        /// only in order, so give each row of a matrix a [stream](Self::stream) of its own.
        #[inline]
        pub fn normals(self) -> impl Iterator<Item = f64> {
            StandardNormal.sample_iter(Sequence(self, 0))
        }
    }

    #[test]
    fn the_rows_of_a_matrix_are_normal_and_uncorrelated() {
        let row = |row| Random::new(1, "rows").stream(row).normals().take(2).collect::<Vec<_>>();
        let mean = |f: &dyn Fn(u64) -> f64| (0..100_000).map(f).sum::<f64>() / 1e5;
        assert!(mean(&|i| row(i)[0]).abs() < 0.015);
        assert!((mean(&|i| row(i)[1].powi(2)) - 1.0).abs() < 0.02);
        assert!((mean(&|i| row(i)[1].powi(4)) - 3.0).abs() < 0.15);
        assert!(mean(&|i| row(i)[0] * row(i)[1]).abs() < 0.015);
        assert!(mean(&|i| row(i)[0] * row(i + 1)[0]).abs() < 0.015);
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
