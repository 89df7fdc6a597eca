//! A ridge with far more columns than rows, as an equal problem with about as many of each.
//!
//! The penalty is the same in any orthonormal axes. In axes that span the n training rows, an object
//! is n coordinates and a remainder. No training row has any part in the remainder, so only its
//! length matters, and it is one more column. Finding the axes costs O(n²p).

use faer::{Mat, MatRef};

use super::design::Design;
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::numeric::{qr, unit_scale};
use crate::runtime::{interrupt, memory};
use crate::systems::least_squares::{Rounding, Settings};
use crate::systems::training_rows::TrainingRows;

/// With fewer columns, or less gain, factorising them all is as fast.
const LEAST_WIDTH: usize = 32;
const LEAST_GAIN: usize = 3;
/// Turning the axes rounds each column by the size of the largest. Columns stay as they are if they
/// could make a row this many times longer than √α.
const MOST_LENGTH: f64 = 1e6;

/// A reduced object is the `kept` columns, the coordinates of the `turned` ones, and the remainder.
#[derive(Debug)]
pub struct RowSpan {
    pub kept: Vec<usize>,
    /// Each column's position and centre.
    pub turned: Vec<(usize, f64)>,
    pub axes: Mat<f64>,
    /// A bound on the length of a training row's turned columns, as they were given.
    length: f64,
}

impl RowSpan {
    /// The span of the first `rows` rows, if it is worth having.
    pub fn new(
        settings: Settings,
        training_rows: &TrainingRows,
        rows: usize,
    ) -> Result<Option<Self>> {
        let width = training_rows.width();
        let is_worthwhile = |columns: usize| width >= LEAST_WIDTH.max(LEAST_GAIN * columns);
        if settings.alpha == 0.0 || settings.weighted || !is_worthwhile(rows) {
            return Ok(None);
        }
        let most_size = MOST_LENGTH * (settings.alpha / width as f64).sqrt();
        let (mut kept, mut turned, mut length) = (Vec::new(), Vec::new(), 0.0_f64);
        let design = Design::new(settings, training_rows, rows)?;
        for column in &design.columns[usize::from(settings.intercept)..] {
            let size = column.size / column.scale;
            if size > most_size {
                kept.push(column.source);
            } else {
                turned.push((column.source, column.centre / column.scale));
                length = length.hypot(size);
            }
        }
        if !is_worthwhile(rows + kept.len()) {
            return Ok(None);
        }
        memory::require(
            5.0 * rows as f64 * width as f64,
            &format!("a ridge on {rows} rows by {width} columns"),
            "use fewer rows or columns, or SplitCPS",
        )?;
        let objects = training_rows.objects(rows);
        let mut centred = centre(&turned, Rows::new(&objects, rows, width));
        centred *= faer::Scale(unit_scale(length));
        let axes = qr::orthonormal_columns(centred.as_ref())?;
        Ok(Some(Self {
            kept,
            turned,
            axes,
            length,
        }))
    }

    pub fn width(&self) -> usize {
        self.kept.len() + self.axes.ncols() + 1
    }

    /// The first `rows` training rows, reduced.
    pub fn reduce_training_rows(
        &self,
        training_rows: &TrainingRows,
        rows: usize,
    ) -> Result<TrainingRows> {
        const ROWS_PER_POLL: usize = 64;
        let mut reduced = Vec::with_capacity(rows * self.width());
        for (objects, _) in training_rows.pieces(0..rows) {
            for objects in objects.chunks(ROWS_PER_POLL) {
                let coordinates = self.axes.transpose() * centre(&self.turned, objects);
                self.write(objects, coordinates.as_ref(), |_| 0.0, &mut reduced);
                interrupt::check()?;
            }
        }
        let mut all = TrainingRows::new(self.width());
        all.extend(
            Rows::new(&reduced, rows, self.width()),
            &training_rows.labels()[..rows],
        )?;
        Ok(all)
    }

    /// Test objects, reduced.
    pub fn reduce<'a>(&self, objects: Rows<'_>, out: &'a mut Vec<f64>) -> Rows<'a> {
        let centred = centre(&self.turned, objects);
        let coordinates = self.axes.transpose() * &centred;
        let remainders = centred - &self.axes * &coordinates;
        out.clear();
        self.write(
            objects,
            coordinates.as_ref(),
            |at| remainders.col(at).norm_l2(),
            out,
        );
        Rows::new(out, objects.len(), self.width())
    }

    fn write(
        &self,
        objects: Rows<'_>,
        coordinates: MatRef<'_, f64>,
        remainder: impl Fn(usize) -> f64,
        out: &mut Vec<f64>,
    ) {
        for (at, object) in objects.iter().enumerate() {
            out.extend(self.kept.iter().map(|&column| object[column]));
            out.extend(coordinates.col(at).iter());
            out.push(remainder(at));
        }
    }

    /// Adds the rounding of the reduction, given the reduced fit's coefficients.
    pub fn add_rounding(&self, rounding: &mut Rounding, alpha: f64, coefficients: &[f64]) {
        let error = 8.0 * f64::EPSILON * self.length;
        let of_axes = coefficients[self.kept.len()..].iter();
        rounding.labels += of_axes.fold(0.0, |norm: f64, slope| norm.hypot(error * slope));
        rounding.leverages += error / alpha.sqrt();
    }
}

/// The turned columns less their centres, with a column for each object.
fn centre(turned: &[(usize, f64)], objects: Rows<'_>) -> Mat<f64> {
    Mat::from_fn(turned.len(), objects.len(), |at, object| {
        objects.row(object)[turned[at].0] - turned[at].1
    })
}
