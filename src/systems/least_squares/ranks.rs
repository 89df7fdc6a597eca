//! Ranks of labels among the runs' breakpoints, for eight test objects at a time.
//!
//! Each label needs a few panels from anywhere in the training set, so the work is staged: search
//! for all eight at once, let the panels arrive from memory, and then evaluate them in one loop.

use std::ops::Range;

use super::batch::{Test, Tests};
use super::fit::Fit;
use super::run::Run;
use super::training::COUNT;
use crate::numeric::memory;
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};

#[derive(Default)]
pub struct Ranks<'a> {
    /// For each object, the labels that count as its own, or NaN if it has none.
    lows: Line,
    highs: Line,
    /// Rows that are surely below.
    passed: [usize; LANES],
    /// Panels in doubt: the run, the panel's number, and the lane of the object.
    panels: Vec<(&'a Run, usize, usize)>,
    /// Of those: the rows below the low label, and the rows at most at the high one.
    counts: [[Line; 2]; LANES],
}

impl<'a> Ranks<'a> {
    pub fn clear(&mut self) {
        self.lows = Line([f64::NAN; LANES]);
    }

    /// Finds the panels in doubt for the objects from `first_lane` on, given each one's low and
    /// high label. The runs must be bounded for all whose labels are not NaN.
    #[inline(always)]
    pub fn search<const N: usize>(
        &mut self,
        runs: impl Iterator<Item = &'a Run>,
        fit: &Fit,
        tests: &Tests,
        first_lane: usize,
        labels: [(f64, f64); N],
    ) {
        let residual = fit.basis.design.settings.residual;
        self.panels.clear();
        self.passed = [0; LANES];
        let mut offsets = [(0.0, 0.0); N];
        for (at, (low, high)) in labels.into_iter().enumerate() {
            let lane = first_lane + at;
            (self.lows.0[lane], self.highs.0[lane]) = (low, high);
            // The extra width covers the rounding of these very sums.
            let (centre, margin) = (tests.predictions.0[lane], (high - low).max(0.0));
            let unit = tests.scales.0[lane] * tests.noise_scales.0[lane];
            offsets[at] = (
                (low - centre - margin) / unit,
                (high - centre + margin) / unit,
            );
        }
        for run in runs {
            let (mut least, mut most) = ([0.0; N], [0.0; N]);
            for at in 0..N {
                let doubt = run.doubt(residual, tests.pulls.0[first_lane + at], fit.drift());
                (least[at], most[at]) = (
                    doubt.keys_near(offsets[at].0).0,
                    doubt.keys_near(offsets[at].1).1,
                );
            }
            // The doubt has a margin, so a key equal to `most` needs no looking at.
            let (firsts, lasts) = (run.fences.count_below(least), run.fences.count_below(most));
            for at in (0..N).filter(|&at| !labels[at].0.is_nan()) {
                let lane = first_lane + at;
                self.passed[lane] += run.count_before(firsts[at] * LANES);
                self.add_panels(run, firsts[at]..lasts[at] + 1, lane);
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

    /// Starts to fetch one eighth of the panels.
    #[inline]
    pub fn prefetch(&self, eighth: usize) {
        let share = |eighth: usize| self.panels.len().min(128) * eighth / LANES;
        for &(run, panel, _) in &self.panels[share(eighth)..share(eighth + 1)] {
            memory::prefetch(run.rows.panels(panel..panel + 1));
        }
    }

    pub fn evaluate(&mut self, fit: &Fit, tests: &Tests, shrunk: &mut [Line]) {
        evaluate(self, fit, tests, shrunk);
    }

    /// How many rows of the runs are below the low label, and how many at most at the high one.
    #[inline]
    pub fn counted(&self, lane: usize) -> (usize, usize) {
        let count = |at: usize| self.passed[lane] + self.counts[lane][at].0[0] as u32 as usize;
        (count(0), count(1))
    }

    /// The counts, if they are for these labels.
    #[inline]
    pub fn get(&self, lane: usize, low: f64, high: f64) -> Option<(usize, usize)> {
        ((self.lows.0[lane], self.highs.0[lane]) == (low, high)).then(|| self.counted(lane))
    }
}

vectorized! {
    /// [`Ranks::search`] for a whole block, among all runs.
    pub fn search_block<'a>[_simd](ranks: &mut Ranks<'a>, fit: &'a Fit, tests: &Tests, labels: &[(f64, f64); LANES]) {
        ranks.search(fit.runs().map(|run| fit.shortened(run)), fit, tests, 0, *labels);
    }
}

vectorized! {
    fn evaluate[simd](ranks: &mut Ranks<'_>, fit: &Fit, tests: &Tests, shrunk: &mut [Line]) {
        let zero = splat(simd, 0.0);
        ranks.counts = Default::default();
        for &(run, panel, lane) in &ranks.panels {
            let panel = run.rows.panels(panel..panel + 1);
            let test = Test::new(fit, tests, lane);
            let [below, at_most] = &mut ranks.counts[lane];
            test.prepare(simd, panel, shrunk);
            for part in 0..parts(simd) {
                let value = test.breakpoints(panel, shrunk, part, test.cross(simd, panel, part));
                let count = panel[tests.rank + COUNT].load(simd, part);
                let (low, high) = (splat(simd, ranks.lows.0[lane]), splat(simd, ranks.highs.0[lane]));
                below.store(0, below.load(simd, 0) + value.if_less(low, count, zero));
                at_most.store(0, at_most.load(simd, 0) + high.if_less(value, zero, count));
            }
        }
        for line in ranks.counts.as_flattened_mut() {
            line.0[0] = line.load(simd, 0).sum();
        }
    }
}
