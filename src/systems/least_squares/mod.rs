//! The Least Squares Predictive Machine.
//!
//! `residual` and `crossings` turn leverages and residuals into breakpoints, for this machine and
//! the kernel machine. `fitting` prepares the training rows, and `querying` answers from them.

mod crossings;
mod fitting;
mod querying;
mod residual;

use std::sync::{Arc, OnceLock};

pub use crossings::{Crossings, Probe, Rounding};
pub use residual::Residual;

use super::System;
use super::training_rows::TrainingRows;
use crate::distribution::{Plan, Predictor, Reader, Summary, Uninformative};
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::runtime::interrupt;
use crate::runtime::state::{State, damaged};
use fitting::fit::Fit;
use fitting::query_block::QueryBlock;
use fitting::regression::Regression;
use querying::dense;
use querying::reader::FitReader;
use querying::shortcuts::Moments;

pub const KIND: &str = "least_squares";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub residual: Residual,
    /// The ridge penalty, which spares the intercept.
    pub alpha: f64,
    pub intercept: bool,
    /// Whether an object's last number is its positive noise scale, by which its row is divided.
    pub weighted: bool,
    /// This many first rows stay in the fit but are not ranked. They must arrive in one call.
    pub unranked: usize,
}

#[derive(Clone)]
pub struct LeastSquares {
    settings: Settings,
    training_rows: TrainingRows,
    /// None until there is a row.
    fit: Option<Fit>,
    derived: Arc<Derived>,
}

/// What queries compute once for a given set of rows. It never affects what is learned later.
#[derive(Default)]
struct Derived {
    refit: OnceLock<Fit>,
    regression: OnceLock<Regression>,
    /// Of whichever fit has no change: the refit, or else the machine's own.
    moments: OnceLock<Moments>,
}

/// The cell's value, computed if there is none. Work that fails leaves it empty.
fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => compute().map(|value| cell.get_or_init(|| value)),
    }
}

impl LeastSquares {
    /// A machine for objects of `width` numbers, at least one.
    pub fn new(settings: Settings, width: usize) -> Self {
        Self {
            settings,
            training_rows: TrainingRows::new(width),
            fit: None,
            derived: Arc::default(),
        }
    }

    pub fn restore(state: &State) -> Result<Self> {
        let (objects, labels) = TrainingRows::saved_rows(state)?;
        let settings = Settings {
            residual: Residual::ALL[state.count("residual", 2)?],
            alpha: state.number("alpha")?,
            intercept: state.flag("intercept")?,
            weighted: state.flag("weighted")?,
            unranked: state.count("unranked", labels.len())?,
        };
        if settings.alpha < 0.0 || objects.width() == 0 {
            return Err(damaged("alpha or width"));
        }
        let mut system = Self::new(settings, objects.width());
        system.replay(objects, labels, state.count("snapshot_rows", labels.len())?)?;
        Ok(system)
    }

    /// The number of rows at the last snapshot.
    pub fn snapshot_rows(&self) -> usize {
        self.fit.as_ref().map_or(0, Fit::snapshot_rows)
    }

    /// Brings an empty machine, bit for bit, to the state that had these rows and this snapshot.
    pub fn replay(
        &mut self,
        objects: Rows<'_>,
        labels: &[f64],
        snapshot_rows: usize,
    ) -> Result<()> {
        self.learn(objects.slice(0..snapshot_rows), &labels[..snapshot_rows])?;
        self.training_rows.extend(
            objects.slice(snapshot_rows..labels.len()),
            &labels[snapshot_rows..],
        )?;
        self.catch_up()
    }

    /// Brings the fit up to the end of the training set, row by row until a snapshot is due.
    fn catch_up(&mut self) -> Result<()> {
        let mut tests = QueryBlock::default();
        while let Some(fit) = &mut self.fit
            && fit.rows < self.training_rows.len()
        {
            if !fit.advance(&self.training_rows, &mut tests)? {
                self.fit = None;
            } else if fit.rows % 16 == 0 {
                interrupt::check()?;
            }
        }
        if self.fit.is_none() && !self.training_rows.is_empty() {
            self.fit = Some(Fit::new(
                self.settings,
                &self.training_rows,
                self.training_rows.len(),
            )?);
        }
        Ok(())
    }

    pub fn regression(&self) -> Result<&Regression> {
        let fit = self
            .fit
            .as_ref()
            .ok_or_else(|| Error::Invalid("there are no training rows".into()))?;
        Ok(self.derived.regression.get_or_init(|| Regression::new(fit)))
    }
}

impl System for LeastSquares {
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
        self.training_rows.extend(objects, labels)?;
        match Arc::get_mut(&mut self.derived) {
            Some(derived) => *derived = Derived::default(),
            None => self.derived = Arc::default(),
        }
        // Updating costs some eight times as much per row as refitting.
        if labels.len() > 1 && 8 * labels.len() > self.training_rows.len() {
            self.fit = None;
        }
        self.catch_up()
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        self.regression()?.predict(objects, out)
    }

    fn state(&self) -> State {
        (self.training_rows.state(KIND))
            .with_count("residual", self.settings.residual as usize)
            .with("alpha", [self.settings.alpha])
            .with_count("intercept", self.settings.intercept.into())
            .with_count("weighted", self.settings.weighted.into())
            .with_count("unranked", self.settings.unranked)
            .with_count("snapshot_rows", self.snapshot_rows())
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}

impl Predictor for LeastSquares {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>> {
        let Some(mut fit) = self.fit.as_ref() else {
            return Ok(Box::new(Uninformative));
        };
        let per_row = if plan.dense {
            16.0 * fit.rows as f64
        } else {
            plan.values as f64 * fit.extra_work()
        };
        if fit.change.is_some() && plan.rows as f64 * per_row > fit.refit_work() {
            let refit = || Fit::new(self.settings, &self.training_rows, fit.rows);
            fit = cached(&self.derived.refit, refit)?;
        }
        Ok(FitReader::boxed(fit, &self.derived.moments, plan)?)
    }

    fn label_summary(&self) -> Option<&Summary> {
        self.training_rows.label_summary(&[])
    }

    fn most_breakpoints(&self) -> usize {
        self.training_rows
            .len()
            .saturating_sub(self.settings.unranked)
    }

    fn block(&self) -> usize {
        self.fit.as_ref().map_or(1, dense::block_rows)
    }
}
