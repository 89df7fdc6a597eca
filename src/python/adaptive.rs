//! The tracker of series as an immutable Python object.

use std::collections::BTreeMap;

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use super::fitted::{Asked, FittedSystem};
use crate::numeric::rows::Rows;
use crate::runtime::memory;
use crate::runtime::state::State;
use crate::systems::adaptive::{self, Settings};

type Matrix<'py> = PyReadonlyArray2<'py, f64>;
type Vector<'py> = PyReadonlyArray1<'py, f64>;

#[pyclass(frozen, module = "cps_rs._core")]
pub struct Tracker(adaptive::Tracker);

impl Tracker {
    fn objects<'a>(&self, array: &'a Matrix<'_>, count: usize) -> PyResult<Rows<'a>> {
        let fits = array.shape() == [count, self.0.issued.settings.object_width()];
        expect(
            fits,
            "the objects do not have the shape that the tracker expects",
        )?;
        rows(array)
    }
}

#[pymethods]
impl Tracker {
    #[new]
    #[pyo3(signature = (levels, *, rate, has_quantiles, bounds))]
    fn new(levels: Vec<f64>, rate: f64, has_quantiles: bool, bounds: [f64; 2]) -> PyResult<Self> {
        Ok(Self(adaptive::Tracker::new(Settings::new(
            levels,
            rate,
            has_quantiles,
            bounds,
        )?)))
    }

    #[staticmethod]
    fn restore(arrays: BTreeMap<String, Vector<'_>>) -> PyResult<Self> {
        let mut state = State::default();
        for (name, numbers) in &arrays {
            state = state.with(name, numbers.as_slice()?);
        }
        Ok(Self(adaptive::Tracker::restore(&state)?))
    }

    fn state<'py>(&self, py: Python<'py>) -> BTreeMap<String, Bound<'py, PyArray1<f64>>> {
        let arrays = py.detach(|| self.0.state()).arrays.into_iter();
        arrays
            .map(|(name, numbers)| (name, numbers.into_pyarray(py)))
            .collect()
    }

    #[getter]
    fn seen(&self) -> usize {
        self.0.issued.seen
    }

    /// A tracker with at least this many series.
    fn with_series(&self, count: usize) -> Self {
        let mut tracker = self.0.clone();
        tracker.grow(count);
        Self(tracker)
    }

    /// A tracker whose short series lean on what all have learned.
    fn shared(&self) -> Self {
        let mut tracker = self.0.clone();
        tracker.share();
        Self(tracker)
    }

    /// A ticket for each object, and the system that reads tickets as distributions.
    fn issue<'py>(
        &self,
        py: Python<'py>,
        objects: Matrix<'_>,
    ) -> PyResult<(FittedSystem, Bound<'py, PyArray2<f64>>)> {
        let objects = self.objects(&objects, objects.shape()[0])?;
        let shape = [objects.len(), self.0.issued.settings.ticket_width()];
        let size = shape[0] * shape[1];
        memory::require(
            size as f64,
            "the rows' distributions",
            "pass fewer rows at a time",
        )?;
        let mut tickets = vec![0.0; size];
        py.detach(|| self.0.issue(objects, &mut tickets));
        let tickets = tickets.into_pyarray(py).reshape(shape)?;
        Ok((FittedSystem::new(self.0.issued.clone()), tickets))
    }

    /// Sorts the quantiles of tickets that were filled in elsewhere, and returns their system.
    #[pyo3(signature = (tickets, *, scales, seen))]
    fn complete(
        &self,
        mut tickets: PyReadwriteArray2<'_, f64>,
        scales: Vector<'_>,
        seen: usize,
    ) -> PyResult<FittedSystem> {
        let issued = adaptive::Issued {
            seen,
            ..self.0.issued.clone()
        };
        let fits = tickets.shape() == [scales.len(), issued.settings.ticket_width()];
        expect(
            fits,
            "the tickets do not have the shape that the tracker expects",
        )?;
        issued.complete(tickets.as_slice_mut()?, scales.as_slice()?);
        Ok(FittedSystem::new(issued))
    }

    /// A tracker that has also learned the labels of these tickets.
    #[pyo3(signature = (tickets, labels, *, series, receipts))]
    fn updated(
        &self,
        py: Python<'_>,
        tickets: Matrix<'_>,
        labels: Vector<'_>,
        series: PyReadonlyArray1<'_, isize>,
        receipts: Vector<'_>,
    ) -> PyResult<Self> {
        let (labels, receipts) = (labels.as_slice()?, receipts.as_slice()?);
        let codes: &[usize] = bytemuck::cast_slice(series.as_slice()?);
        let fits = tickets.shape() == [labels.len(), self.0.issued.settings.ticket_width()];
        let fits = fits && [codes.len(), receipts.len()] == [labels.len(); 2];
        expect(
            fits,
            "the tickets do not have the shape that the tracker expects",
        )?;
        let (tickets, mut tracker) = (rows(&tickets)?, self.0.clone());
        py.detach(|| tracker.update(tickets, labels, codes, receipts))?;
        Ok(Self(tracker))
    }

    /// Runs the start of a backtest. Returns the tracker after it; `seen` tells how far it got.
    #[expect(clippy::too_many_arguments)]
    #[pyo3(signature = (objects, labels, *, taus, asked, limits, records))]
    fn streamed(
        &self,
        py: Python<'_>,
        objects: Matrix<'_>,
        labels: Vector<'_>,
        taus: Vector<'_>,
        asked: Asked<'_>,
        limits: Option<Matrix<'_>>,
        mut records: PyReadwriteArray2<'_, f64>,
    ) -> PyResult<Self> {
        let objects = self.objects(&objects, labels.len())?;
        let stream = super::fitted::stream(objects, &labels, &taus, &asked, &limits, &records)?;
        let (records, mut tracker) = (records.as_slice_mut()?, self.0.clone());
        py.detach(|| tracker.stream(&stream, records))?;
        Ok(Self(tracker))
    }
}
