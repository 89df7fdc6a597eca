//! Kernels, their tuning objective, and the constructor of the kernel machine.

use faer::{Col, MatRef};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use super::callback;
use super::fitted::FittedSystem;
use super::least_squares::parse_residual;
use crate::error::Result;
use crate::models::kernel::{self as function, Evidence, Profile, Shape};
use crate::systems::kernel::{self, KernelMachine, Setup, Warp};

type Matrix<'py> = PyReadonlyArray2<'py, f64>;
type Vector<'py> = PyReadonlyArray1<'py, f64>;
type NewVector<'py> = Bound<'py, PyArray1<f64>>;
type NewMatrix<'py> = Bound<'py, PyArray2<f64>>;

#[pyclass(frozen, module = "cps_rs._core")]
pub struct Kernel(pub function::Kernel);

impl Kernel {
    fn points<'a>(&self, array: &'a Matrix<'_>) -> PyResult<MatRef<'a, f64>> {
        let points = rows(array)?;
        expect(
            points.width() == self.0.width(),
            "the points do not have the kernel's width",
        )?;
        Ok(points.matrix())
    }
}

#[pymethods]
impl Kernel {
    /// `shape` is the name of a family, or a function of two matrices.
    #[new]
    #[pyo3(signature = (shape, weights, *, linear, nugget, degree, offset))]
    fn new(
        shape: Bound<'_, PyAny>,
        weights: Vec<f64>,
        linear: f64,
        nugget: f64,
        degree: i32,
        offset: f64,
    ) -> PyResult<Self> {
        let shape = if shape.is_callable() {
            Shape::Custom(callback::from_python(shape.unbind()))
        } else {
            match shape.extract()? {
                "exponential" => Shape::Radial(Profile::Exponential),
                "matern32" => Shape::Radial(Profile::Matern32),
                "matern52" => Shape::Radial(Profile::Matern52),
                "rbf" => Shape::Radial(Profile::Rbf),
                "linear" => Shape::Polynomial {
                    degree: 1,
                    offset: 0.0,
                },
                "polynomial" => Shape::Polynomial { degree, offset },
                name => {
                    return Err(PyValueError::new_err(format!(
                        "no kernel is called {name:?}"
                    )));
                }
            }
        };
        Ok(Self(function::Kernel {
            shape,
            weights,
            linear,
            nugget,
        }))
    }

    fn diagonal(&self, points: Matrix<'_>) -> PyResult<Vec<f64>> {
        Ok(self.0.diagonal(self.points(&points)?)?)
    }

    /// The loss summed over blocks of rows, and its derivatives with respect to the logarithms of
    /// the linear weight and of the weights, the points, the labels and the noise variances.
    #[pyo3(signature = (points, *, labels, noises, blocks, intercept))]
    fn evidence<'py>(
        &self,
        py: Python<'py>,
        points: Matrix<'_>,
        labels: Vector<'_>,
        noises: Vector<'_>,
        blocks: Vec<PyReadonlyArray1<'_, isize>>,
        intercept: bool,
    ) -> PyResult<(
        f64,
        f64,
        NewVector<'py>,
        NewMatrix<'py>,
        NewVector<'py>,
        NewVector<'py>,
    )> {
        let (points, labels, noises) = (
            self.points(&points)?,
            labels.as_slice()?,
            noises.as_slice()?,
        );
        let count = points.nrows();
        let blocks: Vec<Vec<usize>> = blocks
            .iter()
            .map(|block| block.as_array().iter().map(|&row| row as usize).collect())
            .collect();
        let fits = labels.len() == count && noises.len() == count;
        expect(
            fits && blocks.iter().flatten().all(|&row| row < count),
            "the rows do not match",
        )?;
        let total =
            py.detach(|| Evidence::of_blocks(&self.0, points, labels, noises, &blocks, intercept))?;
        let vector = |values: Col<f64>| PyArray1::from_iter(py, values.iter().copied());
        Ok((
            total.loss,
            total.log_linear,
            vector(total.log_weights),
            Array2::from_shape_fn(points.shape(), |at| total.points[at]).into_pyarray(py),
            vector(total.labels),
            vector(total.noises),
        ))
    }
}

/// Each column of `values` through its own row of `warps`, or back through it.
#[pyfunction]
#[pyo3(signature = (values, warps, *, inverse = false))]
pub fn warp<'py>(
    py: Python<'py>,
    values: Matrix<'_>,
    warps: Matrix<'_>,
    inverse: bool,
) -> PyResult<NewMatrix<'py>> {
    let warps: Vec<Warp> = rows(&warps)?.iter().map(Warp::new).collect::<Result<_>>()?;
    let values = rows(&values)?;
    expect(
        !warps.is_empty() && values.width() == warps.len(),
        "each column needs one warp",
    )?;
    let mut warped = Array2::zeros((values.len(), warps.len()));
    let out = warped.as_slice_mut().expect("a new array is contiguous");
    let warps = warps.into_iter();
    py.detach(|| match inverse {
        true => kernel::map_columns(&Vec::from_iter(warps.map(Warp::backward)), values, out),
        false => kernel::map_columns(&Vec::from_iter(warps.map(Warp::forward)), values, out),
    })?;
    Ok(warped.into_pyarray(py))
}

/// Raises `MemoryError` unless a fit on `rows` rows, exact or of this rank, fits in memory.
#[pyfunction]
pub fn require_kernel_memory(rows: usize, rank: Option<usize>) -> PyResult<()> {
    Ok(kernel::require_memory(0, rows, rank)?)
}

/// A machine that has seen no rows. Its objects are a point followed by a noise scale.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn kernel_machine(
    kernel: &Kernel,
    alpha: f64,
    residual: &str,
    intercept: bool,
    label_warp: Option<Vec<f64>>,
    landmarks: Matrix<'_>,
    exact_rows: Option<usize>,
    unranked: usize,
) -> PyResult<FittedSystem> {
    let setup = Setup {
        kernel: kernel.0.clone(),
        alpha,
        residual: parse_residual(residual)?,
        intercept,
        warp: label_warp.as_deref().map(Warp::new).transpose()?,
        landmarks: kernel.points(&landmarks)?.to_owned(),
        exact_rows,
        unranked,
    };
    Ok(FittedSystem::new(KernelMachine::new(setup)))
}
