//! The exact path: kernel ridge regression on all rows, kept up to date in O(n²) a row.
//!
//! Let G = L⁻ᵀL⁻¹ be the inverse of K + diag(noise). Each new row of L gives one new row of L⁻¹, and
//! G grows by that row's outer product. So the diagonal of G, Gy and G1 only gain terms, and nothing
//! is ever downdated. The shared formulas see each row divided by its noise's standard deviation.

use std::borrow::Cow;

use faer::{Col, Mat, MatMut};

use super::setup::{Setup, points};
use crate::distribution::Visit;
use crate::error::{Error, Result};
use crate::models::kernel::TOO_LARGE;
use crate::models::kernel::cholesky::{Cholesky, PANEL};
use crate::models::kernel::function::columns;
use crate::numeric::rows::Rows;
use crate::numeric::simd::vectorized;
use crate::numeric::{dot, largest_magnitude, sum};
use crate::runtime::state::{State, damaged};
use crate::systems::least_squares::{Crossings, Probe, Rounding};
use crate::systems::training_rows::TrainingRows;

/// Doubt about the gᵢ stops growing here, lest it send sound breakpoints to infinity.
const WORST_ROUNDING: f64 = 1e-9;
/// Training rows that the kernel is given at once.
const STRETCH: usize = 256;

#[derive(Clone, Default)]
pub struct Exact {
    factor: Cholesky,
    sums: Sums,
    /// The warped labels, less `offset`.
    labels: Vec<f64>,
    /// The first label if there is an intercept, so that a large common level costs no digits.
    offset: f64,
    /// The noise variance and K(x, x) of each row.
    noises: Vec<f64>,
    own_values: Vec<f64>,
    fit: Fit,
}

#[derive(Clone, Default)]
struct Sums {
    diagonal: Vec<f64>,
    /// Gy
    labels: Vec<f64>,
    /// G1
    ones: Vec<f64>,
    /// 1ᵀG1 and 1ᵀGy, kept apart because the entries of G1 and Gy cancel when added up.
    totals: [f64; 2],
}

/// The regression on the rows so far.
#[derive(Clone, Default)]
struct Fit {
    /// e and w of every row.
    residuals: Vec<f64>,
    slacks: Vec<f64>,
    deviations: Vec<f64>,
    coefficients: Vec<f64>,
    /// Less `offset`, like the labels.
    intercept: f64,
    /// 1 / 1ᵀG1 for a free intercept, and otherwise 0.
    intercept_variance: f64,
    /// How far relative errors in the kernel's values move a prediction, per unit of √K(x, x).
    sensitivity: f64,
    label_spread: f64,
}

impl Exact {
    /// Learns `objects`, which are the training set's last rows, with their warped labels.
    pub fn learn(
        &mut self,
        setup: &Setup,
        training_rows: &TrainingRows,
        objects: Rows<'_>,
        labels: &[f64],
    ) -> Result<()> {
        let first = self.factor.len();
        self.record(setup, objects, labels)?;
        while self.factor.len() < training_rows.len() {
            let start = self.factor.len();
            let end = training_rows.len().min((start / PANEL + 1) * PANEL);
            let added = objects.slice(start - first..end - first);
            let mut values = kernel_columns(setup, training_rows, end, added)?;
            self.factor
                .grow(values.as_mut(), &self.noises[start..end])?;
            self.factor.last_inverse_rows(values.as_mut())?;
            accumulate(&mut self.sums, &self.labels[..end], values.as_mut());
        }
        self.refit(setup)
    }

    fn record(&mut self, setup: &Setup, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        if setup.intercept && self.labels.is_empty() {
            self.offset = labels.first().copied().unwrap_or_default();
        }
        let own_values = setup.kernel.diagonal(points(objects))?;
        let noises = objects
            .iter()
            .zip(&own_values)
            .map(|(object, &own)| setup.noise(object, own));
        self.noises.extend(noises);
        self.own_values.extend(own_values);
        self.labels
            .extend(labels.iter().map(|label| label - self.offset));
        Ok(())
    }

    fn refit(&mut self, setup: &Setup) -> Result<()> {
        let (sums, rows) = (&self.sums, 0..self.labels.len());
        let is_free = setup.intercept && !rows.is_empty();
        let variance = if is_free { sums.totals[0].recip() } else { 0.0 };
        let intercept = sums.totals[1] * variance;
        let coefficient = |row: usize| sums.labels[row] - intercept * sums.ones[row];
        let precision =
            |row: usize| sums.diagonal[row] - sums.ones[row] * variance * sums.ones[row];
        let pull = |row: usize| coefficient(row) * self.own_values[row].abs().sqrt();
        let deviations: Vec<f64> = self.noises.iter().map(|noise| noise.sqrt()).collect();
        self.fit = Fit {
            residuals: rows
                .clone()
                .map(|row| coefficient(row) * deviations[row])
                .collect(),
            slacks: rows
                .clone()
                .map(|row| (precision(row) * self.noises[row]).max(0.0))
                .collect(),
            deviations,
            coefficients: rows.clone().map(coefficient).collect(),
            intercept,
            intercept_variance: variance,
            sensitivity: Col::from_fn(rows.len(), pull).norm_l2(),
            label_spread: largest_magnitude(&self.labels),
        };
        if self.fit.sensitivity.is_finite() && self.fit.intercept.is_finite() {
            return Ok(());
        }
        Err(Error::Invalid(
            "the fit is too large for float64; rescale y or raise alpha".into(),
        ))
    }

    pub fn predict(
        &self,
        setup: &Setup,
        training_rows: &TrainingRows,
        objects: Rows<'_>,
        out: &mut [f64],
    ) -> Result<()> {
        let mut values = kernel_columns(setup, training_rows, training_rows.len(), objects)?;
        for (column, out) in columns(values.as_mut()).zip(out) {
            *out = self.offset + (self.fit.intercept + dot(column, &self.fit.coefficients));
        }
        Ok(())
    }

    /// Calls `visit` with the position and the distribution of each object, in order.
    pub fn read(
        &self,
        setup: &Setup,
        training_rows: &TrainingRows,
        objects: Rows<'_>,
        crossings: &mut Crossings,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let (fit, ones) = (&self.fit, &self.sums.ones);
        // Errors add up like a random walk. The factor leaves a margin over measured ones.
        let error = f64::EPSILON * (24.0 + 2.0 * (training_rows.len() as f64).sqrt());
        let own_values = setup.kernel.diagonal(points(objects))?;
        let mut values = kernel_columns(setup, training_rows, training_rows.len(), objects)?;
        self.factor.solve(values.as_mut())?;
        let explained: Vec<f64> = columns(values.as_mut())
            .map(|column| dot(column, column))
            .collect();
        self.factor.solve_transposed(values.as_mut())?;
        for (at, influences) in columns(values.as_mut()).enumerate() {
            let noise = setup.noise(objects.row(at), own_values[at]);
            let shortfall = 1.0 - sum(influences.len(), |row| influences[row]);
            let makeup = shortfall * fit.intercept_variance;
            let variance = (own_values[at] - explained[at]).max(0.0) + shortfall * makeup;
            let (scale, leverage) = (noise.sqrt(), variance / noise);
            // Unlike the coefficients, these weights on the labels come from a stable solve.
            let prediction =
                self.offset + (dot(influences, &self.labels) + shortfall * fit.intercept);
            if ![prediction, leverage, noise, explained[at]]
                .iter()
                .all(|value| value.is_finite())
            {
                return Err(Error::Invalid(TOO_LARGE.into()));
            }
            let factor = scale.recip();
            for ((influence, one), deviation) in
                influences.iter_mut().zip(ones).zip(&fit.deviations)
            {
                *influence = (*influence + one * makeup) * deviation * factor;
            }
            let disturbance = fit.label_spread + fit.sensitivity * own_values[at].abs().sqrt();
            let rounding = Rounding {
                labels: 4.0 * f64::EPSILON * self.offset.abs() * factor,
                fit: error * disturbance * factor,
                leverages: (error * (1.0 + own_values[at].abs() / noise)).min(WORST_ROUNDING),
            };
            crossings.start(Probe {
                residual: setup.residual,
                prediction,
                noise_scale: scale,
                g: leverage,
                rounding,
            });
            let first = setup.unranked;
            crossings.extend(
                &fit.residuals[first..],
                &fit.slacks[first..],
                &influences[first..],
            );
            crossings.finish((1.0 + leverage).sqrt());
            visit(at, crossings)?;
        }
        Ok(())
    }

    /// The factor is saved too: making it again in other steps would change the last digits.
    pub fn save(&self, state: State) -> State {
        state
            .with("factor", self.factor.packed())
            .with("inverse_diagonal", &*self.sums.diagonal)
            .with("inverse_labels", &*self.sums.labels)
            .with("inverse_ones", &*self.sums.ones)
            .with("inverse_totals", self.sums.totals)
    }

    pub fn restore(
        setup: &Setup,
        state: &State,
        objects: Rows<'_>,
        labels: &[f64],
    ) -> Result<Self> {
        let sized = |name: &str, len: usize| match state.numbers(name)? {
            numbers if numbers.len() == len => Ok(numbers.to_vec()),
            _ => Err(damaged(name)),
        };
        let totals = sized("inverse_totals", 2)?;
        let mut exact = Self {
            factor: Cholesky::unpacked(state.numbers("factor")?, labels.len())
                .ok_or_else(|| damaged("factor"))?,
            sums: Sums {
                diagonal: sized("inverse_diagonal", labels.len())?,
                labels: sized("inverse_labels", labels.len())?,
                ones: sized("inverse_ones", labels.len())?,
                totals: [totals[0], totals[1]],
            },
            ..Self::default()
        };
        exact.record(setup, objects, labels)?;
        exact.refit(setup)?;
        Ok(exact)
    }
}

/// One column per object: its kernel values at the training set's first `count` rows.
fn kernel_columns(
    setup: &Setup,
    training_rows: &TrainingRows,
    count: usize,
    objects: Rows<'_>,
) -> Result<Mat<f64>> {
    let mut values = Mat::zeros(count, objects.len());
    // In fixed stretches, the rounding does not depend on how the training set happens to be paged.
    for start in (0..count).step_by(STRETCH) {
        let rows = STRETCH.min(count - start);
        let pieces = training_rows.pieces(start..start + rows);
        let pieces = Vec::from_iter(pieces.map(|(objects, _)| objects.values()));
        let stretch = match pieces[..] {
            [whole] => Cow::Borrowed(whole),
            _ => Cow::Owned(pieces.concat()),
        };
        let training = points(Rows::new(&stretch, rows, training_rows.width()));
        let out = values.as_mut().subrows_mut(start, rows);
        setup.kernel.fill(training, points(objects), out)?;
    }
    Ok(values)
}

vectorized! {
    /// Adds the outer product of each column to G.
    fn accumulate[_simd](sums: &mut Sums, labels: &[f64], new_rows: MatMut<'_, f64>) {
        let count = labels.len();
        for vector in [&mut sums.diagonal, &mut sums.labels, &mut sums.ones] {
            vector.resize(count, 0.0);
        }
        for row in columns(new_rows) {
            let (on_labels, on_ones) = (dot(row, labels), sum(count, |at| row[at]));
            sums.totals[0] += on_ones * on_ones;
            sums.totals[1] += on_ones * on_labels;
            let vectors = sums.diagonal.iter_mut().zip(&mut sums.labels).zip(&mut sums.ones);
            for (((diagonal, labels), ones), value) in vectors.zip(&*row) {
                *diagonal += value * value;
                *labels += value * on_labels;
                *ones += value * on_ones;
            }
        }
    }
}
