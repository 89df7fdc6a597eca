//! The mean, standard deviation and CRPS at a cost that does not grow with the training rows.
//!
//! Each breakpoint is nearly a quadratic in the test object (`series`), so any fixed weighted sum
//! of them is one too (`moments`, `offsets`). The CRPS weighs them by the keys' order (`ranking`).
//! Every answer comes with a bound on its error, and is withheld unless that is small enough.

mod moments;
mod offsets;
mod ranking;
mod series;

use std::sync::OnceLock;

pub use moments::Moments;

use super::shortlist::Prunable;
use super::test_object::TestObject;
use crate::distribution::{Atoms, Functional, Limits};
use crate::error::{Error, Result};
use crate::numeric::dot;
use crate::systems::least_squares::cached;
use crate::systems::least_squares::fitting::fit::Fit;
use moments::Sum;
use offsets::{Clipped, Offsets};

/// The most that a CRPS may be off, relative to itself.
const CRPS_ERROR: f64 = 1e-6;
/// The most that a mean or deviation may be off, relative to the breakpoints' spread. Adding up
/// 10⁵ numbers has a like bound on its rounding.
const MOMENT_ERROR: f64 = 1e-11;
/// The rounding of a sum, relative to the magnitudes of its terms.
const ROUNDING: f64 = 64.0 * f64::EPSILON;
/// Rows are summed one by one only up to this share of all.
const MOST_EXACT_SHARE: f64 = 0.25;

/// One thread's use of the moments.
pub struct Shortcuts<'a> {
    fit: &'a Fit,
    /// Filled by the first answer, so that a model which is never asked pays nothing.
    moments: &'a OnceLock<Moments>,
    /// Why that failed, such as an interrupt.
    failure: Option<Error>,
    longest_reach: f64,
    /// The relative error of the stored keys.
    key_error: f64,
    one_and_t: Vec<f64>,
    monomials: Vec<f64>,
    others: Vec<f64>,
}

impl<'a> Shortcuts<'a> {
    pub fn new(fit: &'a Fit, moments: &'a OnceLock<Moments>) -> Self {
        Self {
            fit,
            moments,
            failure: None,
            longest_reach: fit.longest_reach(),
            key_error: fit.runs().map(|run| run.key_error).fold(0.0, f64::max),
            one_and_t: Vec::new(),
            monomials: Vec::new(),
            others: Vec::new(),
        }
    }

    /// Fails if the last answer was withheld because the moments could not be summed.
    pub fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// `others` are the sorted breakpoints of the rows outside the runs.
    pub fn answer(
        &mut self,
        (test, scale): (TestObject<'_>, f64),
        prunable: &Prunable<'_>,
        others: &[f64],
        functional: Functional,
        limits: Limits,
    ) -> Option<f64> {
        let sway = self.longest_reach * prunable.pull;
        let allowances = match functional {
            _ if sway > series::MOST_SWAY => return None,
            Functional::Mean => [MOMENT_ERROR, f64::MAX],
            // The square root halves a relative error.
            Functional::Std => [MOMENT_ERROR, 1.8 * MOMENT_ERROR],
            Functional::Crps(_) => [CRPS_ERROR / 100.0, f64::MAX],
            Functional::MeanBetween(..) => return None,
        };
        let moments = cached(self.moments, || Moments::new(self.fit));
        let moments = moments.map_err(|error| self.failure = Some(error)).ok()?;
        let shrinkage = moments.series.shrinkage(test.g);
        self.one_and_t.clear();
        self.one_and_t.push(1.0);
        self.one_and_t.extend(test.v().map(|v| v * shrinkage));
        moments::monomials(&self.one_and_t, &mut self.monomials);

        let unit = test.noise_scale * scale / moments.key_scale;
        let offset = |label: f64| (label - test.prediction) / unit;
        self.others.clear();
        (self.others).extend(others.iter().map(|&other| offset(limits.clip(other))));
        let mut offsets = Offsets {
            moments,
            prunable,
            test: test.in_offsets(moments.key_scale / scale),
            monomials: &self.monomials,
            exact_runs: 0,
        };
        let t = &self.one_and_t[1..];
        let shares = moments.series.test_shares(test.g, dot(t, t).sqrt(), sway);
        let remainders = choose_exact_runs(&mut offsets, shares, allowances)?;
        let cuts = Limits(offset(limits.0), offset(limits.1));
        let mixture = Mixture {
            clipped: offsets.clipped(Sum::Offsets, cuts),
            count: (prunable.total + others.len()) as f64,
            offsets,
            others: &self.others,
            cuts,
            remainders,
        };
        if let Some(is_low) = mixture.lies_at_one_limit() {
            let (values, cumulative) = (&[if is_low { limits.0 } else { limits.1 }], None);
            return Some(Atoms { values, cumulative }.functional(functional));
        }
        let answer = match functional {
            Functional::Std => unit * mixture.std()?,
            Functional::Crps(label) => {
                let inside = limits.clip(label);
                let (score, error) = mixture.crps(offset(inside), self.fit, self.key_error);
                let score = unit * score + (label - inside).abs();
                (unit * error <= CRPS_ERROR * score).then_some(score)?
            }
            _ => limits.clip(test.prediction + unit * mixture.mean()),
        };
        (answer.is_finite() && unit.is_normal()).then_some(answer)
    }
}

/// Takes runs out of the series until its remainders are within these shares of `Moments::sizes`.
/// Returns the remainders of the offsets and of their squares, where the allowance is finite.
fn choose_exact_runs(
    offsets: &mut Offsets<'_>,
    shares: [f64; 2],
    allowances: [f64; 2],
) -> Option<[f64; 2]> {
    let (sizes, mut exact_rows) = (offsets.moments.sizes, 0);
    loop {
        let remainders = [0, 1].map(|at| {
            let sum = [Sum::OffsetRemainders, Sum::SquareRemainders][at];
            match allowances[at] < f64::MAX {
                true => shares[at] * offsets.in_series(sum).sum,
                false => 0.0,
            }
        });
        if (0..2).all(|at| remainders[at] <= allowances[at] * sizes[at]) {
            return Some(remainders);
        }
        exact_rows += offsets.prunable.runs.get(offsets.exact_runs)?.0.keys.len();
        offsets.exact_runs += 1;
        if exact_rows as f64 > MOST_EXACT_SHARE * offsets.prunable.total as f64 {
            return None;
        }
    }
}

/// The clipped offsets of the runs' rows and of the others, with equal masses.
struct Mixture<'a> {
    offsets: Offsets<'a>,
    clipped: Clipped,
    others: &'a [f64],
    cuts: Limits,
    count: f64,
    remainders: [f64; 2],
}

impl Mixture<'_> {
    /// If all the mass is at one limit, whether that is the lower.
    fn lies_at_one_limit(&self) -> Option<bool> {
        let others_are =
            |cut: f64| cut.is_finite() && self.others.iter().all(|&other| other == cut);
        let in_runs = self.offsets.prunable.total as f64;
        let is_low = self.clipped.below_low.weight == in_runs && others_are(self.cuts.0);
        let is_high = self.clipped.below_high.weight == 0.0 && others_are(self.cuts.1);
        (is_low != is_high).then_some(is_low)
    }

    fn mean(&self) -> f64 {
        (self.clipped.total() + self.others.iter().sum::<f64>()) / self.count
    }

    fn std(&self) -> Option<f64> {
        let (mean, sizes) = (self.mean(), self.offsets.moments.sizes);
        let squares = self.offsets.clipped(Sum::Squares, self.cuts).total()
            + self.others.iter().map(|other| other * other).sum::<f64>();
        let std = (squares / self.count - mean * mean).sqrt();
        let of_squares = self.remainders[1] + ROUNDING * (sizes[1] + squares);
        let of_mean = 2.0 * mean.abs() * (self.remainders[0] + ROUNDING * sizes[0]);
        let allowed = 2.0 * std * MOMENT_ERROR * std.max(sizes[0] / self.count);
        ((of_squares + of_mean) / self.count <= allowed).then_some(std)
    }

    /// Σ |offset − point| over the runs' rows, for a point between the cuts.
    fn distances(&self, point: f64) -> f64 {
        let capped = (self.clipped).capped(point, self.offsets.below(Sum::Offsets, point));
        self.clipped.total() + point * self.offsets.prunable.total as f64 - 2.0 * capped
    }

    /// E|C − y| − ½ E|C − C′| for a label between the cuts, and a bound on its error.
    fn crps(&self, label: f64, fit: &Fit, key_error: f64) -> (f64, f64) {
        let (moments, count) = (self.offsets.moments, self.count);
        let mut to_label = self.distances(label);
        let mut in_pairs = self.offsets.clipped(Sum::Ranked, self.cuts).total();
        for (rank, &other) in self.others.iter().enumerate() {
            let weight = (2 * rank + 1) as f64 - self.others.len() as f64;
            to_label += (other - label).abs();
            in_pairs += self.distances(other) + weight * other;
        }
        let inversions = moments.ranking.inversions(fit, self.offsets.prunable.pull);
        // The keys' error exceeds the rounding of any sum over them.
        let magnitudes = 4.0 * moments.sizes[0] + to_label + count * label.abs();
        let error = 6.0 * self.remainders[0] + 2.0 * inversions / count + key_error * magnitudes;
        ((to_label - in_pairs / count) / count, error / count)
    }
}
