//! NumPy arrays as the core's slices.

use numpy::{PyReadonlyArray2, PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::numeric::rows::Rows;
use crate::numeric::{random, search};

pub fn rows<'a>(array: &'a PyReadonlyArray2<'_, f64>) -> PyResult<Rows<'a>> {
    // `as_slice` also accepts Fortran order, which would scramble the rows.
    expect(array.is_c_contiguous(), "arrays must be in C order")?;
    Ok(Rows::new(
        array.as_slice()?,
        array.shape()[0],
        array.shape()[1],
    ))
}

pub fn expect(holds: bool, message: &'static str) -> PyResult<()> {
    holds.ok_or_else(|| PyValueError::new_err(message))
}

/// The flat position in a contiguous array of the first value that is NaN or outside the bounds.
#[pyfunction]
pub fn first_outside(
    array: PyReadonlyArrayDyn<'_, f64>,
    low: f64,
    high: f64,
) -> PyResult<Option<usize>> {
    Ok(search::first_outside(array.as_slice()?, low, high))
}

/// Replaces each number by a uniform one that is a hash of it, of the key and of its place.
/// Each row of `width` numbers has the next position in a stream.
#[pyfunction]
#[pyo3(signature = (numbers, key, *, position, width))]
pub fn scramble(
    mut numbers: PyReadwriteArrayDyn<'_, f64>,
    key: u64,
    position: u64,
    width: usize,
) -> PyResult<()> {
    for (row, position) in numbers
        .as_slice_mut()?
        .chunks_mut(width.max(1))
        .zip(position..)
    {
        let mut generator = random::Generator::new(key, position);
        for number in row {
            *number = random::uniform(random::mix(generator.bits() ^ number.to_bits()));
        }
    }
    Ok(())
}
