//! The core's errors as Python's exceptions, and back.

use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};

use crate::error::Error;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Memory(message) => PyMemoryError::new_err(message),
            Error::Host(source) => match source.downcast::<Self>() {
                Ok(exception) => *exception,
                Err(other) => PyRuntimeError::new_err(other.to_string()),
            },
            _ => PyValueError::new_err(error.to_string()),
        }
    }
}

impl From<PyErr> for Error {
    fn from(exception: PyErr) -> Self {
        Self::Host(Box::new(exception))
    }
}
