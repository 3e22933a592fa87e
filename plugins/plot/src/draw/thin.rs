//! Leaves out detail too fine to see, so that a huge table gives a small file.

use std::collections::HashSet;

use super::shape::Spot;

/// Of each run of spots within one column `grain` wide, the highest and the lowest; and both ends.
pub fn line(spots: &[Spot], grain: f64) -> Vec<Spot> {
    let mut kept = Vec::from_iter(spots.first().copied());
    for run in columns(spots, grain) {
        let by_height = |a: &usize, b: &usize| run[*a].1.total_cmp(&run[*b].1);
        let mut extremes = [(0..run.len()).min_by(by_height), (0..run.len()).max_by(by_height)];
        extremes.sort();
        kept.extend(extremes.into_iter().flatten().map(|index| run[index]));
    }
    kept.extend(spots.last());
    kept.dedup();
    kept
}

/// One edge of a band, moved out in each column to the value that `outer` prefers.
pub fn edge(spots: &[Spot], grain: f64, outer: fn(f64, f64) -> f64) -> Vec<Spot> {
    let outermost = |run: &[Spot]| (run[0].0, run.iter().map(|spot| spot.1).fold(run[0].1, outer));
    let mut kept: Vec<Spot> = columns(spots, grain).map(outermost).chain(spots.last().copied()).collect();
    kept.dedup();
    kept
}

fn columns(spots: &[Spot], grain: f64) -> impl Iterator<Item = &[Spot]> {
    spots.chunk_by(move |a, b| (a.0 / grain).floor() == (b.0 / grain).floor())
}

/// A test that passes only the first spot in each square `grain` wide.
pub fn sieve(grain: f64) -> impl FnMut(Spot) -> bool {
    let mut taken = HashSet::new();
    move |(x, y)| taken.insert(((x / grain) as i32, (y / grain) as i32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinned_line_keeps_its_spikes_and_ends() {
        let spots: Vec<Spot> = (0..10_000).map(|i| (f64::from(i) / 1000.0, f64::from(i == 4321))).collect();
        let kept = line(&spots, 1.0);
        assert!(kept.len() <= 22);
        assert!([0, 4321, 9999].iter().all(|&index| kept.contains(&spots[index])));
    }
}
