//! The constructor of the linear machine, and its coefficients.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::expect;
use super::fitted::FittedSystem;
use crate::systems::least_squares::{LeastSquares, Residual, Settings};

pub fn parse_residual(name: &str) -> PyResult<Residual> {
    match name {
        "studentized" => Ok(Residual::Studentized),
        "ordinary" => Ok(Residual::Ordinary),
        "deleted" => Ok(Residual::Deleted),
        _ => Err(PyValueError::new_err(format!(
            "no residual is called {name:?}"
        ))),
    }
}

#[pyfunction]
pub fn least_squares(
    width: usize,
    residual: &str,
    alpha: f64,
    intercept: bool,
) -> PyResult<FittedSystem> {
    expect(width > 0, "least squares needs a column")?;
    let settings = Settings {
        residual: parse_residual(residual)?,
        alpha,
        intercept,
        weighted: false,
        unranked: 0,
    };
    Ok(FittedSystem::new(LeastSquares::new(settings, width)))
}

/// The intercept and the slopes of a machine made by `least_squares`.
#[pyfunction]
pub fn coefficients(py: Python<'_>, machine: &FittedSystem) -> PyResult<(f64, Vec<f64>)> {
    let system: &LeastSquares = machine.downcast()?;
    Ok(py.detach(|| system.regression())?.coefficients())
}
