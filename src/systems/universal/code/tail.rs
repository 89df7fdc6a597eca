//! The code beyond the tree, where the tuning rows are too few to choose cuts.
//!
//! Each value goes through an increasing map to [0, 1], fitted to the quartiles of the tuning rows
//! in its leaf, and the bits of the results are interleaved, important columns more often. Rounding
//! in those maps loses distinctions, so the values' own bits come last.

use super::schedule::{SAMPLE, TURNS, schedule};
use super::tree::{Grown, present};
use super::{MISSING, coordinate, records};
use crate::error::Result;
use crate::numeric::sort;
use crate::runtime::interrupt;
use crate::runtime::state::State;

/// The map's values at the five knots. Of nine new rows, one falls beyond the ends of eight old
/// ones on either side.
const SHARES: [f64; 5] = [0.1, 0.3, 0.5, 0.7, 0.9];

/// Five knots, and half the distance beyond them over which the remaining share halves.
type Map = [f64; 6];
/// The map of a column with no values.
const UNKNOWN: Map = [0.0, 0.0, 0.0, 0.0, 0.0, 1.0];

pub struct Tail {
    /// The columns that have turns.
    columns: Vec<usize>,
    /// For each bit, its column's place in `columns`, and how many turns that has had before.
    turns: Vec<(usize, u32)>,
    /// By leaf, and then by place in `columns`.
    maps: Vec<Map>,
}

impl Tail {
    pub fn fit(columns: &[Vec<f64>], grown: &Grown) -> Result<Self> {
        let mut tail = Self::with_schedule(&schedule(grown));
        let width = tail.columns.len();
        tail.maps = vec![UNKNOWN; grown.leaves.len() * width];
        for (place, &at) in tail.columns.iter().enumerate() {
            let (column, order) = (&columns[at], &grown.orders[at]);
            let sample = column.iter().step_by(column.len().div_ceil(SAMPLE));
            let mut sample: Vec<f64> = sample.copied().filter(|&value| value < MISSING).collect();
            sort(&mut sample);
            let overall = fit_map(sample.len(), |at| sample[at], UNKNOWN);
            for (maps, leaf) in tail.maps.chunks_mut(width).zip(&grown.leaves) {
                let order = present(column, &order[leaf.clone()]);
                maps[place] = fit_map(order.len(), |at| column[order[at].row as usize], overall);
            }
            interrupt::check()?;
        }
        Ok(tail)
    }

    fn with_schedule(schedule: &[usize]) -> Self {
        let (mut columns, mut turns) = (Vec::new(), Vec::new());
        for (turn, column) in schedule.iter().enumerate() {
            if !columns.contains(column) {
                columns.push(*column);
            }
            let place = columns.iter().take_while(|&other| other != column).count();
            let earlier = schedule[..turn].iter().filter(|&other| other == column);
            turns.push((place, earlier.count() as u32));
        }
        Self {
            columns,
            turns,
            maps: Vec::new(),
        }
    }

    #[inline]
    pub fn bits<'a>(&'a self, leaf: usize, point: &'a [f64]) -> impl Iterator<Item = bool> + 'a {
        let maps = &self.maps[leaf * self.columns.len()..];
        let mut digits = [0_u64; TURNS];
        self.turns.iter().map(move |&(place, earlier)| {
            if earlier == 0 {
                let share = apply(&maps[place], point[self.columns[place]]);
                digits[place] = (share * 2_f64.powi(64)) as u64;
            }
            digits[place] << earlier >> 63 == 1
        })
    }

    pub fn save(&self, state: State) -> State {
        let column = |&(place, _): &(usize, u32)| self.columns[place] as f64;
        let schedule: Vec<f64> = self.turns.iter().map(column).collect();
        state
            .with("schedule", schedule)
            .with("maps", self.maps.as_flattened())
    }

    pub fn restore(state: &State, leaves: usize, width: usize) -> Result<Self> {
        let schedule = records(state, "schedule", TURNS)?.into_iter();
        let schedule = schedule.map(|[column]| coordinate(column, width, "schedule"));
        let mut tail = Self::with_schedule(&schedule.collect::<Result<Vec<_>>>()?);
        tail.maps = records(state, "maps", leaves * tail.columns.len())?;
        Ok(tail)
    }
}

/// The map of `count` sorted values, with what they cannot tell taken from `otherwise`.
fn fit_map(count: usize, value: impl Fn(usize) -> f64, otherwise: Map) -> Map {
    if count == 0 {
        return otherwise;
    }
    let knot = |quarter: usize| {
        let scaled = quarter * (count - 1);
        value(scaled / 4).midpoint(value(scaled.div_ceil(4)))
    };
    let reach = (0.5 * knot(4) - 0.5 * knot(0)) / 8.0;
    let reach = if reach > 0.0 { reach } else { otherwise[5] };
    [knot(0), knot(1), knot(2), knot(3), knot(4), reach]
}

#[inline]
fn apply(map: &Map, value: f64) -> f64 {
    let (knots, reach) = (&map[..5], map[5]);
    let past = |knot: f64, value: f64| 0.5 * value - 0.5 * knot;
    let below = knots.iter().filter(|&&knot| knot < value).count();
    let at_most = knots.iter().filter(|&&knot| knot <= value).count();
    match below {
        _ if at_most > below => SHARES[below].midpoint(SHARES[at_most - 1]),
        0 => SHARES[0] / (1.0 + past(value, knots[0]) / reach),
        5 => 1.0 - SHARES[0] / (1.0 + past(knots[4], value) / reach),
        next => {
            let along = past(knots[next - 1], value) / past(knots[next - 1], knots[next]);
            SHARES[next - 1] + along * (SHARES[next] - SHARES[next - 1])
        }
    }
}

/// Bits that sort as the numbers do.
#[inline]
pub fn ordered_bits(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

/// Every bit of every value, interleaved.
pub fn own_bits(point: &[f64]) -> impl Iterator<Item = bool> {
    let plane = move |bit: u32| {
        let values = point.iter();
        values.map(move |&value| ordered_bits(value) >> bit & 1 == 1)
    };
    (0..64).rev().flat_map(plane)
}

/// The binary digits of a number in [0, 1]. Those of 1 are all ones.
pub fn expansion(mut number: f64) -> impl Iterator<Item = bool> {
    std::iter::repeat_with(move || {
        let bit = number >= 0.5;
        number = 2.0 * number - f64::from(bit);
        bit
    })
}
