//! Q(y, τ) and its inverse, in counts of scores.

use super::steps::Target;
use super::{StepCdf, Steps};
use crate::numeric::bag::bracket;

/// Where a label stands among a row's breakpoints.
#[derive(Clone, Copy)]
pub struct Standing {
    label: f64,
    levels: (usize, usize),
    /// Falling breakpoints above the label, and at it.
    falling: (usize, usize),
}

impl Standing {
    #[inline]
    pub fn of(row: &mut dyn StepCdf, label: f64) -> Self {
        let levels = row.locate(label);
        Self::at_levels(row, label, levels)
    }

    #[inline]
    pub fn at_levels(row: &dyn StepCdf, label: f64, levels: (usize, usize)) -> Self {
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
        Self {
            label,
            levels,
            falling,
        }
    }

    /// The standing of labels just above this one.
    #[inline]
    pub fn right_limit(self) -> Self {
        Self {
            levels: (self.levels.1, self.levels.1),
            falling: (self.falling.0, 0),
            ..self
        }
    }

    #[inline]
    pub fn height(self, row: &dyn StepCdf, tau: f64) -> f64 {
        let (steps, (lowest, highest)) = (row.steps(), self.levels);
        if lowest < highest
            && let Some(height) = row.tied_height(self.label, self.levels, tau)
        {
            return height;
        }
        match steps {
            Steps::Even(_) => {
                let tied = highest - lowest + self.falling.1;
                steps.height(lowest + self.falling.0, tau) + tau * tied as f64
            }
            _ if lowest == highest => steps.height(lowest, tau),
            _ => {
                let (low, high) = (steps.height(lowest, 0.0), steps.height(highest, 1.0));
                low + tau * (high - low)
            }
        }
    }
}

/// The label at which a level begins.
#[inline]
pub fn start_of(row: &mut dyn StepCdf, level: usize, breakpoints: usize) -> f64 {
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
pub fn quantile(row: &mut dyn StepCdf, probability: f64, tau: f64) -> f64 {
    let steps = row.steps();
    let (level, breakpoints) = (level_of(steps, probability, tau), steps.breakpoints());
    start_of(row, level, breakpoints)
}
