//! Systems that need no arrays, and any system from its saved state.

use std::collections::BTreeMap;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::fitted::FittedSystem;
use crate::runtime::state::State;
use crate::systems::{self, confined::Confined, warm_up::WarmUp};

#[pyfunction]
pub fn warm_up() -> FittedSystem {
    FittedSystem::new(WarmUp::default())
}

/// The system, with no mass outside these ends until a ranked label lies there.
#[pyfunction]
pub fn confined(system: &FittedSystem, low: f64, high: f64) -> FittedSystem {
    FittedSystem::new(Confined::new(system.0.boxed_clone(), low, high))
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
