//! The three conformity measures: where a training score crosses the test score, and bounds on it.
//!
//! Take a fit to the n training rows, with residuals eᵢ, leverages 1 − wᵢ, and for the test object
//! its prediction ŷ, its leverage g and its cross-leverages gᵢ. The test score exceeds score i
//! exactly when Dᵢ (y − ŷ) > (1 + g) eᵢ, so the breakpoint is ŷ + eᵢ (1 + g) / Dᵢ.

use pulp::Simd;

use crate::numeric::simd::{Vector, splat};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Residual {
    Studentized,
    Ordinary,
    Deleted,
}

impl Residual {
    /// Saved state names a residual by its position here.
    pub const ALL: [Self; 3] = [Self::Studentized, Self::Ordinary, Self::Deleted];

    /// (1 + g) / Dᵢ, with `inflation` = 1 + g.
    #[inline(always)]
    pub fn stretch<S: Simd>(
        self,
        w: Vector<S>,
        cross: Vector<S>,
        inflation: Vector<S>,
    ) -> Vector<S> {
        match self {
            // D = gᵢ + √((1 + g) w + gᵢ²) cancels for negative gᵢ; its conjugate does not.
            Self::Studentized => {
                let zero = splat(w.0, 0.0);
                let sum = cross.mul_add(cross, inflation * w).sqrt() + cross.abs();
                cross.if_less(zero, sum, inflation) / cross.if_less(zero, w, sum)
            }
            Self::Ordinary => inflation / (splat(w.0, 1.0) + cross),
            Self::Deleted => inflation / cross.mul_add(cross + splat(w.0, 1.0), inflation * w),
        }
    }

    /// How far from 0 a computed Dᵢ must be to have a known sign, in units of the relative error.
    pub fn slope_noise(self, w: f64, cross: f64, g: f64) -> f64 {
        match self {
            Self::Studentized => 0.0,
            Self::Ordinary => 1.0 + g.sqrt(),
            Self::Deleted => (1.0 + g) * w.sqrt() + g.sqrt() * (1.0 + 2.0 * cross.abs()),
        }
    }

    /// A training row's *key* is e over this divisor, and its *reach* is ‖z‖ over it, for its
    /// whitened row z. With gᵢ = 0, its breakpoint would be ŷ + scale · key.
    #[inline(always)]
    pub fn divisors<S: Simd>(self, w: Vector<S>) -> Vector<S> {
        match self {
            Self::Studentized => w.sqrt(),
            Self::Ordinary => splat(w.0, 1.0),
            Self::Deleted => w,
        }
    }

    #[inline(always)]
    pub fn divisor(self, w: f64) -> f64 {
        self.divisors(splat(pulp::Scalar, w)).1
    }

    /// A test row's *scale* and *pull*, where gᵢ = zᵢ · v and `length` = ‖v‖.
    #[inline]
    pub fn scale_and_pull(self, g: f64, length: f64) -> (f64, f64) {
        match self {
            Self::Studentized => ((1.0 + g).sqrt(), length / (1.0 + g).sqrt()),
            Self::Ordinary => (1.0 + g, length),
            Self::Deleted => (1.0, length * (1.0 + length) / (1.0 + g)),
        }
    }

    /// Whether reach · pull is small enough to keep D safely positive.
    #[inline]
    pub fn is_bounded(self, sway: f64) -> bool {
        self == Self::Studentized || sway < 0.75
    }

    /// A bound on the share by which a bounded row's Dᵢ grows, over the share by which w does.
    #[inline]
    pub fn sensitivity(self) -> f64 {
        match self {
            Self::Studentized => 1.0,
            Self::Ordinary => 0.0,
            Self::Deleted => 4.0,
        }
    }

    /// The range of key · scale / (breakpoint − ŷ) over all rows with reach · pull at most `sway`.
    #[inline]
    pub fn factor_range(self, sway: f64) -> (f64, f64) {
        match self {
            // The factor is √(1 + γ²) + γ for some |γ| ≤ sway.
            Self::Studentized => {
                let most = 1.0 + sway + 0.5 * sway * sway;
                (1.0 / most, most)
            }
            _ => (1.0 - sway, 1.0 + sway),
        }
    }
}
