//! Sums over one test object's offsets: from the moments, finished row by row where it matters.

use super::moments::{Moments, Quadratics, Sum};
use crate::distribution::Limits;
use crate::numeric::dot;
use crate::numeric::simd::{Line, parts, splat, vectorized};
use crate::systems::least_squares::fitting::whitened_rows::{COUNT, EXTRA};
use crate::systems::least_squares::querying::shortlist::Prunable;
use crate::systems::least_squares::querying::test_object::TestObject;

/// No scaled offset is this far from 0.
const BEYOND: f64 = 8.0;

/// The total weight of some rows, and their weighted sum.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub weight: f64,
    pub sum: f64,
}

/// The offsets of the runs' rows.
pub struct Offsets<'a> {
    pub moments: &'a Moments,
    pub prunable: &'a Prunable<'a>,
    /// Its breakpoints are the offsets.
    pub test: TestObject<'a>,
    pub monomials: &'a [f64],
    /// This many first runs, which have the longest reach, are summed row by row.
    pub exact_runs: usize,
}

/// One `Sum` cut at the two limits.
pub struct Clipped {
    sum: Sum,
    limits: Limits,
    pub below_low: Tally,
    pub below_high: Tally,
    total_weight: f64,
}

impl Clipped {
    /// The sum with every offset clipped.
    pub fn total(&self) -> f64 {
        self.capped(self.limits.1, self.below_high)
    }

    /// The same with a lower cap, given the rows below it.
    pub fn capped(&self, cap: f64, below_cap: Tally) -> f64 {
        // An infinite limit has no weight.
        let at_limit = |weight: f64, limit: f64| match self.sum {
            _ if weight == 0.0 => 0.0,
            Sum::Squares => weight * limit * limit,
            _ => weight * limit,
        };
        at_limit(self.below_low.weight, self.limits.0)
            + (below_cap.sum - self.below_low.sum)
            + at_limit(self.total_weight - below_cap.weight, cap)
    }
}

impl Offsets<'_> {
    pub fn clipped(&self, sum: Sum, limits: Limits) -> Clipped {
        Clipped {
            sum,
            limits,
            below_low: self.below(sum, limits.0),
            below_high: self.below(sum, limits.1),
            total_weight: self.moments.runs_from(0).get(sum).0,
        }
    }

    /// The sum over the runs that are not exact.
    pub fn in_series(&self, sum: Sum) -> Tally {
        evaluate(self.moments.runs_from(self.exact_runs), sum, self.monomials)
    }

    /// The sum over the rows whose offsets are below `end`. Which rows those are is exact.
    pub fn below(&self, sum: Sum, end: f64) -> Tally {
        let (moments, mut runs) = (self.moments, &self.prunable.runs[..]);
        let mut tally = Tally::default();
        if end <= -BEYOND {
            return tally;
        } else if end >= BEYOND {
            (tally, runs) = (self.in_series(sum), &runs[..self.exact_runs]);
        }
        for (index, (run, doubt)) in runs.iter().enumerate() {
            let keys = doubt.keys_near(end.min(BEYOND) / moments.key_scale);
            let [first, last] = run.fences.count_below(keys.into());
            let block = match index < self.exact_runs {
                true => 0,
                false => first / moments.block_panels,
            };
            let panels = block * moments.block_panels..last + 1;
            let ranked =
                (sum == Sum::Ranked).then(|| &moments.ranking.weights(index)[panels.clone()]);
            let rows = run.rows.panels(panels);
            for part in [
                evaluate(moments.before_block(index, block), sum, self.monomials),
                tally_rows(&self.test, rows, ranked, sum == Sum::Squares, end),
            ] {
                tally.weight += part.weight;
                tally.sum += part.sum;
            }
        }
        tally
    }
}

vectorized! {
    fn evaluate[_simd](quadratics: Quadratics<'_>, sum: Sum, monomials: &[f64]) -> Tally {
        let (weight, coefficients) = quadratics.get(sum);
        Tally { weight, sum: dot(coefficients, monomials) }
    }
}

vectorized! {
    /// Without `weights`, each row weighs its count.
    fn tally_rows[simd](test: &TestObject<'_>, rows: &[Line], weights: Option<&[Line]>, squares: bool, end: f64) -> Tally {
        let (zero, rank) = (splat(simd, 0.0), test.rank());
        let (mut total_weight, mut sum) = (zero, zero);
        for (at, panel) in rows.chunks_exact(rank + EXTRA).enumerate() {
            let weights = weights.map_or(&panel[rank + COUNT], |weights| &weights[at]);
            let offsets = test.line(simd, panel, &mut []);
            for part in 0..parts(simd) {
                let offset = offsets.load(simd, part);
                let weight = offset.if_less(splat(simd, end), weights.load(simd, part), zero);
                total_weight = total_weight + weight;
                sum = weight.mul_add(if squares { offset * offset } else { offset }, sum);
            }
        }
        Tally { weight: total_weight.sum(), sum: sum.sum() }
    }
}
