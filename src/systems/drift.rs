//! A conformal test martingale: a gambler who bets that p-values are not uniform.
//!
//! A bet multiplies its capital by a density on [0, 1] at each p-value, which is fair if the
//! p-values are independent and uniform. Bets that ran from the start would be ruined by a long
//! quiet stretch. So the gambler keeps a reserve, and moves a little of it to every bet at every
//! step. The reserve falls only like 1 / log t, so a change at step t starts some log t nats behind.

use std::f64::consts::LN_2;

use crate::error::{Error, Result};
use crate::numeric::sum;
use crate::runtime::interrupt;

/// The changes that are bet on, in the order of [`views`].
pub const CHANGES: [&str; 4] = ["higher", "lower", "wider", "narrower"];

/// A large shift pays the bets on "wider" as much as its own, so they must lead by a margin.
const HANDICAPS: [f64; CHANGES.len()] = [1.0, 1.0, 30.0, 1.0];

/// The share of its capital that each bet risks, and the k of its density (k + 1) uᵏ. Timid bets
/// find faint changes, and bold ones find large changes fast. None can lose everything.
const BETS: [(f64, usize); 8] = [
    (0.05, 1),
    (0.15, 1),
    (0.4, 1),
    (0.9, 1),
    (0.1, 7),
    (0.35, 7),
    (0.9, 7),
    (0.8, 31),
];
const ACCOUNTS: usize = CHANGES.len() * BETS.len();

/// The reserve is spent evenly over about this many first steps.
const PATIENCE: f64 = 100.0;

/// Each account is a mantissa times `RADIX` to a whole power. That is as safe from overflow as a
/// logarithm, and needs no exponential per bet.
const RADIX_BITS: u64 = 256;
const RADIX: f64 = f64::from_bits((1023 + RADIX_BITS) << 52);

#[derive(Clone, Debug, PartialEq)]
pub struct Martingale {
    steps: usize,
    /// Below `RADIX`, and at least 1 where the exponent is positive.
    mantissas: [f64; ACCOUNTS],
    exponents: [f64; ACCOUNTS],
}

/// Four numbers that are uniform when `p` is, each of which one kind of change pushes towards 1.
fn views(p: f64) -> [f64; CHANGES.len()] {
    let outward = (2.0 * p - 1.0).abs();
    [p, 1.0 - p, outward, 1.0 - outward]
}

#[inline(always)]
fn payoffs(view: f64) -> [f64; BETS.len()] {
    BETS.map(|(risk, k)| 1.0 - risk + risk * (k + 1) as f64 * view.powi(k as i32))
}

/// The capital not yet given to any bet.
fn reserve(steps: usize) -> f64 {
    1.0 / (1.0 + (steps as f64 / PATIENCE).ln_1p())
}

impl Default for Martingale {
    fn default() -> Self {
        Self {
            steps: 0,
            mantissas: [0.0; ACCOUNTS],
            exponents: [0.0; ACCOUNTS],
        }
    }
}

impl Martingale {
    /// The inverse of [`Self::steps`] and [`Self::accounts`].
    pub fn restore(steps: usize, accounts: &[f64]) -> Result<Self> {
        let is_sound = |number: &f64| (0.0..RADIX).contains(number);
        match accounts.as_chunks() {
            (&[mantissas, exponents], []) if accounts.iter().all(is_sound) => Ok(Self {
                steps,
                mantissas,
                exponents,
            }),
            _ => Err(Error::Damaged("its accounts are not a martingale's".into())),
        }
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    pub fn accounts(&self) -> Vec<f64> {
        [self.mantissas, self.exponents].concat()
    }

    /// Bets on p-values in [0, 1], and writes the logarithm of the capital after each to `out`.
    pub fn bet(&mut self, p_values: &[f64], out: &mut [f64]) -> Result<()> {
        let mut before = reserve(self.steps);
        for (&p, out) in p_values.iter().zip(out) {
            self.steps += 1;
            let after = reserve(self.steps);
            self.settle(p, (before - after) / ACCOUNTS as f64);
            *out = self.log_capital(after);
            before = after;
            if self.steps.is_multiple_of(1 << 16) {
                interrupt::check()?;
            }
        }
        Ok(())
    }

    /// The change whose bets have done best.
    pub fn leader(&self) -> &'static str {
        let (_, capitals) = self.on_one_scale();
        let held = |change: usize| {
            sum(BETS.len(), |bet| capitals[change * BETS.len() + bet]) / HANDICAPS[change]
        };
        let richest = (0..CHANGES.len()).max_by(|&a, &b| held(a).total_cmp(&held(b)));
        CHANGES[richest.unwrap_or(0)]
    }

    fn settle(&mut self, p: f64, stake: f64) {
        let payoffs = views(p).map(payoffs);
        let accounts = self.mantissas.iter_mut().zip(&mut self.exponents);
        for ((mantissa, exponent), payoff) in accounts.zip(payoffs.as_flattened()) {
            // Beside a capital of `RADIX` or more, the stake is lost in rounding.
            let is_rich = *exponent > 0.0;
            let capital = (*mantissa + if is_rich { 0.0 } else { stake }) * payoff;
            (*mantissa, *exponent) = if capital >= RADIX {
                (capital / RADIX, *exponent + 1.0)
            } else if is_rich && capital < 1.0 {
                (capital * RADIX, *exponent - 1.0)
            } else {
                (capital, *exponent)
            };
        }
    }

    /// The largest exponent, and the accounts as multiples of that power.
    fn on_one_scale(&self) -> (f64, [f64; ACCOUNTS]) {
        if self.exponents == [0.0; ACCOUNTS] {
            return (0.0, self.mantissas);
        }
        let top = self.exponents.into_iter().fold(0.0, f64::max);
        let rescaled = |at: usize| self.mantissas[at] * rescaling(top - self.exponents[at]);
        (top, std::array::from_fn(rescaled))
    }

    fn log_capital(&self, reserve: f64) -> f64 {
        let (top, capitals) = self.on_one_scale();
        let total = sum(ACCOUNTS, |at| capitals[at]) + reserve * rescaling(top);
        total.ln() + top * RADIX_BITS as f64 * LN_2
    }
}

/// `RADIX` to the power `-gap`, or 0 where that is lost in rounding.
fn rescaling(gap: f64) -> f64 {
    match gap {
        0.0 => 1.0,
        1.0 => 1.0 / RADIX,
        _ => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(p_values: &[f64]) -> Vec<f64> {
        let mut out = vec![0.0; p_values.len()];
        Martingale::default().bet(p_values, &mut out).unwrap();
        out
    }

    /// The reserve, plus what has become of every stake that was ever placed.
    fn log_capital_by_definition(p_values: &[f64]) -> f64 {
        let mut logs = vec![reserve(p_values.len()).ln()];
        let mut growth = [0.0; ACCOUNTS];
        for (start, &p) in p_values.iter().enumerate().rev() {
            let stake = (reserve(start) - reserve(start + 1)) / ACCOUNTS as f64;
            for (growth, payoff) in growth.iter_mut().zip(views(p).map(payoffs).as_flattened()) {
                *growth += payoff.ln();
                logs.push(stake.ln() + *growth);
            }
        }
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln()
    }

    #[test]
    fn the_recursion_equals_the_definition_far_beyond_overflow_and_back() {
        let mut rng = fastrand::Rng::with_seed(0);
        let stretches = [(200, 0.0, 1.0), (400, 0.99, 0.01), (3000, 0.0, 0.6)];
        let mut p_values = Vec::new();
        for (steps, low, width) in stretches {
            p_values.extend((0..steps).map(|_| low + width * rng.f64()));
        }
        let path = path(&p_values);
        assert!(path[599] > f64::MAX.ln() && path[1500] < path[599] / 2.0);
        for step in (0..p_values.len()).step_by(37) {
            let expected = log_capital_by_definition(&p_values[..=step]);
            assert!((path[step] - expected).abs() < 1e-9, "step {step}");
        }
    }

    #[test]
    fn damaged_accounts_are_refused() {
        assert!(Martingale::restore(0, &[0.0; 3]).is_err());
        assert!(Martingale::restore(0, &[f64::NAN; 2 * ACCOUNTS]).is_err());
        assert!(Martingale::restore(0, &[-1.0; 2 * ACCOUNTS]).is_err());
    }
}
