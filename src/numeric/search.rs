//! Searches.

use super::simd::{LANES, Line, vectorized};

/// A static search tree with one cache line to a node, for many searches at once.
#[derive(Debug, Default)]
pub struct SearchTree {
    /// From the root down. A node holds the greatest value under each child, or +∞.
    levels: Vec<Vec<Line>>,
}

impl SearchTree {
    pub fn new(sorted: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = sorted.collect();
        let mut levels = Vec::new();
        while !values.is_empty() {
            // Each level ends in +∞, so that no search runs off it.
            values.resize((values.len() + 1).next_multiple_of(LANES), f64::INFINITY);
            let level: Vec<Line> = values.as_chunks().0.iter().copied().map(Line).collect();
            values = level[..level.len() - 1]
                .iter()
                .map(|line| line.0[LANES - 1])
                .collect();
            levels.insert(0, level);
        }
        Self { levels }
    }

    /// How many values are below each key. No search branches, so they all overlap.
    #[inline(always)]
    pub fn count_below<const N: usize>(&self, keys: [f64; N]) -> [usize; N] {
        let mut places = [0; N];
        for level in &self.levels {
            for (place, key) in places.iter_mut().zip(keys) {
                let mut below = 0_u8;
                for (lane, &value) in level[*place].0.iter().enumerate() {
                    below |= u8::from(value < key) << lane;
                }
                *place = *place * LANES + below.count_ones() as usize;
            }
        }
        places
    }
}

/// The first of `0..=len` at which `holds` turns false, searched outward from a guess.
#[inline]
pub fn gallop(len: usize, guess: usize, mut holds: impl FnMut(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    let (mut probe, mut step) = (guess, 1);
    while low < high {
        if !(low..high).contains(&probe) {
            (probe, step) = (low.midpoint(high), len);
        }
        if holds(probe) {
            low = probe + 1;
            probe += step;
        } else {
            high = probe;
            probe = probe.wrapping_sub(step);
        }
        step *= 2;
    }
    low
}

vectorized! {
    /// The position of the first value that is NaN or outside the bounds.
    pub fn first_outside[_simd](values: &[f64], low: f64, high: f64) -> Option<usize> {
        const BLOCK: usize = 256;
        for (index, block) in values.chunks(BLOCK).enumerate() {
            // Testing a whole block with no early exit lets the loop be vectorised.
            let mut inside = 0_u64;
            for &value in block {
                inside += u64::from((value >= low) & (value <= high));
            }
            if inside < block.len() as u64 {
                let at = block.iter().position(|value| !(low..=high).contains(value));
                return at.map(|at| index * BLOCK + at);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn galloping_finds_the_boundary_from_any_guess() {
        for (boundary, guess) in (0..=40).flat_map(|at| (0..=41).map(move |guess| (at, guess))) {
            assert_eq!(gallop(40, guess, |at| at < boundary), boundary);
        }
    }

    #[test]
    fn the_tree_counts_like_a_scan() {
        for len in [0, 1, 7, 8, 9, 63, 64, 65, 700] {
            let tree = SearchTree::new((0..len).map(|at| (at / 3) as f64));
            for key in 0..240 {
                assert_eq!(
                    tree.count_below([key as f64, f64::INFINITY]),
                    [len.min(3 * key), len]
                );
            }
        }
    }
}
