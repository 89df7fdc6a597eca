//! The layouts of the records that Python reads or writes.

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;

use crate::models::claims::{Book, Risk};
use crate::models::label_map::{Lattice, Layout};
use crate::models::smoothers::{Asked, Extrapolation};
use crate::runtime::record::Record;
use crate::systems::adaptive::{Header, Request};
use crate::systems::calibrator::BaseRow;
use crate::systems::kernel::Warp;
use crate::systems::online::Step;

/// Each field's name, and how many numbers it holds.
#[pyfunction]
pub fn record_fields(name: &str) -> PyResult<Vec<(&'static str, usize)>> {
    let fields = match name {
        Asked::NAME => Asked::FIELDS,
        Extrapolation::NAME => Extrapolation::FIELDS,
        BaseRow::NAME => BaseRow::FIELDS,
        Book::NAME => Book::FIELDS,
        Risk::NAME => Risk::FIELDS,
        Lattice::NAME => Lattice::FIELDS,
        Layout::NAME => Layout::FIELDS,
        Header::NAME => Header::FIELDS,
        Request::NAME => Request::FIELDS,
        Step::NAME => Step::FIELDS,
        Warp::NAME => Warp::FIELDS,
        _ => return Err(PyKeyError::new_err(name.to_owned())),
    };
    Ok(fields.to_vec())
}
