//! The staircase of a test object: its base's quantiles at the scores of its bin.

use super::base::{BaseRow, Knots, Score, Zone};
use super::bin::Bin;
use super::exposure::risk_of;
use super::sums::Crisp;
use super::{Calibrator, bin_key};
use crate::distribution::{
    Atoms, Even, Functional, Heights, Limits, Mark, Reader, StepCdf, Steps, Uninformative, Visit,
};
use crate::error::Result;
use crate::models::label_map::LabelMap;
use crate::numeric::rows::Rows;
use crate::runtime::record::Record;

/// Rounding may take an end this far past 0, if a label lies next to 0.
const NEARLY_ZERO: f64 = 1e-3;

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
                system,
                bin,
                knots: Knots::new(&system.base, object),
                object,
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
    system: &'a Calibrator,
    bin: &'a Bin,
    knots: Knots<'a>,
    object: &'a [f64],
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
        let (low, high) = knots.unmapped(label);
        let blur = if low == high && label.is_finite() {
            self.blur(low)
                + knots
                    .base
                    .map
                    .as_ref()
                    .map_or(0.0, |map| map.round_trip(label))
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

    /// A common value is exact, unless it may stand for a label that is only next to it.
    #[inline]
    fn mapped_tolerance(&self, map: &LabelMap, breakpoint: f64, level_error: f64) -> f64 {
        let (knots, (low, high)) = (self.knots, map.values(breakpoint));
        let (own, slack) = (
            map.round_trip(breakpoint),
            map.lattice.map_or(0.0, |lattice| 2.0 * lattice.slack),
        );
        let reach = |edge: f64| {
            self.blur(edge) + knots.slope_at(edge) * level_error + own * f64::from(low == high)
        };
        let has_score_at = |edge: f64| {
            let scores = knots.scores((edge - reach(edge), edge + reach(edge)));
            let (below, at_most) = self.bin.bracket(scores);
            below < at_most
        };
        let has_others = self.bin.sizes.level_error > 0.0;
        if low < high && !(has_others && (has_score_at(low) || has_score_at(high))) {
            return slack.min(breakpoint.abs());
        }
        let (least, most) = (
            map.label(low - 2.0 * reach(low)),
            map.label(high + 2.0 * reach(high)),
        );
        let reach = (breakpoint - least).max(most - breakpoint).max(slack);
        let is_near_zero = self.bin.sizes.has_near_zero > 0.0;
        match map.lattice {
            Some(lattice) if has_others => {
                reach.min(breakpoint.abs().max(NEARLY_ZERO * lattice.spacing()))
            }
            _ if is_near_zero => reach,
            _ => reach.min(breakpoint.abs()),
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

    /// The points of a lattice are few, so each is visited once with all its scores.
    fn functional_on_lattice(&mut self, functional: Functional, limits: Limits) -> f64 {
        let [values, cumulative] = self.scratch;
        values.clear();
        cumulative.clear();
        cumulative.push(0.0);
        let (bin, knots, mut index) = (self.bin, self.knots, 0);
        while index < bin.len() {
            let value = knots.label(knots.base.mark(bin.nth(index)));
            let highest = knots.highest_score(knots.unmapped(value).1);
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
            if zone == Zone::Within || knots.base.map.is_some() {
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
        let (knots, level_error) = (self.knots, self.bin.sizes.level_error + 4.0 * f64::EPSILON);
        if let Some(map) = &knots.base.map {
            return self.mapped_tolerance(map, breakpoint, level_error);
        }
        let blur = self.blur(breakpoint);
        if knots.values.len() == 1 {
            return blur;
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
    fn certain(&self) -> Option<f64> {
        (self.system.exposed.is_some() && risk_of(self.object).claims == 0.0).then_some(0.0)
    }

    fn estimate(&mut self) -> Option<Atoms<'_>> {
        let Knots { base, values, .. } = self.knots;
        match &self.system.exposed {
            Some(exposed) => exposed.atoms(self.object, self.scratch),
            None => self.system.estimate()?.atoms(
                &values[base.own()],
                &base.levels[base.own()],
                self.scratch,
            ),
        }
        let [values, cumulative] = &*self.scratch;
        Some(Atoms {
            values,
            cumulative: Some(cumulative),
        })
    }

    #[inline]
    fn estimated_mean(&self) -> Option<f64> {
        if let Some(exposed) = &self.system.exposed {
            return Some(exposed.mean(self.object));
        }
        let (Knots { base, values, .. }, estimate) = (self.knots, self.system.estimate()?);
        Some(estimate.mean(&values[base.own()], &base.levels[base.own()]))
    }

    #[inline]
    fn shortcut(&mut self, functional: Functional, limits: Limits) -> Option<f64> {
        Some(match self.knots.base.map {
            Some(_) => self.functional_on_lattice(functional, limits),
            None => Crisp::new(self.bin, self.knots, limits).functional(functional),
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

    fn certain(&self) -> Option<f64> {
        self.0.certain()
    }

    fn body(&mut self) -> Option<&mut dyn StepCdf> {
        Some(&mut self.0)
    }
}
