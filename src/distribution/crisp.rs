//! The crisp distribution: Q(·+, ½), rescaled to run from 0 to 1.

use super::Steps;
use crate::numeric::{largest_magnitude, sum, unit_scale};

/// One number that describes a crisp distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Functional {
    Mean,
    Std,
    /// The score of this label.
    Crps(f64),
    /// The mean of the quantiles from one probability to another.
    MeanBetween(f64, f64),
}

/// A distribution on finitely many values, at least one.
#[derive(Clone, Copy)]
pub struct Atoms<'a> {
    /// Sorted, unless the masses are equal and only moments are asked.
    pub values: &'a [f64],
    /// The mass before each value, and 1. `None` stands for equal masses.
    pub cumulative: Option<&'a [f64]>,
}

/// The `cumulative` masses of a staircase's breakpoints.
pub fn cumulative_masses(steps: Steps<'_>) -> Option<Vec<f64>> {
    let Steps::Uneven(_) = steps else { return None };
    let last = steps.breakpoints();
    let (bottom, top) = (steps.height(0, 0.5), steps.height(last, 0.5));
    let rescaled = |level| (steps.height(level, 0.5) - bottom) / (top - bottom);
    Some((0..=last).map(rescaled).collect())
}

impl Atoms<'_> {
    #[inline(always)]
    pub fn mass_before(self, index: usize) -> f64 {
        match self.cumulative {
            Some(cumulative) => cumulative[index],
            None => index as f64 / self.values.len() as f64,
        }
    }

    pub fn mass(self, index: usize) -> f64 {
        match self.cumulative {
            Some(cumulative) => cumulative[index + 1] - cumulative[index],
            None => 1.0 / self.values.len() as f64,
        }
    }

    /// The expectation of a function of the value and of the mass below its middle.
    #[inline(always)]
    fn expect(self, term: impl Fn(f64, f64) -> f64) -> f64 {
        let (values, count) = (self.values, self.values.len());
        match self.cumulative {
            Some(before) => sum(count, |index| {
                let (start, end) = (before[index], before[index + 1]);
                (end - start) * term(values[index], 0.5 * (start + end))
            }),
            None => {
                let mass = 1.0 / count as f64;
                sum(count, |index| {
                    mass * term(values[index], (index as i64 as f64 + 0.5) * mass)
                })
            }
        }
    }

    pub fn mean(self) -> f64 {
        // Centring makes the mean of equal values that very value.
        let centre = self.values[self.values.len() / 2];
        centre + self.expect(|value, _| value - centre)
    }

    pub fn std(self) -> f64 {
        let (mean, scale) = (self.mean(), unit_scale(largest_magnitude(self.values)));
        self.expect(|value, _| ((value - mean) * scale).powi(2))
            .sqrt()
            / scale
    }

    /// Twice the pinball loss, integrated over all probabilities.
    pub fn crps(self, label: f64) -> f64 {
        2.0 * self.expect(|value, below| {
            let excess = value - label;
            (excess * (1.0 - below)).max(-excess * below)
        })
    }

    pub fn functional(self, functional: Functional) -> f64 {
        match functional {
            Functional::Mean => self.mean(),
            Functional::Std => self.std(),
            Functional::Crps(label) => self.crps(label),
            Functional::MeanBetween(from, to) => self.mean_between(from, to),
        }
    }

    fn mean_between(self, from: f64, to: f64) -> f64 {
        // An empty stretch at either end stands for its limit: the outermost atom with mass.
        let edge = self.draw(from.min(1.0_f64.next_down()));
        if from >= to {
            return edge;
        }
        edge + sum(self.values.len(), |index| {
            let overlap = self.mass_before(index + 1).min(to) - self.mass_before(index).max(from);
            overlap.max(0.0) / (to - from) * (self.values[index] - edge)
        })
    }

    /// The value that a uniform number in [0, 1) stands for.
    pub fn draw(self, uniform: f64) -> f64 {
        let count = self.values.len();
        self.values[match self.cumulative {
            Some(before) => before[1..count].partition_point(|&mass| mass <= uniform),
            None => uniform_index(uniform, count),
        }]
    }
}

pub fn uniform_index(uniform: f64, count: usize) -> usize {
    ((uniform * count as f64) as usize).min(count - 1)
}

/// A crisp distribution that many rows share, with its moments at hand and its CRPS in O(log n).
#[derive(Debug)]
pub struct Summary {
    values: Vec<f64>,
    cumulative: Option<Vec<f64>>,
    pub mean: f64,
    pub std: f64,
    /// The CRPS of a label equal to each value.
    scores: Vec<f64>,
}

impl Summary {
    /// `values` are the sorted breakpoints of `steps`, at least one.
    pub fn new(values: Vec<f64>, steps: Steps<'_>) -> Self {
        let cumulative = cumulative_masses(steps);
        let atoms = Atoms {
            values: &values,
            cumulative: cumulative.as_deref(),
        };
        // ∫F² from the left and ∫(1 − F)² from the right: sums of positive terms alone.
        let mut scores = vec![0.0; values.len()];
        let gap = |index: usize| values[index] - values[index - 1];
        for index in 1..values.len() {
            scores[index] = scores[index - 1] + gap(index) * atoms.mass_before(index).powi(2);
        }
        let mut right = 0.0;
        for index in (1..values.len()).rev() {
            right += gap(index) * (1.0 - atoms.mass_before(index)).powi(2);
            scores[index - 1] += right;
        }
        let (mean, std) = (atoms.mean(), atoms.std());
        Self {
            values,
            cumulative,
            mean,
            std,
            scores,
        }
    }

    pub fn atoms(&self) -> Atoms<'_> {
        Atoms {
            values: &self.values,
            cumulative: self.cumulative.as_deref(),
        }
    }

    /// Between values, the score is linear with slope 2F − 1.
    pub fn crps(&self, label: f64) -> f64 {
        let below = self.values.partition_point(|&value| value < label);
        let slope = 2.0 * self.atoms().mass_before(below) - 1.0;
        // Start from the neighbour nearer the median, so that the score only grows.
        let start = if slope > 0.0 { below - 1 } else { below };
        self.scores[start] + slope * (label - self.values[start])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distribution::Even;

    #[test]
    fn both_scores_equal_the_energy_form() {
        let values = vec![-3.0, 0.5, 0.5, 1.0, 2.5, 40.0];
        let distance = |to: f64| values.iter().map(|value| (value - to).abs()).sum::<f64>() / 6.0;
        let spread = values.iter().map(|&value| distance(value)).sum::<f64>() / 6.0;
        let summary = Summary::new(values.clone(), Steps::Even(Even::default()));
        for label in [-9.0, -3.0, 0.0, 0.5, 0.7, 2.0, 40.0, 50.0] {
            let expected = distance(label) - spread / 2.0;
            assert!((summary.crps(label) - expected).abs() < 1e-12);
            assert!((summary.atoms().crps(label) - expected).abs() < 1e-12);
        }
    }
}
