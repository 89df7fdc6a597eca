//! One increasing map that puts a model's quantiles where the labels are.
//!
//! Let H be the average of all rows' distributions, each predicted without its row, and G that of
//! the labels. The map sends a value v to G⁻¹(H(v)). So the means add up, a common value has its
//! share, and caps and gaps hold.

mod far;
mod fitting;
mod lattice;
mod marginal;
mod tally;

pub use fitting::Fitted;
pub use lattice::Lattice;
pub use tally::{Layout, Tally};

use crate::error::Result;
use crate::runtime::state::{State, damaged};

/// Linear between its points, and of slope 1 beyond them. With no points, it is the identity.
#[derive(Clone, Debug, Default)]
pub struct LabelMap {
    values: Vec<f64>,
    labels: Vec<f64>,
    /// The result is rounded to it.
    pub lattice: Option<Lattice>,
}

impl LabelMap {
    pub fn rounding(lattice: Lattice) -> Self {
        Self {
            lattice: Some(lattice),
            ..Self::default()
        }
    }

    /// The label on the piece that has this many points before it, and whether that is flat.
    #[inline]
    fn along(&self, piece: usize, value: f64) -> (f64, bool) {
        let start = piece.saturating_sub(1);
        let Some(&from) = self.values.get(start) else {
            return (value, false);
        };
        let low = self.labels[start];
        match self.labels.get(piece) {
            Some(&high) if piece > 0 => {
                let share = (value - from) / (self.values[piece] - from);
                ((low + share * (high - low)).min(high), low == high)
            }
            _ => (low + (value - from), false),
        }
    }

    #[inline]
    pub fn label(&self, value: f64) -> f64 {
        let mut piece = self.values.partition_point(|&point| point < value);
        piece += usize::from(piece == 0 && self.values.first() == Some(&value));
        let (label, is_flat) = self.along(piece, value);
        match self.lattice {
            Some(lattice) if !(is_flat && lattice.holds(label)) => lattice.round(label),
            _ => label,
        }
    }

    /// The least and the greatest value that give this label.
    #[inline]
    pub fn values(&self, label: f64) -> (f64, f64) {
        let (low, high) = (self.lattice).map_or((label, label), |lattice| lattice.unrounded(label));
        let below = self.labels.partition_point(|&point| point < low);
        let at_most = below + self.labels[below..].partition_point(|&point| point <= high);
        (
            self.value_along(below, low),
            self.value_along(at_most, high),
        )
    }

    #[inline]
    fn value_along(&self, piece: usize, label: f64) -> f64 {
        let start = piece.saturating_sub(1);
        let Some(&low) = self.labels.get(start) else {
            return label;
        };
        let from = self.values[start];
        match self.labels.get(piece) {
            Some(&high) if piece > 0 && label == high => self.values[piece],
            Some(&high) if piece > 0 => {
                let to = self.values[piece];
                (from + (label - low) / (high - low) * (to - from)).min(to)
            }
            _ => from + (label - low),
        }
    }

    /// How far a value can be from that of the label which it gives, by rounding alone.
    #[inline]
    pub fn round_trip(&self, label: f64) -> f64 {
        if self.labels.is_empty() {
            return 0.0;
        }
        let piece = self.labels.partition_point(|&point| point < label);
        let start = piece.saturating_sub(1);
        let error = 4.0 * f64::EPSILON * (label.abs() + self.labels[start].abs());
        let own = 4.0 * f64::EPSILON * self.values[start].abs();
        own + match self.labels.get(piece) {
            Some(high) if piece > 0 => {
                (error / (high - self.labels[start])).min(1.0)
                    * (self.values[piece] - self.values[start])
            }
            _ => error,
        }
    }

    pub fn save(&self, state: State) -> State {
        let state = match self.values.is_empty() {
            true => state,
            false => (state.with("map_values", &*self.values)).with("map_labels", &*self.labels),
        };
        Lattice::save(self.lattice, state)
    }

    pub fn restore(state: &State) -> Result<Option<Self>> {
        let lattice = Lattice::restore(state)?;
        if !state.arrays.contains_key("map_values") {
            return Ok(lattice.map(Self::rounding));
        }
        let (values, labels) = (state.numbers("map_values")?, state.numbers("map_labels")?);
        let is_sound =
            values.len() == labels.len() && values.is_sorted_by(|a, b| a < b) && labels.is_sorted();
        is_sound.ok_or_else(|| damaged("map_values"))?;
        Ok(Some(Self {
            values: values.to_vec(),
            labels: labels.to_vec(),
            lattice,
        }))
    }
}
