//! The heights of a staircase, and the one routine that turns probabilities into levels.

use crate::numeric::search::gallop;

/// Heights are counts of scores, so they are exact. Dividing by the total gives Q.
#[derive(Clone, Copy)]
pub enum Steps<'a> {
    Even(Even),
    Uneven(&'a dyn Heights),
}

/// Each ranked training row adds one to the height at its breakpoint.
#[derive(Clone, Copy, Debug, Default)]
pub struct Even {
    /// Finite breakpoints at which Q steps up.
    pub rising: usize,
    /// Finite breakpoints at which Q steps down.
    pub falling: usize,
    /// Scores that are below the test score whatever the label: breakpoints at −∞.
    pub always_below: usize,
    /// Breakpoints at +∞.
    pub always_above: usize,
    /// Scores that tie with the test score whatever the label.
    pub always_tied: usize,
}

/// A staircase whose steps are unequal.
pub trait Heights {
    fn breakpoints(&self) -> usize;

    /// The number of scores, or their weight, the test row's included.
    fn total(&self) -> f64;

    /// The heights at τ = 0 and τ = 1 of a level in `0..=breakpoints`. Neither ever decreases, and
    /// the second never exceeds the first of the next level where labels can tie.
    fn band(&self, level: usize) -> (f64, f64);

    /// See [`Steps::first_reaching`].
    fn first_reaching(&self, target: Target, tau: f64) -> usize {
        let guess = self.level_near(target.0 / self.total());
        gallop(self.breakpoints() + 1, guess, |level| {
            !target.is_reached_by(within(self.band(level), tau))
        })
    }

    /// A guess at the level with this probability. Scores are nearly uniform.
    #[inline]
    fn level_near(&self, probability: f64) -> usize {
        let last = self.breakpoints();
        ((probability * last as f64) as usize).min(last)
    }
}

#[inline]
fn within((low, high): (f64, f64), tau: f64) -> f64 {
    low + tau * (high - low)
}

/// A height to be reached. Probabilities are decimals that rounding has nudged, so a height within
/// a few roundings of the target counts as equal to it: 0.9 of 20 is 18.
#[derive(Clone, Copy)]
pub struct Target(f64);

impl Target {
    const ROUNDING: f64 = 4.0 * f64::EPSILON;

    /// Heights of at least `height`, which was computed from numbers as large as `magnitude`.
    #[inline]
    pub fn at_least(height: f64, magnitude: f64) -> Self {
        Self(height - Self::ROUNDING * magnitude)
    }

    #[inline]
    pub fn above(height: f64, magnitude: f64) -> Self {
        Self(height + Self::ROUNDING * magnitude)
    }

    #[inline]
    pub fn is_reached_by(self, height: f64) -> bool {
        height >= self.0
    }
}

impl Steps<'_> {
    #[inline]
    pub fn breakpoints(self) -> usize {
        match self {
            Self::Even(even) => even.rising,
            Self::Uneven(heights) => heights.breakpoints(),
        }
    }

    #[inline]
    pub fn total(self) -> f64 {
        match self {
            Self::Even(even) => {
                let constant = even.always_below + even.always_above + even.always_tied;
                (even.rising + even.falling + constant + 1) as f64
            }
            Self::Uneven(heights) => heights.total(),
        }
    }

    #[inline]
    pub fn height(self, level: usize, tau: f64) -> f64 {
        match self {
            Self::Even(even) => {
                (level + even.always_below) as f64 + tau * (even.always_tied + 1) as f64
            }
            Self::Uneven(heights) => within(heights.band(level), tau),
        }
    }

    /// The lowest level that reaches the target, or one past the last level if none does.
    #[inline]
    pub fn first_reaching(self, target: Target, tau: f64) -> usize {
        if let Self::Uneven(heights) = self {
            return heights.first_reaching(target, tau);
        }
        let (levels, missing) = (self.breakpoints() + 1, target.0 - self.height(0, tau));
        let whole = (missing as usize).min(levels);
        (whole + usize::from((whole as f64) < missing)).min(levels)
    }

    /// The breakpoint that a uniform number in [0, 1) draws from the crisp distribution.
    pub fn drawn(self, uniform: f64) -> usize {
        let last = self.breakpoints();
        let (bottom, top) = (self.height(0, 0.5), self.height(last, 0.5));
        let target = Target((bottom + uniform * (top - bottom)).next_up());
        self.first_reaching(target, 0.5).clamp(1, last) - 1
    }

    /// False where there is no crisp distribution, because Q(·, ½) never rises.
    #[inline]
    pub fn has_mass(self) -> bool {
        let last = self.breakpoints();
        last > 0 && self.height(last, 0.5) > self.height(0, 0.5)
    }

    /// False where Q is the whole band [0, 1] for every label.
    pub fn is_informative(self) -> bool {
        let last = self.breakpoints();
        self.height(last, 0.0) > 0.0 || self.height(0, 1.0) < self.total()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Equal(usize);

    impl Heights for Equal {
        fn breakpoints(&self) -> usize {
            self.0
        }
        fn total(&self) -> f64 {
            self.0 as f64 + 1.0
        }
        fn band(&self, level: usize) -> (f64, f64) {
            (level as f64, level as f64 + 1.0)
        }
    }

    #[test]
    fn no_level_reaches_an_infinite_target() {
        let target = Target::at_least(f64::INFINITY, 1.0);
        assert_eq!(Steps::Even(Even::default()).first_reaching(target, 0.0), 1);
    }

    #[test]
    fn percentages_give_the_ranks_of_integer_arithmetic() {
        for rising in 0..400 {
            let even = Steps::Even(Even {
                rising,
                ..Even::default()
            });
            for steps in [even, Steps::Uneven(&Equal(rising))] {
                for percent in 0..=100 {
                    let height = percent as f64 / 100.0 * steps.total();
                    let level = steps.first_reaching(Target::at_least(height, height), 0.0);
                    assert_eq!(level, (percent * (rising + 1)).div_ceil(100));
                }
            }
        }
    }
}
