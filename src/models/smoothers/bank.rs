//! The smoothers are Kalman filters of a level, a trend and seasons. Their gains depend only on the
//! age of a series, so they are found once for all series.

use std::f64::consts::TAU;

use crate::error::{Error, Result};
use crate::runtime::parallel;

/// The variance of the level's steps, over that of the noise.
const LEVEL_RATIOS: [f64; 6] = [0.001, 0.02, 0.15, 0.7, 4.0, 100.0];
/// The first variance of the drift, and that of the slope's steps. As all variances below, they are
/// shares of that of noise and level together.
const TRENDS: [(f64, f64); 4] = [(0.0, 0.0), (0.02, 0.0), (0.5, 0.002), (0.1, 0.1)];
/// The first variance of a season, and that of its change in one turn.
const SEASONS: [(f64, f64); 4] = [(0.0, 0.0), (0.5, 0.01), (10.0, 0.05), (30.0, 1.0)];
pub const SMOOTHERS: usize = LEVEL_RATIOS.len() * TRENDS.len() * SEASONS.len();
/// What is left of the drift and of the slope after a step.
pub const DAMPING: [f64; 2] = [0.995, 0.88];
/// A state is a level, a drift and a slope, and then two numbers for each wave.
pub const TREND_STATES: usize = 3;
/// The waves of the first season, and of each later one.
const MOST_WAVES: [usize; 2] = [26, 14];

/// One number for each smoother.
pub type Lanes = [f64; SMOOTHERS];

#[derive(Clone, Copy)]
pub struct Wave {
    /// In radians a step.
    pub frequency: f64,
    pub cos: f64,
    pub sin: f64,
    period: f64,
    /// Its share of its season's variance.
    share: f64,
}

/// How the smoothers meet a label at one age.
pub struct Gain {
    pub states: Vec<Lanes>,
    /// One over the variance of the error, and the variance's logarithm.
    pub precision: Lanes,
    pub log_variance: Lanes,
}

pub struct Bank {
    pub seasons: Vec<f64>,
    pub waves: Vec<Wave>,
    /// From the second label on. The last serves all later ages.
    gains: Vec<Gain>,
}

impl Bank {
    pub fn new(seasons: Vec<f64>, ages: usize) -> Result<Self> {
        let is_sound = seasons.len() <= 3 && seasons.iter().all(|own| (2.0..1e9).contains(own));
        if !is_sound || !(1..=4096).contains(&ages) {
            return Err(Error::Invalid(
                "the seasons or the ages are out of range".into(),
            ));
        }
        let waves = waves_of(&seasons);
        let width = TREND_STATES + 2 * waves.len();
        let runs = parallel::map(SMOOTHERS, |lane| Ok(kalman_gains(lane, &waves, ages)))?;
        let gain = |age: usize| {
            let lanes = |at| std::array::from_fn(|lane| runs[lane][age * (width + 1) + at]);
            let variance: Lanes = lanes(width);
            Gain {
                states: (0..width).map(lanes).collect(),
                precision: variance.map(f64::recip),
                log_variance: variance.map(f64::ln),
            }
        };
        Ok(Self {
            gains: (0..ages).map(gain).collect(),
            seasons,
            waves,
        })
    }

    pub fn gain(&self, age: usize) -> &Gain {
        &self.gains[age.saturating_sub(1).min(self.gains.len() - 1)]
    }

    /// The share of a label's error by which each smoother moves its level in the end.
    pub fn quickness(lane: usize) -> f64 {
        let ratio = LEVEL_RATIOS[lane % LEVEL_RATIOS.len()];
        ((ratio * ratio + 4.0 * ratio).sqrt() - ratio) / 2.0
    }
}

/// A wave that an earlier season has is not repeated. Slow waves are expected to be larger.
fn waves_of(seasons: &[f64]) -> Vec<Wave> {
    let mut waves: Vec<Wave> = Vec::new();
    for (at, &period) in seasons.iter().enumerate() {
        let count = MOST_WAVES[at.min(1)].min((period / 2.0) as usize);
        let total: f64 = (1..=count).map(|order| 1.0 / order as f64).sum();
        for order in (1..=count).map(|order| order as f64) {
            let frequency = TAU * order / period;
            if waves
                .iter()
                .all(|own| (own.frequency - frequency).abs() > 1e-9)
            {
                let (sin, cos) = frequency.sin_cos();
                let share = 1.0 / (order * total);
                waves.push(Wave {
                    frequency,
                    cos,
                    sin,
                    period,
                    share,
                });
            }
        }
    }
    waves
}

/// Moves a state one step on.
fn advance(state: &mut [f64], waves: &[Wave]) {
    (state[1], state[2]) = (DAMPING[0] * state[1], DAMPING[1] * state[2]);
    state[0] += state[1] + state[2];
    for ([now, ahead], wave) in state[TREND_STATES..]
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(waves)
    {
        (*now, *ahead) = (
            wave.cos * *now + wave.sin * *ahead,
            wave.cos * *ahead - wave.sin * *now,
        );
    }
}

/// For each age, one smoother's gains and then the variance of its error.
fn kalman_gains(lane: usize, waves: &[Wave], ages: usize) -> Vec<f64> {
    let ratio = LEVEL_RATIOS[lane % LEVEL_RATIOS.len()];
    let (drift, slope) = TRENDS[lane / LEVEL_RATIOS.len() % TRENDS.len()];
    let (season, change) = SEASONS[lane / LEVEL_RATIOS.len() / TRENDS.len()];
    let mut first = vec![1e7, drift, slope / (1.0 - DAMPING[1].powi(2))];
    let mut steps = vec![
        ratio / (1.0 + ratio),
        drift * (1.0 - DAMPING[0].powi(2)),
        slope,
    ];
    for wave in waves {
        first.extend([season * wave.share; 2]);
        steps.extend([change * wave.share / wave.period; 2]);
    }
    let width = first.len();
    let mut covariance = vec![0.0; width * width];
    let (mut found, mut added) = (Vec::new(), &first);
    for age in 0..=ages {
        (0..width).for_each(|at| covariance[at * (width + 1)] += added[at]);
        let seen = |state: &[f64]| state[0] + state[TREND_STATES..].iter().step_by(2).sum::<f64>();
        let shared: Vec<f64> = covariance.chunks_exact(width).map(seen).collect();
        let variance = seen(&shared) + 1.0 / (1.0 + ratio);
        if age > 0 {
            found.extend(shared.iter().map(|own| own / variance).chain([variance]));
        }
        for (row, own) in covariance.chunks_exact_mut(width).zip(&shared) {
            let gain = own / variance;
            (row.iter_mut().zip(&shared)).for_each(|(entry, other)| *entry -= gain * other);
            advance(row, waves);
        }
        for row in 0..width {
            (0..row).for_each(|column| covariance.swap(row * width + column, column * width + row));
        }
        (covariance.chunks_exact_mut(width)).for_each(|row| advance(row, waves));
        added = &steps;
    }
    found
}
