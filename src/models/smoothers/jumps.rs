//! Splices a series where it jumps, so that the smoothers see one level and keep its seasons.
//!
//! A label is wild if it lies far outside the range so far. The smoothers clip one such label. Two
//! alike in a row are a jump: from then on, labels are converted to the level before it. If a wild
//! label soon follows, it was an outage or a promotion, and that level is not wild again.

use super::bank::Bank;
use super::filter::Average;
use super::outlook::Extrapolation;
use super::past::Past;

/// Nothing can clip a series' first two labels, so they are judged once it has this many steps.
const OPENING: usize = 8;
/// A wild label is outside by so many usual changes, or in the opening by so many of its ranges.
const WILD: f64 = 5.0;
const WILD_OPENING: f64 = 3.0;
/// For so many steps a jump may be undone, and for the first of them it widens forecasts.
const BRIEF: f64 = 12.0;
const DOUBTED: f64 = 6.0;
/// The log odds for a jump by a ratio, against one by a shift.
const RATIO_ODDS: f64 = 2.0;
/// With more zeros than this share, two large labels in a row are nothing new.
const MOST_ZEROS: f64 = 0.2;

/// A label is `offset + factor` times what the smoothers see.
#[derive(Clone, Copy)]
struct Level {
    offset: f64,
    factor: f64,
}

impl Level {
    fn seen(self, label: f64) -> f64 {
        ((label - self.offset) / self.factor).clamp(-1e100, 1e100)
    }
}

#[derive(Clone, Copy)]
struct Range {
    low: f64,
    high: f64,
}

impl Range {
    fn of(values: &[f64]) -> Self {
        let [low, high] =
            [f64::min, f64::max].map(|end| values.iter().copied().fold(f64::NAN, end));
        Self { low, high }
    }

    fn including(self, value: f64) -> Self {
        Self::of(&[self.low, self.high, value])
    }

    /// Positive values fall by a ratio, as they have little room to fall by a difference.
    fn widened(self, reach: f64) -> Self {
        let high = self.high + reach;
        let low = match self.low > 0.0 {
            true => self.low * (self.low / (self.low + reach)),
            false => self.low - reach,
        };
        Self { low, high }
    }

    fn excludes(self, value: f64) -> bool {
        self.low < self.high && (value < self.low || value > self.high)
    }
}

/// What came before a jump that is still brief.
#[derive(Clone, Copy)]
struct Former {
    level: Level,
    /// A label since the jump, and the steps since.
    visited: f64,
    age: f64,
}

pub struct Spliced<'a> {
    pub past: Past<'a>,
    level: Level,
    former: Option<Former>,
    /// Of what the smoothers have seen, with wild values clipped.
    range: Range,
    /// If the latest label was wild: that label, the past before it, and what was not wild then.
    suspect: Option<(f64, Past<'a>, Range)>,
}

impl<'a> Spliced<'a> {
    pub fn new(bank: &'a Bank, first: f64, shift: f64) -> Self {
        Self {
            past: Past::new(bank, first, shift),
            level: Level {
                offset: 0.0,
                factor: 1.0,
            },
            former: None,
            range: Range::of(&[first]),
            suspect: None,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, label: f64) {
        let suspect = self.suspect.take();
        let tame = suspect.as_ref().map_or_else(|| self.tame(), |own| own.2);
        self.former = (self.former.filter(|own| own.age < BRIEF)).map(|own| Former {
            age: own.age + 1.0,
            ..own
        });
        if tame.excludes(self.level.seen(label)) {
            match self.former.take() {
                Some(former) => {
                    self.level = former.level;
                    self.range = self.range.including(former.level.seen(former.visited));
                }
                None => self.meet_wild(label, tame, suspect),
            }
        }
        let value = self.level.seen(label);
        self.past.push(value);
        if !value.is_nan() {
            self.range = self.range.including(value.max(tame.low).min(tame.high));
        }
        if self.past.labels.len() == OPENING {
            self.review_opening();
        }
    }

    /// Until a season has come round, any label may be its peak.
    #[inline(always)]
    fn tame(&self) -> Range {
        let season = self.past.bank.seasons.first().copied().unwrap_or(0.0);
        let is_known = self.past.labels.len() > OPENING.max(season as usize)
            && self.range.low < self.range.high;
        match is_known && self.past.zero_share() <= MOST_ZEROS {
            true => self.range.widened(WILD * self.past.usual_change()),
            false => Range::of(&[f64::NEG_INFINITY, f64::INFINITY]),
        }
    }

    fn meet_wild(&mut self, label: f64, tame: Range, suspect: Option<(f64, Past<'a>, Range)>) {
        if let Some((first, before, _)) = suspect {
            let level = self.level_of([first, label], &before);
            if [first, label]
                .iter()
                .all(|&own| !tame.excludes(level.seen(own)))
            {
                self.former = Some(Former {
                    level: std::mem::replace(&mut self.level, level),
                    visited: label,
                    age: 2.0,
                });
                self.past = before;
                return self.past.push(level.seen(first));
            }
        }
        self.suspect = Some((label, self.past.clone(), tame));
    }

    /// That at which two labels are as the past expected. Positive ones have moved by a ratio,
    /// unless a shift explains their difference far better.
    fn level_of(&self, [first, second]: [f64; 2], before: &Past<'_>) -> Level {
        let averages = before.averages();
        let [one, two] = [1.0, 2.0].map(|steps| before.extrapolate(&averages, steps));
        let (mean, expected) = (
            0.5 * first + 0.5 * second,
            0.5 * one.forecast + 0.5 * two.forecast,
        );
        let shifted = Level {
            offset: mean - self.level.factor * expected,
            ..self.level
        };
        let scaled = Level {
            offset: 0.0,
            factor: mean / expected,
        };
        let misfit = |level: Level| {
            let miss = (second - first) / level.factor - (two.forecast - one.forecast);
            miss.abs() / (2.0 * one.unit) + level.factor.ln()
        };
        let is_positive = self.range.low.min(expected).min(first).min(second) > 1e-100;
        match is_positive && misfit(scaled) < misfit(shifted) + RATIO_ODDS {
            true => scaled,
            false => shifted,
        }
    }

    /// Starts again if a first label is wild, with the middle of the others in its place.
    fn review_opening(&mut self) {
        let (past, others) = (&self.past, Range::of(&self.past.labels[2..]));
        let tame = others.widened(WILD_OPENING * (others.high - others.low));
        if past.labels[..2].iter().any(|&label| tame.excludes(label)) {
            let middle = 0.5 * others.low + 0.5 * others.high;
            let labels = Vec::from_iter(
                (past.labels.iter())
                    .map(|&label| if tame.excludes(label) { middle } else { label }),
            );
            (self.past, self.range) = (
                Past::new(past.bank, labels[0], past.shift),
                Range::of(&labels),
            );
            labels[1..].iter().for_each(|&label| self.past.push(label));
        }
    }

    pub fn extrapolate(&self, averages: &[Average; 2], horizon: f64) -> Extrapolation {
        let found = self.past.extrapolate(averages, horizon);
        let at = |level: Level| level.offset + level.factor * found.forecast;
        let doubt = self.former.map_or(0.0, |own| {
            (1.0 - own.age / DOUBTED).max(0.0) / 2.0 * (at(own.level) - at(self.level)).abs()
        });
        Extrapolation {
            forecast: at(self.level),
            unit: self.level.factor * found.unit + doubt,
            ..found
        }
    }
}
