//! Prediction intervals: the labels whose Q lies strictly between two probabilities.

use super::StepCdf;
use super::height::{Standing, start_of};
use super::steps::Target;
use crate::numeric::bag::bracket;

const EMPTY: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

/// The ends that may be finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Both,
    Lower,
    Upper,
}

/// A label belongs if it reaches `enter` at `taus.0` and does not reach `leave` at `taus.1`.
struct Membership {
    enter: Target,
    leave: Target,
    taus: (f64, f64),
}

impl Membership {
    #[inline]
    fn new(total: f64, confidence: f64, tau: Option<f64>, side: Side) -> Self {
        let excluded = total - confidence * total;
        let (below, above) = match side {
            Side::Both => (excluded / 2.0, excluded / 2.0),
            Side::Lower => (excluded, f64::NEG_INFINITY),
            Side::Upper => (f64::NEG_INFINITY, excluded),
        };
        Self {
            enter: Target::above(below, total),
            leave: Target::at_least(total - above, total),
            taus: tau.map_or((1.0, 0.0), |tau| (tau, tau)),
        }
    }

    fn admits(&self, row: &dyn StepCdf, standing: Standing) -> bool {
        let height = |tau| standing.height(row, tau);
        self.enter.is_reached_by(height(self.taus.0))
            && !self.leave.is_reached_by(height(self.taus.1))
    }
}

/// The closure of the prediction set for one τ, or for the union over τ; its hull where R1a fails.
#[inline]
pub fn interval(
    row: &mut dyn StepCdf,
    confidence: f64,
    tau: Option<f64>,
    side: Side,
) -> (f64, f64) {
    let steps = row.steps();
    let membership = Membership::new(steps.total(), confidence, tau, side);
    let (low, high) = if row.falling().is_empty() {
        let first = steps.first_reaching(membership.enter, membership.taus.0);
        let past = steps.first_reaching(membership.leave, membership.taus.1);
        let breakpoints = steps.breakpoints();
        let low = start_of(row, first, breakpoints);
        let high = start_of(row, past, breakpoints);
        // With one τ, Q can jump over the whole range at a single label.
        let is_point = tau.is_some() && low.is_finite() && high <= low + row.tolerance(low);
        if is_point {
            let standing = Standing::of(row, low);
            if !membership.admits(row, standing) {
                return EMPTY;
            }
        }
        (low, high)
    } else {
        hull(row, &membership)
    };
    if low == f64::INFINITY || high == f64::NEG_INFINITY {
        return EMPTY;
    }
    let margin = |end: f64| {
        if end.is_finite() {
            row.tolerance(end)
        } else {
            0.0
        }
    };
    (low - margin(low), high + margin(high))
}

fn hull(row: &mut dyn StepCdf, membership: &Membership) -> (f64, f64) {
    let rising = row.sorted().to_vec();
    let mut edges = [
        &[f64::NEG_INFINITY],
        &rising[..],
        row.falling(),
        &[f64::INFINITY],
    ]
    .concat();
    edges.sort_by(f64::total_cmp);
    let standing = |label: f64| {
        let tolerance = if label.is_finite() {
            row.tolerance(label)
        } else {
            0.0
        };
        let levels = bracket(&rising, label - tolerance, label + tolerance);
        Standing::at_levels(row, label, levels)
    };
    // The closure of what belongs from one edge up to the next.
    let piece = |pair: &[f64; 2]| {
        let start = standing(pair[0]);
        let gap_is_open = !(pair[0].is_finite() && pair[1] <= pair[0] + row.tolerance(pair[0]));
        if gap_is_open && membership.admits(row, start.right_limit()) {
            Some((pair[0], pair[1]))
        } else {
            membership.admits(row, start).then_some((pair[0], pair[0]))
        }
    };
    let first = edges.array_windows::<2>().find_map(piece);
    let last = edges.array_windows::<2>().rev().find_map(piece);
    first
        .zip(last)
        .map_or(EMPTY, |(first, last)| (first.0, last.1))
}
