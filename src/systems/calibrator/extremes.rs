//! Tells wild labels, such as a code for "unknown", from a heavy tail.
//!
//! Ranks and quantiles count a wild label like any other. But one of them would decide every mean,
//! so the crisp distribution leaves it out. Far labels are a tail once five of them differ.

use crate::distribution::MOST_WILD;
use crate::error::Result;
use crate::numeric::random::mix;
use crate::runtime::state::{State, damaged};

/// A wild label is this many times as far out as the last label before a gap.
const GAP: f64 = 4.0;
/// The gap where labels take so few values that they hardly show a scale.
const WIDE_GAP: f64 = 100.0;
const ENOUGH_ORDINARY: usize = 5;
/// Among fewer rows, a gap is no surprise.
const LEAST_ROWS: usize = 20;

/// An entry packs the leading bits of a distance with a few bits of its label's hash. That is
/// enough to tell labels apart, and too little to give them away.
const DISTANCE: u64 = !0 << 48;
const HASH: u64 = (1 << 10) - 1;
const IS_USED: u64 = HASH + 1;
const SAVED: &str = "extremes";

/// Distances of labels from their predictions, in units of their rows' scales.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Extremes {
    /// The largest of distinct labels, in falling order. The order of arrival has no effect.
    entries: [u64; MOST_WILD + ENOUGH_ORDINARY],
    /// The largest of a label that is known to be ordinary.
    ordinary: f64,
}

impl Extremes {
    /// These labels have no predictions, so they are measured from their median.
    pub fn of_ordinary(labels: &[f64], usual_scale: f64) -> Self {
        let mut extremes = Self::default();
        if !labels.is_empty() {
            let median = *(labels.to_vec())
                .select_nth_unstable_by(labels.len() / 2, f64::total_cmp)
                .1;
            (labels.iter()).for_each(|&label| extremes.include(label, median, usual_scale));
        }
        extremes.ordinary = extremes.distance(0);
        extremes
    }

    fn distance(&self, at: usize) -> f64 {
        f64::from_bits(self.entries[at] & DISTANCE)
    }

    #[inline]
    pub fn include(&mut self, label: f64, prediction: f64, scale: f64) {
        let distance = ((label - prediction) / scale).abs().min(f64::MAX);
        let entry = distance.to_bits() & DISTANCE | IS_USED | mix((label + 0.0).to_bits()) & HASH;
        let last = self.entries.len() - 1;
        if entry > self.entries[last] {
            let is_same_label = |other: &u64| (other ^ entry) & !DISTANCE == 0;
            let place = self.entries.iter().position(is_same_label).unwrap_or(last);
            self.entries[place] = self.entries[place].max(entry);
            self.entries.sort_unstable_by(|one, other| other.cmp(one));
        }
    }

    /// The distance beyond which a label is wild, if any of so many rows has such a label.
    pub fn limit(&self, rows: usize) -> Option<f64> {
        let distinct = self.entries.partition_point(|&entry| entry > 0);
        let limit_after = |wild: usize| {
            let gap = match distinct.saturating_sub(wild) {
                ENOUGH_ORDINARY.. => GAP,
                2.. => WIDE_GAP,
                _ => return None,
            };
            let limit = gap * self.distance(wild).max(self.ordinary);
            (0.0 < limit && limit < self.distance(wild - 1)).then_some(limit)
        };
        ((1..=MOST_WILD).rev().find_map(limit_after)).filter(|_| rows >= LEAST_ROWS)
    }

    pub fn save(&self, state: State) -> State {
        state.with(SAVED, bytemuck::cast_slice::<_, f64>(&[*self]))
    }

    pub fn restore(state: &State) -> Result<Option<Self>> {
        if !state.arrays.contains_key(SAVED) {
            return Ok(None);
        }
        let saved = bytemuck::try_pod_read_unaligned(bytemuck::cast_slice(state.numbers(SAVED)?));
        saved.map(Some).map_err(|_| damaged(SAVED))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(labels: &[f64]) -> Option<f64> {
        let mut extremes = Extremes::default();
        (labels.iter()).for_each(|&label| extremes.include(label, 0.0, 1.0));
        extremes.limit(LEAST_ROWS)
    }

    #[test]
    fn far_labels_are_wild_until_five_differ() {
        let with = |far: &[f64]| limit(&[&[1.0, -2.0, 3.0, 4.0, -5.0], far].concat());
        assert_eq!(with(&[]), None);
        assert_eq!(with(&[19.0]), None);
        assert_eq!(with(&[999.0; 30]), Some(20.0));
        assert_eq!(with(&[30.0, -40.0, 1e3, 1e9]), Some(20.0));
        assert_eq!(with(&[30.0, -40.0, 50.0, 60.0, 70.0]), None);
        assert_eq!(with(&[30.0, -40.0, 50.0, 60.0, 64.0, 1e9]), Some(256.0));
    }

    #[test]
    fn few_values_need_a_wider_gap() {
        assert_eq!(limit(&[0.0, 1e9]), None);
        assert_eq!(limit(&[0.0, 1.0, 50.0]), None);
        assert_eq!(limit(&[0.0, 1.0, 999.0]), Some(100.0));
    }
}
