//! Quantiles at levels that a whole batch shares.

use std::collections::BTreeMap;

use super::Row;
use super::height::level_of;

/// The most numbers that are remembered.
const CAPACITY: usize = 1 << 20;

/// Rows that are moved copies of one pattern have its quantiles, so these are found once.
#[derive(Default)]
pub struct SharedQuantiles(BTreeMap<u64, Vec<f64>>);

impl SharedQuantiles {
    /// Returns false if the row follows no pattern. Levels and τ must be the same at every call.
    #[inline]
    pub fn write(
        &mut self,
        row: &mut dyn Row,
        probabilities: &[f64],
        tau: f64,
        out: &mut [f64],
    ) -> bool {
        let Some(pattern) = row.pattern() else {
            return false;
        };
        if self.0.len() * probabilities.len() > CAPACITY {
            self.0.clear();
        }
        let quantiles = self.0.entry(pattern.name).or_insert_with(|| {
            let breakpoints = row.steps().breakpoints();
            let quantile = |&probability: &f64| match level_of(row.steps(), probability, tau) {
                0 => f64::NEG_INFINITY,
                level if level > breakpoints => f64::INFINITY,
                level => row.pattern_breakpoint(level - 1),
            };
            probabilities.iter().map(quantile).collect()
        });
        for (out, quantile) in out.iter_mut().zip(quantiles) {
            *out = pattern.location + pattern.scale * *quantile;
        }
        true
    }
}
