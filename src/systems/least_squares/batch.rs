//! The vector kernels of a query: eight test objects at once, or eight training rows at once.

use pulp::Simd;

use super::fit::Fit;
use super::training::{COUNT, E, EXTRA, W};
use super::{Probe, Residual};
use crate::numeric::panels::{Panels, cross_products, dot, row_products, transform};
use crate::numeric::rows::Rows;
use crate::numeric::simd::{LANES, Line, Vector, parts, splat, vectorized};

/// Up to eight test objects, whitened.
#[derive(Default)]
pub struct Tests {
    /// The design's rows, scratch space, z, and v = M⁻¹z.
    lines: Vec<Line>,
    rank: usize,
    noise_scales: Line,
    offsets: Line,
    g: Line,
    strays: Line,
    /// ‖v‖
    pub lengths: Line,
    direction: Vec<f64>,
}

impl Tests {
    #[inline]
    pub fn load(&mut self, fit: &Fit, objects: Rows<'_>) {
        self.rank = fit.basis.rank;
        self.lines
            .resize(2 * fit.basis.width() + 2 * self.rank, Line::default());
        load_tests(self, fit, objects);
    }

    /// None for an object of leverage 1, which has no score.
    #[inline]
    pub fn probe(&self, fit: &Fit, lane: usize) -> Option<Probe> {
        let (g, noise_scale) = (self.g.0[lane], self.noise_scales.0[lane]);
        let prediction = fit.basis.design.label_centre() + noise_scale * self.offsets.0[lane];
        let is_in_span = self.strays.0[lane] <= 1.0 + g;
        // As for a training row, w = 1 / (1 + g) within rounding of 0 counts as 0.
        let has_score = (1.0 + g) * (32.0 * f64::EPSILON).powi(2) < 1.0;
        (is_in_span && has_score && prediction.is_finite()).then_some(Probe {
            residual: fit.basis.design.settings.residual,
            prediction,
            noise_scale,
            g,
            rounding: fit.rounding,
        })
    }

    pub fn whitened(&self, lane: usize) -> impl Iterator<Item = f64> {
        let z = &self.lines[self.lines.len() - 2 * self.rank..][..self.rank];
        z.iter().map(move |line| line.0[lane])
    }

    /// The v of all the objects: gᵢ = zᵢ · v.
    pub fn directions(&self) -> &[Line] {
        &self.lines[self.lines.len() - self.rank..]
    }

    #[inline]
    pub fn direction(&mut self, lane: usize) -> &[f64] {
        let v = &self.lines[self.lines.len() - self.rank..];
        self.direction.clear();
        self.direction.extend(v.iter().map(|line| line.0[lane]));
        &self.direction
    }
}

vectorized! {
    fn load_tests[simd](tests: &mut Tests, fit: &Fit, objects: Rows<'_>) {
        let basis = &*fit.basis;
        let (design, rest) = tests.lines.split_at_mut(basis.width());
        let (scratch, rest) = rest.split_at_mut(basis.width());
        let (z, v) = rest.split_at_mut(basis.rank);
        let mut rows = [&[][..]; LANES];
        for (lane, object) in objects.iter().enumerate() {
            (rows[lane], tests.noise_scales.0[lane]) = (object, basis.design.noise_scale(object));
        }
        basis.load(simd, &rows[..objects.len()], design);
        basis.whiten(simd, design, z);
        tests.strays = basis.strays(simd, design, z, scratch);
        if let Some(change) = &fit.change {
            transform(simd, z, &change.shrinkage, false, scratch);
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
            tests.offsets.store(part, offset);
            tests.g.store(part, row_products(simd, z, v, part));
            tests.lengths.store(part, row_products(simd, v, v, part).sqrt());
        }
    }
}

vectorized! {
    /// gᵢ for every row.
    pub fn cross_leverages[simd](rows: &Panels, v: &[f64]) -> Vec<Line> {
        let mut out = vec![Line::default(); rows.all().len()];
        for (panel, out) in rows.lines().chunks_exact(rows.width()).zip(&mut out) {
            for part in 0..parts(simd) {
                out.store(part, dot(simd, panel, part, v));
            }
        }
        out
    }
}

vectorized! {
    /// Appends gᵢ of every row for each of eight test objects, reading the rows once.
    pub fn block_cross_leverages[simd](rows: &Panels, directions: &[Line], out: &mut [Vec<Line>; LANES]) {
        let mut products = [Line::default(); LANES];
        for panel in rows.lines().chunks_exact(rows.width()) {
            cross_products(simd, panel, directions, &mut products);
            for (out, line) in out.iter_mut().zip(products) {
                out.push(line);
            }
        }
    }
}

/// One test object, as the kernels over training rows need it.
#[derive(Clone, Copy)]
pub struct Test<'a> {
    pub residual: Residual,
    pub v: &'a [f64],
    pub g: f64,
    pub prediction: f64,
    pub noise_scale: f64,
    /// I − M⁻¹ and Δθ, if the rows' stored e and w are out of date.
    pub change: Option<(&'a Panels, &'a [f64])>,
}

impl Test<'_> {
    /// Must precede `terms` on each panel.
    #[inline(always)]
    fn prepare<S: Simd>(&self, simd: S, panel: &[Line], shrunk: &mut [Line]) {
        if let Some((shrinkage, _)) = self.change {
            transform(simd, panel, shrinkage, false, shrunk);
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
        if let Some((_, theta)) = self.change {
            e = e - dot(simd, panel, part, theta);
            w = w + row_products(simd, &panel[..rank], shrunk, part);
        }
        [
            e,
            w,
            cross,
            self.residual.stretch(w, cross, splat(simd, 1.0 + self.g)),
        ]
    }

    #[inline(always)]
    fn breakpoints<S: Simd>(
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
        crosses: Option<&[Line]>,
        shrunk: &mut [Line],
        values: &mut Vec<Line>,
        counts: Option<&mut Vec<Line>>,
    ) {
        let (test, width) = (*test, test.v.len() + EXTRA);
        let (mut counts, mut rows, mut index) = (counts, rows, 0);
        while let Some(panel) = rows.split_off(..width) {
            test.prepare(simd, panel, shrunk);
            let mut line = Line::default();
            for part in 0..parts(simd) {
                let cross = match crosses {
                    Some(crosses) => crosses[index].load(simd, part),
                    None => dot(simd, panel, part, test.v),
                };
                line.store(part, test.breakpoints(panel, shrunk, part, cross));
            }
            values.push(line);
            if let Some(counts) = &mut counts {
                counts.push(panel[width - EXTRA + COUNT]);
            }
            index += 1;
        }
    }
}

vectorized! {
    /// Of rows whose D is safely positive: how many cross below `low`, and how many at most at `high`.
    pub fn count_below[simd](test: &Test<'_>, rows: &[Line], shrunk: &mut [Line], low: f64, high: f64) -> (usize, usize) {
        let (zero, width) = (splat(simd, 0.0), test.v.len() + EXTRA);
        let (mut below, mut at_most, mut rows) = (zero, zero, rows);
        while let Some(panel) = rows.split_off(..width) {
            test.prepare(simd, panel, shrunk);
            for part in 0..parts(simd) {
                let value = test.breakpoints(panel, shrunk, part, dot(simd, panel, part, test.v));
                let count = panel[width - EXTRA + COUNT].load(simd, part);
                below = below + value.if_less(splat(simd, low), count, zero);
                at_most = at_most + splat(simd, high).if_less(value, zero, count);
            }
        }
        (below.sum() as u32 as usize, at_most.sum() as u32 as usize)
    }
}

vectorized! {
    /// Adds rows of any kind to the crossings, one by one.
    pub fn cross_carefully[simd](test: &Test<'_>, rows: &Panels, shrunk: &mut [Line], crossings: &mut super::Crossings) {
        for panel in rows.lines().chunks_exact(rows.width()) {
            test.prepare(simd, panel, shrunk);
            let mut lines = [Line::default(); 4];
            for part in 0..parts(simd) {
                let terms = test.terms(panel, shrunk, part, dot(simd, panel, part, test.v));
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
