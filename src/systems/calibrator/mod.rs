//! The conformal calibrator: a label's level under its row's own base distribution, ranked among
//! the levels of the calibration rows of its bin.
//!
//! The split system is a base of one knot. Dempster–Hill is the case of objects with no columns,
//! whose base is the knot 0 with the scale 1. Nothing but the scores is kept of the rows.

mod base;
mod bin;
mod estimate;
mod exposure;
mod reader;
mod saving;
mod sums;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use base::{Base, BaseRow, OPEN};
pub use estimate::TuningRows;

use super::System;
use crate::distribution::{Plan, Predictor, Reader, Summary};
use crate::error::{Error, Result};
use crate::models::claims::Risk;
use crate::numeric::rows::Rows;
use crate::numeric::sort;
use crate::runtime::record::Record;
use crate::runtime::state::State;
use crate::runtime::{interrupt, memory};
use base::{Knots, Score, Zone};
use bin::{Additions, Bin, Sizes};
use estimate::Estimate;
use exposure::Exposed;

pub const KIND: &str = "calibrator";
/// Levels that differ by more than this never tie, however steep a base is.
const MOST_LEVEL_ERROR: f64 = 1e-10;
/// Sums of labels are scaled by this, so that they cannot overflow.
const SUM_SCALE: f64 = 1.0 / (1_u64 << 40) as f64;

#[derive(Clone)]
pub struct Calibrator {
    base: Arc<Base>,
    has_objects: bool,
    is_weighted: bool,
    seen: usize,
    labels: LabelSums,
    bins: BTreeMap<u64, Bin>,
    all_scores: Arc<OnceLock<Bin>>,
    /// With neither of these, the crisp distribution is Q's steps.
    estimate: Option<Arc<Estimate>>,
    exposed: Option<Arc<Exposed>>,
}

/// Enough to tell where on the line the labels lie, and no single label.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct LabelSums {
    total: f64,
    /// Of the distances from the bases' middle knots.
    spread: f64,
    /// How many labels need more bits than float32 has, and how many need over half of those.
    double: f64,
    fine: f64,
}

impl LabelSums {
    #[inline]
    fn include(&mut self, label: f64, middle: f64) {
        self.total += label * SUM_SCALE;
        self.spread += (label - middle).abs() * SUM_SCALE;
        let unused_bits = label.to_bits().trailing_zeros();
        self.double += f64::from(unused_bits < 29);
        self.fine += f64::from(unused_bits < 39 && label != label as i64 as f64);
    }
}

fn bin_key(name: f64) -> u64 {
    (name + 0.0).to_bits()
}

impl Calibrator {
    pub fn dempster_hill() -> Self {
        Self {
            has_objects: false,
            ..Self::new(Base::point(), false, &[])
        }
    }

    /// `unranked` are the labels of the rows that fitted the base.
    pub fn new(base: Base, is_weighted: bool, unranked: &[f64]) -> Self {
        let mut labels = LabelSums::default();
        unranked
            .iter()
            .for_each(|&label| labels.include(label, label));
        Self {
            base: Arc::new(base),
            has_objects: true,
            is_weighted,
            seen: unranked.len(),
            labels,
            bins: BTreeMap::new(),
            all_scores: Arc::default(),
            estimate: None,
            exposed: None,
        }
    }

    pub fn base(&self) -> &Base {
        &self.base
    }

    /// The same Q, without the estimate that makes learning slow and a saved state large.
    pub fn ranks_only(&self) -> Self {
        Self {
            estimate: None,
            ..self.clone()
        }
    }

    /// The number of bins that have a score.
    pub fn bin_count(&self) -> usize {
        self.bins.len()
    }

    #[inline]
    fn complete(object: &[f64]) -> &[f64] {
        /// Its one knot is 0.
        static NO_OBJECT: [BaseRow; 2] = [BaseRow::PLAIN; 2];
        if object.is_empty() {
            &bytemuck::cast_slice(&NO_OBJECT)[..=BaseRow::WIDTH]
        } else {
            object
        }
    }

    /// The scores of all bins, or else the one score that stands for the base's middle.
    fn stand_in(&self) -> Option<&Bin> {
        let gather = || {
            let (mut all, mut bin) = (Additions::default(), Bin::default());
            (self.bins.values()).for_each(|bin| bin.for_each(|score| all.push(score, None)));
            if self.bins.is_empty() {
                all.push(
                    Score(Zone::Within, self.base.levels[self.base.levels.len() / 2]),
                    None,
                );
            }
            bin.extend(all);
            bin
        };
        (self.has_objects).then(|| self.all_scores.get_or_init(gather))
    }

    #[inline]
    fn add_row(&mut self, object: &[f64], label: f64, added: &mut Additions) -> Result<()> {
        let (knots, weight) = (Knots::new(&self.base, object), BaseRow::of(object).weight);
        let score = self
            .base
            .between(knots.range(label), BaseRow::of(object).uniform);
        let (first, last) = knots.ends();
        let size = first.abs().max(last.abs()) / knots.scale;
        let is_sound = knots.scale > 0.0 && (0.0..1.0).contains(&knots.rounding);
        if !(is_sound && score.1.is_finite() && size.is_finite() && weight.is_finite()) {
            return Err(Error::Invalid(format!(
                "the label {label:e}, prediction {first:e} and scale {:e} give a scaled residual \
                 that float64 cannot hold; rescale them",
                knots.scale
            )));
        }
        let middle = self
            .base
            .map
            .as_ref()
            .map_or(knots.middle(), |map| map.label(knots.middle()));
        self.labels.include(label, middle);
        if self.is_weighted && weight <= 0.0 {
            return Ok(());
        }
        added.push(score, self.is_weighted.then_some(weight));
        let slope = if first < last && self.base.map.is_none() {
            knots.slope_at(label)
        } else {
            0.0
        };
        let (low, high) = knots.unmapped(label);
        let blur = match &self.base.map {
            Some(map) => (map.label(low + knots.blur(low) + map.round_trip(label)) - label).abs(),
            None => knots.blur(label),
        };
        let level_error = if slope > 0.0 {
            knots.blur(label) / slope + f64::EPSILON
        } else if self.base.map.is_some() && low == high {
            f64::EPSILON
        } else {
            0.0
        };
        let exponent = (label / knots.scale).abs().to_bits() >> 52;
        added.sizes.include(Sizes {
            largest_knot: f64::from_bits(((size.to_bits() >> 52) + 1).min(2046) << 52),
            exponents: [exponent as f64, f64::from(exponent > 0)],
            rounding: knots.rounding,
            level_error: level_error.min(MOST_LEVEL_ERROR),
            has_near_zero: f64::from(label != 0.0 && label.abs() <= 2.0 * blur),
        });
        Ok(())
    }

    /// Adds rows to Q alone.
    pub fn rank(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        let copies = if self.is_weighted { 12.0 } else { 4.0 };
        memory::require(
            copies * labels.len() as f64,
            "sorting the labels",
            "use fewer rows",
        )?;
        let mut added = BTreeMap::<u64, Additions>::new();
        if !self.has_objects {
            // Sorting first spares a branch on each label's sign.
            let mut sorted = memory::with_capacity(labels.len());
            sorted.extend_from_slice(labels);
            sort(&mut sorted);
            let mut cut = |holds: fn(&f64) -> bool| match sorted.partition_point(holds) {
                0 => std::mem::take(&mut sorted),
                place => sorted.split_off(place),
            };
            let (above, zeros) = (cut(|&label| label <= 0.0), cut(|&label| label < 0.0));
            sorted.shrink_to_fit();
            added.entry(0).or_default().zones = [sorted, zeros, above];
        }
        let mut start = if self.has_objects { 0 } else { labels.len() };
        while start < labels.len() {
            let name = BaseRow::of(objects.row(start)).bin;
            let (own, end) = (added.entry(bin_key(name)).or_default(), start + (1 << 16));
            loop {
                self.add_row(objects.row(start), labels[start], own)?;
                start += 1;
                if start == end.min(labels.len()) || BaseRow::of(objects.row(start)).bin != name {
                    break;
                }
            }
            if start == end {
                interrupt::check()?;
            }
        }
        self.seen += labels.len();
        for (name, added) in added {
            if added.zones.iter().any(|scores| !scores.is_empty()) {
                self.bins.entry(name).or_default().extend(added);
            }
            if labels.len() > 1 {
                interrupt::check()?;
            }
        }
        if self.all_scores.get().is_some() || Arc::strong_count(&self.all_scores) > 1 {
            self.all_scores = Arc::default();
        }
        Ok(())
    }
}

impl System for Calibrator {
    fn width(&self) -> usize {
        usize::from(self.has_objects) * (BaseRow::WIDTH + self.base.levels.len())
            + usize::from(self.exposed.is_some()) * Risk::WIDTH
    }

    fn seen(&self) -> usize {
        self.seen
    }

    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        self.rank(objects, labels)?;
        self.tally(objects, labels, None);
        Ok(())
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        if self.has_objects || out.is_empty() {
            return super::crisp_mean(self, objects, out);
        }
        super::crisp_mean(self, objects.slice(0..1), &mut out[..1])?;
        out.fill(out[0]);
        Ok(())
    }

    fn state(&self) -> State {
        self.save()
    }

    fn effective_rows(&self) -> Option<f64> {
        let weights = self.bins.values().flat_map(|bin| &bin.weights);
        (self.is_weighted).then(|| weights.map(|weights| weights.effective_rows).sum())
    }

    fn label_range(&self) -> Vec<f64> {
        let mut values = Vec::new();
        if !self.has_objects {
            (self.bins.values()).for_each(|bin| bin.for_each(|score| values.push(score.1)));
            return values;
        }
        let (sums, count) = (self.labels, self.seen.max(1) as f64);
        let near_mean = |step: f64| (sums.total + step * sums.spread) / count / SUM_SCALE;
        let is_single = sums.double == 0.0 && sums.fine > 0.0;
        let in_their_precision = |value: f64| {
            if is_single {
                f64::from(value as f32)
            } else {
                value
            }
        };
        [-0.013, 0.0, 0.013]
            .map(near_mean)
            .map(in_their_precision)
            .to_vec()
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}

impl Predictor for Calibrator {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>> {
        if plan.functional && !self.is_estimating() && !self.bins.values().all(Bin::has_sums) {
            let floats = 8.0 * self.most_breakpoints() as f64;
            memory::require(floats, "summing the scores", "ask for quantiles")?;
        }
        Ok(Box::new(reader::BinReader {
            system: self,
            scratch: Default::default(),
        }))
    }

    fn label_summary(&self) -> Option<&Summary> {
        None
    }

    fn most_breakpoints(&self) -> usize {
        self.bins.values().map(Bin::len).max().unwrap_or(0)
    }

    fn block(&self) -> usize {
        8
    }
}
