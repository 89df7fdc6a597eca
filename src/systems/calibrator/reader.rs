//! The staircase of a test object: its base's quantiles at the scores of its bin.

use super::base::{BaseRow, Knots, Score, Zone};
use super::bin::Bin;
use super::sums::Crisp;
use super::{Calibrator, bin_key};
use crate::distribution::{
    Atoms, Even, Functional, Heights, Limits, Mark, Reader, StepCdf, Steps, Uninformative, Visit,
};
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::runtime::record::Record;

/// Rounding may take an end this far past 0, if a label among counts lies next to 0.
const NEARLY_WHOLE: f64 = 1e-3;

type Scratch = [Vec<f64>; 2];

pub struct BinReader<'a> {
    pub system: &'a Calibrator,
    pub scratch: Scratch,
}

impl Reader for BinReader<'_> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let system = self.system;
        objects.iter().enumerate().try_for_each(|(at, object)| {
            let object = Calibrator::complete(object);
            let own = system.bins.get(&bin_key(BaseRow::of(object).bin));
            let Some(bin) = own.or_else(|| system.stand_in()) else {
                return visit(at, &mut Uninformative);
            };
            let mut row = BinRow {
                bin,
                knots: Knots::new(&system.base, object),
                fields: BaseRow::of(object),
                scratch: &mut self.scratch,
            };
            match own {
                Some(_) => visit(at, &mut row),
                None => visit(at, &mut Unranked(row)),
            }
        })
    }
}

struct BinRow<'a> {
    bin: &'a Bin,
    knots: Knots<'a>,
    fields: &'a BaseRow,
    scratch: &'a mut Scratch,
}

impl BinRow<'_> {
    /// How far from a value another still ties with it, before any rounding to whole numbers.
    #[inline]
    fn blur(&self, value: f64) -> f64 {
        let (Bin { sizes, typical, .. }, knots) = (self.bin, self.knots);
        let (rounding, (first, last)) = (sizes.rounding.max(knots.rounding), knots.ends());
        let own = knots.blur(value);
        if rounding == 0.0
            || (knots.values.len() > 1 && first - own <= value && value <= last + own)
        {
            return own;
        }
        let (rounded, knot) = (|size: f64| rounding * size.abs(), value.clamp(first, last));
        let typical = rounded(knots.scale) * typical;
        // A wild prediction's residual lies far away, so its rounding must not reach this label.
        let reach = rounded(value - knot) + typical;
        let most = reach * if rounding < 1e-12 { 1e4 } else { 16.0 };
        let calibration = (rounded(knots.scale) * sizes.largest_knot).min(most);
        own.max(rounded(knot) + rounded(value) + calibration.max(typical))
    }

    /// The scores that tie with a label's.
    #[inline]
    fn window(&self, label: f64) -> (Score, Score) {
        let (knots, uniform) = (self.knots, self.fields.uniform);
        if !uniform.is_nan() && knots.values.len() > 1 {
            let range = knots.range(label);
            if range.0 < range.1 {
                let score = knots.base.between(range, uniform);
                return (score, score);
            }
        }
        let (low, high) = knots.unrounded(label);
        let blur = if low == high && label.is_finite() {
            self.blur(low)
        } else {
            0.0
        };
        let (low, high) = knots.scores((low - blur, high + blur));
        let widened = |Score(zone, value), sign: f64| match zone {
            Zone::Within => Score(zone, value + sign * self.bin.sizes.level_error),
            _ => Score(zone, value),
        };
        (widened(low, -1.0), widened(high, 1.0))
    }

    /// A whole number is exact, unless it may stand for a label that is only nearly whole.
    #[inline]
    fn rounded_tolerance(&self, breakpoint: f64, blur: f64, level_error: f64) -> f64 {
        let (knots, (low, high)) = (self.knots, self.knots.unrounded(breakpoint));
        let reach = |edge: f64| blur.max(self.blur(edge)) + knots.slope_at(edge) * level_error;
        let has_score_at = |edge: f64| {
            let scores = knots.scores((edge - reach(edge), edge + reach(edge)));
            let (below, at_most) = self.bin.bracket(scores);
            below < at_most
        };
        let has_fractions = self.bin.sizes.level_error > 0.0;
        if low == high || (has_fractions && (has_score_at(low) || has_score_at(high))) {
            let reach = Knots::rounded_reach(reach(low).max(reach(high)));
            return reach.min(breakpoint.abs().max(NEARLY_WHOLE));
        }
        match reach(high) {
            reach if reach > 0.25 => (reach + 1.0).min(breakpoint.abs()),
            _ => 0.0,
        }
    }

    /// With weights, the bands of neighbouring gaps overlap. So Q is a quantile of their mixture,
    /// each counting as its gap's length. Returns how far up the band of `level` that lies.
    fn share_among_bands(
        &self,
        level: usize,
        (lowest, highest): (usize, usize),
        place: f64,
        gap_start: impl Fn(usize) -> f64,
    ) -> f64 {
        let own = self.bin.weight_before(level);
        let offset = |other: usize| (self.bin.weight_before(other) - own) / self.fields.weight;
        let overlaps = |other: &usize| offset(*other).abs() < 1.0;
        let first = (lowest..level).rev().take_while(overlaps).last();
        let first = first.unwrap_or(level);
        let bands: Vec<(f64, f64)> = ((first..=highest).take_while(overlaps))
            .map(|other| (offset(other), gap_start(other + 1) - gap_start(other)))
            .collect();
        let wanted = place - gap_start(first);
        let length_below = |share: f64| -> f64 {
            let part = |&(offset, length): &(f64, f64)| length * (share - offset).clamp(0.0, 1.0);
            bands.iter().map(part).sum()
        };
        let (mut share, mut step) = (0.0, 0.5);
        while step > f64::EPSILON {
            share += step * f64::from(length_below(share + step) <= wanted);
            step /= 2.0;
        }
        share
    }

    /// Whole numbers are few, so each is visited once with all its scores.
    fn functional_of_whole_numbers(&mut self, functional: Functional, limits: Limits) -> f64 {
        let [values, cumulative] = self.scratch;
        values.clear();
        cumulative.clear();
        cumulative.push(0.0);
        let (bin, knots, mut index) = (self.bin, self.knots, 0);
        let mut value = f64::NAN;
        while index < bin.len() {
            // Guessing the next number lets the processor start a search before the last one ends.
            let (score, guess) = (bin.nth(index), value + 1.0);
            let is_next = guess == guess as i32 as f64;
            let range = is_next.then(|| knots.scores(knots.unrounded(guess)));
            let highest = match range {
                Some((lowest, highest)) if lowest < score && score < highest => {
                    value = guess;
                    highest
                }
                _ => {
                    value = knots.label(knots.base.mark(score));
                    knots.highest_score(knots.unrounded(value).1)
                }
            };
            index = bin.at_most(highest).max(index + 1);
            values.push(limits.clip(value));
            cumulative.push(bin.mass_before(index));
        }
        let cumulative = Some(&cumulative[..]);
        Atoms { values, cumulative }.functional(functional)
    }
}

impl Heights for BinRow<'_> {
    fn breakpoints(&self) -> usize {
        self.bin.len()
    }

    fn total(&self) -> f64 {
        self.band(self.bin.len()).1
    }

    #[inline]
    fn band(&self, level: usize) -> (f64, f64) {
        let below = self.bin.weight_before(level);
        (below, below + self.fields.weight)
    }
}

impl StepCdf for BinRow<'_> {
    #[inline]
    fn steps(&self) -> Steps<'_> {
        match self.bin.weights {
            Some(_) => Steps::Uneven(self),
            None => Steps::Even(Even {
                rising: self.bin.len(),
                ..Even::default()
            }),
        }
    }

    #[inline]
    fn locate(&mut self, label: f64) -> (usize, usize) {
        self.bin.bracket(self.window(label))
    }

    /// At an atom, τ picks the score. Its place within the gap between the scores around it is
    /// uniform whatever the gap, and takes the place of τ.
    fn tied_height(&self, label: f64, (lowest, highest): (usize, usize), tau: f64) -> Option<f64> {
        let (base, range) = (self.knots.base, self.knots.range(label));
        if !(range.0 < range.1 && self.fields.uniform.is_nan() && 0.0 < tau && tau < 1.0) {
            return None;
        }
        let score = base.between(range, tau);
        let level = self.bin.at_most(score).clamp(lowest, highest);
        let on_line = |index: usize| base.on_line(self.bin.nth(index));
        let (start, end) = (base.on_line(range.0), base.on_line(range.1));
        let end = end.max(start);
        let gap_start = |level: usize| match level {
            _ if level <= lowest => start,
            _ if level > highest => end,
            _ => on_line(level - 1).clamp(start, end),
        };
        let (low, high, place) = (gap_start(level), gap_start(level + 1), base.on_line(score));
        let share = match self.bin.weights {
            Some(_) if self.fields.weight > 0.0 && start < end => {
                self.share_among_bands(level, (lowest, highest), place, gap_start)
            }
            _ if low < high => (place - low) / (high - low),
            _ => tau,
        };
        Some(self.steps().height(level, share.clamp(0.0, 1.0)))
    }

    #[inline]
    fn breakpoint(&mut self, index: usize) -> f64 {
        self.knots.label(self.knots.base.mark(self.bin.nth(index)))
    }

    fn sorted(&mut self) -> &[f64] {
        let (listed, knots) = (&mut self.scratch[0], self.knots);
        listed.clear();
        for (zone, values) in self.bin.by_zone() {
            let mark = |&value: &f64| knots.base.mark(Score(zone, value));
            if zone == Zone::Within || knots.base.is_whole {
                listed.extend(values.iter().map(|value| knots.label(mark(value))));
            } else {
                // A tail is one straight piece, which makes this a loop of vectors.
                let (start, slope) = knots.piece(mark(&0.0).piece);
                listed.extend(values.iter().map(|value| start + slope * value));
            }
        }
        listed
    }

    #[inline]
    fn tolerance(&self, breakpoint: f64) -> f64 {
        let (knots, blur) = (self.knots, self.blur(breakpoint));
        if knots.values.len() == 1 {
            return blur;
        }
        let level_error = self.bin.sizes.level_error + 4.0 * f64::EPSILON;
        if knots.base.is_whole {
            return self.rounded_tolerance(breakpoint, blur, level_error);
        }
        let reach = blur + knots.slope_at(breakpoint) * level_error;
        // An end must not cross 0 by rounding alone, unless labels do lie that close to 0.
        match self.bin.sizes.has_near_zero > 0.0 {
            true => reach,
            false => reach.min(breakpoint.abs()),
        }
    }

    fn bin(&self) -> f64 {
        self.fields.bin + 0.0
    }

    fn ranked(&self) -> f64 {
        (self.bin.weights.as_ref()).map_or(self.bin.len() as f64, |weights| weights.effective_rows)
    }

    fn template(&self) -> Option<u64> {
        self.bin.weights.is_none().then(|| bin_key(self.fields.bin))
    }

    fn mark(&mut self, index: usize) -> Mark {
        self.knots.base.mark(self.bin.nth(index))
    }

    fn place(&self, marks: &[Mark], out: &mut [f64]) {
        let pairs = out.iter_mut().zip(marks);
        match self.knots.values {
            [knot] => pairs.for_each(|(out, mark)| *out = knot + self.knots.scale * mark.position),
            _ => pairs.for_each(|(out, &mark)| *out = self.knots.label(mark)),
        }
    }

    #[inline]
    fn shortcut(&mut self, functional: Functional, limits: Limits) -> Option<f64> {
        Some(match self.knots.base.is_whole {
            true => self.functional_of_whole_numbers(functional, limits),
            false => Crisp::new(self.bin, self.knots, limits).functional(functional),
        })
    }
}

/// A row with no scores to be ranked among. Its crisp distribution borrows those of other bins.
struct Unranked<'a>(BinRow<'a>);

impl StepCdf for Unranked<'_> {
    fn steps(&self) -> Steps<'_> {
        Steps::Even(Even::default())
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        Uninformative.locate(label)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        Uninformative.breakpoint(index)
    }

    fn sorted(&mut self) -> &[f64] {
        &[]
    }

    fn body(&mut self) -> Option<&mut dyn StepCdf> {
        Some(&mut self.0)
    }
}
