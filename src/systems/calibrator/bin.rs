//! The sorted scores of one bin of calibration rows.

use std::sync::{Arc, OnceLock};

use super::base::{Base, Score, Zone};
use super::sums::Sums;
use crate::numeric::bag::Bag;
use crate::numeric::{largest_magnitude, unit_scale};

#[derive(Clone, Default)]
pub struct Bin {
    zones: [Bag; 3],
    /// The number of scores before each zone but the first, and in all.
    ends: [usize; 3],
    pub weights: Option<Arc<Weights>>,
    pub sizes: Sizes,
    /// About twice the labels' geometric mean, which a few wild rows hardly move.
    pub typical: f64,
    /// Worked out when first needed.
    sums: Arc<OnceLock<Sums>>,
}

/// Scores that are about to join a bin.
#[derive(Default)]
pub struct Additions {
    pub zones: [Vec<f64>; 3],
    /// Empty if the system has no weights.
    pub weighted: Vec<(Score, f64)>,
    pub sizes: Sizes,
}

impl Additions {
    #[inline]
    pub fn push(&mut self, score: Score, weight: Option<f64>) {
        self.zones[score.0 as usize].push(score.1);
        self.weighted.extend(weight.map(|weight| (score, weight)));
    }
}

/// How large the numbers behind a bin's scores are, which tells how they were rounded.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Sizes {
    /// The power of two next above the largest knot, in units of its row's scale.
    pub largest_knot: f64,
    /// The sum of the binary exponents of the labels that are not 0, and their number.
    pub exponents: [f64; 2],
    pub rounding: f64,
    /// The largest error in a level. Among counts it is 0 unless a label is not whole.
    pub level_error: f64,
    /// 1 if some label is not 0, but scores as if it were.
    pub has_near_zero: f64,
}

impl Sizes {
    #[inline]
    pub fn include(&mut self, other: Self) {
        self.largest_knot = self.largest_knot.max(other.largest_knot);
        self.exponents[0] += other.exponents[0];
        self.exponents[1] += other.exponents[1];
        self.rounding = self.rounding.max(other.rounding);
        self.level_error = self.level_error.max(other.level_error);
        self.has_near_zero = self.has_near_zero.max(other.has_near_zero);
    }
}

pub struct Weights {
    /// Sorted, so that sums do not depend on the order of arrival.
    pub pairs: Vec<(Score, f64)>,
    /// The weight before each score, and in all.
    pub before: Vec<f64>,
    /// The number of equal weights that would tell as much.
    pub effective_rows: f64,
}

impl Weights {
    fn new(mut pairs: Vec<(Score, f64)>) -> Self {
        pairs.sort_by(|one, other| one.partial_cmp(other).expect("scores are finite"));
        let weights: Vec<f64> = pairs.iter().map(|pair| pair.1).collect();
        // Carrying each sum's rounding along lets equal weights give the ranks of no weights.
        let (mut before, mut total, mut lost) = (vec![0.0], 0.0_f64, 0.0);
        for &weight in &weights {
            let sum = total + weight;
            lost += (total.max(weight) - sum) + total.min(weight);
            total = sum;
            before.push((total + lost).max(before[before.len() - 1]));
        }
        let unit = unit_scale(largest_magnitude(&weights));
        let squares: f64 = weights.iter().map(|weight| (weight * unit).powi(2)).sum();
        Self {
            effective_rows: (total * unit).powi(2) / squares,
            pairs,
            before,
        }
    }
}

impl Bin {
    pub fn extend(&mut self, added: Additions) {
        let mut end = 0;
        for (at, scores) in added.zones.into_iter().enumerate() {
            if !scores.is_empty() {
                self.zones[at].extend(scores);
            }
            end += self.zones[at].len();
            self.ends[at] = end;
        }
        if !added.weighted.is_empty() {
            let earlier = self
                .weights
                .as_ref()
                .map_or(&[][..], |weights| &weights.pairs);
            self.weights = Some(Arc::new(Weights::new([earlier, &added.weighted].concat())));
        }
        self.sizes.include(added.sizes);
        let [sum, count] = self.sizes.exponents;
        let exponent = ((sum / count) as u64).min(2044) + 2;
        self.typical = if count > 0.0 {
            f64::from_bits(exponent << 52)
        } else {
            0.0
        };
        match Arc::get_mut(&mut self.sums) {
            Some(sums) => *sums = OnceLock::new(),
            None => self.sums = Arc::default(),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ends[2]
    }

    #[inline]
    fn start(&self, zone: Zone) -> usize {
        [0, self.ends[0], self.ends[1]][zone as usize]
    }

    #[inline]
    pub fn nth(&self, index: usize) -> Score {
        let zone =
            Zone::ALL[usize::from(index >= self.ends[0]) + usize::from(index >= self.ends[1])];
        Score(
            zone,
            self.zones[zone as usize].nth(index - self.start(zone)),
        )
    }

    /// How many scores are below `low`, and how many are at most `high`.
    #[inline]
    pub fn bracket(&self, (low, high): (Score, Score)) -> (usize, usize) {
        let (start, bag) = (self.start(low.0), &self.zones[low.0 as usize]);
        if low.0 == high.0 {
            let (below, at_most) = bag.bracket(low.1, high.1);
            return (start + below, start + at_most);
        }
        let below = start + bag.count_while(|value| value < low.1);
        (below, self.at_most(high))
    }

    /// How many scores are at most this one.
    #[inline]
    pub fn at_most(&self, Score(zone, bound): Score) -> usize {
        self.start(zone) + self.zones[zone as usize].count_while(|value| value <= bound)
    }

    /// Calls `visit` with every score, in order.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Score)) {
        for (zone, values) in self.by_zone() {
            values.iter().for_each(|&value| visit(Score(zone, value)));
        }
    }

    /// The sorted values of each zone.
    pub fn by_zone(&self) -> impl Iterator<Item = (Zone, Arc<Vec<f64>>)> {
        Zone::ALL
            .into_iter()
            .zip(self.zones.iter().map(Bag::sorted))
    }

    /// The weight of this many lowest scores.
    #[inline]
    pub fn weight_before(&self, index: usize) -> f64 {
        match &self.weights {
            Some(weights) => weights.before[index],
            None => index as f64,
        }
    }

    /// The share of the crisp distribution that this many lowest scores have.
    #[inline]
    pub fn mass_before(&self, index: usize) -> f64 {
        self.weight_before(index) / self.weight_before(self.len())
    }

    /// The score whose share of the crisp distribution holds a probability.
    pub fn index_at(&self, probability: f64) -> usize {
        let (last, weight) = (self.len() - 1, probability * self.weight_before(self.len()));
        match &self.weights {
            Some(weights) => weights.before[1..=last].partition_point(|&before| before <= weight),
            None => (weight as usize).min(last),
        }
    }

    pub fn has_sums(&self) -> bool {
        self.sums.get().is_some()
    }

    pub fn sums(&self, base: &Base) -> &Sums {
        self.sums.get_or_init(|| Sums::new(base, self))
    }
}
