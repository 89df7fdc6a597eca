//! The vector kernels of a query: eight test objects at once, or eight training rows at once.

use std::cell::Cell;

use pulp::Simd;

use super::fit::{Change, Fit};
use super::training::{COUNT, E, EXTRA, W};
use super::{Probe, Residual};
use crate::numeric::panels::{Panels, dot, dot_with, row_products, transform};
use crate::numeric::rows::Rows;
use crate::numeric::simd::{LANES, Line, Vector, parts, splat, vectorized};

/// Pulls are rounded up to four values per octave, so that objects can share shortlists.
const PULL_STEP: u64 = 1 << 50;
const LEAST_PULL: f64 = 1.0 / 65536.0;
pub const PULL_CLASSES: usize = 128;

/// Up to eight test objects, whitened.
#[derive(Default)]
pub struct QueryBlock {
    /// v = M⁻¹z, then z, the design's rows and scratch space.
    lines: Vec<Line>,
    pub rank: usize,
    pub noise_scales: Line,
    pub predictions: Line,
    pub g: Line,
    strays: Line,
    pub scales: Line,
    pub pulls: Line,
    /// How much the object magnifies the errors in the labels, and in the fit.
    growths: [Line; 2],
}

thread_local! {
    /// Allocating the lines anew would be a large part of a stream's step.
    static SPARE_LINES: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

impl Drop for QueryBlock {
    fn drop(&mut self) {
        if !self.lines.is_empty() {
            SPARE_LINES.set(std::mem::take(&mut self.lines));
        }
    }
}

impl QueryBlock {
    #[inline]
    pub fn load(&mut self, fit: &Fit, objects: Rows<'_>) {
        self.rank = fit.basis.rank;
        if self.lines.is_empty() {
            self.lines = SPARE_LINES.take();
        }
        self.lines
            .resize(2 * fit.basis.width() + 2 * self.rank, Line::default());
        load_tests(self, fit, objects);
    }

    /// False for an object of leverage 1: as for a training row, w within rounding of 0 is 0.
    #[inline]
    pub fn has_score(&self, lane: usize) -> bool {
        let inflation = 1.0 + self.g.0[lane];
        let is_in_span = self.strays.0[lane] <= inflation;
        is_in_span
            & (inflation * (32.0 * f64::EPSILON).powi(2) < 1.0)
            & self.predictions.0[lane].is_finite()
    }

    #[inline]
    pub fn probe(&self, fit: &Fit, lane: usize) -> Probe {
        Probe {
            residual: fit.basis.design.settings.residual,
            prediction: self.predictions.0[lane],
            noise_scale: self.noise_scales.0[lane],
            g: self.g.0[lane],
            rounding: fit.rounding,
        }
    }

    #[inline]
    pub fn growth(&self, lane: usize) -> (f64, f64) {
        (self.growths[0].0[lane], self.growths[1].0[lane])
    }

    #[inline]
    pub fn pull_class(&self, lane: usize) -> usize {
        let steps = self.pulls.0[lane].to_bits() / PULL_STEP - LEAST_PULL.to_bits() / PULL_STEP;
        steps.min(PULL_CLASSES as u64 - 1) as usize
    }

    /// The z of all the objects.
    pub fn whitened(&self) -> &[Line] {
        &self.lines[self.rank..2 * self.rank]
    }

    /// The v of all the objects: gᵢ = zᵢ · v.
    #[inline(always)]
    pub fn directions(&self) -> &[Line] {
        &self.lines[..self.rank]
    }
}

vectorized! {
    fn load_tests[simd](tests: &mut QueryBlock, fit: &Fit, objects: Rows<'_>) {
        let basis = &*fit.basis;
        let (v, rest) = tests.lines.split_at_mut(basis.rank);
        let (z, rest) = rest.split_at_mut(basis.rank);
        let (design, scratch) = rest.split_at_mut(basis.width());
        let mut rows = [&[][..]; LANES];
        rows.iter_mut().zip(objects.iter()).for_each(|(row, object)| *row = object);
        let noise_scales = basis.gather(&rows[..objects.len()], design);
        basis.place(simd, &noise_scales, design);
        for part in 0..parts(simd) {
            tests.noise_scales.store(part, noise_scales.load(simd, part).min(splat(simd, f64::MAX)));
        }
        basis.whiten(simd, design, z);
        tests.strays = basis.strays(simd, design, z, scratch);
        if let Some(change) = &fit.change {
            change.shrink(simd, z, scratch);
        }
        for part in 0..parts(simd) {
            let mut offset = dot(simd, z, part, &basis.theta);
            for ((v, z), shrunk) in v.iter_mut().zip(&*z).zip(&*scratch) {
                let shrunk = if fit.change.is_some() { shrunk.load(simd, part) } else { splat(simd, 0.0) };
                v.store(part, z.load(simd, part) - shrunk);
            }
            if let Some(change) = &fit.change {
                offset = offset + dot(simd, z, part, &change.theta);
            }
            let centre = splat(simd, basis.design.label_centre());
            tests.predictions.store(part, centre + tests.noise_scales.load(simd, part) * offset);
            tests.g.store(part, row_products(simd, z, v, part));
            tests.pulls.store(part, row_products(simd, v, v, part).sqrt());
        }
        // An error in θ reaches a prediction in proportion to ‖z‖, whose typical square is p/n.
        let typical_leverage = basis.rank.max(1) as f64 / fit.rows as f64;
        let greatest_pull = f64::from_bits(LEAST_PULL.to_bits() + (PULL_CLASSES as u64 - 1) * PULL_STEP);
        for lane in 0..LANES {
            let g = tests.g.0[lane];
            let (scale, pull) = basis.design.settings.residual.scale_and_pull(g, tests.pulls.0[lane]);
            let pull = f64::from_bits((pull.max(LEAST_PULL).to_bits() / PULL_STEP + 1) * PULL_STEP);
            tests.pulls.0[lane] = if pull < greatest_pull { pull } else { f64::INFINITY };
            tests.scales.0[lane] = scale;
            tests.growths[0].0[lane] = (1.0 + g).sqrt();
            tests.growths[1].0[lane] = scale.max((1.0 + g / typical_leverage).sqrt());
        }
    }
}

/// One test object, as the kernels over training rows need it.
#[derive(Clone, Copy)]
pub struct Test<'a> {
    pub residual: Residual,
    v: &'a [Line],
    lane: usize,
    pub g: f64,
    pub prediction: f64,
    pub noise_scale: f64,
    /// Present if the rows' stored e and w are out of date.
    pub change: Option<&'a Change>,
}

impl<'a> Test<'a> {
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
        }
    }

    /// For rows whose e and w are kept up to date.
    pub fn for_loose_rows(self) -> Self {
        Self {
            change: None,
            ..self
        }
    }

    /// gᵢ
    #[inline(always)]
    pub fn cross<S: Simd>(&self, simd: S, panel: &[Line], part: usize) -> Vector<S> {
        dot_with(simd, panel, part, self.v, |line| line.0[self.lane % LANES])
    }

    /// Must precede `terms` on each panel.
    #[inline(always)]
    pub fn prepare<S: Simd>(&self, simd: S, panel: &[Line], shrunk: &mut [Line]) {
        if let Some(change) = self.change {
            let matrix = change.root.as_ref().unwrap_or(&change.shrinkage);
            transform(simd, panel, matrix, false, shrunk);
        }
    }

    /// The current e and w, gᵢ, and the stretch.
    #[inline(always)]
    fn terms<S: Simd>(
        &self,
        panel: &[Line],
        shrunk: &[Line],
        part: usize,
        cross: Vector<S>,
    ) -> [Vector<S>; 4] {
        let (simd, rank) = (cross.0, self.v.len());
        let (mut e, mut w) = (
            panel[rank + E].load(simd, part),
            panel[rank + W].load(simd, part),
        );
        if let Some(change) = self.change {
            e = e - dot(simd, panel, part, &change.theta);
            let left = change
                .root
                .as_ref()
                .map_or(&panel[..rank], |root| &shrunk[..root.len()]);
            w = w + row_products(simd, left, shrunk, part);
        }
        [
            e,
            w,
            cross,
            self.residual.stretch(w, cross, splat(simd, 1.0 + self.g)),
        ]
    }

    #[inline(always)]
    pub fn breakpoints<S: Simd>(
        &self,
        panel: &[Line],
        shrunk: &[Line],
        part: usize,
        cross: Vector<S>,
    ) -> Vector<S> {
        let [e, _, _, stretch] = self.terms(panel, shrunk, part, cross);
        splat(cross.0, self.prediction) + splat(cross.0, self.noise_scale) * (e * stretch)
    }
}

vectorized! {
    /// Appends the breakpoints and, if asked, the counts of rows whose D is safely positive.
    pub fn append_breakpoints[simd](
        test: &Test<'_>,
        rows: &[Line],
        shrunk: &mut [Line],
        values: &mut Vec<Line>,
        counts: Option<&mut Vec<Line>>,
    ) {
        let (test, width) = (*test, test.v.len() + EXTRA);
        let (mut counts, mut rows) = (counts, rows);
        while let Some(panel) = rows.split_off(..width) {
            test.prepare(simd, panel, shrunk);
            values.push(Line::default());
            let line = values.last_mut().expect("one was just added");
            for part in 0..parts(simd) {
                let cross = test.cross(simd, panel, part);
                line.store(part, test.breakpoints(panel, shrunk, part, cross));
            }
            if let Some(counts) = &mut counts {
                counts.push(panel[width - EXTRA + COUNT]);
            }
        }
    }
}

vectorized! {
    /// Adds rows of any kind to the crossings, one by one.
    pub fn cross_carefully[simd](test: &Test<'_>, rows: &Panels, shrunk: &mut [Line], crossings: &mut super::Crossings) {
        for panel in rows.lines().chunks_exact(rows.width()) {
            test.prepare(simd, panel, shrunk);
            let mut lines = [Line::default(); 4];
            for part in 0..parts(simd) {
                let terms = test.terms(panel, shrunk, part, test.cross(simd, panel, part));
                for (line, term) in lines.iter_mut().zip(terms) {
                    line.store(part, term);
                }
            }
            for (lane, count) in panel[test.v.len() + COUNT].0.into_iter().enumerate() {
                let [e, w, cross, stretch] = &lines;
                for _ in 0..count as u32 {
                    crossings.push(e.0[lane], w.0[lane], cross.0[lane], stretch.0[lane]);
                }
            }
        }
    }
}
