//! Clipping.

use super::StepCdf;
use super::height::Standing;

/// The bounds that labels are known to lie within.
#[derive(Clone, Copy, PartialEq)]
pub struct Limits(pub f64, pub f64);

impl Limits {
    pub const NONE: Self = Self(f64::NEG_INFINITY, f64::INFINITY);

    #[inline]
    pub fn clip(self, label: f64) -> f64 {
        let raised = if label < self.0 { self.0 } else { label };
        if raised > self.1 { self.1 } else { raised }
    }

    #[inline]
    pub fn clip_all(self, labels: &mut [f64]) {
        if self != Self::NONE {
            labels
                .iter_mut()
                .for_each(|label| *label = self.clip(*label));
        }
    }

    #[inline]
    pub fn clip_interval(self, (low, high): (f64, f64)) -> (f64, f64) {
        if low > high {
            (low, high)
        } else {
            (self.clip(low), self.clip(high))
        }
    }

    /// With no τ, the right limit at τ = ½.
    #[inline]
    pub(super) fn height(
        self,
        row: &dyn StepCdf,
        standing: Standing,
        label: f64,
        tau: Option<f64>,
    ) -> f64 {
        match tau {
            _ if label < self.0 => 0.0,
            _ if label > self.1 => row.steps().total(),
            Some(tau) => standing.height(row, tau),
            None if label == self.1 && label.is_finite() => row.steps().total(),
            None => standing.right_limit().height(row, 0.5),
        }
    }
}
