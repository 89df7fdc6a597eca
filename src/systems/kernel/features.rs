//! The low-rank path's feature map, which hands the kernel's work to the linear machine.
//!
//! Nyström features φ reproduce the shape's values at the landmarks, and the linear term needs only
//! the columns themselves. What φ misses of K(x, x) is added to the row's noise, so that
//! distributions still widen away from the landmarks. The map is fixed by the tuning rows, so the
//! approximation costs no validity.
//!
//! Features are computed in panels, so that a row gets the same ones, bit for bit, in any batch.
//! Equal rows then tie in the linear machine, and a saved stream resumes exactly.

use faer::{Mat, MatMut};

use super::setup::{Setup, noise_scale, points};
use crate::error::{Error, Result};
use crate::models::kernel::TOO_LARGE;
use crate::models::kernel::cholesky::{Cholesky, PANEL, SHARE};
use crate::models::kernel::function::{Kernel, columns};
use crate::numeric::dot;
use crate::numeric::panels::{Panels, transform};
use crate::numeric::rows::Rows;
use crate::numeric::simd::{LANES, Line, vectorized};
use crate::runtime::{memory, parallel};

/// Added to the landmarks' own kernel values, as a share of them, since they may nearly coincide.
const JITTER: f64 = 1e-9;

pub struct FeatureMap {
    /// The shape alone.
    kernel: Kernel,
    landmarks: Mat<f64>,
    /// L⁻¹, where LLᵀ is the landmarks' kernel matrix.
    whitener: Panels,
    /// The factors of the columns that are features themselves: all of them or none.
    column_scales: Vec<f64>,
    alpha: f64,
}

impl FeatureMap {
    pub fn new(setup: &Setup) -> Result<Self> {
        let kernel = Kernel {
            linear: 0.0,
            ..setup.kernel.clone()
        };
        let landmarks = setup.landmarks.as_ref();
        let (rank, column_scales) = Self::parts(setup);
        let (mut factor, mut whitener) = (Cholesky::default(), Panels::zeros(0, rank));
        while factor.len() < rank {
            let end = rank.min(factor.len() + PANEL);
            let added = landmarks.get(factor.len()..end, ..);
            let mut values = Mat::zeros(end, added.nrows());
            kernel.fill(landmarks.subrows(0, end), added, values.as_mut())?;
            let jitter = |own: &f64| (JITTER * own).max(f64::MIN_POSITIVE);
            let jitters: Vec<f64> = kernel.diagonal(added)?.iter().map(jitter).collect();
            factor.grow(values.as_mut(), &jitters)?;
            factor.last_inverse_rows(values.as_mut())?;
            values
                .col_iter()
                .for_each(|row| whitener.push(row.iter().copied()));
        }
        let landmarks = landmarks.subrows(0, rank).to_owned();
        Ok(Self {
            kernel,
            landmarks,
            whitener,
            column_scales,
            alpha: setup.alpha,
        })
    }

    /// The number of landmarks in use, and the column scales.
    fn parts(setup: &Setup) -> (usize, Vec<f64>) {
        let (kernel, rank) = (&setup.kernel, setup.landmarks.nrows());
        match kernel.linear {
            linear if kernel.is_linear() => (
                0,
                kernel
                    .weights
                    .iter()
                    .map(|weight| (weight + linear).sqrt())
                    .collect(),
            ),
            linear if linear > 0.0 => (rank, vec![linear.sqrt(); kernel.width()]),
            _ => (rank, Vec::new()),
        }
    }

    /// The number of features that a machine's map has.
    pub fn size(setup: &Setup) -> usize {
        let (rank, column_scales) = Self::parts(setup);
        rank + column_scales.len()
    }

    /// Runs `work` on the linear machine's objects: the features, followed by a noise scale.
    pub fn with_features(
        &self,
        objects: Rows<'_>,
        work: impl FnOnce(Rows<'_>) -> Result<()>,
    ) -> Result<()> {
        let width = self.whitener.len() + self.column_scales.len() + 1;
        memory::require(
            objects.len() as f64 * width as f64,
            "the rows' features",
            "lower n_components",
        )?;
        let mut mapped = memory::filled(0.0, objects.len() * width);
        let shares = objects.chunks(SHARE).zip(mapped.chunks_mut(SHARE * width));
        parallel::for_each(
            shares,
            || (),
            |(), (objects, out)| {
                self.map_share(
                    objects,
                    MatMut::from_column_major_slice_mut(out, width, objects.len()),
                )
            },
        )?;
        work(Rows::new(&mapped, objects.len(), width))
    }

    fn map_share(&self, objects: Rows<'_>, mut out: MatMut<f64>) -> Result<()> {
        let (rank, points) = (self.whitener.len(), points(objects));
        self.kernel.fill(
            self.landmarks.as_ref(),
            points,
            out.as_mut().subrows_mut(0, rank),
        )?;
        whiten(&self.whitener, out.as_mut().subrows_mut(0, rank));
        let diagonal = self.kernel.diagonal(points)?;
        for ((object, own), out) in objects.iter().zip(diagonal).zip(columns(out)) {
            let (features, rest) = out.split_at_mut(rank);
            for ((feature, scale), value) in rest.iter_mut().zip(&self.column_scales).zip(object) {
                *feature = scale * value;
            }
            let mut scale = noise_scale(object);
            if !self.kernel.is_linear() {
                let missed = (own - dot(features, features)).max(0.0) + self.kernel.nugget * own;
                scale = (scale * scale + missed / self.alpha).sqrt();
            }
            rest[self.column_scales.len()] = scale;
            if !out.iter().all(|value| value.is_finite()) {
                return Err(Error::Invalid(TOO_LARGE.into()));
            }
        }
        Ok(())
    }
}

vectorized! {
    /// Multiplies each column by the whitener.
    fn whiten[simd](whitener: &Panels, values: MatMut<'_, f64>) {
        let mut columns: Vec<&mut [f64]> = columns(values).collect();
        let mut panel = vec![Line::default(); whitener.len()];
        let mut whitened = panel.clone();
        for group in columns.chunks_mut(LANES) {
            for (lane, column) in group.iter().enumerate() {
                panel.iter_mut().zip(&**column).for_each(|(line, value)| line.0[lane] = *value);
            }
            transform(simd, &panel, whitener, true, &mut whitened);
            for (lane, column) in group.iter_mut().enumerate() {
                column.iter_mut().zip(&whitened).for_each(|(value, line)| *value = line.0[lane]);
            }
        }
    }
}
