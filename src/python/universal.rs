//! The universal system's constructor, and the views of its cells.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods as _};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use super::fitted::FittedSystem;
use crate::runtime::parallel;
use crate::systems::universal::{Code, Universal};

/// With no tuning objects, each object is its own code: one number in [0, 1].
#[pyfunction]
pub fn universal(
    py: Python<'_>,
    tuning_objects: Option<PyReadonlyArray2<'_, f64>>,
    tuning_labels: PyReadonlyArray1<'_, f64>,
    depth: Option<usize>,
    mondrian: bool,
) -> PyResult<FittedSystem> {
    let labels = tuning_labels.as_slice()?;
    let code = match tuning_objects.as_ref().map(rows).transpose()? {
        Some(objects) => {
            let fits = objects.len() == labels.len() && !objects.values().is_empty();
            expect(fits, "the code needs tuning rows, with a label each")?;
            py.detach(|| Code::learn(objects, labels))?
        }
        None => Code::Given,
    };
    Ok(FittedSystem::new(Universal::new(
        code, labels, depth, mondrian,
    )?))
}

#[pyfunction]
pub fn universal_depth(machine: &FittedSystem) -> PyResult<usize> {
    Ok(machine.downcast::<Universal>()?.depth())
}

/// Fills each row of `out` with the number and the size of an object's cell.
#[pyfunction]
pub fn universal_cells(
    py: Python<'_>,
    machine: &FittedSystem,
    objects: PyReadonlyArray2<'_, f64>,
    mut out: PyReadwriteArray2<'_, i64>,
) -> PyResult<()> {
    let system = machine.downcast::<Universal>()?;
    expect(out.shape()[1] == 2, "the output needs two columns")?;
    let objects = machine.objects(&objects, out.shape()[0])?;
    let out = out.as_slice_mut()?.as_chunks_mut().0;
    Ok(py.detach(|| system.locate(objects, out))?)
}

/// Fills each row of `out` with the first bits of an object's code.
#[pyfunction]
pub fn universal_codes(
    py: Python<'_>,
    machine: &FittedSystem,
    objects: PyReadonlyArray2<'_, f64>,
    mut out: PyReadwriteArray2<'_, u8>,
) -> PyResult<()> {
    let (code, bits) = (
        machine.downcast::<Universal>()?.code(),
        out.shape()[1].max(1),
    );
    let objects = machine.objects(&objects, out.shape()[0])?;
    let rows = objects.iter().zip(out.as_slice_mut()?.chunks_mut(bits));
    let write = |(): &mut (), (object, out)| {
        code.write_bits(object, out);
        Ok(())
    };
    Ok(py.detach(|| parallel::for_each(rows, || (), write))?)
}
