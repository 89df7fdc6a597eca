//! Evenly spaced labels, such as counts or the points of a scale, in any unit.

use crate::error::Result;
use crate::runtime::record::{Record, record};
use crate::runtime::state::{State, damaged};

/// A point takes all values up to this many steps above it. No model puts a quantile just there.
const CELL_EDGE: f64 = 0.5 + 1.0 / 4096.0;
/// Between two such cells, this narrow stretch is left for all other labels.
const RAMP: f64 = 1.0 / (1 << 30) as f64;

record! {
    /// The k-th point is `origin + k * step / divisor`, rounded as the user's own arithmetic is.
    pub struct Lattice {
        pub origin: f64,
        pub step: f64,
        pub divisor: f64,
        /// A label that is at most this far from a point stands for it.
        pub slack: f64,
    }
}

impl Lattice {
    pub fn new(numbers: &[f64]) -> Result<Self> {
        let lattice = (numbers.len() == Self::WIDTH).then(|| *Self::of(numbers));
        let is_sound =
            |own: &Self| own.divisor >= 1.0 && own.slack >= 0.0 && 4.0 * own.slack < own.spacing();
        lattice.filter(is_sound).ok_or_else(|| damaged("lattice"))
    }

    pub fn spacing(self) -> f64 {
        self.step / self.divisor
    }

    #[inline]
    fn point(self, steps: f64) -> f64 {
        self.origin + steps * self.step / self.divisor
    }

    #[inline]
    fn steps(self, label: f64) -> f64 {
        (label - self.origin) * self.divisor / self.step
    }

    #[inline]
    pub fn nearest(self, label: f64) -> f64 {
        Some(self.point(self.steps(label).round_ties_even()))
            .filter(|point| point.is_finite())
            .unwrap_or(label)
    }

    #[inline]
    pub fn holds(self, label: f64) -> bool {
        (self.nearest(label) - label).abs() <= self.slack
    }

    /// The nearest point, but for a narrow ramp between points. So every label has a value.
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        let steps = self.steps(value);
        let cell = (steps - CELL_EDGE).floor();
        match steps.is_finite() {
            true => self.point(cell + ((steps - CELL_EDGE - cell) / RAMP).min(1.0)),
            false => value,
        }
    }

    /// The values that are rounded to a label.
    #[inline]
    pub fn unrounded(self, label: f64) -> (f64, f64) {
        let steps = self.steps(label);
        if !steps.is_finite() {
            return (label, label);
        }
        if self.holds(label) {
            let edge = steps.round_ties_even() + CELL_EDGE;
            return (self.point(edge - 1.0 + RAMP), self.point(edge));
        }
        let value = self.point(steps.floor() + CELL_EDGE + (steps - steps.floor()) * RAMP);
        (value, value)
    }

    pub fn save(lattice: Option<Self>, state: State) -> State {
        match lattice {
            Some(lattice) => state.with("lattice", bytemuck::cast_slice::<_, f64>(&[lattice])),
            None => state,
        }
    }

    pub fn restore(state: &State) -> Result<Option<Self>> {
        let is_saved = state.arrays.contains_key("lattice");
        is_saved
            .then(|| Self::new(state.numbers("lattice")?))
            .transpose()
    }
}
