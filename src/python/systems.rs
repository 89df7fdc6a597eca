//! Constructors of the systems that need no arrays but their tuning labels.

use std::collections::BTreeMap;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::fitted::FittedSystem;
use crate::systems::pooled::Pooled;
use crate::systems::state::State;
use crate::systems::{self, warm_up::WarmUp};

#[pyfunction]
pub fn warm_up() -> FittedSystem {
    FittedSystem::new(WarmUp::default())
}

#[pyfunction]
pub fn dempster_hill() -> FittedSystem {
    FittedSystem::new(Pooled::dempster_hill())
}

#[pyfunction]
pub fn split(tuning_labels: PyReadonlyArray1<'_, f64>) -> PyResult<FittedSystem> {
    Ok(FittedSystem::new(Pooled::split(tuning_labels.as_slice()?)))
}

/// The inverse of `FittedSystem.state`.
#[pyfunction]
#[pyo3(signature = (kind, arrays, callback=None))]
pub fn restore(
    py: Python<'_>,
    kind: String,
    arrays: BTreeMap<String, PyReadonlyArray1<'_, f64>>,
    callback: Option<Py<PyAny>>,
) -> PyResult<FittedSystem> {
    let mut state = State::new(&kind);
    state.callback = callback.map(super::callback::from_python);
    for (name, array) in arrays {
        state = state.with(&name, array.as_slice()?);
    }
    Ok(FittedSystem(py.detach(|| systems::restore(&state))?))
}
