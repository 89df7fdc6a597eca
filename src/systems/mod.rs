//! The predictive systems. Each is one module that ends in an implementation of [`System`].

pub mod adaptive;
pub mod calibrator;
pub mod confined;
pub mod drift;
pub mod kernel;
pub mod least_squares;
pub mod online;
pub mod training_rows;
pub mod universal;
pub mod warm_up;

use crate::distribution::{self, Predictor, Query, Question};
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::runtime::state::{Callback, State};

/// A fitted system. Objects are rows of `width` numbers, and labels are finite.
///
/// Published systems never change: learning happens on a clone, which must therefore share the
/// training set rather than copy it. A failed `learn` may leave that clone in any state.
pub trait System: std::any::Any + Predictor + Send + Sync {
    fn width(&self) -> usize;

    /// Training rows, ranked or not.
    fn seen(&self) -> usize;

    /// Adds rows to be ranked.
    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()>;

    /// Point predictions.
    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()>;

    /// Plain arrays from which [`restore`] rebuilds a system that answers and learns identically.
    fn state(&self) -> State;

    /// Sorted values that show where the training labels lie: the labels, if they are kept.
    fn label_range(&self) -> Vec<f64> {
        (self.label_summary()).map_or(Vec::new(), |labels| labels.atoms().values.to_vec())
    }

    /// What the ranked rows are worth, if their weights differ.
    fn effective_rows(&self) -> Option<f64> {
        None
    }

    /// What [`restore`] needs besides the arrays.
    fn callback(&self) -> Option<&dyn Callback> {
        None
    }

    fn boxed_clone(&self) -> Box<dyn System>;
}

pub fn restore(state: &State) -> Result<Box<dyn System>> {
    let system: Box<dyn System> = match state.kind.as_str() {
        adaptive::KIND => Box::new(adaptive::Issued::restore(state)?),
        kernel::KIND => Box::new(kernel::KernelMachine::restore(state)?),
        least_squares::KIND => Box::new(least_squares::LeastSquares::restore(state)?),
        calibrator::KIND => Box::new(calibrator::Calibrator::restore(state)?),
        universal::KIND => Box::new(universal::Universal::restore(state)?),
        warm_up::KIND => Box::new(warm_up::WarmUp::restore(state)?),
        kind => return Err(Error::Damaged(format!("no system is called {kind:?}"))),
    };
    match state.arrays.contains_key(confined::FENCES) {
        true => Ok(Box::new(confined::Confined::restore(system, state)?)),
        false => Ok(system),
    }
}

/// The point prediction of systems that have no regression.
pub fn crisp_mean(predictor: &dyn Predictor, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
    let query = Query {
        question: Question::Mean,
        values: None,
        taus: None,
        limits: None,
    };
    distribution::answer(predictor, objects, &query, out)
}
