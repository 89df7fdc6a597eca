//! Q(y, τ) and its inverse, in counts of scores.

use super::steps::Target;
use super::{Row, Steps};
use crate::numeric::bag::bracket;

/// Where a label stands among a row's breakpoints.
#[derive(Clone, Copy)]
pub struct Standing {
    levels: (usize, usize),
    /// Falling breakpoints above the label, and at it.
    falling: (usize, usize),
}

impl Standing {
    #[inline]
    pub fn of(row: &mut dyn Row, label: f64) -> Self {
        let levels = row.locate(label);
        Self::at_levels(row, label, levels)
    }

    #[inline]
    pub fn at_levels(row: &dyn Row, label: f64, levels: (usize, usize)) -> Self {
        let falling = match row.falling() {
            [] => (0, 0),
            falling => {
                let tolerance = if label.is_finite() {
                    row.tolerance(label)
                } else {
                    0.0
                };
                let (below, at_most) = bracket(falling, label - tolerance, label + tolerance);
                (falling.len() - at_most, at_most - below)
            }
        };
        Self { levels, falling }
    }

    /// The standing of labels just above this one.
    #[inline]
    pub fn right_limit(self) -> Self {
        Self {
            levels: (self.levels.1, self.levels.1),
            falling: (self.falling.0, 0),
        }
    }

    #[inline]
    pub fn height(self, steps: Steps<'_>, tau: f64) -> f64 {
        let (lowest, highest) = self.levels;
        if let Steps::Even(_) = steps {
            let tied = highest - lowest + self.falling.1;
            return steps.height(lowest + self.falling.0, tau) + tau * tied as f64;
        }
        // τ first breaks the tie between labels, and what is left of it the tie between scores.
        let spread = tau * (highest - lowest + 1) as f64;
        let passed = (spread as usize).min(highest - lowest);
        steps.height(lowest + passed, spread - passed as f64)
    }
}

/// The label at which a level begins.
#[inline]
pub fn start_of(row: &mut dyn Row, level: usize, breakpoints: usize) -> f64 {
    match level {
        0 => f64::NEG_INFINITY,
        _ if level > breakpoints => f64::INFINITY,
        _ => row.breakpoint(level - 1),
    }
}

/// The level at whose start Q(·, τ) first reaches a probability.
#[inline]
pub fn level_of(steps: Steps<'_>, probability: f64, tau: f64) -> usize {
    let height = probability * steps.total();
    steps.first_reaching(Target::at_least(height, height), tau)
}

/// inf {y : Q(y, τ) ≥ probability}
#[inline]
pub fn quantile(row: &mut dyn Row, probability: f64, tau: f64) -> f64 {
    let steps = row.steps();
    let (level, breakpoints) = (level_of(steps, probability, tau), steps.breakpoints());
    start_of(row, level, breakpoints)
}
