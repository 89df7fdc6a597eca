//! Online learners: a regression for the bias, a convex mix for the scale, and moving averages.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};

pub const FEATURES: usize = 8;
/// Each of five moving sizes, times each of four factors.
pub const EXPERTS: usize = 20;
/// The regression's memory and its ridge, in prompt labels.
const MEMORY: f64 = 2000.0;
const RIDGE: f64 = 8.0;
const MIX_RATE: f64 = 0.03;
const LEAST_WEIGHT: f64 = 1e-6;

/// Ridge regression that forgets, solved by one sweep of Gauss–Seidel for each label.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Regression {
    gram: [[f64; FEATURES]; FEATURES],
    moments: [f64; FEATURES],
    pub slopes: [f64; FEATURES],
}

impl Regression {
    pub fn predict(&self, features: &[f64; FEATURES]) -> f64 {
        inner(&self.slopes, features)
    }

    /// Adds a share of another regression's rows. The slopes follow with the next labels.
    pub fn absorb(&mut self, other: &Self, share: f64) {
        for at in 0..FEATURES {
            self.gram[at] = from_fn(|next| self.gram[at][next] + share * other.gram[at][next]);
            self.moments[at] += share * other.moments[at];
        }
    }

    /// Rows are weighed by their scale, and outlying ones less. Late labels overlap, and so say less each.
    pub fn learn(&mut self, features: &[f64; FEATURES], target: f64, scale: f64, lateness: f64) {
        let largest = features
            .iter()
            .fold(0.0, |most: f64, one| most.max(one.abs()));
        let miss = (target - self.predict(features)).abs();
        let unit = 1.0 / (scale + 0.05 * largest + 0.3 * miss);
        let features = features.map(|feature| feature * unit);
        let kept = 1.0 - 1.0 / (MEMORY * (1.0 + 0.1 * lateness));
        let ridge = RIDGE * (1.0 + 0.25 * lateness);
        for (at, own) in features.into_iter().enumerate() {
            let row = &mut self.gram[at];
            *row = from_fn(|other| flushed(kept * row[other] + own * features[other]));
            self.moments[at] = flushed(kept * self.moments[at] + own * target * unit);
            let slack = self.moments[at] - inner(row, &self.slopes) - ridge * self.slopes[at];
            self.slopes[at] += slack / (row[at] + ridge);
        }
    }
}

/// Weights that sum to 1.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Mix([f64; EXPERTS]);

impl Mix {
    pub fn first() -> Self {
        const BY_SIZE: [f64; 5] = [0.04, 0.12, 0.28, 0.28, 0.28];
        Self(from_fn(|at| {
            BY_SIZE[at % BY_SIZE.len()] / (EXPERTS / BY_SIZE.len()) as f64
        }))
    }

    pub fn of(&self, experts: &[f64; EXPERTS]) -> f64 {
        inner(&self.0, experts)
    }

    /// A multiplicative step up the likelihood of a Laplace law. No weight ever dies out.
    pub fn learn(&mut self, experts: &[f64; EXPERTS], size: f64, scale: f64, lateness: f64) {
        let unit = 1.0 / scale;
        let pull = MIX_RATE * (size * unit - 1.0).min(4.0) / (1.0 + 0.1 * lateness).sqrt();
        for (weight, expert) in self.0.iter_mut().zip(experts) {
            *weight = *weight * (1.0 + pull * (expert * unit - 1.0).min(4.0)) + LEAST_WEIGHT;
        }
        let share = 1.0 / self.0.iter().sum::<f64>();
        self.0 = self.0.map(|weight| weight * share);
    }

    pub fn move_towards(&mut self, other: &Self, share: f64) {
        self.0 = from_fn(|at| self.0[at] + share * (other.0[at] - self.0[at]));
    }
}

/// Moves an average towards a value. It is the plain mean until `count` is large.
pub fn average(mean: &mut f64, value: f64, rate: f64, count: f64) {
    *mean = flushed(*mean + rate.max(1.0 / count) * (value - *mean));
}

/// Differences up to this are rounding. It is never 0.
pub fn rounding_of(value: f64) -> f64 {
    (1e-12 * value.abs()).max(1e-290)
}

/// A constant series would otherwise decay into subnormal numbers, which are slow.
fn flushed(value: f64) -> f64 {
    if value.abs() < 1e-300 { 0.0 } else { value }
}

fn inner<const N: usize>(left: &[f64; N], right: &[f64; N]) -> f64 {
    left.iter().zip(right).map(|(one, other)| one * other).sum()
}
