//! Point predictions and coefficients.

use super::fit::Fit;
use super::row_span::RowSpan;
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::numeric::simd::{Vector, splat, vectorized};
use crate::numeric::{dot, qr};
use crate::runtime::parallel;

/// The prediction is `offset + Σ (x · scale − centre) · slope`, which does not cancel.
pub struct Regression {
    offset: f64,
    scales: Vec<f64>,
    centres: Vec<f64>,
    slopes: Vec<f64>,
}

impl Regression {
    fn constant(offset: f64, width: usize) -> Self {
        Self {
            offset,
            scales: vec![0.0; width],
            centres: vec![0.0; width],
            slopes: vec![0.0; width],
        }
    }

    pub fn new(fit: &Fit) -> Self {
        let (basis, settings) = (&fit.basis, fit.basis.design.settings);
        let width =
            basis.width() + usize::from(settings.weighted) - usize::from(settings.intercept);
        let mut theta = basis.theta.clone();
        let moved = fit.change.iter().flat_map(|change| &change.theta);
        theta
            .iter_mut()
            .zip(moved)
            .for_each(|(theta, moved)| *theta += moved);
        let mut regression = Self::constant(basis.design.label_centre(), width);
        for (column, slope) in basis.design.columns.iter().zip(basis.coefficients(&theta)) {
            if column.scale == 0.0 {
                regression.offset += slope;
            } else {
                regression.scales[column.source] = column.scale;
                regression.centres[column.source] = column.centre;
                regression.slopes[column.source] = slope;
            }
        }
        match &fit.span {
            Some(span) => regression.expanded(span),
            None => regression,
        }
    }

    /// This regression on reduced objects, as one on the objects themselves.
    fn expanded(&self, span: &RowSpan) -> Self {
        let axes = span.kept.len()..span.width() - 1;
        let offset = self.offset - dot(&self.centres[axes.clone()], &self.slopes[axes.clone()]);
        let mut whole = Self::constant(offset, span.kept.len() + span.turned.len());
        let mut set =
            |at: usize, terms| (whole.scales[at], whole.centres[at], whole.slopes[at]) = terms;
        for (at, &column) in span.kept.iter().enumerate() {
            set(column, (self.scales[at], self.centres[at], self.slopes[at]));
        }
        let slopes = qr::times(span.axes.as_ref(), &self.coefficients().1[axes]);
        for (&(column, centre), slope) in span.turned.iter().zip(slopes) {
            set(column, (1.0, centre, slope));
        }
        whole
    }

    /// The intercept, and the coefficient of each column.
    pub fn coefficients(&self) -> (f64, Vec<f64>) {
        let slopes = self
            .slopes
            .iter()
            .zip(&self.scales)
            .map(|(slope, scale)| slope * scale);
        (
            self.offset - dot(&self.centres, &self.slopes),
            slopes.collect(),
        )
    }

    /// Fails for an object that is not finite, as well as for one that overflows.
    pub fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        let task = (1 << 16) / objects.width() + 1;
        parallel::for_each(
            out.chunks_mut(task).enumerate(),
            || (),
            |(), (index, out)| {
                regress(
                    self,
                    objects.slice(index * task..index * task + out.len()),
                    out,
                );
                match out.iter().position(|value| !value.is_finite()) {
                    Some(at) => Err(Error::Row {
                        row: index * task + at,
                        reason: "of X is so far out that its prediction overflows float64; rescale it",
                    }),
                    None => Ok(()),
                }
            },
        )
    }
}

vectorized! {
    fn regress[simd](regression: &Regression, objects: Rows<'_>, out: &mut [f64]) {
        let (scales, last_scales) = S::as_simd_f64s(&regression.scales);
        let (centres, last_centres) = S::as_simd_f64s(&regression.centres);
        let (slopes, last_slopes) = S::as_simd_f64s(&regression.slopes);
        let last_scales = Vector(simd, simd.partial_load_f64s(last_scales));
        let last_centres = Vector(simd, simd.partial_load_f64s(last_centres));
        let last_slopes = Vector(simd, simd.partial_load_f64s(last_slopes));
        for (object, out) in objects.iter().zip(out) {
            let (values, last) = S::as_simd_f64s(object);
            let mut sum = splat(simd, 0.0);
            for (((&value, &scale), &centre), &slope) in values.iter().zip(scales).zip(centres).zip(slopes) {
                let placed = Vector(simd, value) * Vector(simd, scale) - Vector(simd, centre);
                sum = placed.mul_add(Vector(simd, slope), sum);
            }
            let placed = Vector(simd, simd.partial_load_f64s(last)) * last_scales - last_centres;
            *out = regression.offset + placed.mul_add(last_slopes, sum).sum();
        }
    }
}
