//! One track of a series: it issues quantiles, and moves them by multi-level quantile tracking.
//!
//! The guarantee rests on three things here. The issued quantiles are the isotonic projection of a
//! base plus the offsets. A label is compared with the quantiles that were issued for it, before
//! any clipping or rounding. And nothing but that comparison ever changes an offset.

use bytemuck::{Pod, Zeroable};

use super::blend::{average, rounding_of};
use super::common::{Common, ScaleLaw};
use super::damping::Damping;
use super::errors::{Cycles, Errors, LARGEST};
use super::leads::Leads;
use super::regime::Former;
use super::shape::Shape;
use super::ticket::{HEADER, Header, Request};
use super::{Settings, isotonic};
use crate::runtime::record::Record;

/// Up to this many labels, a series is young.
pub const YOUNG: f64 = 32.0;
/// After that, the quantiles of its shape are found anew once in this many labels.
const REFRESH: f64 = 8.0;
/// Whole labels are counts if their errors are no larger than this.
const COUNT_SCALE: f64 = 5.0;
/// A label at a bound counts as this many scales beyond it, so that its quantiles settle out there
/// and are clipped onto it. Otherwise they would hover, half of the time on its wrong side.
const BEYOND: f64 = 1.0;

/// The part of a track whose size is fixed. A saved one that is too short gets zeros behind.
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
    pub backlog: f64,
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
    leads: Leads,
}

#[derive(Clone)]
pub struct Track {
    pub summary: Summary,
    pub cycles: Cycles,
    /// One for each level, in scales.
    pub offsets: Vec<f64>,
    pub shape_quantiles: Vec<f64>,
    pub former: Option<Box<Former>>,
}

impl Track {
    pub fn new(settings: &Settings, pool: &Common) -> Self {
        let mut track = Self {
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
            former: None,
        };
        track.summary.errors.bias = pool.bias;
        track.refresh(settings);
        track
    }

    pub fn refresh(&mut self, settings: &Settings) {
        (self.summary.shape).quantiles(&settings.levels, &mut self.shape_quantiles);
    }

    /// `asked` has what the series knows of the row, with the forecast as its outlook's.
    pub fn issue(&self, settings: &Settings, object: &[f64], asked: Header, ticket: &mut [f64]) {
        let own = &self.summary;
        let forecast = asked.outlook.forecast;
        let spread = settings.has_quantiles.then_some(Request::of(object).spread);
        let mut outlook = (own.errors).outlook(forecast, spread, &self.cycles, asked.lead as usize);
        if let Some(reach) = own.leads.reach(asked.lead) {
            own.errors.extend(&mut outlook, &reach);
        }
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
            is_whole: f64::from(has_atoms && own.learned >= REFRESH && own.has_fractions == 0.0),
            constant: if own.has_varied == 0.0 {
                own.errors.last_given
            } else {
                0.0
            },
            ..asked
        };
        *Header::split(ticket).0 = header;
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
                let given = (object[Request::WIDTH + at] - outlook.centre) / outlook.scale;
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

    pub fn learn(&mut self, settings: &Settings, ticket: &[f64], label: f64) {
        let (header, own) = (Header::of(ticket), &mut self.summary);
        let lateness = (own.learned - header.learned).max(0.0);
        let differs = own.learned > 0.0 && label != own.errors.last_given;
        own.has_varied = own.has_varied.max(f64::from(differs));
        own.learned += 1.0;
        average(&mut own.lateness, lateness, 0.1, own.learned);
        own.has_fractions = own
            .has_fractions
            .max(f64::from(label as i64 as f64 != label));
        let [lower, upper] = settings.bounds;
        let is_least = label == lower || (label == 0.0 && header.is_unsigned == 1.0);
        let beyond = BEYOND * (f64::from(label == upper) - f64::from(is_least));
        let oddness = own.leads.oddness(header.lead);
        let error = self.learn_error(settings, header, label);
        let own = &mut self.summary;
        if let Some(error) = error.map(|error| error + beyond) {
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
            let label = label + beyond * header.outlook.scale;
            self.step(settings, &ticket[HEADER..], label, oddness);
        }
    }

    /// Returns the error in the scale that was issued, if that says how later ones will be spread.
    fn learn_error(&mut self, settings: &Settings, header: &Header, label: f64) -> Option<f64> {
        let (errors, leads) = (&mut self.summary.errors, &mut self.summary.leads);
        let issued = &header.outlook;
        let (mut outlook, mut lead, mut lateness) = (*issued, header.lead, self.summary.lateness);
        // A whole batch of stale outlooks would push one way, and overshoot. So each of its labels
        // meets the outlook that it would have had just now.
        let is_batched = leads.is_batched(lead);
        if is_batched {
            let spread = settings.has_quantiles.then_some(issued.spread);
            outlook = errors.outlook(issued.forecast, spread, &self.cycles, 0);
            (lead, lateness) = (0.0, 0.0);
        }
        errors.learn(
            &outlook,
            label,
            lateness,
            &mut self.cycles,
            &mut self.former,
        )?;
        let unit = errors.steady_scale().max(rounding_of(outlook.centre));
        let next = errors.outlook(issued.forecast, None, &Cycles::default(), 0);
        leads.learn(
            lead,
            errors.unexplained(&outlook),
            unit,
            errors.correction(&next),
        );
        if !errors.is_current(issued) {
            return None;
        }
        if is_batched {
            let (error, correction) = (errors.unexplained(issued), errors.correction(issued));
            leads.learn_batched(header.lead, error, issued.unwidened_scale(), correction);
        }
        Some((label - issued.centre) / issued.scale)
    }

    /// Steps down the pinball loss: in the offsets, the stretch and the trust.
    fn step(&mut self, settings: &Settings, issued: &[f64], label: f64, oddness: f64) {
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
        // The rows of a batch all answer to one stretch.
        let step = step / (1.0 + 0.25 * oddness);
        own.stretch = (0.992 * own.stretch + step * outward / count).clamp(-0.12, 1.0);
        own.trust = (own.trust + 0.025 * gain / count).clamp(0.0, 1.0);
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
