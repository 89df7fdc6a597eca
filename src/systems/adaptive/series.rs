//! One series: it issues quantiles, and moves them by multi-level quantile tracking.
//!
//! The guarantee rests on three things here. The issued quantiles are the isotonic projection of a
//! base plus the offsets. A label is compared with the quantiles that were issued for it, before
//! any clipping or rounding. And nothing but that comparison ever changes an offset.

use std::borrow::Cow;
use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};

use super::blend::average;
use super::common::{Common, ScaleLaw};
use super::damping::Damping;
use super::errors::{Cycles, Errors, LARGEST};
use super::shape::Shape;
use super::ticket::{DELAY, FORECAST, HEADER, Header, SPREAD};
use super::{Settings, isotonic};

/// A series remembers the receipts of this many live labels.
pub const RECEIPTS: usize = 1000;
/// Up to this many labels, a series is young.
const YOUNG: f64 = 32.0;
/// After that, the quantiles of its shape are found anew once in this many labels.
const REFRESH: f64 = 8.0;
/// Whole labels are counts if their errors are no larger than this.
const COUNT_SCALE: f64 = 5.0;

/// The part of a series whose size is fixed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    pub errors: Errors,
    pub shape: Shape,
    pub learned: f64,
    /// The rows of backtests so far.
    pub clock: f64,
    /// How many other labels come between a row and its own, on average.
    lateness: f64,
    /// The rows of earlier batches that the latest label came after.
    backlog: f64,
    /// The share of the estimator's own quantiles in the base.
    pub trust: f64,
    /// By what share the base's tails are widened, because recent labels fell in them.
    stretch: f64,
    /// 1 once a label was not a whole number.
    has_fractions: f64,
    /// 1 once two labels have differed.
    has_varied: f64,
    /// What the other series say of the scale.
    pub law: ScaleLaw,
}

/// A label of a backtest that is not known until the clock has passed `due`.
#[derive(Clone)]
pub struct Held {
    pub due: f64,
    pub label: f64,
    pub ticket: Vec<f64>,
}

#[derive(Clone)]
pub struct Series {
    pub summary: Summary,
    pub cycles: Cycles,
    /// One for each level, in scales.
    pub offsets: Vec<f64>,
    pub shape_quantiles: Vec<f64>,
    /// In the order in which they fall due.
    pub held: VecDeque<Held>,
    pub receipts: VecDeque<f64>,
}

impl Series {
    pub fn new(settings: &Settings, pool: &Common) -> Self {
        let mut series = Self {
            summary: Summary {
                errors: Errors::new(pool.mix),
                shape: pool.shape,
                trust: pool.trust,
                law: pool.law,
                ..Summary::zeroed()
            },
            cycles: Cycles::default(),
            offsets: vec![0.0; settings.levels.len()],
            shape_quantiles: vec![0.0; settings.levels.len()],
            held: VecDeque::new(),
            receipts: VecDeque::new(),
        };
        series.summary.errors.bias = pool.bias;
        series.refresh(settings);
        series
    }

    pub fn refresh(&mut self, settings: &Settings) {
        (self.summary.shape).quantiles(&settings.levels, &mut self.shape_quantiles);
    }

    /// For a row that has `place` rows of this series before it in its batch.
    pub fn issue(&self, settings: &Settings, object: &[f64], place: usize, ticket: &mut [f64]) {
        let own = &self.summary;
        let spread = object.get(SPREAD).copied();
        let lead = place + self.held_until(own.clock + object[DELAY]) + own.backlog as usize;
        let mut outlook = own
            .errors
            .outlook(object[FORECAST], spread, &self.cycles, lead);
        let mut support = own.errors.count;
        if own.errors.is_opening()
            && own.learned < YOUNG
            && let Some(expected) = own
                .law
                .scale(outlook.forecast)
                .or(spread.filter(|&own| own > 0.0))
        {
            outlook.scale = first_scale(outlook.scale, own.learned, expected);
            support += 3.0;
        }
        let has_atoms = own.errors.steady_scale() <= COUNT_SCALE || own.errors.repeats > 0.2;
        let header = Header {
            outlook,
            learned: own.learned,
            place: place as f64,
            is_whole: f64::from(has_atoms && own.learned >= REFRESH && own.has_fractions == 0.0),
            constant: if own.has_varied == 0.0 {
                own.errors.last_given
            } else {
                0.0
            },
        };
        header.write(ticket);
        if !header.is_informative() {
            return ticket[HEADER..].fill(0.0);
        }
        let (quantiles, gaps) = ticket[HEADER..].split_at_mut(settings.levels.len());
        // A scale from few labels is uncertain, and more so if they overlap.
        let caution = 1.0 + (1.5 + 0.5 * own.lateness) / (support.max(1.0) + 0.25 * own.lateness);
        let damping = Damping::new(settings.rate, own.learned, own.lateness);
        for (at, quantile) in quantiles.iter_mut().enumerate() {
            let (offset, chance) = (self.offsets[at], settings.chance[at]);
            let mut base = caution * self.shape_quantiles[at];
            if let Some(gap) = gaps.get_mut(at) {
                let given = (object[SPREAD + 1 + at] - outlook.centre) / outlook.scale;
                *gap = (given - base).clamp(-10.0, 10.0);
                base += own.trust * *gap;
            }
            base *= 1.0 + own.stretch * (2.0 - 2.0 * chance).min(1.0);
            *quantile = (base - damping.taken_back(offset, chance)) + offset;
        }
        isotonic::project(quantiles);
        for quantile in quantiles {
            *quantile = (outlook.centre + outlook.scale * *quantile).clamp(-LARGEST, LARGEST);
        }
    }

    fn learn(&mut self, settings: &Settings, ticket: &[f64], label: f64) {
        let (header, own) = (Header::of(ticket), &mut self.summary);
        let lateness = (own.learned - header.learned).max(0.0);
        let differs = own.learned > 0.0 && label != own.errors.last_given;
        own.has_varied = own.has_varied.max(f64::from(differs));
        own.learned += 1.0;
        average(&mut own.lateness, lateness, 0.1, own.learned);
        own.has_fractions = own
            .has_fractions
            .max(f64::from(label as i64 as f64 != label));
        if let Some(error) =
            own.errors
                .learn(&header.outlook, label, own.lateness, &mut self.cycles)
        {
            // The tails may grow, but not at one label's word.
            let (low, high) = (
                self.shape_quantiles[0],
                self.shape_quantiles[self.offsets.len() - 1],
            );
            own.shape
                .add(error.clamp((3.0 * low).min(-12.0), (3.0 * high).max(12.0)));
        }
        let is_due = (own.learned as u64).is_multiple_of(REFRESH as u64);
        if is_due {
            own.shape.fade(REFRESH);
        }
        if is_due || own.learned < YOUNG {
            self.refresh(settings);
        }
        if header.is_informative() {
            self.track(settings, &ticket[HEADER..], label);
        }
    }

    /// Steps down the pinball loss: in the offsets, the stretch and the trust.
    fn track(&mut self, settings: &Settings, issued: &[f64], label: f64) {
        let (quantiles, gaps) = issued.split_at(settings.levels.len());
        let (mut outward, mut gain) = (0.0, 0.0);
        for (at, &level) in settings.levels.iter().enumerate() {
            let miss = level - f64::from(label <= quantiles[at]);
            self.offsets[at] += settings.rate * miss;
            outward += (level - 0.5) / settings.chance[at] * miss;
            gain += gaps.get(at).map_or(0.0, |gap| gap * miss);
        }
        let (own, count) = (&mut self.summary, quantiles.len() as f64);
        // Prompt labels soon mend an old series' scale, and very late ones would make it swing.
        let restraint = 3.0 / (1.0 + own.lateness) + 0.005 * own.lateness;
        let step = 0.7 / (1.0 + restraint * (own.learned / 1000.0).min(1.0));
        own.stretch = (0.992 * own.stretch + step * outward / count).clamp(-0.12, 1.0);
        own.trust = (own.trust + 0.025 * gain / count).clamp(0.0, 1.0);
    }

    /// Ends a step of a backtest: holds its label back, and learns those that are now due.
    pub fn hold(&mut self, settings: &Settings, ticket: &mut Vec<f64>, label: f64, delay: f64) {
        let now = self.summary.clock;
        (self.summary.clock, self.summary.backlog) = (now + 1.0, 0.0);
        let place = self.held_until(now + delay);
        let held = Held {
            due: now + delay,
            label,
            ticket: std::mem::take(ticket),
        };
        self.held.insert(place, held);
        *ticket =
            (self.release(settings, now)).unwrap_or_else(|| vec![0.0; settings.ticket_width()]);
    }

    fn held_until(&self, due: f64) -> usize {
        self.held.partition_point(|held| held.due <= due)
    }

    /// Learns the labels that are due by then. Returns a spent ticket, for its memory.
    fn release(&mut self, settings: &Settings, now: f64) -> Option<Vec<f64>> {
        let mut spent = None;
        while self.held.front().is_some_and(|held| held.due <= now) {
            let held = self.held.pop_front()?;
            self.learn(settings, &held.ticket, held.label);
            spent = Some(held.ticket);
        }
        spent
    }

    /// A live label shows that time has moved past all those that a backtest held.
    pub fn update(&mut self, settings: &Settings, ticket: &[f64], label: f64, receipt: f64) {
        self.release(settings, f64::INFINITY);
        let header = Header::of(ticket);
        self.summary.backlog = (self.summary.learned - header.learned - header.place).max(0.0);
        self.learn(settings, ticket, label);
        if self.receipts.len() == RECEIPTS {
            self.receipts.pop_front();
        }
        self.receipts.push_back(receipt);
    }

    /// The series as live predictions see it: a young one cannot spare the labels that are held.
    pub fn live(&self, settings: &Settings) -> Cow<'_, Self> {
        let mut series = Cow::Borrowed(self);
        if self.summary.learned < YOUNG && !self.held.is_empty() {
            series.to_mut().release(settings, f64::INFINITY);
        }
        series
    }
}

/// What is expected from elsewhere counts as two labels, unless it is plainly in other units.
fn first_scale(own: f64, labels: f64, expected: f64) -> f64 {
    if labels == 0.0 {
        return expected;
    }
    // Errors of exactly 0 say nothing of the units.
    let is_plausible = own < 1e-9 * expected || expected < 10.0 * own;
    let expected = if is_plausible { expected } else { 10.0 * own };
    (labels * own + 2.0 * expected) / (labels + 2.0)
}
