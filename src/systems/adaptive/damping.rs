//! Offsets follow chance as well as drift, and swing when labels are late. So the base takes part
//! of each offset back. That part is bounded, which is all that the guarantee asks of a base.

/// The error in the median's frequency that is put down to chance.
const SLACK: f64 = 0.01;
/// A series is taken to have at most this many labels.
const MOST_LABELS: f64 = 5000.0;
/// How much an offset within the slack counts.
const WITHIN_SLACK: f64 = 0.05;

pub struct Damping {
    /// In scales, for the median.
    slack: f64,
    /// How much an offset counts beyond the slack, until it has moved its quantile by one scale.
    gain: f64,
}

impl Damping {
    pub fn new(rate: f64, labels: f64, lateness: f64) -> Self {
        let labels = labels.min(MOST_LABELS);
        Self {
            slack: rate * SLACK * labels,
            gain: 1.0 / (1.0 + 0.25 * lateness * labels / MOST_LABELS),
        }
    }

    /// `chance` is how much the level's frequency varies by chance, against the median's.
    #[inline]
    pub fn taken_back(&self, offset: f64, chance: f64) -> f64 {
        let slack = self.slack * chance;
        let reach = slack + 1.0 / self.gain;
        let (small, damped) = (offset.clamp(-slack, slack), offset.clamp(-reach, reach));
        damped - self.gain * (damped - (1.0 - WITHIN_SLACK) * small)
    }
}
