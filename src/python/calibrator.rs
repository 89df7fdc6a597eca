//! The calibrator's constructors, and its objects.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use super::fitted::FittedSystem;
use crate::runtime::parallel;
use crate::runtime::record::Record;
use crate::systems::calibrator::{Base, BaseRow, Calibrator};

const ROWS_PER_TASK: usize = 4096;

#[pyfunction]
pub fn dempster_hill() -> FittedSystem {
    FittedSystem::new(Calibrator::dempster_hill())
}

/// With no levels, each object is one knot with a scale.
#[pyfunction(name = "calibrator")]
#[pyo3(signature = (unranked, *, levels, starts_at_zero, is_whole, is_weighted))]
pub fn new_calibrator(
    unranked: PyReadonlyArray1<'_, f64>,
    levels: Option<Vec<f64>>,
    starts_at_zero: bool,
    is_whole: bool,
    is_weighted: bool,
) -> PyResult<FittedSystem> {
    let base = match levels {
        Some(levels) => Base::quantiles(&levels, starts_at_zero, is_whole)?,
        None => Base::point(),
    };
    Ok(FittedSystem::new(Calibrator::new(
        base,
        is_weighted,
        unranked.as_slice()?,
    )))
}

/// Fills `out` with the objects of these quantiles or predictions: in the bin 0, with the weight
/// and the scale 1, and with no uniform number.
#[pyfunction]
#[pyo3(signature = (system, values, *, reach, rounding, out))]
pub fn fill_knots(
    py: Python<'_>,
    system: &FittedSystem,
    values: PyReadonlyArray2<'_, f64>,
    reach: f64,
    rounding: f64,
    mut out: PyReadwriteArray2<'_, f64>,
) -> PyResult<()> {
    let (base, values) = (system.downcast::<Calibrator>()?.base(), rows(&values)?);
    let (width, is_point) = (BaseRow::WIDTH + base.levels.len(), base.levels.len() == 1);
    let fits = values.width() == if is_point { 1 } else { base.given() };
    let fits = fits && values.width() > 0 && out.shape() == [values.len(), width];
    expect(
        fits,
        "the values do not have the shape that the system expects",
    )?;
    let outs = out.as_slice_mut()?.chunks_mut(ROWS_PER_TASK * width);
    let fill = |(): &mut (), (values, out): (crate::numeric::rows::Rows<'_>, &mut [f64])| {
        for (values, object) in values.iter().zip(out.chunks_exact_mut(width)) {
            let (fields, knots) = BaseRow::split(object);
            *fields = BaseRow {
                rounding,
                ..BaseRow::PLAIN
            };
            match is_point {
                true => knots[0] = values[0],
                false => base.extend(values, reach, knots),
            }
        }
        Ok(())
    };
    Ok(py.detach(|| parallel::for_each(values.chunks(ROWS_PER_TASK).zip(outs), || (), fill))?)
}
