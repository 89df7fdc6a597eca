//! Any system, with every negative label ranked below all the others.
//!
//! Negative labels are ranked by their size, and the inner system never sees them. So an interval's
//! end is negative only if a ranked label was, and the system stays exact, which clipping is not.

use std::sync::Arc;

use super::System;
use super::state::State;
use crate::distribution::{Even, Plan, Predictor, Reader, StepCdf, Steps, Summary, Visit};
use crate::error::Result;
use crate::numeric::bag::Bag;
use crate::numeric::rows::Rows;

/// A saved system of any kind that has this array is wrapped.
pub const NEGATIVES: &str = "negative_labels";

#[derive(Clone)]
pub struct Nonnegative {
    /// Its steps must be even, and rise.
    inner: Arc<dyn System>,
    negatives: Bag,
}

impl Nonnegative {
    pub fn new(inner: Box<dyn System>, negative_labels: &[f64]) -> Self {
        let mut negatives = Bag::default();
        negatives.extend(negative_labels);
        Self {
            inner: inner.into(),
            negatives,
        }
    }
}

impl System for Nonnegative {
    fn width(&self) -> usize {
        self.inner.width()
    }

    fn seen(&self) -> usize {
        self.inner.seen() + self.negatives.len()
    }

    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        let (negatives, others): (Vec<f64>, Vec<f64>) =
            labels.iter().partition(|&&label| label < 0.0);
        let kept = objects
            .iter()
            .zip(labels)
            .filter(|&(_, &label)| label >= 0.0);
        let kept: Vec<f64> = kept.flat_map(|(object, _)| object).copied().collect();
        let mut inner = self.inner.boxed_clone();
        inner.learn(Rows::new(&kept, others.len(), objects.width()), &others)?;
        self.inner = inner.into();
        self.negatives.extend(negatives);
        Ok(())
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        super::crisp_mean(self, objects, out)
    }

    fn state(&self) -> State {
        self.inner
            .state()
            .with(NEGATIVES, &self.negatives.sorted()[..])
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}

impl Predictor for Nonnegative {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(Raised {
            inner: self.inner.reader(plan)?,
            negatives: &self.negatives,
            listed: Vec::new(),
        }))
    }

    fn label_summary(&self) -> Option<&Summary> {
        self.inner.label_summary()
    }

    fn most_breakpoints(&self) -> usize {
        self.inner.most_breakpoints() + self.negatives.len()
    }

    fn block(&self) -> usize {
        self.inner.block()
    }
}

/// A reader or a staircase whose negative breakpoints are raised to 0, above the negative labels.
struct Raised<'a, Inner> {
    inner: Inner,
    negatives: &'a Bag,
    listed: Vec<f64>,
}

impl Reader for Raised<'_, Box<dyn Reader + '_>> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let negatives = self.negatives;
        self.inner.read(objects, &mut |at, inner| {
            visit(
                at,
                &mut Raised {
                    inner,
                    negatives,
                    listed: Vec::new(),
                },
            )
        })
    }
}

impl StepCdf for Raised<'_, &mut dyn StepCdf> {
    fn steps(&self) -> Steps<'_> {
        match self.inner.steps() {
            Steps::Even(even) => Steps::Even(Even {
                rising: even.rising + self.negatives.len(),
                ..even
            }),
            Steps::Uneven(_) => Steps::Even(Even::default()),
        }
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        if label < 0.0 {
            return self.negatives.bracket(label, label);
        }
        let (lowest, highest) = self.inner.locate(label);
        (
            self.negatives.len() + lowest,
            self.negatives.len() + highest,
        )
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        match index.checked_sub(self.negatives.len()) {
            Some(index) => self.inner.breakpoint(index).max(0.0),
            None => self.negatives.nth(index),
        }
    }

    fn sorted(&mut self) -> &[f64] {
        self.listed = self.negatives.sorted().to_vec();
        (self.listed).extend(self.inner.sorted().iter().map(|point| point.max(0.0)));
        &self.listed
    }

    fn tolerance(&self, breakpoint: f64) -> f64 {
        self.inner.tolerance(breakpoint).min(breakpoint.max(0.0))
    }

    fn leverage(&self) -> f64 {
        self.inner.leverage()
    }
}
