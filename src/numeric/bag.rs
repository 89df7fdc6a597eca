//! A sorted multiset that is cheap both to extend and to clone.
//!
//! Most values lie in a shared sorted array. The latest few lie in a second one, which is merged
//! into the first when it outgrows √n, so that an insertion moves O(√n) numbers.

use std::sync::Arc;

use super::sort;
use crate::runtime::memory;

#[derive(Clone, Debug, Default)]
pub struct Bag {
    settled: Arc<Vec<f64>>,
    recent: Arc<Vec<f64>>,
}

impl Bag {
    pub fn len(&self) -> usize {
        self.settled.len() + self.recent.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds values, none of them NaN.
    pub fn extend(&mut self, values: impl Into<Vec<f64>>) {
        let mut added = values.into();
        if let [value] = added[..] {
            let recent = Arc::make_mut(&mut self.recent);
            recent.insert(recent.partition_point(|&other| other < value), value);
        } else {
            sort(&mut added);
            self.recent = merged(&self.recent, &Arc::new(added));
        }
        if self.recent.len() > 4 * self.settled.len().isqrt() {
            self.settled = self.sorted();
            self.recent = Arc::default();
        }
    }

    /// How many values satisfy a predicate that holds for the smallest ones.
    #[inline]
    pub fn count_while(&self, holds: impl Fn(f64) -> bool) -> usize {
        let count = |values: &[f64]| values.partition_point(|&value| holds(value));
        count(&self.settled) + count(&self.recent)
    }

    /// How many values are below `low`, and how many are at most `high`.
    #[inline]
    pub fn bracket(&self, low: f64, high: f64) -> (usize, usize) {
        let (settled, recent) = (
            bracket(&self.settled, low, high),
            bracket(&self.recent, low, high),
        );
        (settled.0 + recent.0, settled.1 + recent.1)
    }

    /// The value with `index` others before it.
    #[inline]
    pub fn nth(&self, index: usize) -> f64 {
        let (settled, recent) = (&self.settled[..], &self.recent[..]);
        // Bisect for how many of the first `index` values are recent.
        let (mut low, mut high) = (index.saturating_sub(settled.len()), index.min(recent.len()));
        while low < high {
            let middle = low.midpoint(high);
            if recent[middle] < settled[index - middle - 1] {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        let next = |values: &[f64], at: usize| values.get(at).copied().unwrap_or(f64::INFINITY);
        next(recent, low).min(next(settled, index - low))
    }

    pub fn sorted(&self) -> Arc<Vec<f64>> {
        merged(&self.settled, &self.recent)
    }
}

/// How many of the sorted values are below `low`, and how many are at most `high`.
#[inline]
pub fn bracket(sorted: &[f64], low: f64, high: f64) -> (usize, usize) {
    let below = sorted.partition_point(|&value| value < low);
    match sorted.get(below) {
        Some(&next) if next <= high => (below, sorted.partition_point(|&value| value <= high)),
        _ => (below, below),
    }
}

fn merged(long: &Arc<Vec<f64>>, short: &Arc<Vec<f64>>) -> Arc<Vec<f64>> {
    if long.is_empty() || short.is_empty() {
        return Arc::clone(if long.is_empty() { short } else { long });
    }
    let mut all = memory::with_capacity(long.len() + short.len());
    let mut rest = &long[..];
    for &value in short.iter() {
        let mut reach = 16;
        while rest.get(reach).is_some_and(|&other| other < value) {
            reach *= 4;
        }
        let smaller = rest[..reach.min(rest.len())].partition_point(|&other| other < value);
        all.extend_from_slice(&rest[..smaller]);
        all.push(value);
        rest = &rest[smaller..];
    }
    all.extend_from_slice(rest);
    Arc::new(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_sorted_vector_and_leaves_clones_alone() {
        let mut rng = fastrand::Rng::with_seed(0);
        let (mut bag, mut plain) = (Bag::default(), Vec::new());
        for step in 0..300 {
            let count = if step % 7 == 0 { rng.usize(..30) } else { 1 };
            let values: Vec<f64> = (0..count).map(|_| f64::from(rng.i8(-20..20))).collect();
            let held = bag.clone();
            bag.extend(&values[..]);
            assert_eq!(*held.sorted(), plain);
            plain.extend(values);
            plain.sort_by(f64::total_cmp);
            assert!((0..plain.len()).all(|index| bag.nth(index) == plain[index]));
            let count = |bound: f64| plain.iter().filter(|&&value| value < bound).count();
            assert_eq!(bag.bracket(3.0, 3.0), (count(3.0), count(3.5)));
        }
    }
}
