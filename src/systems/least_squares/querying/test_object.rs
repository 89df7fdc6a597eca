//! The breakpoints of one test object, for eight training rows at a time.

use pulp::Simd;

use crate::numeric::panels::{Panels, dot, dot_with, row_products, transform};
use crate::numeric::simd::{LANES, Line, Vector, parts, splat, vectorized};
use crate::systems::least_squares::Crossings;
use crate::systems::least_squares::Residual;
use crate::systems::least_squares::fitting::fit::{Change, Fit};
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
    pub change: Option<&'a Change>,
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
        }
    }

    /// For rows whose e and w are kept up to date.
    pub fn for_loose_rows(self) -> Self {
        Self {
            change: None,
            ..self
        }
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
        test: &TestObject<'_>,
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
    pub fn cross_carefully[simd](test: &TestObject<'_>, rows: &Panels, shrunk: &mut [Line], crossings: &mut Crossings) {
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
