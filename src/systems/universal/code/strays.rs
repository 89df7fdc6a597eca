//! Tells the objects that are unlike every tuning row.
//!
//! The tree would put them in its outermost cells, whose labels say nothing about them. They get
//! cells of their own instead, which are sparse until such objects have been seen often.

use super::tree::{Entry, present};
use super::{MISSING, records};
use crate::error::Result;
use crate::runtime::state::State;

/// A stray has a value at least this many ranges beyond the tuning rows' range.
const LEAST_MARGIN: f64 = 2.0;
/// Fewer tuning rows say too little about the range.
const FEWEST_ROWS: usize = 16;
/// A surprise that more than one tuning row in this many gives the others is normal for the data.
const RARE_ONE_IN: usize = 50;

/// For each column, the lowest and highest usual value, and 1 if it may be missing.
pub struct Strays(Vec<[f64; 3]>);

impl Strays {
    pub fn fit(columns: &[Vec<f64>], orders: &[Vec<Entry>]) -> Self {
        let rows = columns[0].len();
        let (mut outliers, mut lone_gaps, mut ranges) = (Vec::new(), 0, Vec::new());
        for (column, order) in columns.iter().zip(orders) {
            let order = present(column, order);
            let value = |entry: &Entry| column[entry.row as usize];
            if let [first, second, .., second_last, last] = order {
                let [a, b, c, d] = [first, second, second_last, last].map(value);
                outliers.extend([(b - a) / (d - b), (d - c) / (c - a)]);
            }
            lone_gaps += usize::from(order.len() + 1 == rows);
            let range = order.first().map(value).zip(order.last().map(value));
            ranges.push((range.filter(|_| rows >= FEWEST_ROWS), order.len() < rows));
        }
        outliers.retain(|ranges_beyond| ranges_beyond.is_finite());
        outliers.sort_by(|left, right| right.total_cmp(left));
        let rare = 1 + rows / RARE_ONE_IN;
        let margin = outliers
            .get(rare)
            .map_or(LEAST_MARGIN, |&usual| usual.max(LEAST_MARGIN));
        let bounds = |(range, has_gaps): (Option<(f64, f64)>, bool)| {
            let Some((low, high)) = range else {
                return [f64::MIN, f64::MAX, 1.0];
            };
            // A constant column has no scale, and is most often a flag that is rarely set.
            let reach = margin
                * if high > low {
                    high - low
                } else {
                    high.abs().max(1.0)
                };
            [
                (low - reach).max(f64::MIN),
                (high + reach).min(f64::MAX),
                f64::from(has_gaps || lone_gaps > rare),
            ]
        };
        Self(ranges.into_iter().map(bounds).collect())
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn include(&self, point: &[f64]) -> bool {
        let is_unusual = |(&value, &[low, high, may_be_missing]): (&f64, &[f64; 3])| {
            (value < low) | ((value > high) & ((value < MISSING) | (may_be_missing == 0.0)))
        };
        let verdicts = point.iter().zip(&self.0).map(is_unusual);
        verdicts.fold(false, |any, verdict| any | verdict)
    }

    pub fn save(&self, state: State) -> State {
        state.with("usual", self.0.as_flattened())
    }

    pub fn restore(state: &State, width: usize) -> Result<Self> {
        records(state, "usual", width).map(Self)
    }
}
