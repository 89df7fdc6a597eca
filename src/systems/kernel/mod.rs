//! The kernel LSPM: exact while the rows are few enough, and low-rank past that.

mod exact;
mod features;
mod reader;
mod setup;
mod warp;

use std::sync::Arc;

pub use setup::Setup;
pub use warp::{Warp, map_columns};

use super::System;
use super::least_squares::{LeastSquares, Settings};
use super::training_rows::TrainingRows;
use crate::distribution::{Plan, Predictor, Reader, Summary, Uninformative};
use crate::error::{Error, Result};
use crate::models::kernel::Shape;
use crate::models::kernel::cholesky::{Cholesky, SHARE};
use crate::numeric::rows::Rows;
use crate::runtime::state::{Callback, State, damaged};
use crate::runtime::{memory, parallel};
use exact::Exact;
use features::FeatureMap;

pub const KIND: &str = "kernel";

#[derive(Clone)]
pub struct KernelMachine {
    setup: Arc<Setup>,
    /// The rows as they were given.
    training_rows: TrainingRows,
    solver: Solver,
}

#[derive(Clone)]
enum Solver {
    Exact(Box<Exact>),
    LowRank(Arc<FeatureMap>, Box<LeastSquares>),
}

/// Checks that a machine can grow from `seen` rows to `rows`, exactly or at the given rank.
pub fn require_memory(seen: usize, rows: usize, rank: Option<usize>) -> Result<()> {
    match rank {
        None => memory::require(
            Cholesky::size(rows) - Cholesky::size(seen),
            &format!("an exact kernel fit on {rows} rows"),
            "set n_components to a few hundred for a low-rank fit, which is just as valid",
        ),
        Some(rank) => memory::require(
            3.0 * (rows - seen) as f64 * rank as f64 + Cholesky::size(rank),
            &format!("a kernel fit of rank {rank} on {rows} rows"),
            "lower n_components",
        ),
    }
}

impl KernelMachine {
    pub fn new(setup: Setup) -> Self {
        Self {
            training_rows: TrainingRows::new(setup.kernel.width() + 1),
            setup: Arc::new(setup),
            solver: Solver::Exact(Box::default()),
        }
    }

    pub fn restore(state: &State) -> Result<Self> {
        let mut system = Self::new(Setup::restore(state)?);
        let (objects, labels) = TrainingRows::saved_rows(state)?;
        if objects.width() != system.width() {
            return Err(damaged("width"));
        }
        let (setup, rows) = (&*system.setup, labels.len());
        system.training_rows.extend(objects, labels)?;
        system.solver = if setup.is_exact_at(rows) || rows == 0 {
            require_memory(0, rows, None)?;
            let exact = Exact::restore(setup, state, objects, &setup.warped(labels)?)?;
            Solver::Exact(Box::new(exact))
        } else {
            system.low_rank(state.count("snapshot_rows", rows)?)?
        };
        Ok(system)
    }

    /// The low-rank path on all rows of the training set, with its last snapshot after `snapshot_rows`.
    fn low_rank(&self, snapshot_rows: usize) -> Result<Solver> {
        let (setup, rows, rank) = (
            &*self.setup,
            self.training_rows.len(),
            FeatureMap::size(&self.setup),
        );
        require_memory(0, rows, Some(rank))?;
        let map = FeatureMap::new(setup)?;
        let settings = Settings {
            residual: setup.residual,
            alpha: setup.alpha,
            intercept: setup.intercept,
            weighted: true,
            unranked: setup.unranked,
        };
        let mut linear = LeastSquares::new(settings, rank + 1);
        let objects = self.training_rows.objects(rows);
        let labels = setup.warped(&self.training_rows.labels())?;
        map.with_features(Rows::new(&objects, rows, self.width()), |features| {
            linear.replay(features, &labels, snapshot_rows)
        })?;
        Ok(Solver::LowRank(Arc::new(map), Box::new(linear)))
    }
}

impl System for KernelMachine {
    fn width(&self) -> usize {
        self.training_rows.width()
    }

    fn seen(&self) -> usize {
        self.training_rows.len()
    }

    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        if labels.is_empty() {
            return Ok(());
        }
        let (seen, warped) = (self.seen(), self.setup.warped(labels)?);
        self.training_rows.extend(objects, labels)?;
        let rows = self.training_rows.len();
        match &mut self.solver {
            Solver::Exact(exact) if self.setup.is_exact_at(rows) => {
                require_memory(seen, rows, None)?;
                exact.learn(&self.setup, &self.training_rows, objects, &warped)
            }
            Solver::Exact(_) => self.low_rank(rows).map(|solver| self.solver = solver),
            Solver::LowRank(map, linear) => {
                map.with_features(objects, |features| linear.learn(features, &warped))
            }
        }
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        let shares = objects.chunks(SHARE).zip(out.chunks_mut(SHARE));
        parallel::for_each(
            shares,
            || (),
            |(), (objects, out)| {
                match &self.solver {
                    Solver::Exact(exact) => {
                        exact.predict(&self.setup, &self.training_rows, objects, out)?
                    }
                    Solver::LowRank(map, linear) => {
                        map.with_features(objects, |features| linear.predict(features, out))?;
                    }
                }
                if let Some(backward) = self.setup.warp.map(Warp::backward) {
                    out.iter_mut().for_each(|value| *value = backward(*value));
                }
                Ok(())
            },
        )?;
        match out.iter().position(|value| !value.is_finite()) {
            Some(row) => Err(Error::Row {
                row,
                reason: "has a prediction too large for float64; rescale X or y",
            }),
            None => Ok(()),
        }
    }

    fn state(&self) -> State {
        let state = self.setup.save(self.training_rows.state(KIND));
        match &self.solver {
            Solver::Exact(exact) => exact.save(state),
            Solver::LowRank(_, linear) => state.with_count("snapshot_rows", linear.snapshot_rows()),
        }
    }

    fn callback(&self) -> Option<&dyn Callback> {
        match &self.setup.kernel.shape {
            Shape::Custom(callback) => Some(&**callback),
            _ => None,
        }
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}

impl Predictor for KernelMachine {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>> {
        if self.most_breakpoints() == 0 {
            return Ok(Box::new(Uninformative));
        }
        reader::reader(self, plan)
    }

    fn label_summary(&self) -> Option<&Summary> {
        self.training_rows.label_summary(&[])
    }

    fn most_breakpoints(&self) -> usize {
        self.seen().saturating_sub(self.setup.unranked)
    }

    fn block(&self) -> usize {
        SHARE
    }
}
