//! A total over an exposure: a random number of claims, each of a random size.
//!
//! A row's mean is given, and the rest of its distribution is built around that.

use super::label_map::Tally;
use crate::runtime::record::record;

/// A count with a higher mean is treated as an amount, since its values are too many to list.
const MOST_COUNT: f64 = 2000.0;
/// Counts are listed until their chances fall to this share of the highest.
const LEAST_CHANCE: f64 = 1e-14;

record! {
    /// What a model says of one row.
    pub struct Risk {
        pub mean: f64,
        /// The expected number of claims.
        pub claims: f64,
        /// The total of more claims varies less: the usual relative size is raised to this power.
        pub power: f64,
    }
}

impl Risk {
    fn chance_of_any(self) -> f64 {
        -(-self.claims).exp_m1()
    }
}

record! {
    /// The totals of all rows so far, and what kind of label they have.
    pub struct Book {
        pub predicted: f64,
        pub actual: f64,
        /// The expected weight of the rows with a claim, and the real one.
        pub predicted_any: f64,
        pub actual_any: f64,
        /// Labels are multiples of this. It is 0 if they are not.
        pub step: f64,
        /// A count of mean m has the variance m + dispersion × m². It is negative for an amount.
        pub dispersion: f64,
    }
}

impl Book {
    pub fn is_sound(self) -> bool {
        let sums = [
            self.predicted,
            self.actual,
            self.predicted_any,
            self.actual_any,
            self.step,
        ];
        sums.iter().all(|&sum| sum >= 0.0)
            && self.dispersion <= 100.0
            && (self.dispersion < 0.0 || self.step > 0.0)
    }

    pub fn add(&mut self, sizes: &mut Tally, risk: Risk, label: f64, weight: f64) {
        self.predicted += weight * risk.mean;
        self.actual += weight * label;
        self.predicted_any += weight * risk.chance_of_any();
        if label > 0.0 && risk.mean > 0.0 {
            self.actual_any += weight;
            let size = (label * risk.chance_of_any() / risk.mean).powf(risk.power.recip());
            sizes.add_label(size.clamp(1e-12, 1e12), weight);
        }
        if self.step > 0.0 && ((label / self.step).round() * self.step - label).abs() > 1e-9 * label
        {
            (self.step, self.dispersion) = (0.0, -1.0);
        }
    }

    /// The row's mean, with the one correction that makes all rows' means add up.
    pub fn mean(&self, risk: Risk) -> f64 {
        if self.predicted > 0.0 {
            risk.mean * (self.actual / self.predicted)
        } else {
            risk.mean
        }
    }

    /// Writes a row's rising labels, and the probability before each and in all. `sizes` are the
    /// logarithms of relative sizes, with their probabilities.
    pub fn atoms(&self, risk: Risk, sizes: &[[f64; 2]], [labels, masses]: &mut [Vec<f64>; 2]) {
        labels.clear();
        masses.clear();
        let mean = self.mean(risk);
        if mean <= 0.0 {
            labels.push(0.0);
            masses.push(1.0);
        } else if self.dispersion >= 0.0 && mean / self.step * (1.0 + self.dispersion) <= MOST_COUNT
        {
            self.count(mean / self.step, labels, masses);
        } else {
            self.amount(mean, risk, sizes, labels, masses);
        }
        let (total, mut passed): (f64, f64) = (masses.iter().sum(), 0.0);
        for mass in masses.iter_mut() {
            (*mass, passed) = (passed / total, passed + *mass);
        }
        masses.push(1.0);
    }

    /// The negative binomial law, outwards from near its mode.
    fn count(&self, mean: f64, labels: &mut Vec<f64>, masses: &mut Vec<f64>) {
        let ratio = |count: f64| {
            mean * (1.0 + self.dispersion * count) / (1.0 + self.dispersion * mean) / (count + 1.0)
        };
        let mode = (mean * (1.0 - self.dispersion)).max(0.0).floor();
        let (mut count, mut chance) = (mode, 1.0);
        while count > 0.0 && chance > LEAST_CHANCE {
            count -= 1.0;
            chance /= ratio(count);
        }
        while count <= mode || chance > LEAST_CHANCE * mean.min(1.0) {
            labels.push(count * self.step);
            masses.push(chance);
            chance *= ratio(count);
            count += 1.0;
        }
    }

    fn amount(
        &self,
        mean: f64,
        risk: Risk,
        sizes: &[[f64; 2]],
        labels: &mut Vec<f64>,
        masses: &mut Vec<f64>,
    ) {
        let claims = risk.claims * self.actual_any / self.predicted_any;
        let any = if claims > 0.0 {
            Risk { claims, ..risk }.chance_of_any()
        } else {
            1.0
        };
        labels.push(0.0);
        masses.push(1.0 - any);
        let largest = sizes[sizes.len() - 1][0];
        labels.extend(
            sizes
                .iter()
                .map(|[size, _]| (risk.power * (size - largest)).exp()),
        );
        masses.extend(sizes.iter().map(|[_, mass]| any * mass));
        let scale = mean
            / labels
                .iter()
                .zip(&*masses)
                .map(|(label, mass)| label * mass)
                .sum::<f64>();
        labels.iter_mut().for_each(|label| *label *= scale);
        if self.step > 0.0 {
            // Sharing each mass between the two nearest multiples keeps the mean.
            let split = |(label, mass): (f64, f64)| {
                let (steps, below) = (label / self.step, (label / self.step).floor());
                [
                    (below * self.step, mass * (1.0 - (steps - below))),
                    ((below + 1.0) * self.step, mass * (steps - below)),
                ]
            };
            let mut atoms = Vec::from_iter(labels.drain(..).zip(masses.drain(..)).flat_map(split));
            atoms.sort_by(|one, other| one.0.total_cmp(&other.0));
            (*labels, *masses) = atoms.into_iter().filter(|atom| atom.1 > 0.0).unzip();
        }
    }
}
