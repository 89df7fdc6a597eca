//! All the smoothers of a bank, as they run along one series.

use std::array::from_fn;

use super::bank::{Bank, DAMPING, Lanes, SMOOTHERS, TREND_STATES};
use crate::numeric::dot;

/// What is left of an error's say in the weights, and in the scale, after a step.
const KEPT: f64 = 0.995;
const KEPT_IN_SCALE: f64 = 0.95;
/// The power of the likelihood. Below 1, because an average forecasts better than a winner.
const TEMPER: f64 = 0.6;
/// An error counts as at most this many of the smoother's usual ones.
const CLIP: f64 = 3.0;
/// Squared errors up to this are rounding, since values are about 1 in size.
const ROUNDING: f64 = 1e-24;

#[derive(Clone)]
pub struct Filter<'a> {
    bank: &'a Bank,
    states: Vec<Lanes>,
    /// Fading sums over the errors: of 1, of their scaled squares, and of their log variances.
    count: f64,
    squares: Lanes,
    log_variances: Lanes,
    recent_count: f64,
    /// Of the scaled errors, so that those of a first season do not pass for noise.
    recent_sizes: Lanes,
}

/// The smoothers' weighted average.
pub struct Average<'a> {
    bank: &'a Bank,
    state: Vec<f64>,
    /// The recent mean size of an error one step ahead.
    pub size: f64,
    pub quickness: f64,
}

impl<'a> Filter<'a> {
    pub fn new(bank: &'a Bank, first: f64) -> Self {
        let mut states = vec![[0.0; SMOOTHERS]; TREND_STATES + 2 * bank.waves.len()];
        states[0] = [first; SMOOTHERS];
        Self {
            bank,
            states,
            count: 0.0,
            squares: [0.0; SMOOTHERS],
            log_variances: [0.0; SMOOTHERS],
            recent_count: 0.0,
            recent_sizes: [0.0; SMOOTHERS],
        }
    }

    /// Moves on to the step of this age, and learns its value unless that is NaN.
    #[inline(always)]
    pub fn step(&mut self, age: usize, value: f64) {
        let ([level, drift, slope], waves) = self.states.split_first_chunk_mut().expect("a trend");
        for lane in 0..SMOOTHERS {
            drift[lane] *= DAMPING[0];
            slope[lane] *= DAMPING[1];
            level[lane] += drift[lane] + slope[lane];
        }
        let mut errors = level.map(|level| value - level);
        for ([now, ahead], wave) in waves.as_chunks_mut().0.iter_mut().zip(&self.bank.waves) {
            for lane in 0..SMOOTHERS {
                let turned = wave.cos * now[lane] + wave.sin * ahead[lane];
                ahead[lane] = wave.cos * ahead[lane] - wave.sin * now[lane];
                now[lane] = turned;
                errors[lane] -= turned;
            }
        }
        if !value.is_nan() {
            self.learn(age, errors);
        }
    }

    #[inline(always)]
    fn learn(&mut self, age: usize, mut errors: Lanes) {
        let gain = self.bank.gain(age);
        // A few errors, or errors of 0, do not show what is usual.
        let reach = CLIP * CLIP * (1.0 + 10.0 / self.count) / self.count;
        for (lane, error) in errors.iter_mut().enumerate() {
            let (square, most) = (
                *error * *error * gain.precision[lane],
                reach * self.squares[lane],
            );
            let share = if square > most && most > ROUNDING {
                most / square
            } else {
                1.0
            };
            *error *= share.sqrt();
            self.squares[lane] = KEPT * self.squares[lane] + share * square + 1e-100;
            self.log_variances[lane] = KEPT * self.log_variances[lane] + gain.log_variance[lane];
            self.recent_sizes[lane] =
                KEPT_IN_SCALE * self.recent_sizes[lane] + (share * square).sqrt() + 1e-100;
        }
        self.count = KEPT * self.count + 1.0;
        self.recent_count = KEPT_IN_SCALE * self.recent_count + 1.0;
        for (state, gains) in self.states.iter_mut().zip(&gain.states) {
            (0..SMOOTHERS).for_each(|lane| state[lane] += gains[lane] * errors[lane]);
        }
    }

    /// Each smoother counts by its normal likelihood, at the variance that suits it best.
    pub fn average(&self, next_age: usize) -> Average<'a> {
        let misfits: Lanes = from_fn(|lane| {
            self.count * (self.squares[lane] + 1e-100).ln() + self.log_variances[lane]
        });
        let least = misfits.into_iter().fold(f64::INFINITY, f64::min);
        let weights = misfits.map(|misfit| (0.5 * TEMPER * (least - misfit)).exp());
        let total: f64 = weights.iter().sum();
        let mean = |lanes: &Lanes| dot(&weights, lanes) / total;
        let precision = &self.bank.gain(next_age).precision;
        Average {
            bank: self.bank,
            state: self.states.iter().map(mean).collect(),
            size: mean(&from_fn(|lane| {
                self.recent_sizes[lane] / precision[lane].sqrt()
            })) / self.recent_count.max(1.0),
            quickness: mean(&from_fn(Bank::quickness)),
        }
    }
}

impl Average<'_> {
    pub fn level(&self) -> f64 {
        self.state[0]
    }

    /// What the trend adds in this many steps.
    pub fn trend(&self, steps: f64) -> f64 {
        let total = |damping: f64| damping * (1.0 - damping.powf(steps)) / (1.0 - damping);
        self.state[1] * total(DAMPING[0]) + self.state[2] * total(DAMPING[1])
    }

    pub fn season(&self, steps: f64) -> f64 {
        let waves = self.state[TREND_STATES..]
            .as_chunks()
            .0
            .iter()
            .zip(&self.bank.waves);
        let height = |([now, ahead], wave): (&[f64; 2], &super::bank::Wave)| {
            let (sin, cos) = (wave.frequency * steps).sin_cos();
            cos * now + sin * ahead
        };
        waves.map(height).sum()
    }
}
