//! Up to eight objects as a fit sees them: their predictions, leverages and whitened rows.

use std::cell::Cell;

use super::fit::Fit;
use crate::numeric::panels::{dot, row_products};
use crate::numeric::rows::Rows;
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};
use crate::systems::least_squares::Probe;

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
    /// How much the object magnifies the error in the fit.
    pub magnifications: Line,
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

    /// False for an object of leverage 1, which it has by the same rule as a training row.
    #[inline]
    pub fn has_score(&self, fit: &Fit, lane: usize) -> bool {
        let is_in_span = self.strays.0[lane] <= 1.0;
        is_in_span
            & fit.rounding.has_score(1.0 / (1.0 + self.g.0[lane]))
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
    pub fn pull_class(&self, lane: usize) -> usize {
        let steps = self.pulls.0[lane].to_bits() / PULL_STEP - LEAST_PULL.to_bits() / PULL_STEP;
        steps.min(PULL_CLASSES as u64 - 1) as usize
    }

    /// The z of all the objects.
    pub fn whitened(&self) -> &[Line] {
        &self.lines[self.rank..2 * self.rank]
    }

    /// The objects as rows of the design.
    pub fn design_rows(&self) -> &[Line] {
        let rest = &self.lines[2 * self.rank..];
        &rest[..rest.len() / 2]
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
        basis.whiten(simd, design, objects.len(), z);
        tests.strays = basis.strays(simd, design, objects.len(), z, scratch);
        let (mut moved, fitted) = (Line::default(), dot(simd, z, &basis.theta));
        if let Some(change) = &fit.change {
            change.shrink(simd, z, objects.len(), scratch);
            moved = dot(simd, z, &change.theta);
        }
        for part in 0..parts(simd) {
            let offset = fitted.load(simd, part) + moved.load(simd, part);
            for ((v, z), shrunk) in v.iter_mut().zip(&*z).zip(&*scratch) {
                let shrunk = if fit.change.is_some() { shrunk.load(simd, part) } else { splat(simd, 0.0) };
                v.store(part, z.load(simd, part) - shrunk);
            }
            let centre = splat(simd, basis.design.label_centre());
            tests.predictions.store(part, centre + tests.noise_scales.load(simd, part) * offset);
            tests.g.store(part, row_products(simd, z, v, part));
            tests.pulls.store(part, row_products(simd, v, v, part).sqrt());
        }
        // An error in θ reaches a prediction in proportion to ‖z‖, whose typical square is p/n.
        let typical_leverage = fit.typical_leverage();
        let greatest_pull = f64::from_bits(LEAST_PULL.to_bits() + (PULL_CLASSES as u64 - 1) * PULL_STEP);
        for lane in 0..LANES {
            let g = tests.g.0[lane];
            let (scale, pull) = basis.design.settings.residual.scale_and_pull(g, tests.pulls.0[lane]);
            let pull = f64::from_bits((pull.max(LEAST_PULL).to_bits() / PULL_STEP + 1) * PULL_STEP);
            tests.pulls.0[lane] = if pull < greatest_pull { pull } else { f64::INFINITY };
            tests.scales.0[lane] = scale;
            tests.magnifications.0[lane] = scale.max((1.0 + g / typical_leverage).sqrt());
        }
    }
}
