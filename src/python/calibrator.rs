//! The calibrator's constructors, and its objects.

use numpy::{
    PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::arrays::{expect, rows};
use super::fitted::FittedSystem;
use crate::models::claims::Book;
use crate::models::label_map::{LabelMap, Lattice, Layout};
use crate::runtime::parallel;
use crate::runtime::record::Record;
use crate::systems::System;
use crate::systems::calibrator::{Base, BaseRow, Calibrator, OPEN, TuningRows};

type Vector<'py> = PyReadonlyArray1<'py, f64>;

const ROWS_PER_TASK: usize = 4096;

#[pyfunction]
pub fn dempster_hill() -> FittedSystem {
    FittedSystem::new(Calibrator::dempster_hill())
}

/// With no levels, each object is one knot with a scale. `ends` and `lattice` are where labels lie.
/// With a `book`, labels are totals over an exposure.
#[pyfunction(name = "calibrator")]
#[pyo3(signature = (unranked, *, levels=None, ends=OPEN, lattice=None, is_weighted=false, book=None))]
pub fn new_calibrator(
    unranked: Vector<'_>,
    levels: Option<Vec<f64>>,
    ends: (f64, f64),
    lattice: Option<Vec<f64>>,
    is_weighted: bool,
    book: Option<[f64; Book::WIDTH]>,
) -> PyResult<FittedSystem> {
    let map = lattice
        .as_deref()
        .map(Lattice::new)
        .transpose()?
        .map(LabelMap::rounding);
    let base = match levels {
        Some(levels) => Base {
            map,
            ..Base::quantiles(&levels, ends)?
        },
        None => Base::point(),
    };
    let unranked = unranked.as_slice()?;
    Ok(FittedSystem::new(match book {
        Some(book) => Calibrator::exposed(base, is_weighted, unranked, *Book::of(&book)),
        None => Calibrator::new(base, is_weighted, unranked),
    }))
}

/// A calibrator whose crisp distribution is estimated from all rows. The first tuning rows come
/// with `left_out` quantiles, and the last `far` ones were not learned from. They
/// stand for `seen` rows.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
#[pyo3(signature = (labels, *, weights, left_out, seen, far, levels, reach, layout, lattice, edges, is_weighted))]
pub fn estimating_calibrator(
    labels: Vector<'_>,
    weights: Vector<'_>,
    left_out: PyReadonlyArray2<'_, f64>,
    seen: usize,
    far: usize,
    levels: Vec<f64>,
    reach: f64,
    layout: Vec<f64>,
    lattice: Option<Vec<f64>>,
    edges: Vec<f64>,
    is_weighted: bool,
) -> PyResult<FittedSystem> {
    let tuning = TuningRows {
        labels: labels.as_slice()?,
        weights: weights.as_slice()?,
        quantiles: rows(&left_out)?,
        seen,
        far,
    };
    let (described, count) = (tuning.quantiles.len(), tuning.labels.len());
    let fits = described + far <= count
        && tuning.weights.len() == count
        && tuning.weights[..described]
            .iter()
            .any(|&weight| weight > 0.0)
        && tuning.quantiles.width() == levels.len()
        && layout.len() == Layout::WIDTH
        && !edges.is_empty();
    expect(
        fits,
        "the tuning rows do not have the shapes that a calibrator expects",
    )?;
    expect(
        tuning
            .quantiles
            .values()
            .iter()
            .all(|value| value.is_finite()),
        "a quantile overflows float64; rescale y",
    )?;
    let support = (
        *Layout::of(&layout),
        lattice.as_deref().map(Lattice::new).transpose()?,
        &edges[..],
    );
    let build = || Calibrator::estimating((&levels, reach), support, &tuning, is_weighted);
    Ok(FittedSystem::new(labels.py().detach(build)?))
}

/// The calibrator after rows that have `weights` in its crisp distribution, and that Q `ranks`.
#[pyfunction]
#[pyo3(signature = (system, objects, labels, *, weights, ranks))]
pub fn calibrated(
    system: &FittedSystem,
    objects: PyReadonlyArray2<'_, f64>,
    labels: Vector<'_>,
    weights: Vector<'_>,
    ranks: bool,
) -> PyResult<FittedSystem> {
    let (py, labels, weights) = (labels.py(), labels.as_slice()?, weights.as_slice()?);
    let (objects, mut system) = (
        system.objects(&objects, labels.len())?,
        system.downcast::<Calibrator>()?.clone(),
    );
    expect(weights.len() == labels.len(), "each row needs a weight")?;
    py.detach(|| {
        system.tally(objects, labels, Some(weights));
        if ranks {
            system.rank(objects, labels)
        } else {
            Ok(())
        }
    })?;
    Ok(FittedSystem::new(system))
}

/// The calibrator with the same Q, and Q's steps for its crisp distribution.
#[pyfunction]
pub fn ranks_only(system: &FittedSystem) -> PyResult<FittedSystem> {
    let own = system.downcast::<Calibrator>()?;
    Ok(FittedSystem::new(own.ranks_only()))
}

/// The calibrator with these shares of its average distribution given to these rows.
#[pyfunction]
pub fn resembling(
    system: &FittedSystem,
    objects: PyReadonlyArray2<'_, f64>,
    shares: Vector<'_>,
) -> PyResult<FittedSystem> {
    let shares = shares.as_slice()?;
    let (objects, mut system) = (
        system.objects(&objects, shares.len())?,
        system.downcast::<Calibrator>()?.clone(),
    );
    system.resemble(objects, shares);
    Ok(FittedSystem::new(system))
}

/// The medians that the rows' model gave.
#[pyfunction]
pub fn middles<'py>(
    system: &FittedSystem,
    objects: PyReadonlyArray2<'py, f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (base, rows) = (
        system.downcast::<Calibrator>()?.base(),
        system.objects(&objects, objects.shape()[0])?,
    );
    Ok(PyArray1::from_iter(
        objects.py(),
        rows.iter()
            .map(|object| base.middle(&object[BaseRow::WIDTH..])),
    ))
}

/// The positions of the labels that a calibrator takes for far.
#[pyfunction]
pub fn far_rows(
    system: &FittedSystem,
    objects: PyReadonlyArray2<'_, f64>,
    labels: Vector<'_>,
) -> PyResult<Vec<usize>> {
    let (labels, own) = (labels.as_slice()?, system.downcast::<Calibrator>()?);
    let objects = system.objects(&objects, labels.len())?;
    Ok((0..labels.len())
        .filter(|&at| own.is_far(objects.row(at), labels[at]))
        .collect())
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
    let (width, is_point) = (
        system.downcast::<Calibrator>()?.width(),
        base.levels.len() == 1,
    );
    let fits = values.width() == if is_point { 1 } else { base.given() };
    let fits = fits && values.width().min(width) > 0 && out.shape() == [values.len(), width];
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
                false => base.extend(values, reach, &mut knots[..base.levels.len()]),
            }
        }
        Ok(())
    };
    Ok(py.detach(|| parallel::for_each(values.chunks(ROWS_PER_TASK).zip(outs), || (), fill))?)
}
