//! Base distributions: quantile functions that are linear between knots.
//!
//! A label's score is its level under its row's base. Beyond the outer knots the score is the
//! distance from them, in units of the row's scale. One knot with a scale is location and scale.

use std::ops::Range;

use crate::distribution::Mark;
use crate::error::{Error, Result};
use crate::models::label_map::{LabelMap, Layout};
use crate::numeric::bag::bracket;
use crate::runtime::record::{Record, record};

record! {
    /// An object is these numbers, and then its knots.
    pub struct BaseRow {
        pub bin: f64,
        /// How much the knots of one object may differ, relatively, from one batch to another.
        pub rounding: f64,
        /// The likelihood ratio.
        pub weight: f64,
        /// Picks the score of a label at an atom. NaN in a test row, whose τ does that.
        pub uniform: f64,
        pub scale: f64,
    }
}

impl BaseRow {
    pub const PLAIN: Self = Self {
        bin: 0.0,
        rounding: 0.0,
        weight: 1.0,
        uniform: f64::NAN,
        scale: 1.0,
    };
}

/// The least stretch of levels that a knot of ours adds.
const LEAST_LEVELS: f64 = 1e-4;
/// Where an atom reaches past the outer knots, a unit of the label counts as this many levels.
const LEVELS_PER_UNIT: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Zone {
    Below,
    Within,
    Above,
}

impl Zone {
    pub const ALL: [Self; 3] = [Self::Below, Self::Within, Self::Above];
}

/// Ordered by zone and then by value. Adding a distance to a level would lose small distances.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Score(pub Zone, pub f64);

/// What the bases of all rows share.
#[derive(Clone, Debug)]
pub struct Base {
    /// Strictly increasing.
    pub levels: Vec<f64>,
    /// The least and the greatest value. A finite one is a knot of every row, so that it holds
    /// until a ranked label breaks it.
    pub ends: (f64, f64),
    /// Turns a model's quantiles into values, if they are not values as they stand.
    pub layout: Option<Layout>,
    /// Turns values into labels, likewise.
    pub map: Option<LabelMap>,
}

pub const OPEN: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

impl Base {
    pub fn point() -> Self {
        Self {
            levels: vec![0.0],
            ends: OPEN,
            layout: None,
            map: None,
        }
    }

    /// For a model's quantiles at these levels, with the knots that [`Base::extend`] adds.
    pub fn quantiles(given: &[f64], ends: (f64, f64)) -> Result<Self> {
        let (Some(first), Some(last)) = (given.first(), given.last()) else {
            return Err(Error::Invalid("a base needs a level".into()));
        };
        let (lowest, highest) = (
            (first - LEAST_LEVELS).min(0.0),
            (last + LEAST_LEVELS).max(1.0),
        );
        let mut levels = Vec::from_iter(ends.0.is_finite().then_some(lowest - LEAST_LEVELS));
        levels.extend([&[lowest], given, &[highest]].concat());
        levels.extend(ends.1.is_finite().then_some(highest + LEAST_LEVELS));
        Self {
            levels,
            ends,
            ..Self::point()
        }
        .checked()
    }

    /// The places of the knots that are a row's own, and not the ends.
    #[inline]
    pub fn own(&self) -> Range<usize> {
        usize::from(self.ends.0.is_finite())
            ..self.levels.len() - usize::from(self.ends.1.is_finite())
    }

    /// The median that a row's model gave.
    pub fn middle(&self, knots: &[f64]) -> f64 {
        knots[self.own().end / 2] + self.layout.map_or(0.0, |layout| layout.centre)
    }

    pub fn checked(self) -> Result<Self> {
        let is_sorted = self.levels.is_sorted_by(|one, next| next - one > 1e-13);
        let is_bounded = self.levels.iter().all(|level| level.abs() < 2.0);
        let is_sound = is_sorted
            && is_bounded
            && !self.levels.is_empty()
            && !self.own().is_empty()
            && self.ends.0 <= self.ends.1;
        let refusal = || Error::Invalid("levels must increase, between 0 and 1".into());
        is_sound.then_some(self).ok_or_else(refusal)
    }

    /// The number of quantiles that a model gives.
    pub fn given(&self) -> usize {
        self.own().len().saturating_sub(2)
    }

    /// Turns a model's quantiles, which may cross, into knots.
    ///
    /// Each tail is a multiple of the row's spread for `reach` spreads, and beyond that a plain
    /// distance. So a row with next to no spread cannot give a huge score to all the others.
    #[inline]
    pub fn extend(&self, quantiles: &[f64], reach: f64, knots: &mut [f64]) {
        let (first, count) = (1 + self.own().start, quantiles.len());
        let own = &mut knots[first..first + count];
        own.copy_from_slice(quantiles);
        // Quantiles seldom cross, and then only their neighbours.
        for at in 1..count {
            let (value, mut place) = (own[at], at);
            while place > 0 && value < own[place - 1] {
                own[place] = own[place - 1];
                place -= 1;
            }
            own[place] = value;
        }
        let (least, most) = (own[0], own[count - 1]);
        let middle = own[(count - 1) / 2].midpoint(own[count / 2]);
        let tail = |half: f64| reach * (half + 0.5 * (most - least));
        knots[first - 1] = least - tail(middle - least);
        knots[first + count] = most + tail(most - middle);
        if let Some(layout) = self.layout {
            for (knot, &level) in knots.iter_mut().zip(&self.levels) {
                *knot = layout.value(*knot, level);
            }
        }
        if self.ends != OPEN {
            let (low, high) = self.ends;
            knots[..first - 1].fill(low);
            knots[first + count + 1..].fill(high);
            knots
                .iter_mut()
                .for_each(|knot| *knot = knot.max(low).min(high));
        }
    }

    #[inline]
    pub fn mark(&self, Score(zone, value): Score) -> Mark {
        let (levels, last) = (&self.levels, self.levels.len());
        let (piece, position) = match zone {
            Zone::Below => (0, value),
            Zone::Above => (last, value),
            Zone::Within => match levels.partition_point(|&level| level <= value).max(1) {
                piece if piece == last => (last, 0.0),
                piece => {
                    let start = levels[piece - 1];
                    (piece, (value - start) / (levels[piece] - start))
                }
            },
        };
        Mark { piece, position }
    }

    /// Puts the scores of all zones on one line, along which an atom's scores are uniform.
    pub fn on_line(&self, Score(zone, value): Score) -> f64 {
        match zone {
            Zone::Below => self.levels[0] + value * LEVELS_PER_UNIT,
            Zone::Within => value,
            Zone::Above => self.levels[self.levels.len() - 1] + value * LEVELS_PER_UNIT,
        }
    }

    /// The score that lies this share of the way through a range.
    #[inline]
    pub fn between(&self, (low, high): (Score, Score), share: f64) -> Score {
        if low == high {
            return low;
        }
        let (start, end) = (self.on_line(low), self.on_line(high));
        let (first, last) = (self.levels[0], self.levels[self.levels.len() - 1]);
        let score = match start + share * (end - start) {
            place if place < first => Score(Zone::Below, (place - first) / LEVELS_PER_UNIT),
            place if place > last => Score(Zone::Above, (place - last) / LEVELS_PER_UNIT),
            place => Score(Zone::Within, place),
        };
        match score {
            _ if score > high => high,
            _ if score > low => score,
            _ => low,
        }
    }
}

/// The base of one row.
#[derive(Clone, Copy)]
pub struct Knots<'a> {
    pub base: &'a Base,
    pub values: &'a [f64],
    pub scale: f64,
    pub rounding: f64,
}

impl<'a> Knots<'a> {
    #[inline]
    pub fn new(base: &'a Base, object: &'a [f64]) -> Self {
        Self {
            base,
            values: &object[BaseRow::WIDTH..][..base.levels.len()],
            scale: BaseRow::of(object).scale,
            rounding: BaseRow::of(object).rounding,
        }
    }

    #[inline]
    pub fn ends(self) -> (f64, f64) {
        (self.values[0], self.values[self.values.len() - 1])
    }

    #[inline]
    pub fn middle(self) -> f64 {
        self.values[self.values.len() / 2]
    }

    /// Where a piece starts, and how far one unit of position moves along it.
    #[inline]
    pub fn piece(self, piece: usize) -> (f64, f64) {
        let start = self.values[piece.saturating_sub(1)];
        match self.values.get(piece) {
            Some(end) if piece > 0 => (start, end - start),
            _ => (start, self.scale),
        }
    }

    #[inline]
    pub fn label(self, mark: Mark) -> f64 {
        let (start, slope) = self.piece(mark.piece);
        let value = match self.values.get(mark.piece) {
            Some(&end) if mark.piece > 0 => (start + slope * mark.position).min(end),
            _ => start + slope * mark.position,
        };
        match &self.base.map {
            Some(map) if value.is_finite() => map.label(value),
            _ => value,
        }
    }

    /// The least and the greatest value that give a label.
    #[inline]
    pub fn unmapped(self, label: f64) -> (f64, f64) {
        match &self.base.map {
            Some(map) if label.is_finite() => map.values(label),
            _ => (label, label),
        }
    }

    /// How far from a knot a value counts as being at it.
    #[inline]
    pub fn blur(self, value: f64) -> f64 {
        let (first, last) = self.ends();
        self.rounding * value.abs() + self.rounding * (last - first)
    }

    /// The score of a value that has this many knots before it.
    #[inline]
    fn score(self, value: f64, piece: usize) -> Score {
        let ((start, slope), levels) = (self.piece(piece), &self.base.levels);
        let position = (value - start) / slope;
        match piece {
            0 if value < start => Score(Zone::Below, position),
            0 => Score(Zone::Within, levels[0]),
            _ if value == start => Score(Zone::Within, levels[piece - 1]),
            _ if piece == levels.len() => Score(Zone::Above, position),
            _ => {
                let (low, high) = (levels[piece - 1], levels[piece]);
                let level = if position < 1.0 {
                    low + position * (high - low)
                } else {
                    high
                };
                Score(Zone::Within, level.min(high))
            }
        }
    }

    /// The lowest score of one value and the highest of another.
    #[inline]
    pub fn scores(self, (low, high): (f64, f64)) -> (Score, Score) {
        let (below, at_most) = bracket(self.values, low, high);
        (self.score(low, below), self.score(high, at_most))
    }

    /// The highest score of a value.
    #[inline]
    pub fn highest_score(self, value: f64) -> Score {
        self.score(value, self.values.partition_point(|&knot| knot <= value))
    }

    /// The scores that a label may take: one, or a range where the base has an atom.
    #[inline]
    pub fn range(self, label: f64) -> (Score, Score) {
        if self.base.map.is_some() || self.values.len() == 1 || !label.is_finite() {
            return self.scores(self.unmapped(label));
        }
        let blur = self.blur(label);
        let (below, at_most) = bracket(self.values, label - blur, label + blur);
        if below == at_most {
            let score = self.score(label, below);
            return (score, score);
        }
        let level = |knot: usize| Score(Zone::Within, self.base.levels[knot]);
        (level(below), level(at_most - 1))
    }

    /// Labels for each level, around a value within the outer knots. An atom has none.
    #[inline]
    pub fn slope_at(self, value: f64) -> f64 {
        let piece = self.values.partition_point(|&knot| knot < value);
        match self.values.get(piece) {
            Some(&end) if piece > 0 && value < end => {
                self.piece(piece).1 / (self.base.levels[piece] - self.base.levels[piece - 1])
            }
            _ => 0.0,
        }
    }
}
