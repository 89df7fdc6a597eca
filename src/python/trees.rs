//! Forests and sums of trees as immutable Python objects, saved as plain arrays.

use numpy::{
    Element, IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{expect, rows};
use crate::error::Error;
use crate::models::trees::{self, Bins, Growth, Node, Packed, Sampling, Trees};
use crate::numeric::rows::Rows;

type Matrix<'py> = PyReadonlyArray2<'py, f64>;

/// Training rows, binned once for all the trees that will be grown on them.
#[pyclass(frozen, module = "cps_rs._core")]
pub struct Binned(trees::Binned);

#[pymethods]
impl Binned {
    #[new]
    #[pyo3(signature = (values, is_category, *, rising))]
    fn new(
        py: Python<'_>,
        values: Matrix<'_>,
        is_category: Vec<bool>,
        rising: Vec<u16>,
    ) -> PyResult<Self> {
        let values = rows(&values)?;
        expect(
            is_category.len() == values.width(),
            "each column needs a kind",
        )?;
        Ok(Self(py.detach(|| {
            trees::Binned::new(values, &is_category, &rising)
        })?))
    }
}

impl Binned {
    fn check_rows(&self, targets: &[f64], numbers: &[u32]) -> PyResult<()> {
        let fits = targets.len() == self.0.len && numbers.len() == self.0.len;
        expect(fits, "each row needs a target")?;
        expect(
            targets.iter().all(|target| target.is_finite()),
            "a target overflows float64; rescale y",
        )
    }
}

#[pyclass(frozen, module = "cps_rs._core")]
pub struct Forest(trees::Forest);

#[pymethods]
impl Forest {
    #[new]
    #[expect(clippy::too_many_arguments)]
    #[pyo3(signature = (data, targets, *, units, trees, tries, least_leaf, shape, sampling))]
    fn new(
        data: &Bound<'_, Binned>,
        targets: PyReadonlyArray1<'_, f64>,
        units: PyReadonlyArray1<'_, u32>,
        trees: usize,
        tries: f32,
        least_leaf: usize,
        shape: f32,
        sampling: (u64, f64),
    ) -> PyResult<Self> {
        let (py, data, targets, units) = (
            data.py(),
            data.get(),
            targets.as_slice()?,
            units.as_slice()?,
        );
        data.check_rows(targets, units)?;
        expect(
            trees > 0 && least_leaf > 0,
            "a forest needs trees and leaves",
        )?;
        let growth = Growth {
            tries,
            least_leaf,
            shape,
        };
        let sampling = Sampling {
            seed: sampling.0,
            share: sampling.1,
        };
        Ok(Self(py.detach(|| {
            trees::Forest::fit(&data.0, targets, units, trees, growth, sampling)
        })?))
    }

    /// Fills each row of `out` with a mean and quantiles. Training rows come with the `sampling`
    /// of the fit and their units.
    #[pyo3(signature = (objects, *, levels, out, out_of_bag=None))]
    fn predict(
        &self,
        objects: Matrix<'_>,
        levels: PyReadonlyArray1<'_, f64>,
        mut out: PyReadwriteArray2<'_, f64>,
        out_of_bag: Option<((u64, f64), PyReadonlyArray1<'_, u32>)>,
    ) -> PyResult<()> {
        let (py, levels) = (objects.py(), levels.as_slice()?);
        let objects = objects_of(&self.0.trees, &objects, out.shape()[0])?;
        let out_of_bag = match &out_of_bag {
            &Some(((seed, share), ref units)) => {
                Some((Sampling { seed, share }, units.as_slice()?))
            }
            None => None,
        };
        let fits = out_of_bag.is_none_or(|(_, units)| units.len() == objects.len());
        expect(
            fits && out.shape()[1] == 1 + levels.len(),
            "the output has the wrong shape",
        )?;
        let out = out.as_slice_mut()?;
        Ok(py.detach(|| self.0.predict(objects, levels, out_of_bag, out))?)
    }

    fn means(&self) -> Boosted {
        Boosted(self.0.means())
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (state, packed) = (save_bins(py, &self.0.trees.bins)?, Packed::of(&self.0));
        put(&state, "tags", packed.tags.into_iter())?;
        put(&state, "columns", packed.columns.into_iter())?;
        put(&state, "thresholds", packed.thresholds.into_iter())?;
        put(&state, "categories", packed.categories.into_iter())?;
        put(&state, "members", packed.members.into_iter())?;
        put(&state, "support", self.0.support.iter().copied())?;
        Ok(state)
    }

    #[staticmethod]
    fn restore(state: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (members, support) = (take(state, "members")?, take(state, "support")?);
        let forest = if state.contains("tags")? {
            let packed = Packed {
                tags: take(state, "tags")?,
                columns: take(state, "columns")?,
                thresholds: take(state, "thresholds")?,
                categories: take(state, "categories")?,
                members,
            };
            packed.unpacked(restore_bins(state)?, support)
        } else {
            // Format 2 kept every node with its links.
            let mut starts = vec![0_u32];
            for size in take::<u8>(state, "sizes")? {
                starts.push(starts[starts.len() - 1].saturating_add(size.into()));
            }
            Some(trees::Forest {
                trees: restore_trees(state)?,
                starts,
                members,
                support,
            })
        };
        Ok(Self(
            forest
                .filter(trees::Forest::is_sound)
                .ok_or_else(impossible)?,
        ))
    }
}

#[pyclass(frozen, module = "cps_rs._core")]
pub struct Boosted(trees::Boosted);

#[pymethods]
impl Boosted {
    fn predict(&self, objects: Matrix<'_>, mut out: PyReadwriteArray1<'_, f64>) -> PyResult<()> {
        let (py, out) = (objects.py(), out.as_slice_mut()?);
        let objects = objects_of(&self.0.trees, &objects, out.len())?;
        Ok(py.detach(|| self.0.predict(objects, out))?)
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = save_trees(py, &self.0.trees)?;
        put(&state, "values", self.0.values.iter().copied())?;
        state.set_item("offset", self.0.offset)?;
        Ok(state)
    }

    #[staticmethod]
    fn restore(state: &Bound<'_, PyDict>) -> PyResult<Self> {
        let model = trees::Boosted {
            trees: restore_trees(state)?,
            values: take(state, "values")?,
            offset: state.as_any().get_item("offset")?.extract()?,
        };
        check(model.is_sound()).map(|()| Self(model))
    }
}

fn objects_of<'a>(trees: &Trees, objects: &'a Matrix<'_>, count: usize) -> PyResult<Rows<'a>> {
    let fits = objects.shape() == [count, trees.bins.width()];
    expect(
        fits,
        "the objects do not have the shape that the trees expect",
    )?;
    rows(objects)
}

fn impossible() -> Error {
    Error::Damaged("its trees are impossible".into())
}

pub fn check(is_sound: bool) -> PyResult<()> {
    Ok(is_sound.ok_or_else(impossible)?)
}

pub fn put<T: Element>(
    state: &Bound<'_, PyDict>,
    name: &str,
    items: impl Iterator<Item = T>,
) -> PyResult<()> {
    state.set_item(name, items.collect::<Vec<_>>().into_pyarray(state.py()))
}

pub fn take<T: Element + Copy>(state: &Bound<'_, PyDict>, name: &str) -> PyResult<Vec<T>> {
    let array: PyReadonlyArray1<'_, T> = state.as_any().get_item(name)?.extract()?;
    Ok(array.as_slice()?.to_vec())
}

fn save_bins<'py>(py: Python<'py>, bins: &Bins) -> PyResult<Bound<'py, PyDict>> {
    let state = PyDict::new(py);
    put(&state, "edges", bins.edges.iter().copied())?;
    put(&state, "edge_starts", bins.starts.iter().copied())?;
    Ok(state)
}

fn restore_bins(state: &Bound<'_, PyDict>) -> PyResult<Bins> {
    Ok(Bins {
        edges: take(state, "edges")?,
        starts: take(state, "edge_starts")?,
    })
}

fn save_trees<'py>(py: Python<'py>, trees: &Trees) -> PyResult<Bound<'py, PyDict>> {
    let (state, nodes) = (save_bins(py, &trees.bins)?, || trees.nodes.iter());
    put(&state, "roots", trees.roots.iter().copied())?;
    put(&state, "left", nodes().map(|node| node.left))?;
    put(&state, "categories", nodes().map(|node| node.categories))?;
    put(&state, "column", nodes().map(|node| node.column))?;
    put(&state, "threshold", nodes().map(|node| node.threshold))?;
    put(&state, "shift", nodes().map(|node| node.shift))?;
    Ok(state)
}

fn restore_trees(state: &Bound<'_, PyDict>) -> PyResult<Trees> {
    let (left, categories) = (
        take::<u32>(state, "left")?,
        take::<u32>(state, "categories")?,
    );
    let (column, threshold) = (
        take::<u16>(state, "column")?,
        take::<u8>(state, "threshold")?,
    );
    let shift = take::<u8>(state, "shift")?;
    check([categories.len(), column.len(), threshold.len(), shift.len()] == [left.len(); 4])?;
    let node = |at: usize| Node {
        left: left[at],
        categories: categories[at],
        column: column[at],
        threshold: threshold[at],
        shift: shift[at],
    };
    Ok(Trees {
        bins: restore_bins(state)?,
        nodes: (0..left.len()).map(node).collect(),
        roots: take(state, "roots")?,
    })
}
