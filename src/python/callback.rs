//! A Python function of two matrices, as the core's callback.

use std::any::Any;
use std::sync::Arc;

use faer::{MatMut, MatRef};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use crate::error::Result;
use crate::runtime::state::Callback;

#[derive(Debug)]
struct Function(Py<PyAny>);

pub fn from_python(function: Py<PyAny>) -> Arc<dyn Callback> {
    Arc::new(Function(function))
}

pub fn to_python(py: Python<'_>, callback: &dyn Callback) -> Option<Py<PyAny>> {
    let function = (callback as &dyn Any).downcast_ref::<Function>()?;
    Some(function.0.clone_ref(py))
}

impl Callback for Function {
    fn fill(&self, left: MatRef<f64>, right: MatRef<f64>, mut out: MatMut<f64>) -> Result<()> {
        if out.nrows() == 0 || out.ncols() == 0 {
            return Ok(());
        }
        Ok(Python::attach(|py| -> PyResult<()> {
            let copy = |points: MatRef<f64>| {
                Array2::from_shape_fn(points.shape(), |at| points[at]).into_pyarray(py)
            };
            let result = self.0.bind(py).call1((copy(left), copy(right)))?;
            let values: PyReadonlyArray2<'_, f64> = result.extract()?;
            let fits = values.shape() == [out.nrows(), out.ncols()];
            expect(fits, "the function returned a matrix of the wrong shape")?;
            out.copy_from(rows(&values)?.matrix());
            Ok(())
        })?)
    }
}
