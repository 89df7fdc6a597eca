//! The system of a stream that is still collecting its tuning rows: Q(y, τ) = τ.

use super::System;
use super::training_rows::TrainingRows;
use crate::distribution::{Plan, Predictor, Reader, Summary, Uninformative, Visit};
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::runtime::state::State;

pub const KIND: &str = "warm_up";

/// Keeps the labels alone, for the crisp distribution.
#[derive(Clone)]
pub struct WarmUp(TrainingRows);

impl Default for WarmUp {
    fn default() -> Self {
        Self(TrainingRows::new(0))
    }
}

impl WarmUp {
    pub fn restore(state: &State) -> Result<Self> {
        let (_, labels) = TrainingRows::saved_rows(state)?;
        let mut system = Self::default();
        system.learn(Rows::new(&[], labels.len(), 0), labels)?;
        Ok(system)
    }
}

impl Reader for Uninformative {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        (0..objects.len()).try_for_each(|at| visit(at, self))
    }
}

impl Predictor for WarmUp {
    fn reader(&self, _: Plan) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(Uninformative))
    }

    fn label_summary(&self) -> Option<&Summary> {
        self.0.label_summary(&[])
    }

    fn most_breakpoints(&self) -> usize {
        0
    }
}

impl System for WarmUp {
    fn width(&self) -> usize {
        0
    }

    fn seen(&self) -> usize {
        self.0.len()
    }

    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        self.0.extend(objects, labels)
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        super::crisp_mean(self, objects, out)
    }

    fn state(&self) -> State {
        self.0.state(KIND)
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}
