//! The breakpoints of one test object, for eight training rows at a time.

use pulp::Simd;

use crate::numeric::panels::{Panels, dot_with};
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};
use crate::systems::least_squares::Crossings;
use crate::systems::least_squares::Residual;
use crate::systems::least_squares::fitting::change::Change;
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::query_block::QueryBlock;
use crate::systems::least_squares::fitting::whitened_rows::{COUNT, E, EXTRA, W};

/// One test object, as the kernels over training rows need it.
#[derive(Clone, Copy)]
pub struct TestObject<'a> {
    pub residual: Residual,
    v: &'a [Line],
    lane: usize,
    pub g: f64,
    pub prediction: f64,
    pub noise_scale: f64,
    /// Present if the rows' stored e and w are out of date.
    change: Option<&'a Change>,
    /// Whether w is brought up to date too, which costs O(p²) a row where e costs O(p).
    updates_w: bool,
}

impl<'a> TestObject<'a> {
    #[inline(always)]
    pub fn new(fit: &'a Fit, tests: &'a QueryBlock, lane: usize) -> Self {
        let lane = lane % LANES;
        Self {
            residual: fit.basis.design.settings.residual,
            v: tests.directions(),
            lane,
            g: tests.g.0[lane],
            prediction: tests.predictions.0[lane],
            noise_scale: tests.noise_scales.0[lane],
            change: fit.change.as_ref(),
            updates_w: true,
        }
    }

    /// For rows whose e and w are kept up to date.
    pub fn for_loose_rows(self) -> Self {
        Self {
            change: None,
            ..self
        }
    }

    #[inline(always)]
    pub fn with_stored_w(self) -> Self {
        Self {
            updates_w: false,
            ..self
        }
    }

    /// If the stored w is out of date: by what share of its offset that can move the breakpoint of
    /// a bounded row. w has grown by at most ‖I − M⁻¹‖ times the leverage.
    #[inline(always)]
    pub fn staleness(&self, reach: f64) -> Option<f64> {
        let leverage = self.change?.leverage;
        Some(self.residual.sensitivity() * reach * reach * leverage / (1.0 + leverage))
    }

    /// A breakpoint that the stored w puts outside the wider range is on that side of this one, and
    /// of wherever the current w can move its ends.
    #[inline(always)]
    pub fn widen(&self, (low, high): (f64, f64), staleness: f64) -> (f64, f64) {
        let margin = |label: f64| {
            let rounding = 1e-14 * (label.abs() + self.prediction.abs());
            ((label - self.prediction).abs() * staleness + rounding).min(f64::MAX)
        };
        (low - margin(low), high + margin(high))
    }

    /// With breakpoints that are measured from the prediction, and multiplied by `factor`.
    pub fn in_offsets(self, factor: f64) -> Self {
        Self {
            prediction: 0.0,
            noise_scale: factor,
            ..self
        }
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.v.len()
    }

    #[inline(always)]
    pub fn v(&self) -> impl Iterator<Item = f64> {
        self.v.iter().map(|line| line.0[self.lane % LANES])
    }

    /// The current e and w of a panel's rows, their gᵢ, and their stretch.
    #[inline(always)]
    fn terms<S: Simd>(&self, simd: S, panel: &[Line], shrunk: &mut [Line]) -> [Line; 4] {
        let extra = panel.len() - EXTRA;
        let (mut e, mut w, mut stretches) = (panel[extra + E], panel[extra + W], Line::default());
        if let Some(change) = self.change {
            e = change.current_e(simd, panel);
            if self.updates_w {
                w = change.current_w(simd, panel, shrunk);
            }
        }
        let crosses = dot_with(simd, panel, self.v, |line| line.0[self.lane % LANES]);
        for part in 0..parts(simd) {
            let (w, cross) = (w.load(simd, part), crosses.load(simd, part));
            stretches.store(
                part,
                self.residual.stretch(w, cross, splat(simd, 1.0 + self.g)),
            );
        }
        [e, w, crosses, stretches]
    }

    /// The breakpoints of a panel's rows.
    #[inline(always)]
    pub fn line<S: Simd>(&self, simd: S, panel: &[Line], shrunk: &mut [Line]) -> Line {
        let [e, _, _, stretches] = self.terms(simd, panel, shrunk);
        let (prediction, noise_scale) =
            (splat(simd, self.prediction), splat(simd, self.noise_scale));
        let mut line = Line::default();
        for part in 0..parts(simd) {
            let offset = e.load(simd, part) * stretches.load(simd, part);
            line.store(part, prediction + noise_scale * offset);
        }
        line
    }
}

vectorized! {
    /// Appends the breakpoints and, if asked, the counts of rows whose D is safely positive.
    pub fn append_breakpoints[simd](
        test: &TestObject<'_>,
        rows: &[Line],
        shrunk: &mut [Line],
        values: &mut Vec<Line>,
        counts: Option<&mut Vec<Line>>,
    ) {
        let (test, width) = (*test, test.v.len() + EXTRA);
        let (mut counts, mut rows) = (counts, rows);
        while let Some(panel) = rows.split_off(..width) {
            values.push(test.line(simd, panel, shrunk));
            if let Some(counts) = &mut counts {
                counts.push(panel[width - EXTRA + COUNT]);
            }
        }
    }
}

vectorized! {
    /// Adds rows of any kind to the crossings, one by one.
    pub fn cross_carefully[simd](test: &TestObject<'_>, rows: &Panels, shrunk: &mut [Line], crossings: &mut Crossings) {
        for panel in rows.lines().chunks_exact(rows.width()) {
            let [e, w, cross, stretch] = test.terms(simd, panel, shrunk);
            for (lane, count) in panel[rows.width() - EXTRA + COUNT].0.into_iter().enumerate() {
                for _ in 0..count as u32 {
                    crossings.push(e.0[lane], w.0[lane], cross.0[lane], stretch.0[lane]);
                }
            }
        }
    }
}
