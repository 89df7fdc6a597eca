//! What can be predicted of a series' next error: its bias and its scale.
//!
//! None of this bears on the guarantee, which holds around any centre and any positive scale.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};

use super::blend::{EXPERTS, FEATURES, Mix, Regression, average, rounding_of};
use super::cycle::Cycle;
use super::forecasts::Forecasts;
use super::leads::{Correction, Reach};
use super::regime::Former;

/// The steps of moving averages with half-lives of about 0, 4, 32 and 256 labels.
const BIAS_RATES: [f64; 4] = [1.0, 0.16, 0.021, 0.0027];
/// Half-lives of about 0, 2, 12, 100 and 10,000 labels.
const SIZE_RATES: [f64; 5] = [1.0, 0.29, 0.056, 0.007, 0.00007];
const STEADY: usize = 3;
const LONGEST: usize = 4;
const FACTORS: usize = EXPERTS / SIZE_RATES.len();
/// The feature that the cycle of the errors gives.
const SEASONAL: usize = FEATURES - 1;
/// Before it come the earlier errors, the forecast's height and its distance from the latest label.
const HEIGHT: usize = SEASONAL - 2;
const CHANGE: usize = SEASONAL - 1;
/// The slowest mean of the errors.
const SLOW: usize = BIAS_RATES.len() - 1;
/// So many errors other than 0 give the first scale, before anything else is learned.
const OPENING: usize = 6;
/// An error counts as at most this many scales, so that one wild label leaves little trace.
const CLIP: f64 = 5.0;
/// A run of errors beyond this many scales is a break in the series.
pub const WILD: f64 = 20.0;
/// Beyond any label, and yet with room to interpolate and to extend the tails.
pub const LARGEST: f64 = 1e301;

/// The cycles of the errors and of their sizes.
pub type Cycles = [Cycle; 2];

/// For a label that the cycles are not to learn from.
pub fn keep_step(cycles: &mut Cycles) {
    for cycle in cycles {
        cycle.learn(0.0, 1.0, 0.0);
    }
}

/// What was expected of one row.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Outlook {
    pub forecast: f64,
    /// The estimator's idea of the error's size, or else how high the forecast stands.
    pub spread: f64,
    /// From the latest label to the forecast.
    pub change: f64,
    pub centre: f64,
    /// The expected absolute error, or 0 if nothing is known of it.
    pub scale: f64,
    /// The series' `era` at the time, or 0 during an opening.
    era: f64,
    features: [f64; FEATURES],
    factors: [f64; FACTORS],
    experts: [f64; EXPERTS],
}

impl Outlook {
    /// Without what its lead added. The cycle of the sizes may explain that already.
    pub fn unwidened_scale(&self) -> f64 {
        self.scale / self.factors[0]
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Errors {
    /// One more than the number of breaks so far.
    era: f64,
    /// Labels since the last break.
    pub count: f64,
    /// What the breaks have added to every forecast.
    shift: f64,
    /// The sizes of the first errors other than 0, sorted. Places not yet filled hold 0.
    opening: [f64; OPENING],
    wild_run: f64,
    /// The error of the run that is nearest to 0, or 0 if they differ in sign.
    wild_error: f64,
    means: [f64; BIAS_RATES.len()],
    error_before_last: f64,
    /// Clipped, as errors are.
    last_label: f64,
    pub last_given: f64,
    /// The share of labels that equal the one before, as the zeros of intermittent demand do.
    pub repeats: f64,
    pub bias: Regression,
    sizes: [f64; EXPERTS],
    pub mix: Mix,
    pub forecasts: Forecasts,
}

impl Errors {
    pub fn new(mix: Mix) -> Self {
        Self {
            era: 1.0,
            mix,
            ..Self::zeroed()
        }
    }

    /// For rows that are expected to equal their forecasts, until one does not.
    pub fn exact(mix: Mix) -> Self {
        Self {
            era: 2.0,
            ..Self::new(mix)
        }
    }

    pub fn is_opening(&self) -> bool {
        self.opening[0] == 0.0
    }

    pub fn steady_scale(&self) -> f64 {
        self.sizes[STEADY]
    }

    /// For a row that comes after `lead` others whose labels are not yet known.
    pub fn outlook(
        &self,
        forecast: f64,
        spread: Option<f64>,
        cycles: &Cycles,
        lead: usize,
    ) -> Outlook {
        let (plain, has_labels) = (forecast + self.shift, self.count > 0.0);
        let mut outlook = Outlook {
            forecast,
            spread: spread.unwrap_or(if has_labels {
                self.forecasts.above_low(forecast)
            } else {
                0.0
            }),
            change: if has_labels {
                plain - self.last_label
            } else {
                0.0
            },
            centre: plain,
            scale: self.steady_scale(),
            factors: [1.0; FACTORS],
            ..Outlook::zeroed()
        };
        if !self.is_opening() {
            self.refine(
                &mut outlook,
                cycles.each_ref().map(|cycle| cycle.predict(lead)),
            );
        }
        if has_labels || self.era > 1.0 {
            outlook.scale = outlook.scale.max(rounding_of(outlook.centre));
        }
        outlook
    }

    fn refine(&self, outlook: &mut Outlook, [seasonal_error, seasonal_size]: [f64; 2]) {
        let unit = self.steady_scale();
        let [height, change, spread, movement] = self.forecasts.relative(outlook, unit);
        let [last, quick, middling, slow] = self.means;
        outlook.features = [
            last,
            quick,
            middling,
            slow,
            self.error_before_last,
            unit * height,
            unit * change,
            unit * 2.0 * seasonal_error,
        ];
        outlook.factors = [
            1.0,
            spread.max(0.1),
            0.2 + 0.8 * movement,
            (1.0 + seasonal_size).max(0.1),
        ];
        outlook.experts = from_fn(|at| self.sizes[at] * outlook.factors[at / SIZE_RATES.len()]);
        let centre = outlook.centre + self.bias.predict(&outlook.features);
        outlook.centre = centre.clamp(-LARGEST, LARGEST);
        outlook.scale = self.scale_from(&outlook.experts);
        outlook.era = self.era;
    }

    fn scale_from(&self, experts: &[f64; EXPERTS]) -> f64 {
        let unit = self.steady_scale();
        // Where labels mostly repeat, neither a run of them nor its end says much of the next error.
        let floor = (self.repeats * unit).max(1e-3 * self.sizes[LONGEST]);
        let ceiling = unit / self.repeats.max(0.01).powi(2);
        self.mix.of(experts).min(ceiling).max(floor)
    }

    /// The part of a row's centre that earlier errors account for.
    pub fn correction(&self, outlook: &Outlook) -> Correction {
        let (slopes, features) = (&self.bias.slopes, &outlook.features);
        let whole: f64 = (0..HEIGHT).map(|at| slopes[at] * features[at]).sum();
        let lasting = slopes[..HEIGHT].iter().sum::<f64>() * features[SLOW];
        Correction {
            lasting,
            recent: whole - lasting + slopes[CHANGE] * features[CHANGE],
        }
    }

    /// What the row just learned leaves for a correction to explain.
    pub fn unexplained(&self, outlook: &Outlook) -> f64 {
        let explained = [HEIGHT, SEASONAL].map(|at| self.bias.slopes[at] * outlook.features[at]);
        self.means[0] - explained[0] - explained[1]
    }

    pub fn is_current(&self, outlook: &Outlook) -> bool {
        outlook.era == self.era
    }

    /// Moves an outlook from the usual lead to its own.
    pub fn extend(&self, outlook: &mut Outlook, reach: &Reach) {
        if self.is_opening() {
            return;
        }
        let centre = outlook.centre + reach.gain * self.correction(outlook).recent;
        outlook.centre = centre.clamp(-LARGEST, LARGEST);
        // A quick average says as little of a far row as it remembers of an old one.
        let kept = SIZE_RATES.map(|rate| (1.0 - rate).powf(reach.excess));
        for experts in outlook.experts.as_chunks_mut::<{ SIZE_RATES.len() }>().0 {
            for at in 0..STEADY {
                experts[at] += (1.0 - kept[at]) * (experts[STEADY] - experts[at]);
            }
        }
        let scale = reach.widening * self.scale_from(&outlook.experts);
        outlook.scale = scale.clamp(rounding_of(outlook.centre), LARGEST);
        outlook.experts = (outlook.experts).map(|size| (reach.widening * size).min(LARGEST));
        outlook.factors = outlook.factors.map(|factor| reach.widening * factor);
    }

    /// A label's distance from what is steadily expected, in scales, and that scale.
    pub fn surprise(&self, outlook: &Outlook, label: f64) -> (f64, f64) {
        let centre = outlook.forecast + self.shift + self.means[1];
        let scale = self.steady_scale().max(rounding_of(centre));
        ((label - centre).abs() / scale, scale)
    }

    /// Learns a label of a series whose labels come `lateness` labels after their outlooks. Returns
    /// its error in scales, if that says how later ones will be spread.
    pub fn learn(
        &mut self,
        outlook: &Outlook,
        label: f64,
        lateness: f64,
        cycles: &mut Cycles,
        former: &mut Option<Box<Former>>,
    ) -> Option<f64> {
        if let Some(back) = former.take_if(|own| own.is_back(self, outlook, label)) {
            *self = Self {
                era: self.era + 1.0,
                wild_run: 0.0,
                ..back.errors
            };
        }
        let is_current = self.is_current(outlook);
        let plain = outlook.forecast + self.shift;
        let centre = if is_current { outlook.centre } else { plain };
        let expected = if is_current {
            outlook.scale
        } else {
            rounding_of(centre)
        };
        // Where most labels repeat, the others carry all the error.
        let usual = (self.steady_scale() / (1.0 - self.repeats).max(1e-3)).max(expected);
        let (error, is_repeat) = (label - centre, label == self.last_given && self.count > 0.0);
        self.last_given = label;
        if self.is_opening() || error.abs() <= WILD * usual {
            self.wild_run = 0.0;
        } else if self.extend_run(label - plain, lateness, former) {
            keep_step(cycles);
            return None;
        }
        self.count += 1.0;
        average(
            &mut self.repeats,
            f64::from(is_repeat),
            SIZE_RATES[STEADY],
            self.count,
        );
        let scale = (!self.is_opening()).then_some(self.steady_scale());
        self.forecasts.learn(outlook, scale, self.count);
        if self.is_opening() {
            self.last_label = label;
            self.open(if error.abs() > rounding_of(centre) {
                error.abs()
            } else {
                0.0
            });
            return None;
        }
        let clipped = error.clamp(-CLIP * usual, CLIP * usual);
        let (plain_error, size) = (centre - plain + clipped, clipped.abs());
        if is_current {
            // A seasonal peak has a large scale until it is learned, and must still count.
            let scale = outlook
                .scale
                .min(1.5 * self.steady_scale().max(rounding_of(centre)));
            (self.bias).learn(&outlook.features, plain_error, scale, lateness);
            (self.mix).learn(&outlook.experts, size, outlook.scale, lateness);
        }
        let unit = self.steady_scale().max(rounding_of(centre));
        let unexplained = error + self.bias.slopes[SEASONAL] * outlook.features[SEASONAL];
        cycles[0].learn((unexplained / unit).clamp(-8.0, 8.0), self.count, lateness);
        cycles[1].learn((size / unit).min(5.0) - 1.0, self.count, lateness);
        (self.error_before_last, self.last_label) = (self.means[0], centre + clipped);
        for (mean, rate) in self.means.iter_mut().zip(BIAS_RATES) {
            average(mean, plain_error, rate, self.count);
        }
        for (means, factor) in self
            .sizes
            .as_chunks_mut::<{ SIZE_RATES.len() }>()
            .0
            .iter_mut()
            .zip(outlook.factors)
        {
            for (mean, rate) in means.iter_mut().zip(SIZE_RATES) {
                average(mean, size / factor, rate, self.count);
            }
        }
        is_current.then_some(error / outlook.scale)
    }

    /// Returns true if the error is not to be learned. A forecast from lagged labels mends itself
    /// once the first wild label is in, so a run must outlast the lateness to be a break.
    fn extend_run(&mut self, error: f64, lateness: f64, former: &mut Option<Box<Former>>) -> bool {
        let nearest = error.clamp(self.wild_error.min(0.0), self.wild_error.max(0.0));
        self.wild_error = if self.wild_run == 0.0 { error } else { nearest };
        self.wild_run += 1.0;
        if self.wild_run < 3.0 + lateness {
            return self.wild_run > 1.0;
        }
        let scale = if self.wild_error == 0.0 {
            error.abs()
        } else {
            self.steady_scale()
        };
        *former = Some(Box::new(Former::after(former.as_deref(), *self)));
        *self = Self {
            era: self.era + 1.0,
            shift: self.shift + self.wild_error,
            sizes: [scale; EXPERTS],
            last_given: self.last_given,
            ..Self::new(self.mix)
        };
        true
    }

    /// The first scale is a mean in which no error counts for far more than the median one.
    fn open(&mut self, size: f64) {
        self.opening[0] = size;
        self.opening.sort_by(f64::total_cmp);
        let known = &self.opening[self.opening.partition_point(|&size| size == 0.0)..];
        let median = known.get(known.len().saturating_sub(1) / 2).unwrap_or(&0.0);
        let total: f64 = known.iter().map(|size| size.min(WILD * median)).sum();
        self.sizes = [total / self.count; EXPERTS];
    }
}
