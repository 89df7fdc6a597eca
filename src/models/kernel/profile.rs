//! Radial kernels as functions of the squared distance, in loops that the compiler vectorises.

use crate::numeric::simd::vectorized;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Profile {
    Exponential,
    Matern32,
    Matern52,
    Rbf,
}

/// Beyond this exponent a kernel is zero, which keeps subnormal numbers out of its matrix.
const CUTOFF: f64 = 200.0;

impl Profile {
    /// Turns squared distances into kernel values.
    pub fn values(self, squares: &mut [f64]) {
        evaluate(self, false, squares);
    }

    /// Turns squared distances into the kernel's derivatives with respect to them.
    pub fn slopes(self, squares: &mut [f64]) {
        evaluate(self, true, squares);
    }
}

vectorized! {
    fn evaluate[_simd](profile: Profile, slopes: bool, squares: &mut [f64]) {
        let root = |factor: f64| move |square: f64| (factor * square).sqrt();
        match (profile, slopes) {
            (Profile::Exponential, false) => damp(squares, root(1.0), |_| 1.0),
            (Profile::Matern32, false) => damp(squares, root(3.0), |r| 1.0 + r),
            (Profile::Matern52, false) => damp(squares, root(5.0), |r| 1.0 + r + r * r * (1.0 / 3.0)),
            (Profile::Rbf, false) => damp(squares, |square| square, |_| 1.0),
            // The cusp at zero has no slope, but equal rows stay equal whatever is tuned.
            (Profile::Exponential, true) => {
                damp(squares, root(1.0), |r| if r > 1e-8 { -0.5 / r } else { 0.0 });
            }
            (Profile::Matern32, true) => damp(squares, root(3.0), |_| -1.5),
            (Profile::Matern52, true) => damp(squares, root(5.0), |r| -5.0 / 6.0 * (1.0 + r)),
            (Profile::Rbf, true) => damp(squares, |square| square, |_| -1.0),
        }
    }
}

/// Replaces each value by `factor(r) * exp(-r)`, where `r = exponent(value)`.
#[inline(always)]
fn damp(values: &mut [f64], exponent: impl Fn(f64) -> f64, factor: impl Fn(f64) -> f64) {
    for value in values {
        let r = exponent(*value);
        let damped = factor(r) * decay(r);
        *value = if r < CUTOFF { damped } else { 0.0 };
    }
}

/// exp(−r) for r within ±`CUTOFF`. The standard library's `exp` is a call that blocks vectorising.
#[inline(always)]
pub fn decay(r: f64) -> f64 {
    // Adding this rounds to a whole number and leaves that number in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    // ln 2 in two parts, the first so short that its whole multiples are exact.
    const LN_2: [f64; 2] = [0.693_145_751_953_125, 1.428_606_820_309_417_3e-6];
    const TAYLOR: [f64; 14] = {
        let mut terms = [1.0; 14];
        let mut power = 1;
        while power < terms.len() {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };
    let rounded = ROUNDER - r * std::f64::consts::LOG2_E;
    let doublings = rounded - ROUNDER;
    let rest = (-r - doublings * LN_2[0]) - doublings * LN_2[1];
    // Estrin's scheme has short chains. The last two steps are Horner's, which rounds less.
    let (square, pair) = (rest * rest, |at: usize| TAYLOR[at] + TAYLOR[at + 1] * rest);
    let (fourth, four) = (square * square, |at: usize| {
        pair(at) + pair(at + 2) * square
    });
    let series = 1.0 + rest * (1.0 + rest * (four(2) + fourth * (four(6) + fourth * four(10))));
    series * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decay_equals_the_standard_exponential() {
        for step in 0..200_000 {
            let r = f64::from(step) * 1e-3;
            assert!((decay(r) / (-r).exp() - 1.0).abs() <= 2.0 * f64::EPSILON);
        }
    }

    #[test]
    fn kernels_run_from_one_to_zero() {
        for profile in [
            Profile::Exponential,
            Profile::Matern32,
            Profile::Matern52,
            Profile::Rbf,
        ] {
            let mut squares = [0.0, 1e300, f64::INFINITY];
            profile.values(&mut squares);
            assert_eq!(squares, [1.0, 0.0, 0.0]);
        }
    }
}
