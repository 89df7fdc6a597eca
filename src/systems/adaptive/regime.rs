//! A break may be an outage, or a code for a missing label. So what came before it is kept.

use bytemuck::{Pod, Zeroable};

use super::errors::{Errors, Outlook, WILD};

/// The log of the likelihood ratio at which a series goes back, and the most that one label adds.
const ENOUGH: f64 = 12.0;
const MOST: f64 = 7.0;
/// A regime of fewer labels does not take the place of a longer one.
const BRIEF: f64 = 32.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Former {
    pub errors: Errors,
    /// That the latest labels belong to it.
    evidence: f64,
}

impl Former {
    /// The regime to keep when `ended` has just broken.
    pub fn after(earlier: Option<&Self>, ended: Errors) -> Self {
        let longer = earlier.filter(|own| ended.count < BRIEF.min(own.errors.count));
        Self {
            errors: longer.map_or(ended, |own| own.errors),
            evidence: 0.0,
        }
    }

    /// Weighs a label under Laplace laws around both regimes.
    pub fn is_back(&mut self, present: &Errors, outlook: &Outlook, label: f64) -> bool {
        let (distance, scale) = self.errors.surprise(outlook, label);
        let (present_distance, present_scale) = present.surprise(outlook, label);
        let ratio = present_distance - distance + (present_scale.ln() - scale.ln());
        self.evidence = match distance <= WILD {
            true => (self.evidence + ratio.min(MOST)).max(0.0),
            false => 0.0,
        };
        self.evidence > ENOUGH
    }
}
