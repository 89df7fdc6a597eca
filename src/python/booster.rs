//! The booster as an immutable Python object, saved as plain arrays, and the functions around it.

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyReadonlyArray3, PyReadwriteArray1, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{expect, rows};
use super::trees::{check, put, take};
use crate::models::booster::{
    self, Boosting, Column, Effects, Set, Shape, Split, Targets, Tree, Trend,
};
use crate::runtime::parallel;

type Vector<'py> = PyReadonlyArray1<'py, f64>;
type Matrix<'py> = PyReadonlyArray2<'py, f64>;

const ROWS_PER_TASK: usize = 2048;

/// Training rows, binned once for all the boosters that will learn from them.
#[pyclass(frozen, module = "cps_rs._core")]
pub struct Histogrammed(booster::Histogrammed);

#[pymethods]
impl Histogrammed {
    #[new]
    #[pyo3(signature = (values, *, level_counts, most_edges))]
    fn new(values: Matrix<'_>, level_counts: Vec<u32>, most_edges: u8) -> PyResult<Self> {
        let (py, values) = (values.py(), rows(&values)?);
        expect(
            level_counts.len() == values.width(),
            "each column needs a kind",
        )?;
        Ok(Self(py.detach(|| {
            booster::Histogrammed::new(values, &level_counts, most_edges)
        })?))
    }
}

#[pyclass(frozen, module = "cps_rs._core")]
pub struct Booster(booster::Booster);

#[pymethods]
impl Booster {
    /// The model, each row's score by the fold that left it out, and the loss of those scores.
    #[staticmethod]
    #[pyo3(signature = (data, labels, *, weights, starts, folds, boosting))]
    fn fit<'py>(
        data: &Bound<'py, Histogrammed>,
        labels: Vector<'_>,
        weights: Vector<'_>,
        starts: Matrix<'_>,
        folds: PyReadonlyArray1<'_, u32>,
        boosting: Boosting,
    ) -> PyResult<(Self, Bound<'py, PyArray1<f64>>, f64)> {
        let targets = Targets {
            labels: labels.as_slice()?,
            weights: weights.as_slice()?,
            starts: rows(&starts)?,
            folds: folds.as_slice()?,
        };
        let (py, data) = (data.py(), &data.get().0);
        let fit = py.detach(|| booster::Booster::fit(data, targets, &boosting))?;
        Ok((Self(fit.booster), fit.scores.into_pyarray(py), fit.loss))
    }

    /// Adds each row's score to `out`.
    fn add_scores(&self, objects: Matrix<'_>, mut out: PyReadwriteArray1<'_, f64>) -> PyResult<()> {
        let fits = objects.shape() == [out.len(), self.0.columns.len()];
        expect(
            fits,
            "the objects do not have the shape that the trees expect",
        )?;
        let (py, objects, out) = (objects.py(), rows(&objects)?, out.as_slice_mut()?);
        Ok(py.detach(|| self.0.add_scores(objects, out))?)
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let booster::Booster {
            columns,
            trees,
            effects,
        } = &self.0;
        let (state, splits) = (PyDict::new(py), || {
            trees.iter().flat_map(|tree| &tree.splits)
        });
        let (mut sizes, mut edges, mut bins) = (Vec::new(), Vec::<f64>::new(), Vec::<u8>::new());
        for column in columns {
            match column {
                Column::Number(own) => {
                    sizes.push(own.len() as u32);
                    edges.extend(own);
                }
                Column::Category(own) => {
                    sizes.push(own.len() as u32);
                    bins.extend(own);
                }
            }
        }
        put(
            &state,
            "is_category",
            columns.iter().map(|own| matches!(own, Column::Category(_))),
        )?;
        put(&state, "column_sizes", sizes.into_iter())?;
        put(&state, "edges", edges.into_iter())?;
        put(&state, "level_bins", bins.into_iter())?;
        put(
            &state,
            "split_counts",
            trees.iter().map(|tree| tree.splits.len() as u8),
        )?;
        put(&state, "column", splits().map(|split| split.column))?;
        put(&state, "leaf", splits().map(|split| split.leaf))?;
        put(&state, "threshold", splits().map(|split| split.threshold))?;
        put(
            &state,
            "moves_missing",
            splits().map(|split| split.moves_missing),
        )?;
        let (mut sets, set_sizes) = (Vec::<u8>::new(), set_sizes(columns));
        for tree in trees {
            for (split, set) in tree
                .splits
                .iter()
                .filter(|split| split.is_set)
                .zip(&tree.sets)
            {
                sets.extend(&set[..set_sizes[usize::from(split.column)]]);
            }
        }
        put(&state, "sets", sets.into_iter())?;
        put(
            &state,
            "values",
            trees.iter().flat_map(|tree| tree.values.iter().copied()),
        )?;
        put(
            &state,
            "effect_columns",
            effects.iter().map(|own| own.column as u16),
        )?;
        put(
            &state,
            "effect_counts",
            effects.iter().map(|own| own.values.len() as u32),
        )?;
        put(
            &state,
            "effects",
            effects.iter().flat_map(|own| own.values.iter().copied()),
        )?;
        Ok(state)
    }

    #[staticmethod]
    fn restore(state: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (columns, mut effects) = (restore_columns(state)?, Vec::new());
        let values = &mut &take::<f32>(state, "effects")?[..];
        let counts = take::<u32>(state, "effect_counts")?;
        for (column, count) in take::<u16>(state, "effect_columns")?
            .into_iter()
            .zip(counts)
        {
            let (column, values) = (usize::from(column), next(values, count as usize)?.to_vec());
            check(column < columns.len() && count > 0 && values.iter().all(|own| own.is_finite()))?;
            effects.push(Effects { column, values });
        }
        let trees = restore_trees(state, &columns)?;
        Ok(Self(booster::Booster {
            columns,
            trees,
            effects,
        }))
    }
}

/// The bytes that a set of each column's bins takes.
fn set_sizes(columns: &[Column]) -> Vec<usize> {
    columns
        .iter()
        .map(|column| column.bin_count().div_ceil(8))
        .collect()
}

/// Takes the first `count` items off a saved array.
fn next<'a, T>(items: &mut &'a [T], count: usize) -> PyResult<&'a [T]> {
    check(count <= items.len())?;
    Ok(items.split_off(..count).unwrap_or_default())
}

fn restore_columns(state: &Bound<'_, PyDict>) -> PyResult<Vec<Column>> {
    let (edges, bins) = (
        &mut &take(state, "edges")?[..],
        &mut &take(state, "level_bins")?[..],
    );
    let column = |(is_category, size): (bool, u32)| {
        check(is_category || size < 255)?;
        Ok(match is_category {
            true => Column::Category(next(bins, size as usize)?.to_vec()),
            false => Column::Number(next(edges, size as usize)?.to_vec()),
        })
    };
    (take(state, "is_category")?.into_iter())
        .zip(take(state, "column_sizes")?)
        .map(column)
        .collect()
}

fn restore_trees(state: &Bound<'_, PyDict>, columns: &[Column]) -> PyResult<Vec<Tree>> {
    let (places, leaves) = (
        &mut &take::<u16>(state, "column")?[..],
        &mut &take::<u8>(state, "leaf")?[..],
    );
    let thresholds = &mut &take::<u8>(state, "threshold")?[..];
    let moves_missing = &mut &take::<bool>(state, "moves_missing")?[..];
    let (sets, values) = (
        &mut &take::<u8>(state, "sets")?[..],
        &mut &take::<f32>(state, "values")?[..],
    );
    let set_sizes = set_sizes(columns);
    let tree = |count: u8| {
        let mut tree = Tree {
            values: next(values, usize::from(count) + 1)?.to_vec(),
            ..Tree::default()
        };
        check(tree.values.iter().all(|value| value.is_finite()))?;
        for at in 0..count {
            let split = Split {
                column: next(places, 1)?[0],
                leaf: next(leaves, 1)?[0],
                threshold: next(thresholds, 1)?[0],
                moves_missing: next(moves_missing, 1)?[0],
                ..Split::default()
            };
            let (place, mut set) = (usize::from(split.column), None::<Set>);
            check(place < columns.len() && split.leaf <= at)?;
            if let Column::Category(_) = columns[place] {
                set.insert([0; _])[..set_sizes[place]]
                    .copy_from_slice(next(sets, set_sizes[place])?);
            }
            tree.push(split, set);
        }
        Ok(tree)
    };
    take(state, "split_counts")?.into_iter().map(tree).collect()
}

#[derive(FromPyObject)]
pub struct TrendArrays<'py> {
    level: f64,
    least: f64,
    most: f64,
    columns: PyReadonlyArray1<'py, u32>,
    centres: Vector<'py>,
    lows: Vector<'py>,
    highs: Vector<'py>,
    slopes: Vector<'py>,
}

/// The trend at each row.
#[pyfunction]
pub fn trend_at<'py>(
    own: TrendArrays<'_>,
    objects: Matrix<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let trend = Trend {
        columns: own.columns.as_slice()?,
        centres: own.centres.as_slice()?,
        lows: own.lows.as_slice()?,
        highs: own.highs.as_slice()?,
        slopes: own.slopes.as_slice()?,
    };
    expect(
        trend.fits(objects.shape()[1]),
        "the trend does not fit these objects",
    )?;
    let mut values = vec![own.level; objects.shape()[0]];
    trend.add(rows(&objects)?, &mut values);
    (values.iter_mut()).for_each(|value| *value = value.max(own.least).min(own.most));
    Ok(values.into_pyarray(objects.py()))
}

#[derive(FromPyObject)]
pub struct ShapeArrays<'py> {
    means: Vector<'py>,
    spreads: Vector<'py>,
    quantiles: PyReadonlyArray3<'py, f64>,
    is_proportional: bool,
}

/// The quantiles of rows with these means and spreads.
#[pyfunction]
pub fn shape_at<'py>(
    own: ShapeArrays<'_>,
    means: Vector<'py>,
    spreads: Vector<'_>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let shape = Shape {
        means: own.means.as_slice()?,
        spreads: own.spreads.as_slice()?,
        quantiles: own.quantiles.as_slice()?,
        is_proportional: own.is_proportional,
    };
    let (py, means, spreads) = (means.py(), means.as_slice()?, spreads.as_slice()?);
    let (knots, levels) = (
        [shape.spreads.len(), shape.means.len()],
        own.quantiles.shape()[2],
    );
    let fits = own.quantiles.is_c_contiguous()
        && own.quantiles.shape()[..2] == knots
        && means.len() == spreads.len();
    expect(
        fits && knots[0].min(knots[1]) > 1 && levels > 0,
        "the table of quantiles is impossible",
    )?;
    let array = PyArray2::zeros(py, [means.len(), levels], false);
    let mut out = array.readwrite();
    let tasks = means
        .chunks(ROWS_PER_TASK)
        .zip(spreads.chunks(ROWS_PER_TASK));
    let tasks = tasks.zip(out.as_slice_mut()?.chunks_mut(ROWS_PER_TASK * levels));
    py.detach(|| {
        parallel::for_each(
            tasks,
            || (),
            |(), ((means, spreads), out)| {
                shape.fill(means, spreads, out);
                Ok(())
            },
        )
    })?;
    drop(out);
    Ok(array)
}
