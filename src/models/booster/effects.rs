//! One number for each level of a category, added to the score.
//!
//! Trees tell at most 255 levels apart, and only a few at a time. These are random effects: each is
//! shrunk by the ratio of the noise to the effects' variance, which is learned with them.

use super::columns::level_of;
use super::residuals::Residuals;
use crate::numeric::sum;

#[derive(Clone, Debug)]
pub struct Effects {
    pub column: usize,
    /// Of each level, and last of an unknown one.
    pub values: Vec<f32>,
}

impl Effects {
    #[inline]
    pub fn of(&self, row: &[f64]) -> f32 {
        self.values[level_of(row[self.column], self.values.len() - 1)]
    }

    /// Moves each effect by `rate` of the way to its best value, and returns the steps.
    pub fn descend(&mut self, levels: &[u32], residuals: &mut Residuals, rate: f64) -> Vec<f32> {
        let (totals, gradient) = (
            residuals.totals(levels, self.values.len()),
            residuals.gradient(),
        );
        let square =
            |row: usize| f64::from(gradient(residuals.pulls[row], residuals.masses[row])).powi(2);
        let [all_gradient, all_mass] =
            [0, 1].map(|at| sum(totals.len(), |level| totals[level][at]));
        let (noise, mean) = (
            sum(levels.len(), square) / all_mass,
            all_gradient / all_mass,
        );
        // Each level's gradient if it had no effect.
        let bare = |level: usize| {
            totals[level][0] + (f64::from(self.values[level]) - mean) * totals[level][1]
        };
        // The method of moments of DerSimonian and Laird.
        let seen = || (0..totals.len()).filter(|&level| totals[level][1] > 0.0);
        let excess: f64 = seen()
            .map(|level| bare(level).powi(2) / totals[level][1] - noise)
            .sum();
        let squares = sum(totals.len(), |level| totals[level][1].powi(2));
        let variance = (excess / (all_mass - squares / all_mass).max(1e-9 * all_mass)).max(0.0);
        let step = |level: usize| {
            let (mass, own) = (totals[level][1], f64::from(self.values[level]));
            let best = variance * bare(level) / (variance * mass + noise).max(f64::MIN_POSITIVE);
            (rate * residuals.best_step([best - own, 1.0], 0.0)) as f32
        };
        let steps = Vec::from_iter((0..totals.len()).map(step));
        (self.values.iter_mut().zip(&steps)).for_each(|(value, step)| *value += step);
        residuals.advance(levels, &steps);
        steps
    }
}
