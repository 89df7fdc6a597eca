//! What is left to learn of each row, and the best step for a set of rows.
//!
//! With weight w, label y and mean μ, a row is two numbers:
//!
//! | loss | pull | mass | gradient |
//! |---|---|---|---|
//! | squared | w (y − μ) | w | pull |
//! | Tweedie of power p, on log μ | w y μ¹⁻ᵖ | w μ²⁻ᵖ | pull − mass |
//!
//! Powers 1 and 2 are the Poisson and gamma losses. A step multiplies both numbers, so no round
//! takes an exponential for each row.

use super::fitting::Boosting;
use super::tree::{MOST_LEAVES, Tree};
use crate::numeric::simd::vectorized;
use crate::numeric::sum;

/// The total gradient and mass of some rows.
pub type Totals = [f64; 2];

pub struct Residuals {
    pub pulls: Vec<f32>,
    pub masses: Vec<f32>,
    power: f64,
    /// Means over the rows that have weight.
    pub mean_size: f64,
    pub mean_mass: f64,
    count: f64,
}

/// Half the deviance of a score, which is the mean or its logarithm.
pub fn loss(power: f64, label: f64, score: f64) -> f64 {
    let log_ratio = || label.max(f64::MIN_POSITIVE).ln() - score;
    match power {
        0.0 => 0.5 * (label - score).powi(2),
        1.0 => label * log_ratio() - label + score.exp(),
        2.0 => label * (-score).exp() - log_ratio() - 1.0,
        _ => {
            let (low, high) = (1.0 - power, 2.0 - power);
            label.powf(high) / (low * high) - label * (low * score).exp() / low
                + (high * score).exp() / high
        }
    }
}

impl Residuals {
    /// From each row's weight, label and score.
    pub fn new(power: f64, rows: impl Iterator<Item = (f64, f64, f64)>) -> Self {
        let numbers = |(weight, label, score): (f64, f64, f64)| match power {
            _ if weight == 0.0 => (0.0, 0.0),
            0.0 => ((weight * (label - score)) as f32, weight as f32),
            _ => (
                (weight * label * ((1.0 - power) * score).exp()) as f32,
                (weight * ((2.0 - power) * score).exp()) as f32,
            ),
        };
        let (pulls, masses): (Vec<f32>, Vec<f32>) = rows.map(numbers).unzip();
        Self {
            count: masses.iter().filter(|&&mass| mass > 0.0).count().max(1) as f64,
            pulls,
            masses,
            power,
            mean_size: 0.0,
            mean_mass: 0.0,
        }
    }

    /// Renews the means.
    pub fn measure(&mut self) {
        [self.mean_size, self.mean_mass] = sizes(self).map(|total| total / self.count);
    }

    /// The gradient, as a function of a row's pull and mass.
    #[inline(always)]
    pub fn gradient(&self) -> impl Fn(f32, f32) -> f32 + use<> {
        let share = f32::from(self.power != 0.0);
        #[inline(always)]
        move |pull, mass| pull - share * mass
    }

    /// The totals of each of `count` sets, given each row's set.
    pub fn totals<Place: Copy + Into<u32>>(&self, places: &[Place], count: usize) -> Vec<Totals> {
        // Neighbours add to different strands, so that they need not wait for each other.
        let (mut strands, gradient) = (vec![[[0.0; 2]; 4]; count], self.gradient());
        let blocks = (self.pulls.chunks(256)).zip(self.masses.chunks(256));
        let mut pairs = [[0.0_f32; 2]; 256];
        for ((pulls, masses), places) in blocks.zip(places.chunks(256)) {
            for ((pair, &pull), &mass) in pairs.iter_mut().zip(pulls).zip(masses) {
                *pair = [gradient(pull, mass), mass];
            }
            for (at, (pair, &place)) in pairs[..pulls.len()].iter().zip(places).enumerate() {
                let own = &mut strands[place.into() as usize][at % 4];
                *own = [own[0] + f64::from(pair[0]), own[1] + f64::from(pair[1])];
            }
        }
        let total = |own: &[Totals; 4]| [0, 1].map(|at| own.iter().map(|strand| strand[at]).sum());
        strands.iter().map(total).collect()
    }

    /// Adds its set's step to each row's score.
    pub fn advance<Place: Copy + Into<u32>>(&mut self, places: &[Place], steps: &[f32]) {
        let rows = self.pulls.iter_mut().zip(&mut self.masses).zip(places);
        if self.power == 0.0 {
            rows.for_each(|((pull, mass), &at)| *pull -= *mass * steps[at.into() as usize]);
            return;
        }
        let factor =
            |&step: &f32| [1.0, 2.0].map(|p| ((p - self.power) * f64::from(step)).exp() as f32);
        let factors = Vec::from_iter(steps.iter().map(factor));
        for ((pull, mass), &at) in rows {
            let own = factors[at.into() as usize];
            (*pull, *mass) = (*pull * own[0], *mass * own[1]);
        }
    }

    /// The step with the least loss, as if there were `prior` more mass with no gradient.
    pub fn best_step(&self, [gradient, mass]: Totals, prior: f64) -> f64 {
        let ratio = gradient / (mass + prior).max(f64::MIN_POSITIVE);
        match self.power {
            0.0 => ratio,
            // Rows whose labels are all 0 would ask for an infinite step.
            _ => ratio.max(-0.9).ln_1p(),
        }
    }

    /// Takes a step in each leaf, and returns the steps.
    ///
    /// A split on a monotone column puts a bound between its sides, which all their leaves keep.
    pub fn descend(&mut self, tree: &Tree, leaves: &[u8], boosting: &Boosting) -> Vec<f32> {
        let own = self.totals(leaves, tree.splits.len() + 1);
        let step = |totals| self.best_step(totals, boosting.shrinkage * self.mean_mass);
        let mut bounds = [(f64::NEG_INFINITY, f64::INFINITY); MOST_LEAVES];
        let (mut merged, mut sides) = (own.clone(), vec![[[0.0; 2]; 2]; tree.splits.len()]);
        for (at, split) in tree.splits.iter().enumerate().rev() {
            let [stayed, moved] = [merged[usize::from(split.leaf)], merged[at + 1]];
            merged[usize::from(split.leaf)] = [stayed[0] + moved[0], stayed[1] + moved[1]];
            sides[at] = [stayed, moved];
        }
        for (at, split) in tree.splits.iter().enumerate() {
            let (low, high) = bounds[usize::from(split.leaf)];
            let middle = || {
                step(sides[at][0])
                    .midpoint(step(sides[at][1]))
                    .max(low)
                    .min(high)
            };
            [bounds[usize::from(split.leaf)], bounds[at + 1]] =
                match boosting.directions[usize::from(split.column)] {
                    0 => [(low, high); 2],
                    1.. => [(low, middle()), (middle(), high)],
                    _ => [(middle(), high), (low, middle())],
                };
        }
        let value = |(&totals, (low, high)): (&Totals, (f64, f64))| {
            (boosting.rate * step(totals).max(low).min(high)) as f32
        };
        let values = Vec::from_iter(own.iter().zip(bounds).map(value));
        self.advance(leaves, &values);
        values
    }
}

vectorized! {
    /// The sums of the gradients' sizes and of the masses.
    fn sizes[_simd](residuals: &Residuals) -> [f64; 2] {
        let (pulls, gradient) = (&residuals.pulls[..], residuals.gradient());
        let masses = &residuals.masses[..pulls.len()];
        [
            sum(pulls.len(), #[inline(always)] |row| gradient(pulls[row], masses[row]).abs().into()),
            sum(pulls.len(), #[inline(always)] |row| masses[row].into()),
        ]
    }
}
