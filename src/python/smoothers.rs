//! A bank of smoothers as an immutable Python object.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use crate::models::smoothers::{Asked, Bank, Extrapolation, Panel};
use crate::runtime::record::Record;

type Vector<'py> = PyReadonlyArray1<'py, f64>;

#[pyclass(frozen, module = "cps_rs._core")]
pub struct Smoothers(Bank);

#[pymethods]
impl Smoothers {
    /// Their gains are exact for series of up to `ages` steps, and constant after that.
    #[new]
    fn new(py: Python<'_>, seasons: Vec<f64>, ages: usize) -> PyResult<Self> {
        Ok(Self(py.detach(|| Bank::new(seasons, ages))?))
    }

    #[expect(clippy::too_many_arguments)]
    #[pyo3(signature = (asked, *, labels, starts, sizes, shifts, out))]
    fn extrapolate(
        &self,
        py: Python<'_>,
        asked: PyReadonlyArray2<'_, f64>,
        labels: Vector<'_>,
        starts: PyReadonlyArray1<'_, isize>,
        sizes: Vector<'_>,
        shifts: Vector<'_>,
        mut out: PyReadwriteArray2<'_, f64>,
    ) -> PyResult<()> {
        let fits = asked.shape()[1] == Asked::WIDTH
            && out.shape() == [asked.shape()[0], Extrapolation::WIDTH];
        expect(fits, "the records do not have their widths")?;
        let panel = Panel {
            labels: labels.as_slice()?,
            starts: bytemuck::cast_slice(starts.as_slice()?),
            sizes: sizes.as_slice()?,
            shifts: shifts.as_slice()?,
        };
        let (asked, out) = (rows(&asked)?, out.as_slice_mut()?);
        Ok(py.detach(|| self.0.extrapolate(&panel, asked, out))?)
    }
}
