//! Seasons of unknown length: a value is predicted from those at the lags that it correlates with.

use crate::numeric::{dot, sum};

/// Enough for a year of days, or a week of half hours.
pub const LAGS: usize = 400;
/// The weights are found anew once in this many values.
const REFRESH: u64 = 16;
const KEPT: f64 = 1.0 - REFRESH as f64 / MEMORY;
/// About this many values count.
const MEMORY: f64 = 2000.0;
/// A correlation counts from this many standard errors on.
const SIGNIFICANT: f64 = 4.5;

/// Place `l` of each vector is for the value `l + 1` steps back. Values have a mean near 0.
#[derive(Clone, Default)]
pub struct Cycle {
    pub recent: Vec<f64>,
    /// Sums of products. This one vector starts at the lag 0.
    pub products: Vec<f64>,
    /// What the correlations exceed chance by. It ends at the last that does.
    pub weights: Vec<f64>,
}

impl Cycle {
    /// The value that comes after `lead` others which are not yet known.
    pub fn predict(&self, lead: usize) -> f64 {
        let weights = self.weights.get(lead..).unwrap_or(&[]);
        if weights.is_empty() {
            return 0.0;
        }
        let total = sum(weights.len(), |lag| weights[lag].abs());
        // A few weak correlations predict little.
        dot(weights, &self.recent[..weights.len()]) / (total + 0.15)
    }

    /// Learns the series' value number `count`, from 1.
    pub fn learn(&mut self, value: f64, count: f64, lateness: f64) {
        self.recent.insert(0, value);
        self.products.resize(self.recent.len(), 0.0);
        for (product, earlier) in self.products.iter_mut().zip(&self.recent) {
            *product += value * earlier;
        }
        self.recent.truncate(LAGS);
        if (count as u64).is_multiple_of(REFRESH) {
            // Late labels overlap, so their chance correlations are larger.
            self.refresh(SIGNIFICANT * ((1.0 + 0.1 * lateness) / count.min(MEMORY)).sqrt());
        }
    }

    fn refresh(&mut self, chance: f64) {
        // The constant keeps the sums of a constant series clear of subnormal numbers.
        self.products
            .iter_mut()
            .for_each(|total| *total = KEPT * *total + 1e-100);
        let unit = 1.0 / (self.products[0] + 1.0);
        let beyond_chance = |total: &f64| total * unit - (total * unit).clamp(-chance, chance);
        self.weights.clear();
        self.weights
            .extend(self.products[1..].iter().map(beyond_chance));
        // The latest value has its own term in the regression.
        self.weights
            .iter_mut()
            .take(1)
            .for_each(|weight| *weight = 0.0);
        let used = self.weights.iter().rposition(|&weight| weight != 0.0);
        self.weights.truncate(used.map_or(0, |last| last + 1));
    }
}
