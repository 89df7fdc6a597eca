//! The test martingale as an immutable Python object.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use super::arrays::expect;
use crate::systems::drift;

#[pyclass(frozen, module = "cps_rs._core")]
pub struct Martingale(drift::Martingale);

#[pymethods]
impl Martingale {
    #[new]
    fn new() -> Self {
        Self(drift::Martingale::default())
    }

    #[staticmethod]
    fn restore(steps: usize, accounts: PyReadonlyArray1<'_, f64>) -> PyResult<Self> {
        let restored = drift::Martingale::restore(steps, accounts.as_slice()?)?;
        Ok(Self(restored))
    }

    #[getter]
    fn steps(&self) -> usize {
        self.0.steps()
    }

    #[getter]
    fn leader(&self) -> &'static str {
        self.0.leader()
    }

    fn accounts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.accounts().into_pyarray(py)
    }

    /// The martingale after these p-values. Its logarithm after each goes to `out`.
    fn after(
        &self,
        py: Python<'_>,
        p_values: PyReadonlyArray1<'_, f64>,
        mut out: PyReadwriteArray1<'_, f64>,
    ) -> PyResult<Self> {
        let (p_values, out) = (p_values.as_slice()?, out.as_slice_mut()?);
        expect(p_values.len() == out.len(), "the arrays differ in length")?;
        let mut martingale = self.0.clone();
        py.detach(|| martingale.bet(p_values, out))?;
        Ok(Self(martingale))
    }
}
