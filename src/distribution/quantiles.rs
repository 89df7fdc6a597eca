//! Quantiles at levels that a whole batch shares.

use std::collections::BTreeMap;

use super::height::level_of;
use super::{Mark, StepCdf};

/// The most marks that are remembered.
const CAPACITY: usize = 1 << 20;

/// Rows that follow one template have their quantiles at the same marks, so these are found once.
#[derive(Default)]
pub struct SharedQuantiles(BTreeMap<u64, Vec<Mark>>);

impl SharedQuantiles {
    /// Returns false if the row follows no template. Levels and τ must be the same at every call.
    #[inline]
    pub fn write(
        &mut self,
        row: &mut dyn StepCdf,
        probabilities: &[f64],
        tau: f64,
        out: &mut [f64],
    ) -> bool {
        let Some(template) = row.template() else {
            return false;
        };
        if self.0.len() * probabilities.len() > CAPACITY {
            self.0.clear();
        }
        let marks = self.0.entry(template).or_insert_with(|| {
            let breakpoints = row.steps().breakpoints();
            let mark = |&probability: &f64| match level_of(row.steps(), probability, tau) {
                0 => Mark::at(f64::NEG_INFINITY),
                level if level > breakpoints => Mark::at(f64::INFINITY),
                level => row.mark(level - 1),
            };
            probabilities.iter().map(mark).collect()
        });
        row.place(marks, out);
        true
    }
}
