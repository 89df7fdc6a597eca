//! Any system between two fences. A label outside them is ranked by its size alone.
//!
//! The inner system never sees such a label, so a wild one cannot spoil its fit. An interval's end
//! lies outside the fences only if a ranked label did, and the system stays exact, which clipping
//! is not.

use std::sync::Arc;

use super::System;
use super::state::{State, damaged};
use crate::distribution::{Even, Plan, Predictor, Reader, StepCdf, Steps, Summary, Visit};
use crate::error::Result;
use crate::numeric::bag::Bag;
use crate::numeric::rows::Rows;

/// A saved system of any kind that has this array is wrapped.
pub const FENCES: &str = "fences";
const OUTLIERS: &str = "outlying_labels";

#[derive(Clone)]
pub struct Fenced {
    /// Its steps must be even, and rise.
    inner: Arc<dyn System>,
    fences: Fences,
}

#[derive(Clone)]
struct Fences {
    low: f64,
    high: f64,
    outliers: Bag,
    /// How many of the outliers are below `low`.
    below: usize,
}

impl Fences {
    fn contain(&self, label: f64) -> bool {
        self.low <= label && label <= self.high
    }

    fn extend(&mut self, outliers: Vec<f64>) {
        self.below += outliers.iter().filter(|&&label| label < self.low).count();
        self.outliers.extend(outliers);
    }
}

impl Fenced {
    pub fn new(inner: Box<dyn System>, fences: &[f64]) -> Result<Self> {
        let (low, high) = match *fences {
            [low, high] if low <= high => (low, high),
            _ => return Err(damaged(FENCES)),
        };
        Ok(Self {
            inner: inner.into(),
            fences: Fences {
                low,
                high,
                outliers: Bag::default(),
                below: 0,
            },
        })
    }

    pub fn restore(inner: Box<dyn System>, state: &State) -> Result<Self> {
        let mut system = Self::new(inner, state.numbers(FENCES)?)?;
        system.fences.extend(state.numbers(OUTLIERS)?.to_vec());
        Ok(system)
    }
}

impl System for Fenced {
    fn width(&self) -> usize {
        self.inner.width()
    }

    fn seen(&self) -> usize {
        self.inner.seen() + self.fences.outliers.len()
    }

    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        let is_inside = |label: &f64| self.fences.contain(*label);
        let (others, outliers): (Vec<f64>, Vec<f64>) = labels.iter().copied().partition(is_inside);
        let kept = objects
            .iter()
            .zip(labels)
            .filter(|(_, label)| is_inside(label));
        let kept: Vec<f64> = kept.flat_map(|(object, _)| object).copied().collect();
        let mut inner = self.inner.boxed_clone();
        inner.learn(Rows::new(&kept, others.len(), objects.width()), &others)?;
        self.inner = inner.into();
        self.fences.extend(outliers);
        Ok(())
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        super::crisp_mean(self, objects, out)
    }

    fn state(&self) -> State {
        (self.inner.state())
            .with(FENCES, [self.fences.low, self.fences.high])
            .with(OUTLIERS, &self.fences.outliers.sorted()[..])
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}

impl Predictor for Fenced {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(Confined {
            inner: self.inner.reader(plan)?,
            fences: &self.fences,
            listed: Vec::new(),
        }))
    }

    fn label_summary(&self) -> Option<&Summary> {
        self.inner.label_summary()
    }

    fn most_breakpoints(&self) -> usize {
        self.inner.most_breakpoints() + self.fences.outliers.len()
    }

    fn block(&self) -> usize {
        self.inner.block()
    }
}

/// A reader or a staircase whose breakpoints are moved inside the fences, between the outliers.
struct Confined<'a, Inner> {
    inner: Inner,
    fences: &'a Fences,
    listed: Vec<f64>,
}

impl Reader for Confined<'_, Box<dyn Reader + '_>> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let fences = self.fences;
        self.inner.read(objects, &mut |at, inner| {
            visit(
                at,
                &mut Confined {
                    inner,
                    fences,
                    listed: Vec::new(),
                },
            )
        })
    }
}

impl StepCdf for Confined<'_, &mut dyn StepCdf> {
    fn steps(&self) -> Steps<'_> {
        match self.inner.steps() {
            Steps::Even(even) => Steps::Even(Even {
                rising: even.rising + self.fences.outliers.len(),
                ..even
            }),
            Steps::Uneven(_) => Steps::Even(Even::default()),
        }
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        let fences = self.fences;
        let (passed, (lowest, highest)) = if fences.contain(label) {
            (fences.below, self.inner.locate(label))
        } else {
            let inside = self.inner.steps().breakpoints() * usize::from(label > fences.high);
            (inside, fences.outliers.bracket(label, label))
        };
        (passed + lowest, passed + highest)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        let (fences, inside) = (self.fences, self.inner.steps().breakpoints());
        match index.checked_sub(fences.below) {
            None => fences.outliers.nth(index),
            Some(own) if own < inside => self.inner.breakpoint(own).clamp(fences.low, fences.high),
            Some(_) => fences.outliers.nth(index - inside),
        }
    }

    fn sorted(&mut self) -> &[f64] {
        let Fences {
            low, high, below, ..
        } = *self.fences;
        self.listed = self.fences.outliers.sorted().to_vec();
        let inside = self
            .inner
            .sorted()
            .iter()
            .map(|point| point.clamp(low, high));
        self.listed.splice(below..below, inside);
        &self.listed
    }

    fn tolerance(&self, breakpoint: f64) -> f64 {
        match self.fences.contain(breakpoint) {
            true => self
                .inner
                .tolerance(breakpoint)
                .min(breakpoint - self.fences.low),
            false => 0.0,
        }
    }

    fn leverage(&self) -> f64 {
        self.inner.leverage()
    }
}
