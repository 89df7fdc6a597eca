//! What a kernel machine is, as opposed to what it has learned. It never changes within a stream.

use faer::{Mat, MatRef};

use super::warp::Warp;
use crate::error::{Error, Result};
use crate::models::kernel::function::Kernel;
use crate::numeric::rows::Rows;
use crate::runtime::state::{State, damaged};
use crate::systems::least_squares::Residual;

/// Objects are a point followed by a noise scale σ.
pub struct Setup {
    pub kernel: Kernel,
    pub alpha: f64,
    pub residual: Residual,
    pub intercept: bool,
    /// The machine is run on the labels' images under this.
    pub warp: Option<Warp>,
    pub landmarks: Mat<f64>,
    /// With more rows than this, the landmarks' feature map replaces the kernel matrix.
    pub exact_rows: Option<usize>,
    /// The leading rows, which chose all this and are not ranked.
    pub unranked: usize,
}

pub fn points(objects: Rows<'_>) -> MatRef<'_, f64> {
    objects.matrix().subcols(0, objects.width() - 1)
}

pub fn noise_scale(object: &[f64]) -> f64 {
    object[object.len() - 1]
}

impl Setup {
    /// The noise variance of an object, given its K(x, x).
    pub fn noise(&self, object: &[f64], own_value: f64) -> f64 {
        self.alpha * noise_scale(object).powi(2) + self.kernel.nugget * own_value.abs()
    }

    pub fn is_exact_at(&self, rows: usize) -> bool {
        !self.kernel.is_linear() && self.exact_rows.is_none_or(|most| rows <= most)
    }

    pub fn warped(&self, labels: &[f64]) -> Result<Vec<f64>> {
        let warped: Vec<f64> = match self.warp {
            Some(warp) => labels.iter().copied().map(warp.forward()).collect(),
            None => labels.to_vec(),
        };
        match warped.iter().position(|label| !label.is_finite()) {
            None => Ok(warped),
            Some(at) => Err(Error::Invalid(format!(
                "the label {:e} is too far from the tuning rows' labels for float64; drop it",
                labels[at]
            ))),
        }
    }

    pub fn save(&self, state: State) -> State {
        let landmarks = self
            .landmarks
            .row_iter()
            .flat_map(|row| row.iter().copied());
        self.kernel
            .save(state)
            .with("alpha", [self.alpha])
            .with_count("residual", self.residual as usize)
            .with_count("intercept", self.intercept.into())
            .with(
                "warp",
                bytemuck::cast_slice::<Warp, f64>(self.warp.as_slice()),
            )
            .with("landmarks", landmarks.collect::<Vec<_>>())
            .with(
                "exact_rows",
                self.exact_rows.map(|rows| rows as f64).as_slice(),
            )
            .with_count("unranked", self.unranked)
    }

    pub fn restore(state: &State) -> Result<Self> {
        let kernel = Kernel::restore(state)?;
        let (landmarks, width) = (state.numbers("landmarks")?, kernel.width());
        if width == 0 || landmarks.len() % width != 0 {
            return Err(damaged("landmarks"));
        }
        let alpha = state.number("alpha")?;
        let least = alpha.min(kernel.linear).min(kernel.nugget);
        if least < 0.0 || kernel.weights.iter().any(|&weight| weight < 0.0) {
            return Err(damaged("alpha or the kernel"));
        }
        let (warp, exact_rows) = (state.numbers("warp")?, state.numbers("exact_rows")?);
        Ok(Self {
            kernel,
            alpha,
            residual: Residual::ALL[state.count("residual", Residual::ALL.len() - 1)?],
            intercept: state.flag("intercept")?,
            warp: (!warp.is_empty()).then(|| Warp::new(warp)).transpose()?,
            landmarks: Rows::new(landmarks, landmarks.len() / width, width)
                .matrix()
                .to_owned(),
            exact_rows: exact_rows.first().map(|&rows| rows as usize),
            unranked: state.count("unranked", usize::MAX)?,
        })
    }
}
