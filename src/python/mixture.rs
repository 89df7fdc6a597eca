//! Mixtures of quantile functions, and the inverse of a label's warp.

use numpy::{
    PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyReadwriteArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use crate::models::mixture::{self, Mixer};
use crate::numeric::rows::Rows;
use crate::runtime::parallel;
use crate::systems::kernel::Warp;

const ROWS_PER_TASK: usize = 256;

fn components<'a>(
    arrays: &'a [PyReadonlyArray2<'_, f64>],
    shape: [usize; 2],
) -> PyResult<Vec<Rows<'a>>> {
    let fits =
        !arrays.is_empty() && shape[1] > 0 && arrays.iter().all(|array| array.shape() == shape);
    expect(
        fits,
        "each component needs a quantile for each row and level",
    )?;
    arrays.iter().map(rows).collect()
}

/// Fills `out` with the quantiles of each row's mixture.
#[pyfunction]
#[pyo3(signature = (quantiles, *, weights, levels, out))]
pub fn mix(
    py: Python<'_>,
    quantiles: Vec<PyReadonlyArray2<'_, f64>>,
    weights: PyReadonlyArray1<'_, f64>,
    levels: PyReadonlyArray1<'_, f64>,
    mut out: PyReadwriteArray2<'_, f64>,
) -> PyResult<()> {
    let (weights, levels) = (weights.as_slice()?, levels.as_slice()?);
    let components = components(&quantiles, [out.shape()[0], levels.len()])?;
    let fits = weights.len() == components.len() && out.shape()[1] == levels.len();
    expect(fits, "each component needs a weight")?;
    let tasks = out.as_slice_mut()?.chunks_mut(ROWS_PER_TASK * levels.len());
    let work = |mixer: &mut Mixer, (task, out): (usize, &mut [f64])| {
        for (row, out) in (task * ROWS_PER_TASK..).zip(out.chunks_exact_mut(levels.len())) {
            mixer.mix(components.iter().map(|own| own.row(row)), weights, out);
        }
        Ok(())
    };
    Ok(py.detach(|| parallel::for_each(tasks.enumerate(), || Mixer::new(levels), work))?)
}

/// Spreads each row's equal quantiles, except at these values.
#[pyfunction]
pub fn spread_ties(
    mut quantiles: PyReadwriteArray2<'_, f64>,
    atoms: PyReadonlyArray1<'_, f64>,
) -> PyResult<()> {
    let (width, atoms) = (quantiles.shape()[1].max(1), atoms.as_slice()?);
    for row in quantiles.as_slice_mut()?.chunks_exact_mut(width) {
        mixture::spread_ties(row, atoms);
    }
    Ok(())
}

/// The flat matrix in which the total CRPS of a mixture is the quadratic form of its weights.
#[pyfunction]
#[pyo3(signature = (quantiles, labels, *, levels))]
pub fn crps_products(
    py: Python<'_>,
    quantiles: Vec<PyReadonlyArray2<'_, f64>>,
    labels: PyReadonlyArray1<'_, f64>,
    levels: PyReadonlyArray1<'_, f64>,
) -> PyResult<Vec<f64>> {
    let (labels, levels) = (labels.as_slice()?, levels.as_slice()?);
    let components = components(&quantiles, [labels.len(), levels.len()])?;
    let (mut mixer, mut products) = (Mixer::new(levels), vec![0.0; components.len().pow(2)]);
    py.detach(|| {
        for (row, &label) in labels.iter().enumerate() {
            mixer.add_products(
                components.iter().map(|own| own.row(row)),
                label,
                &mut products,
            );
        }
    });
    Ok(products)
}

/// Replaces warped labels by the labels.
#[pyfunction]
pub fn unwarp(
    mut values: PyReadwriteArrayDyn<'_, f64>,
    warp: PyReadonlyArray1<'_, f64>,
) -> PyResult<()> {
    let (py, warp, values) = (
        values.py(),
        Warp::new(warp.as_slice()?)?,
        values.as_slice_mut()?,
    );
    py.detach(|| warp.undo(values));
    Ok(())
}
