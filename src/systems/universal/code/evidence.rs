//! How much a cut at a column's median says about the labels in a node.
//!
//! The statistic compares distribution functions at the node's octiles, so it sees changes of
//! spread and shape as well as of location. It also looks one cut ahead, since a column whose
//! effect is symmetric shows nothing at its median.

use super::tree::Entry;

pub const BUCKETS: usize = 8;
/// The worth of what the next cuts would gain, against this cut's own gain.
const LOOK_AHEAD: f64 = 0.5;

#[derive(Clone, Copy, Default)]
pub struct Cut {
    /// The rows before the cut; 0 if the column is constant in the node.
    pub position: usize,
    /// About 1 for a column that says nothing.
    pub evidence: f64,
    /// 1 for equal halves, falling to 0.
    pub balance: f64,
}

/// How many labels of a group lie in each bucket or an earlier one.
type Counts = [f64; BUCKETS];

/// `buckets` holds the octile of each row's label within its node.
pub fn median_cut(order: &[Entry], buckets: &[u8]) -> Cut {
    let position = middle(order);
    if position == 0 {
        return Cut::default();
    }
    let (left, right) = order.split_at(position);
    let [(left, left_gain), (right, right_gain)] = [left, right].map(|half| {
        let (first, second) = half.split_at(middle(half));
        join(&count(first, buckets), &count(second, buckets))
    });
    let (all, gain) = join(&left, &right);
    let size = order.len() as f64;
    let variance: f64 = all.iter().map(|below| below * (size - below)).sum();
    let gain = (gain + LOOK_AHEAD * (left_gain + right_gain)) / (1.0 + 2.0 * LOOK_AHEAD);
    let share = position as f64 / size;
    Cut {
        position,
        evidence: gain * size * size / variance.max(1.0),
        balance: 4.0 * share * (1.0 - share),
    }
}

/// The change of value that is nearest the middle, or 0 if there is none.
fn middle(order: &[Entry]) -> usize {
    let half = order.len() / 2;
    if half == 0 || order[half - 1].rank < order[half].rank {
        return half;
    }
    let start = order.partition_point(|entry| entry.rank < order[half].rank);
    let end = order.partition_point(|entry| entry.rank <= order[half].rank);
    if start >= order.len() - end {
        start
    } else {
        end
    }
}

fn count(group: &[Entry], buckets: &[u8]) -> Counts {
    let mut counts = [0_u32; BUCKETS];
    for entry in group {
        counts[usize::from(buckets[entry.row as usize]) % BUCKETS] += 1;
    }
    let mut below = 0;
    counts.map(|count| {
        below += count;
        f64::from(below)
    })
}

/// Both groups together, and the squared error that keeping them apart saves.
fn join(left: &Counts, right: &Counts) -> (Counts, f64) {
    let (left_size, right_size) = (left[BUCKETS - 1], right[BUCKETS - 1]);
    let gap = |(left, right): (&f64, &f64)| (left * right_size - right * left_size).powi(2);
    let gaps: f64 = left.iter().zip(right).map(gap).sum();
    let gain = gaps / (left_size * right_size * (left_size + right_size)).max(1.0);
    (std::array::from_fn(|at| left[at] + right[at]), gain)
}
