//! A breakpoint as a quadratic in the test object, and a bound on what that leaves out.
//!
//! A row's *offset* is (breakpoint − ŷ) / scale = key · f. The factor f depends on γ = a · t, where a
//! is the row's z over its divisor, and t is a multiple of the test object's v:
//!
//! | Residual    | t            | f                        |
//! |-------------|--------------|--------------------------|
//! | studentized | v / √(1 + g) | √(1 + γ²) − γ            |
//! | ordinary    | v            | 1 / (1 + γ)              |
//! | deleted     | v / (1 + g)  | 1 / (1 + γ + (1 + g)wγ²) |
//!
//! The remainders of f and f² are each at most γ² times a share of the row's and a share of the test
//! object's, so that a sum of remainders is bounded by a quadratic in t as well.

use crate::systems::least_squares::Residual;
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::run::reach;

/// The bounds hold while reach · pull, which bounds |γ|, is at most this.
pub const MOST_SWAY: f64 = 0.25;

#[derive(Clone, Copy)]
pub struct Series {
    pub residual: Residual,
    pub typical_leverage: f64,
}

impl Series {
    pub fn of(fit: &Fit) -> Self {
        Self {
            residual: fit.basis.design.settings.residual,
            typical_leverage: fit.typical_leverage(),
        }
    }

    /// t / v
    pub fn shrinkage(self, g: f64) -> f64 {
        match self.residual {
            Residual::Studentized => 1.0 / (1.0 + g).sqrt(),
            Residual::Ordinary => 1.0,
            Residual::Deleted => 1.0 / (1.0 + g),
        }
    }

    /// The coefficients of 1, γ and γ², in f and in f².
    pub fn coefficients(self) -> [[f64; 3]; 2] {
        match self.residual {
            Residual::Studentized => [[1.0, -1.0, 0.5], [1.0, -2.0, 2.0]],
            Residual::Ordinary => [[1.0, -1.0, 1.0], [1.0, -2.0, 3.0]],
            Residual::Deleted => [[1.0, -1.0, 0.0], [1.0, -2.0, 1.0]],
        }
    }

    /// A training row's shares in the remainders of f and f².
    pub fn row_shares(self, w: f64) -> [f64; 2] {
        let reach = reach(self.residual, w);
        match self.residual {
            Residual::Studentized => [reach * reach, reach],
            Residual::Ordinary => [reach; 2],
            Residual::Deleted => [1.0 - w + self.typical_leverage; 2],
        }
    }

    /// The test object's shares, where `length` = ‖t‖.
    pub fn test_shares(self, g: f64, length: f64, sway: f64) -> [f64; 2] {
        let most_f = 1.0 / (1.0 - sway);
        match self.residual {
            // The remainders are at most γ⁴/8 and |γ|³.
            Residual::Studentized => [length * length / 8.0, length],
            // They are −γ³f and −(4γ³ + 3γ⁴)f².
            Residual::Ordinary => [1.0, (4.0 + 3.0 * sway) * most_f].map(|x| x * length * most_f),
            // The first is γ²f (1 − w − gw + gᵢ), and the second is that times f + 1 − γ.
            Residual::Deleted => {
                let first = 1.5 * most_f * (g / self.typical_leverage).max(1.0);
                [first, first * 2.0 * most_f]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::simd::splat;

    #[test]
    fn the_remainders_are_within_their_bounds() {
        let mut rng = fastrand::Rng::with_seed(0);
        for residual in Residual::ALL.repeat(20_000) {
            let [h, g, typical_leverage] = [(); 3].map(|()| 0.5 * 1e-3_f64.powf(rng.f64()));
            let (w, cross) = (1.0 - h, (2.0 * rng.f64() - 1.0) * (h * g).sqrt());
            let (scale, pull) = residual.scale_and_pull(g, g.sqrt());
            let sway = reach(residual, w) * pull;
            if sway > MOST_SWAY {
                continue;
            }
            let series = Series {
                residual,
                typical_leverage,
            };
            let [w_, cross_, inflation] = [w, cross, 1.0 + g].map(|x| splat(pulp::Scalar, x));
            let f = residual.stretch(w_, cross_, inflation).1 * residual.divisor(w) / scale;
            let length = g.sqrt() * series.shrinkage(g);
            let gamma = cross / residual.divisor(w) * series.shrinkage(g);
            for (at, [c0, c1, c2]) in series.coefficients().into_iter().enumerate() {
                let remainder = f.powi(at as i32 + 1) - (c0 + gamma * (c1 + gamma * c2));
                let shares = series.row_shares(w)[at] * series.test_shares(g, length, sway)[at];
                assert!(remainder.abs() <= gamma * gamma * shares + 2e-15);
            }
        }
    }
}
