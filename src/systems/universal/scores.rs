//! The conformity scores of all ranked rows, counted without being listed.
//!
//! A cell of N + 1 rows holds the scores 0, 1/N, …, 1 whatever its labels are, so the histogram of
//! cell sizes stands for the scores of all full cells. Rows of sparse cells score the share of
//! reference labels at or below their own. All fractions are compared exactly.

use std::sync::Arc;

use crate::numeric::bag::Bag;
use crate::numeric::simd::{LANES, vectorized};

/// A row with fewer others in its cell is scored against the reference labels.
pub const FEWEST_OTHERS: usize = 8;
/// More tuning labels than this are thinned to as many reference labels.
const MOST_REFERENCES: usize = 1024;
/// Below this product of two cell sizes, rounding in `float_sums` cannot cross a whole number.
const EXACT_IN_FLOATS: usize = 1 << 47;

/// How many scores are below a given one, and how many are at most it.
pub type Counts = (usize, usize);

#[derive(Clone)]
pub struct Scores {
    /// Sorted, and never empty.
    references: Arc<[f64]>,
    /// The distinct values of N among full cells, in order, and how many cells have each.
    others: Vec<f64>,
    cells: Vec<f64>,
    /// The numerators of the rows that ever were in a sparse cell, and of those that no longer are.
    entered: Bag,
    left: Bag,
}

impl Scores {
    pub fn new(sorted_tuning_labels: &[f64]) -> Self {
        let last = sorted_tuning_labels.len() - 1;
        let gaps = last.min(MOST_REFERENCES - 1);
        let reference = |at: usize| sorted_tuning_labels[at * last / gaps.max(1)];
        Self {
            references: (0..=gaps).map(reference).collect(),
            others: Vec::new(),
            cells: Vec::new(),
            entered: Bag::default(),
            left: Bag::default(),
        }
    }

    #[inline]
    pub fn references(&self) -> &[f64] {
        &self.references
    }

    #[inline]
    pub fn reference_range(&self) -> (f64, f64) {
        (
            self.references[0],
            self.references[self.references.len() - 1],
        )
    }

    /// The numerator of a label's score in a sparse cell.
    #[inline]
    pub fn numerator(&self, label: f64) -> usize {
        self.references.partition_point(|&other| other <= label)
    }

    /// Records that a cell has grown, to a size at which it is full or from one at which it was.
    pub fn resize(&mut self, before: usize, after: usize) {
        for (size, change) in [(after, 1.0), (before, -1.0)] {
            if size <= FEWEST_OTHERS {
                continue;
            }
            let others = (size - 1) as f64;
            let at = self.others.partition_point(|&other| other < others);
            if self.others.get(at) != Some(&others) {
                self.others.insert(at, others);
                self.cells.insert(at, 0.0);
            }
            self.cells[at] += change;
            if self.cells[at] == 0.0 {
                self.others.remove(at);
                self.cells.remove(at);
            }
        }
    }

    /// Records the labels that have joined sparse cells, and those whose cells have filled.
    pub fn move_sparse(&mut self, mut entering: Vec<f64>, mut leaving: Vec<f64>) {
        for label in entering.iter_mut().chain(&mut leaving) {
            *label = self.numerator(*label) as f64;
        }
        for (bag, numerators) in [(&mut self.entered, entering), (&mut self.left, leaving)] {
            if !numerators.is_empty() {
                bag.extend(&numerators[..]);
            }
        }
    }

    /// Where `numerator / denominator`, which is in [0, 1], stands among the scores.
    pub fn count(&self, numerator: usize, denominator: usize) -> Counts {
        let largest = self.others.last().map_or(0, |&others| others as usize);
        let full = if largest.saturating_mul(denominator) < EXACT_IN_FLOATS {
            float_sums(&self.others, &self.cells, numerator, denominator)
        } else {
            integer_sums(&self.others, &self.cells, numerator, denominator)
        };
        if self.entered.len() == self.left.len() {
            return full;
        }
        let (least, past) = on_grid(numerator, denominator, self.references.len());
        let bracket = |bag: &Bag| bag.bracket(least as f64, (past - 1) as f64);
        let (entered, left) = (bracket(&self.entered), bracket(&self.left));
        (full.0 + entered.0 - left.0, full.1 + entered.1 - left.1)
    }
}

/// Where `numerator / denominator` stands among 0, 1/steps, …, 1.
#[inline]
pub fn on_grid(numerator: usize, denominator: usize, steps: usize) -> Counts {
    let (scaled, denominator) = (numerator as u64 * steps as u64, denominator as u64);
    let (below, at_most) = (scaled.div_ceil(denominator), scaled / denominator + 1);
    (below as usize, at_most as usize)
}

fn integer_sums(others: &[f64], cells: &[f64], numerator: usize, denominator: usize) -> Counts {
    let sizes = others.iter().zip(cells);
    sizes.fold((0, 0), |sums, (&others, &cells)| {
        let (below, at_most) = on_grid(numerator, denominator, others as usize);
        let cells = cells as usize;
        (sums.0 + cells * below, sums.1 + cells * at_most)
    })
}

vectorized! {
    /// `integer_sums` with no division. A quotient that is moved by half a step of its denominator
    /// is never near a whole number, so rounding it up gives the exact count.
    fn float_sums[_simd](others: &[f64], cells: &[f64], numerator: usize, denominator: usize)
        -> Counts
    {
        // Adding and subtracting this rounds to the nearest whole number.
        const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;
        let (score, nudge) = (numerator as f64 / denominator as f64, 0.5 / denominator as f64);
        let (mut below, mut at_most) = ([0.0; LANES], [0.0; LANES]);
        let (other_lines, other_rest) = others.as_chunks::<LANES>();
        let (cell_lines, cell_rest) = cells.as_chunks::<LANES>();
        let mut rest = ([0.0; LANES], [0.0; LANES]);
        for (lane, (&others, &cells)) in other_rest.iter().zip(cell_rest).enumerate() {
            (rest.0[lane], rest.1[lane]) = (others, cells);
        }
        for (others, cells) in [(other_lines, cell_lines), (&[rest.0], &[rest.1])] {
            for (others, cells) in others.iter().zip(cells) {
                for lane in 0..LANES {
                    let scaled = score * others[lane];
                    below[lane] += cells[lane] * (scaled + (0.5 - nudge) + ROUNDER - ROUNDER);
                    at_most[lane] += cells[lane] * (scaled + (0.5 + nudge) + ROUNDER - ROUNDER);
                }
            }
        }
        (below.iter().sum::<f64>() as usize, at_most.iter().sum::<f64>() as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn float_sums_are_exact_up_to_their_limit() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..20_000 {
            let denominator = rng.usize(1..=1 << rng.clone().u32(..32));
            let most = (EXACT_IN_FLOATS / denominator).min(1 << 32);
            let numerator = rng.usize(..=denominator);
            // Sizes near multiples of the denominator give ties and the nearest misses.
            let size = |_| (rng.usize(..most) / denominator * denominator + rng.usize(..3)) as f64;
            let others: Vec<f64> = (0..19).map(size).collect();
            let cells: Vec<f64> = (1..20).map(f64::from).collect();
            assert_eq!(
                float_sums(&others, &cells, numerator, denominator),
                integer_sums(&others, &cells, numerator, denominator)
            );
        }
    }
}
