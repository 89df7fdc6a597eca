//! A fitted system as an immutable Python object.

use std::collections::BTreeMap;
use std::time::Duration;

use numpy::{
    IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1,
    PyReadwriteArray2, PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use super::question::Question;
use crate::distribution::{self, CrispView, Predictor, Query};
use crate::numeric::rows::Rows;
use crate::systems::calibrator::Calibrator;
use crate::systems::{System, online};

type Matrix<'py> = PyReadonlyArray2<'py, f64>;

/// A stream returns to Python this often, for progress and Ctrl-C.
const STREAM_SLICE: Duration = Duration::from_millis(100);

#[pyclass(frozen, module = "cps_rs._core")]
pub struct FittedSystem(pub Box<dyn System>);

impl FittedSystem {
    pub fn new(system: impl System + 'static) -> Self {
        Self(Box::new(system))
    }

    /// The system, if it is of this kind.
    pub fn downcast<Kind: System>(&self) -> PyResult<&Kind> {
        let system: &dyn std::any::Any = &*self.0;
        let refusal = || pyo3::exceptions::PyValueError::new_err("this system is of another kind");
        system.downcast_ref().ok_or_else(refusal)
    }

    /// The objects, checked to be `count` rows of this system's width.
    pub fn objects<'a>(&self, array: &'a Matrix<'_>, count: usize) -> PyResult<Rows<'a>> {
        let fits = array.shape() == [count, self.0.width()];
        expect(
            fits,
            "the objects do not have the shape that the system expects",
        )?;
        rows(array)
    }
}

#[pymethods]
impl FittedSystem {
    #[getter]
    fn seen(&self) -> usize {
        self.0.seen()
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    /// Objects are best asked about in multiples of this many.
    #[getter]
    fn block(&self) -> usize {
        self.0.block()
    }

    #[getter]
    fn most_breakpoints(&self) -> usize {
        self.0.most_breakpoints()
    }

    #[getter]
    fn effective_rows(&self) -> Option<f64> {
        self.0.effective_rows()
    }

    /// Whether the crisp distribution is estimated from all rows.
    #[getter]
    fn is_estimating(&self) -> bool {
        let system: &dyn std::any::Any = &*self.0;
        system.downcast_ref().is_some_and(Calibrator::is_estimating)
    }

    /// The number of bins with a score, if scores are fixed before they are ranked.
    #[getter]
    fn bin_count(&self) -> Option<usize> {
        let system: &dyn std::any::Any = &*self.0;
        system.downcast_ref().map(Calibrator::bin_count)
    }

    /// The Python function that the system calls, if any.
    #[getter]
    fn callback(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        super::callback::to_python(py, self.0.callback()?)
    }

    /// Sorted values that show where the training labels lie.
    fn label_range<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.label_range().into_pyarray(py)
    }

    /// A machine that has also seen these rows.
    fn learned(
        &self,
        py: Python<'_>,
        objects: Matrix<'_>,
        labels: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<Self> {
        let labels = labels.as_slice()?;
        let objects = self.objects(&objects, labels.len())?;
        let mut system = self.0.boxed_clone();
        py.detach(|| system.learn(objects, labels))?;
        Ok(Self(system))
    }

    fn predict(
        &self,
        py: Python<'_>,
        objects: Matrix<'_>,
        mut out: PyReadwriteArray1<'_, f64>,
    ) -> PyResult<()> {
        let out = out.as_slice_mut()?;
        let objects = self.objects(&objects, out.len())?;
        Ok(py.detach(|| self.0.predict(objects, out))?)
    }

    /// Fills `out`, of shape (objects, planes, values). With `crisp`, the crisp distribution
    /// takes the place of Q.
    #[expect(clippy::too_many_arguments)]
    #[pyo3(signature = (question, objects, *, values, taus, limits, out, crisp=false))]
    fn answer(
        &self,
        py: Python<'_>,
        question: Question,
        objects: Matrix<'_>,
        values: Option<Matrix<'_>>,
        taus: Option<Matrix<'_>>,
        limits: Option<Matrix<'_>>,
        mut out: PyReadwriteArray3<'_, f64>,
        crisp: bool,
    ) -> PyResult<()> {
        let objects = self.objects(&objects, out.shape()[0])?;
        let query = Query {
            question: question.into(),
            values: values.as_ref().map(rows).transpose()?,
            taus: taus.as_ref().map(rows).transpose()?,
            limits: limits.as_ref().map(rows).transpose()?,
        };
        expect(
            out.shape()[1] == query.question.planes(),
            "the output has the wrong shape",
        )?;
        let out = out.as_slice_mut()?;
        let view = CrispView(&*self.0);
        let predictor: &dyn Predictor = if crisp { &view } else { &*self.0 };
        Ok(py.detach(|| distribution::answer(predictor, objects, &query, out))?)
    }

    /// Runs the start of a stream. Returns the machine after it; `seen` tells how far it got.
    #[expect(clippy::too_many_arguments)]
    #[pyo3(signature = (objects, labels, *, taus, asked, limits, records))]
    fn streamed(
        &self,
        py: Python<'_>,
        objects: Matrix<'_>,
        labels: PyReadonlyArray1<'_, f64>,
        taus: PyReadonlyArray1<'_, f64>,
        asked: Asked<'_>,
        limits: Option<Matrix<'_>>,
        mut records: PyReadwriteArray2<'_, f64>,
    ) -> PyResult<Self> {
        let objects = self.objects(&objects, labels.len())?;
        let stream = stream(objects, &labels, &taus, &asked, &limits, &records)?;
        let records = records.as_slice_mut()?;
        let mut system = self.0.boxed_clone();
        py.detach(|| online::run(&mut *system, &stream, STREAM_SLICE, records))?;
        Ok(Self(system))
    }

    /// The kind of system, and its named arrays.
    fn state<'py>(&self, py: Python<'py>) -> (String, BTreeMap<String, Bound<'py, PyArray1<f64>>>) {
        let state = py.detach(|| self.0.state());
        let to_numpy = |(name, numbers): (String, Vec<f64>)| (name, numbers.into_pyarray(py));
        (state.kind, state.arrays.into_iter().map(to_numpy).collect())
    }
}

/// What each step of a stream records, besides its pit value.
#[derive(FromPyObject)]
pub struct Asked<'py> {
    interval: Question,
    confidences: PyReadonlyArray1<'py, f64>,
    quantiles: PyReadonlyArray1<'py, f64>,
    crps: bool,
}

/// The arguments of `streamed`, checked against one another.
pub fn stream<'a>(
    objects: Rows<'a>,
    labels: &'a PyReadonlyArray1<'_, f64>,
    taus: &'a PyReadonlyArray1<'_, f64>,
    asked: &'a Asked<'_>,
    limits: &'a Option<Matrix<'_>>,
    records: &PyReadwriteArray2<'_, f64>,
) -> PyResult<online::Stream<'a>> {
    let distribution::Question::Interval(side) = asked.interval.into() else {
        return Err(pyo3::exceptions::PyValueError::new_err(
            "that is no interval",
        ));
    };
    let stream = online::Stream {
        objects,
        labels: labels.as_slice()?,
        taus: taus.as_slice()?,
        confidences: asked.confidences.as_slice()?,
        side,
        quantiles: asked.quantiles.as_slice()?,
        crps: asked.crps,
        limits: limits.as_ref().map(rows).transpose()?,
    };
    let fits = records.shape() == [labels.len(), stream.width()] && taus.len() == labels.len();
    expect(fits, "the stream's arrays differ in length")?;
    Ok(stream)
}

/// Answers a question about crisp distributions given as rows of sorted atoms and their masses.
#[pyfunction]
#[pyo3(signature = (question, atoms, masses, *, values, out))]
pub fn answer_atoms(
    py: Python<'_>,
    question: Question,
    atoms: Matrix<'_>,
    masses: Matrix<'_>,
    values: Option<Matrix<'_>>,
    mut out: PyReadwriteArray2<'_, f64>,
) -> PyResult<()> {
    let (question, width) = (question.into(), out.shape()[1].max(1));
    let (atoms, masses) = (rows(&atoms)?, rows(&masses)?);
    let values = values.as_ref().map(rows).transpose()?;
    let outs = out.as_slice_mut()?.chunks_exact_mut(width);
    Ok(py.detach(|| {
        outs.enumerate().try_for_each(|(row, out)| {
            let values = values.map_or(&[][..], |values| values.broadcast(row));
            distribution::answer_from_masses(question, values, atoms.row(row), masses.row(row), out)
        })
    })?)
}
