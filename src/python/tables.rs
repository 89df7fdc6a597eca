//! The loops over a table's cells.

use numpy::ndarray::{ArrayView2, Axis};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3::types::{PyDate, PyDict, PyFloat, PyInt, PyList, PyString};

use super::arrays::expect;
use crate::tables::{DatePart, Feature};

/// So many rows stay in the cache while each of their columns is visited, in either memory order.
const BLOCK_ROWS: usize = 128;

fn blocks<'a>(values: &'a ArrayView2<'_, f64>) -> impl Iterator<Item = ArrayView2<'a, f64>> {
    values.axis_chunks_iter(Axis(0), BLOCK_ROWS)
}

/// The parts of a Python `Reading` that the loop over items needs.
#[derive(FromPyObject)]
struct Reading<'py> {
    #[pyo3(attribute)]
    takes_numbers: bool,
    #[pyo3(attribute)]
    known: Bound<'py, PyDict>,
    #[pyo3(attribute)]
    value_of: Bound<'py, PyAny>,
}

impl<'py> Reading<'py> {
    /// `value_of(item)`, without a call wherever the answer is plain or was given before.
    fn read(&self, item: &Bound<'py, PyAny>, earlier: &Bound<'py, PyDict>) -> PyResult<f64> {
        if item.is_exact_instance_of::<PyString>() {
            if let Some(value) = self.known.get_item(item)? {
                return value.extract();
            }
        } else if item.is_none() {
            return Ok(f64::NAN);
        } else if item.is_instance_of::<PyFloat>() || item.is_exact_instance_of::<PyInt>() {
            if let Ok(number) = item.extract::<f64>()
                && (self.takes_numbers || number.is_nan())
            {
                return Ok(number);
            }
        } else if !item.is_exact_instance_of::<PyDate>() {
            // Other items may be unhashable, or equal without meaning the same, as zoned times are.
            return self.value_of.call1((item,))?.extract();
        }
        if let Some(value) = earlier.get_item(item)? {
            return value.extract();
        }
        let value = self.value_of.call1((item,))?;
        earlier.set_item(item, &value)?;
        value.extract()
    }
}

/// Fills each column of `out` from a list of items, from finished values, or with NaN if its
/// reading is None.
#[pyfunction]
pub fn read_cells<'py>(
    columns: &Bound<'py, PyList>,
    readings: &Bound<'py, PyList>,
    mut out: PyReadwriteArray2<'py, f64>,
) -> PyResult<()> {
    let (mut out, earlier) = (out.as_array_mut(), PyDict::new(columns.py()));
    let fits = [columns.len(), readings.len()] == [out.ncols(); 2];
    expect(fits, "the columns do not match")?;
    for ((column, reading), mut out) in columns.iter().zip(readings).zip(out.columns_mut()) {
        if reading.is_none() {
            out.fill(f64::NAN);
            continue;
        }
        expect(column.len()? == out.len(), "the rows do not match")?;
        if let Ok(items) = column.cast::<PyList>() {
            let reading: Reading = reading.extract()?;
            for (item, out) in items.iter().zip(&mut out) {
                *out = reading.read(&item, &earlier)?;
            }
            earlier.clear();
        } else {
            out.assign(&column.extract::<PyReadonlyArray1<f64>>()?.as_array());
        }
        columns.py().check_signals()?;
    }
    Ok(())
}

/// The columns with a value outside their limits, which are a row of lows and a row of highs.
#[pyfunction]
pub fn columns_outside(
    values: PyReadonlyArray2<'_, f64>,
    limits: PyReadonlyArray2<'_, f64>,
) -> PyResult<Vec<usize>> {
    let (values, limits) = (values.as_array(), limits.as_array());
    expect(
        limits.dim() == (2, values.ncols()),
        "the limits do not match",
    )?;
    let mut found = vec![false; values.ncols()];
    for block in blocks(&values) {
        for (at, found) in found.iter_mut().enumerate() {
            let (low, high) = (limits[[0, at]], limits[[1, at]]);
            let column = block.column(at);
            *found = column.fold(*found, |any, &value| any | (value < low) | (value > high));
        }
    }
    Ok((0..found.len()).filter(|&at| found[at]).collect())
}

/// Each feature's column and rule: values, then parts of dates, then categories, and a last 0.
#[pyclass(frozen, module = "cps_rs._core")]
pub struct FeatureLayout(Vec<(usize, Feature)>);

#[pymethods]
impl FeatureLayout {
    #[new]
    #[pyo3(signature = (*, numeric, date_parts, categories))]
    fn new(
        numeric: Vec<usize>,
        date_parts: Vec<(usize, Vec<usize>)>,
        categories: Vec<(usize, PyReadonlyArray2<'_, f64>)>,
    ) -> PyResult<Self> {
        let mut features: Vec<_> = numeric.iter().map(|&at| (at, Feature::Value)).collect();
        for (at, parts) in date_parts {
            for part in parts {
                expect(part < DatePart::ALL.len(), "a date has no such part")?;
                features.push((at, Feature::Part(DatePart::ALL[part])));
            }
        }
        for (at, table) in categories {
            for entries in table.as_array().columns() {
                expect(!entries.is_empty(), "a category has no levels")?;
                features.push((at, Feature::Lookup(entries.to_vec())));
            }
        }
        Ok(Self(features))
    }

    fn fill(
        &self,
        values: PyReadonlyArray2<'_, f64>,
        mut out: PyReadwriteArray2<'_, f64>,
    ) -> PyResult<()> {
        let (values, mut out) = (values.as_array(), out.as_array_mut());
        let fits = out.dim() == (values.nrows(), self.0.len() + 1)
            && self.0.iter().all(|(at, _)| *at < values.ncols());
        expect(fits, "the features do not match")?;
        for (block, mut out) in blocks(&values).zip(out.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS)) {
            for ((at, feature), out) in self.0.iter().zip(out.columns_mut()) {
                feature.fill(block.column(*at).into_iter().zip(out));
            }
            out.column_mut(self.0.len()).fill(0.0);
        }
        Ok(())
    }
}
