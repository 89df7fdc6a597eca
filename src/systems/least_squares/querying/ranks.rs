//! Ranks of labels among the runs' breakpoints, for up to eight test objects at a time.
//!
//! Each label needs a few panels from anywhere in the training set, so the work is staged: search
//! for all eight at once, let the panels arrive from memory, and then evaluate them in one loop.

use std::ops::Range;

use pulp::Simd;

use super::test_object::TestObject;
use crate::numeric::order::has_within;
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};
use crate::runtime::memory;
use crate::systems::least_squares::Residual;
use crate::systems::least_squares::fitting::change::Change;
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::query_block::QueryBlock;
use crate::systems::least_squares::fitting::run::Run;
use crate::systems::least_squares::fitting::whitened_rows::{COUNT, W};

#[derive(Default)]
pub struct Ranks<'a> {
    /// For each object, the lowest and highest label that count as its own.
    labels: [Option<(f64, f64)>; LANES],
    /// The rows below the lowest, and the rows at most at the highest.
    pub counts: [(usize, usize); LANES],
    /// Panels in doubt: the run, the panel's number, and the lane of the object.
    panels: Vec<(&'a Run, usize, usize)>,
}

impl<'a> Ranks<'a> {
    pub fn clear(&mut self) {
        self.labels = [None; LANES];
    }

    /// Finds the panels in doubt for the objects from `first_lane` on. The runs must be bounded
    /// for all that have labels.
    #[inline(always)]
    fn search<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        runs: impl Iterator<Item = &'a Run>,
        (fit, tests): (&Fit, &QueryBlock),
        first_lane: usize,
        labels: [Option<(f64, f64)>; N],
    ) {
        let residual = fit.basis.design.settings.residual;
        self.clear();
        self.labels[first_lane..][..N].copy_from_slice(&labels);
        self.counts = [(0, 0); LANES];
        self.panels.clear();
        self.panels.reserve(32);
        let mut offsets = [(0.0, 0.0); N];
        for (at, labels) in labels.into_iter().enumerate() {
            let (lane, (low, high)) = (first_lane + at, labels.unwrap_or_default());
            // The extra width covers the rounding of these very sums.
            let (centre, margin) = (tests.predictions.0[lane], (high - low).max(0.0));
            let unit = tests.scales.0[lane] * tests.noise_scales.0[lane];
            offsets[at] = (
                (low - centre - margin) / unit,
                (high - centre + margin) / unit,
            );
        }
        for run in runs {
            let keys = |at: usize, drift| {
                let doubt = run.doubt(residual, tests.pulls.0[first_lane + at], drift);
                (
                    doubt.keys_near(offsets[at].0).0,
                    doubt.keys_near(offsets[at].1).1,
                )
            };
            let (mut least, mut most) = ([0.0; N], [0.0; N]);
            for at in 0..N {
                (least[at], most[at]) = keys(at, fit.drift());
            }
            // The doubt has a margin, so a key equal to `most` needs no looking at.
            let (firsts, lasts) = (run.fences.count_below(least), run.fences.count_below(most));
            for at in (0..N).filter(|&at| labels[at].is_some()) {
                let (lane, panels) = (first_lane + at, firsts[at]..lasts[at] + 1);
                let mut passed = run.count_before(panels.start * LANES);
                match &fit.change {
                    Some(change) => {
                        passed += self.sift(
                            simd,
                            (residual, change),
                            run,
                            panels,
                            keys(at, Some(0.0)),
                            lane,
                        )
                    }
                    None => self.add_panels(run, panels, lane),
                }
                self.counts[lane].0 += passed;
                self.counts[lane].1 += passed;
            }
        }
    }

    #[inline(always)]
    fn add_panels(&mut self, run: &'a Run, panels: Range<usize>, lane: usize) {
        // Most windows are short, and adding a fixed number to keep only some needs no branch.
        const STEP: usize = 4;
        let (end, mut start) = (self.panels.len() + panels.len(), panels.start);
        while self.panels.len() < end {
            let mut added = [(run, 0, lane); STEP];
            for (at, added) in added.iter_mut().enumerate() {
                added.1 = start + at;
            }
            self.panels.extend_from_slice(&added);
            start += STEP;
        }
        self.panels.truncate(end);
    }

    /// In a stream, a window is wide only because the residuals have moved. Updating them costs
    /// O(p) and settles most panels, where w would cost O(p²). Returns the rows settled as below.
    #[inline(always)]
    fn sift<S: Simd>(
        &mut self,
        simd: S,
        (residual, change): (Residual, &Change),
        run: &'a Run,
        panels: Range<usize>,
        (least, most): (f64, f64),
        lane: usize,
    ) -> usize {
        let (rank, zero) = (change.theta.len(), splat(simd, 0.0));
        let mut passed = zero;
        for number in panels {
            let panel = run.rows.panels(number..number + 1);
            let (mut below, mut in_doubt) = (zero, zero);
            let residuals = change.current_e(simd, panel);
            for part in 0..parts(simd) {
                let e = residuals.load(simd, part);
                let divisor = residual.divisors(panel[rank + W].load(simd, part));
                let (low, high) = (divisor * splat(simd, least), divisor * splat(simd, most));
                let count = panel[rank + COUNT].load(simd, part);
                below = below + e.if_less(low, count, zero);
                in_doubt = in_doubt + e.if_within(low, high, count);
            }
            if in_doubt.any_above(zero) {
                self.panels.push((run, number, lane));
            } else {
                passed = passed + below;
            }
        }
        passed.sum() as usize
    }

    /// Starts to fetch one eighth of the panels.
    #[inline]
    pub fn prefetch(&self, eighth: usize) {
        let share = |eighth: usize| self.panels.len().min(128) * eighth / LANES;
        for &(run, panel, _) in &self.panels[share(eighth)..share(eighth + 1)] {
            memory::prefetch(run.rows.panels(panel..panel + 1));
        }
    }

    /// After [`evaluate`]: the rows below `low` and those at most at `high`, if these are the labels
    /// that were searched for.
    #[inline]
    pub fn get(&self, lane: usize, low: f64, high: f64) -> Option<(usize, usize)> {
        (self.labels[lane] == Some((low, high))).then_some(self.counts[lane])
    }
}

vectorized! {
    /// Searches all runs for a whole block.
    pub fn search_block<'a>[simd](ranks: &mut Ranks<'a>, fit: &'a Fit, tests: &QueryBlock, labels: &[Option<(f64, f64)>; LANES]) {
        ranks.search(simd, fit.shortened_runs(), (fit, tests), 0, *labels);
    }
}

vectorized! {
    /// Searches some runs for one object, and forgets the others.
    pub fn search_one<'a>[simd](
        ranks: &mut Ranks<'a>,
        runs: &mut dyn Iterator<Item = &'a Run>,
        context: (&Fit, &QueryBlock),
        lane: usize,
        labels: (f64, f64),
    ) {
        ranks.search(simd, runs, context, lane, [Some(labels)]);
    }
}

vectorized! {
    /// Counts the rows of the panels in doubt.
    pub fn evaluate[simd](ranks: &mut Ranks<'_>, fit: &Fit, tests: &QueryBlock, shrunk: &mut [Line]) {
        let zero = splat(simd, 0.0);
        let mut sums = [(zero, zero); LANES];
        for &(run, panel, lane) in &ranks.panels {
            let (panel, test) = (run.rows.panels(panel..panel + 1), TestObject::new(fit, tests, lane));
            let ((low, high), (below, at_most)) = (ranks.labels[lane].unwrap_or_default(), &mut sums[lane]);
            let (mut values, counts) = (Line::default(), &panel[tests.rank + COUNT]);
            let mut is_settled = false;
            if let Some(staleness) = test.staleness(run.reach) {
                values = test.with_stored_w().line(simd, panel, shrunk);
                is_settled = !has_within(simd, &values, counts, test.widen((low, high), staleness));
            }
            if !is_settled {
                values = test.line(simd, panel, shrunk);
            }
            for part in 0..parts(simd) {
                let (value, count) = (values.load(simd, part), counts.load(simd, part));
                *below = *below + value.if_less(splat(simd, low), count, zero);
                *at_most = *at_most + splat(simd, high).if_less(value, zero, count);
            }
        }
        for ((counts, (below, at_most)), labels) in ranks.counts.iter_mut().zip(&sums).zip(&ranks.labels) {
            if labels.is_some() {
                counts.0 += below.sum() as u32 as usize;
                counts.1 += at_most.sum() as u32 as usize;
            }
        }
    }
}
