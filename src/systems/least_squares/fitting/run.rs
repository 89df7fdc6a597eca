//! Training rows sorted by key, so that a query can pass over nearly all of them.
//!
//! A row's breakpoint is ŷ + scale · key, up to a factor that its reach and the test row's pull
//! bound (see `residual.rs`). That factor is about 1 ± p/n, so only some p rows near a given label
//! or rank are in doubt, whatever n is. Rows of similar reach form a run, so that a few far-out
//! ones do not widen everybody's window, and identical rows are stored once.

use std::ops::Range;

use crate::numeric::panels::Panels;
use crate::numeric::search::{SearchTree, gallop};
use crate::systems::least_squares::Residual;

#[derive(Debug)]
pub struct Run {
    pub rows: Panels,
    /// Sorted, and right to a relative `key_error`.
    pub keys: Vec<f64>,
    pub key_error: f64,
    /// The last key of each panel but the last.
    pub fences: SearchTree,
    /// The number of training rows before each stored one, and in all. Empty if none repeats.
    pub before: Vec<u32>,
    pub reach: f64,
    /// If every residual is 0, one row that has the same breakpoint as all of them.
    pub stand_in: Option<Box<Run>>,
}

/// How far the breakpoints of some rows can be from what their keys say, in units of scale.
#[derive(Clone, Copy)]
pub struct ErrorBound {
    factors: (f64, f64),
    shift: f64,
}

impl ErrorBound {
    /// `drift` is how far θ has moved since the keys were computed, if the fit has changed at all.
    #[inline]
    pub fn new(residual: Residual, reach: f64, pull: f64, drift: Option<f64>, error: f64) -> Self {
        let (least, most) = residual.factor_range(reach * pull);
        // Since then, w has grown towards 1, which shrinks the key by at most this factor.
        let growth = if drift.is_some() {
            1.0 + reach * reach
        } else {
            1.0
        };
        Self {
            factors: (least * (1.0 - error), most * growth * (1.0 + error)),
            shift: drift.unwrap_or(0.0) * reach * (1.0 + error) + f64::MIN_POSITIVE,
        }
    }

    /// Rows with keys outside this range are surely on that side of the offset.
    #[inline]
    pub fn keys_near(self, offset: f64) -> (f64, f64) {
        let (one, other) = (offset * self.factors.0, offset * self.factors.1);
        (one.min(other) - self.shift, one.max(other) + self.shift)
    }

    /// The range of offsets that a row with this key can have.
    #[inline]
    pub fn offsets_near(self, key: f64) -> (f64, f64) {
        let (low, high) = (key - self.shift, key + self.shift);
        (
            (low / self.factors.0).min(low / self.factors.1),
            (high / self.factors.0).max(high / self.factors.1),
        )
    }
}

impl Run {
    #[inline]
    pub fn doubt(&self, residual: Residual, pull: f64, drift: Option<f64>) -> ErrorBound {
        ErrorBound::new(residual, self.reach, pull, drift, self.key_error)
    }

    /// Training rows in the run, repeats included.
    #[inline]
    pub fn total(&self) -> usize {
        self.count_before(self.keys.len())
    }

    #[inline]
    pub fn has_repeats(&self) -> bool {
        !self.before.is_empty()
    }

    #[inline]
    pub fn count_before(&self, stored: usize) -> usize {
        self.before
            .get(stored)
            .map_or(stored, |&count| count as usize)
    }

    /// The stored row that stands for the training row with `index` others before it.
    pub fn stored_at(&self, index: usize) -> usize {
        match self.has_repeats() {
            true => {
                self.before
                    .partition_point(|&count| count as usize <= index)
                    - 1
            }
            false => index,
        }
    }

    #[inline]
    pub fn keys_below(&self, key: f64) -> usize {
        self.keys.partition_point(|&other| other < key)
    }

    /// The stored rows with keys from `low` to `high`.
    #[inline]
    pub fn window(&self, low: f64, high: f64) -> Range<usize> {
        let start = self.keys_below(low);
        start..gallop(self.keys.len(), start, |at| self.keys[at] <= high).max(start)
    }
}

/// Rounded up by the error in w.
#[inline]
pub fn reach(residual: Residual, w: f64) -> f64 {
    (1.0 - w + 2.0 * f64::EPSILON).sqrt() / residual.divisor(w)
}
