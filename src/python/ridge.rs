//! Kernel ridge regression, for the stack.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use super::kernel::Kernel;
use crate::systems::kernel::ridge;

type Matrix<'py> = PyReadonlyArray2<'py, f64>;
type NewVector<'py> = Bound<'py, PyArray1<f64>>;

/// The coefficients of the centres, which are by default the points, and the left-out predictions.
#[pyfunction]
#[pyo3(signature = (kernel, points, labels, *, noises, centres))]
pub fn fit_kernel_ridge<'py>(
    kernel: &Bound<'py, Kernel>,
    points: Matrix<'_>,
    labels: PyReadonlyArray1<'_, f64>,
    noises: PyReadonlyArray1<'_, f64>,
    centres: Option<Matrix<'_>>,
) -> PyResult<(NewVector<'py>, NewVector<'py>)> {
    let (py, kernel, points) = (kernel.py(), &kernel.get().0, rows(&points)?);
    let (labels, noises) = (labels.as_slice()?, noises.as_slice()?);
    let centres = centres.as_ref().map(rows).transpose()?;
    let fits = [points.width(), centres.unwrap_or(points).width()] == [kernel.width(); 2];
    expect(
        fits && [labels.len(), noises.len()] == [points.len(); 2],
        "the rows do not match",
    )?;
    let fit = py.detach(|| match centres {
        Some(centres) => ridge::low_rank(kernel, centres, points, labels, noises),
        None => ridge::exact(kernel, points, labels, noises),
    })?;
    Ok((
        fit.coefficients.into_pyarray(py),
        fit.left_out.into_pyarray(py),
    ))
}

#[pyfunction]
#[pyo3(signature = (kernel, points, *, centres, coefficients, out))]
pub fn predict_kernel_ridge(
    kernel: &Bound<'_, Kernel>,
    points: Matrix<'_>,
    centres: Matrix<'_>,
    coefficients: PyReadonlyArray1<'_, f64>,
    mut out: PyReadwriteArray1<'_, f64>,
) -> PyResult<()> {
    let (py, kernel, points, centres) = (
        kernel.py(),
        &kernel.get().0,
        rows(&points)?,
        rows(&centres)?,
    );
    let (coefficients, out) = (coefficients.as_slice()?, out.as_slice_mut()?);
    let fits = [points.width(), centres.width()] == [kernel.width(); 2];
    expect(
        fits && coefficients.len() == centres.len() && out.len() == points.len(),
        "the rows do not match",
    )?;
    Ok(py.detach(|| ridge::predict(kernel, centres, coefficients, points, out))?)
}
