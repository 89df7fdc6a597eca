//! Kernel ridge regression, for the stack.

use numpy::{
    IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use super::kernel::Kernel;
use crate::models::kernel::ridge;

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

/// Fills each row of `out` with a prediction and its variance.
#[pyfunction]
#[pyo3(signature = (kernel, points, *, centres, coefficients, noises, out))]
pub fn predict_kernel_ridge(
    kernel: &Bound<'_, Kernel>,
    points: Matrix<'_>,
    centres: Matrix<'_>,
    coefficients: PyReadonlyArray1<'_, f64>,
    noises: PyReadonlyArray1<'_, f64>,
    mut out: PyReadwriteArray2<'_, f64>,
) -> PyResult<()> {
    let (py, kernel, centres) = (kernel.py(), &kernel.get().0, rows(&centres)?);
    let (coefficients, noises) = (coefficients.as_slice()?, noises.as_slice()?);
    let points = rows(&points)?;
    let fits = [points.width(), centres.width()] == [kernel.width(); 2]
        && coefficients.len() == centres.len()
        && [0, centres.len()].contains(&noises.len())
        && out.shape() == [points.len(), 2];
    expect(fits, "the rows do not match")?;
    let regression = ridge::Regression {
        kernel,
        centres,
        coefficients,
        noises,
    };
    let out = out.as_slice_mut()?.as_chunks_mut().0;
    Ok(py.detach(|| regression.predict(points, out))?)
}
