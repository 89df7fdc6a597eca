//! The ranks of the keys, which stand in for those of the breakpoints, and the error in that.
//!
//! Over N sorted values, Σ |uᵢ − uⱼ| for i < j is Σ (2i + 1 − N) uᵢ. In the order of the keys, that sum
//! falls short by twice the gaps of the inverted pairs. If offset i is dᵢ from its key, those gaps
//! come to at most Σ dᵢ Nᵢ, where Nᵢ counts the other rows with keys within 2dᵢ. Clipping only
//! narrows them.

use std::sync::OnceLock;

use crate::numeric::search::gallop;
use crate::numeric::simd::{Line, flat, flat_mut};
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::run::reach;
use crate::systems::least_squares::fitting::whitened_rows::{COUNT, W};
use crate::systems::least_squares::querying::dense::merged_order;

/// The bound is computed for a ladder of pulls, each twice the last.
const RUNGS: usize = 16;

pub struct Ranking {
    /// The scaled key of every training row in the runs, sorted.
    pub keys: Vec<f64>,
    key_scale: f64,
    weights: Vec<Line>,
    /// Where each run starts among the `weights`.
    starts: Vec<usize>,
    bounds: [OnceLock<f64>; RUNGS],
}

impl Ranking {
    pub fn new(fit: &Fit, key_scale: f64) -> Self {
        let (mut stored, mut starts) = (Vec::new(), Vec::new());
        for run in fit.shortened_runs() {
            let start = stored.len();
            stored.resize(start + run.rows.all().len(), Line::default());
            flat_mut(&mut stored[start..])[..run.keys.len()].copy_from_slice(&run.keys);
            starts.push(start);
        }
        let order = merged_order(fit);
        let keys = order
            .iter()
            .map(|&at| flat(&stored)[at as usize] * key_scale);
        let keys = keys.collect();
        let mut weights = stored;
        weights.fill(Line::default());
        for (rank, &at) in order.iter().enumerate() {
            flat_mut(&mut weights)[at as usize] += (2 * rank + 1) as f64 - order.len() as f64;
        }
        Self {
            keys,
            key_scale,
            weights,
            starts,
            bounds: Default::default(),
        }
    }

    /// From the first row of this run on: 2i + 1 − N, summed over the ranks i of a row's repeats.
    #[inline(always)]
    pub fn weights(&self, run: usize) -> &[Line] {
        &self.weights[self.starts[run]..]
    }

    /// A bound on the sum of the inverted pairs' gaps, for a test object that bounds every run.
    pub fn inversions(&self, fit: &Fit, pull: f64) -> f64 {
        let mut rung_pull = 1.5 * fit.typical_leverage().sqrt();
        for bound in &self.bounds {
            if pull <= rung_pull {
                // Each dᵢ is convex in the pull.
                return pull / rung_pull * bound.get_or_init(|| self.bound(fit, rung_pull));
            }
            rung_pull *= 2.0;
        }
        f64::INFINITY
    }

    fn bound(&self, fit: &Fit, pull: f64) -> f64 {
        let (residual, keys) = (fit.basis.design.settings.residual, &self.keys);
        let (mut sum, mut squares) = (0.0, 0.0);
        for (index, run) in fit.shortened_runs().enumerate() {
            for (row, (key, weight)) in run.keys.iter().zip(flat(self.weights(index))).enumerate() {
                let [w, count] = [W, COUNT].map(|at| run.rows.get(row, fit.basis.rank + at));
                let (key, least) = (
                    key * self.key_scale,
                    residual.factor_range(reach(residual, w) * pull).0,
                );
                let distance = key.abs() * (1.0 / least - 1.0);
                let own = (weight / count + keys.len() as f64) as usize / 2;
                let start = gallop(keys.len(), own, |at| keys[at] < key - 2.0 * distance);
                let end = gallop(keys.len(), own, |at| keys[at] <= key + 2.0 * distance);
                let gaps = distance * ((end - start) as f64 - count);
                sum += count * gaps;
                squares += count * gaps * gaps / (1.0 - w).max(f64::EPSILON);
            }
        }
        // Each dᵢ also shrinks with the cosine between zᵢ and v. As the columns of z are
        // orthonormal, Σ leverage · cosine² is at most 1, and Cauchy–Schwarz gives the second bound.
        sum.min(squares.sqrt())
    }
}
