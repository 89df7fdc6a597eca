//! The map of a tally, and each row's distribution under it.

use super::LabelMap;
use super::marginal::{Kind, Marginal, Point};
use super::tally::Tally;

/// H and G differ by more than chance from so many standard errors on.
const CHANCE: f64 = 2.0;
/// Points are at least this far apart, relatively, so that a label in a gap has a value of its own.
const LEAST_WIDTH: f64 = 1e-10;
/// A label moves by at most this share of its room, which keeps the labels in order.
const MOST_STEP: f64 = 0.5;
/// A row's distribution is listed in about this many atoms for each piece of its base.
const ATOMS_PER_PIECE: usize = 4;
/// No row is sure to be 0. In rows, this is the weight of a usual other label that all rows share.
const UNSEEN_WEIGHT: f64 = 0.1;

#[derive(Clone, Debug)]
pub struct Fitted {
    pub map: LabelMap,
    /// The least and the greatest label that may occur, which are those of the map's outer points.
    ends: (f64, f64),
    /// The labels that any row may have, such as the far ones, each with its probability.
    far: Vec<[f64; 2]>,
    own_share: f64,
}

/// H, which is linear between the values of a grid.
struct Average<'a> {
    tally: &'a Tally,
}

impl Average<'_> {
    fn mean_of(&self, sums: &[f64], value: f64) -> f64 {
        let grid = &self.tally.grid;
        let sum = match grid.partition_point(|&point| point <= value) {
            0 => 0.0,
            at if at == grid.len() => sums[at - 1],
            at => {
                sums[at - 1]
                    + (sums[at] - sums[at - 1])
                        * ((value - grid[at - 1]) / (grid[at] - grid[at - 1]))
            }
        };
        sum / self.tally.totals.described
    }

    fn cdf(&self, value: f64) -> f64 {
        self.mean_of(&self.tally.below, value)
    }

    fn quantile(&self, share: f64) -> f64 {
        let Tally {
            grid,
            below,
            totals,
            ..
        } = self.tally;
        let wanted = (share * totals.described)
            .max(f64::MIN_POSITIVE)
            .min(below[below.len() - 1]);
        match below
            .partition_point(|&sum| sum < wanted)
            .min(grid.len() - 1)
        {
            0 => grid[0],
            at => {
                grid[at - 1]
                    + (grid[at] - grid[at - 1])
                        * ((wanted - below[at - 1]) / (below[at] - below[at - 1])).min(1.0)
            }
        }
    }

    /// How far to move a label's value from itself towards H⁻¹(G). Where the columns explain
    /// little, G is the better guide. Elsewhere it must differ from H by more than chance.
    fn trust(&self, point: Point, weight: f64) -> f64 {
        let value = point.label - self.tally.layout.centre;
        let (below, noise) = (self.cdf(value), self.mean_of(&self.tally.noise, value));
        let unexplained = (noise / (below * (1.0 - below)).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        let variance = (noise + 1.0 / weight) / weight;
        (1.0 - CHANCE * CHANCE * variance / (point.share - below).powi(2))
            .max(unexplained * unexplained)
    }

    /// The expectation of a function that is linear between the map's values.
    fn expect(&self, map: &LabelMap) -> f64 {
        let mut values = [&self.tally.grid[..], &map.values].concat();
        values.sort_by(f64::total_cmp);
        let centre = self.tally.layout.centre;
        let shift = |&[low, high]: &[f64; 2]| {
            let value = 0.5 * low + 0.5 * high;
            let label = map
                .along(map.values.partition_point(|&point| point < value), value)
                .0;
            (self.cdf(high) - self.cdf(low)) * (label - centre - value)
        };
        // The values' own mean is known exactly, so the grid blurs only what the map changes.
        let totals = self.tally.totals;
        totals.means / totals.described + values.array_windows().map(shift).sum::<f64>()
    }
}

impl Fitted {
    pub fn of(tally: &Tally) -> Self {
        let lattice = tally.lattice.filter(|_| tally.totals.off_lattice == 0.0);
        let (marginal, average) = (Marginal::of(tally, lattice), Average { tally });
        let (mut map, is_fixed) = matched(&marginal, &average);
        correct_level(&mut map, &is_fixed, marginal.mean, &average);
        map.lattice = lattice;
        let mut shared = tally.far.0.clone();
        shared.extend(marginal.usual_other().map(|label| {
            let label = lattice.map_or(label, |lattice| lattice.nearest(label));
            [label, UNSEEN_WEIGHT]
        }));
        shared.sort_by(|one, other| one[0].total_cmp(&other[0]));
        let total = marginal.weight + shared.iter().map(|[_, weight]| weight).sum::<f64>();
        shared.iter_mut().for_each(|[_, weight]| *weight /= total);
        Self {
            map,
            ends: marginal.ends,
            far: shared,
            own_share: marginal.weight / total,
        }
    }

    /// The values of the least and the greatest label that may occur.
    pub fn value_ends(&self) -> (f64, f64) {
        let (values, (floor, cap)) = (&self.map.values, self.ends);
        let end = |label: f64, value: f64| if label.is_finite() { value } else { label };
        (end(floor, values[0]), end(cap, values[values.len() - 1]))
    }

    /// Calls `visit` with the rising labels and the probabilities of a row whose base is linear
    /// between `values`, without the far labels. Each part of a piece stands at its middle, and
    /// parts end at the map's points, so the mean and the chance of a common value are exact.
    #[inline(always)]
    fn walk(&self, values: &[f64], levels: &[f64], parts: usize, mut visit: impl FnMut(f64, f64)) {
        let (map, (floor, cap)) = (&self.map, self.ends);
        let mut piece = map.values.partition_point(|&point| point <= values[0]);
        let mut emit = |piece: usize, value: f64, mass: f64| {
            let (label, is_flat) = map.along(piece, value);
            let label = match map.lattice {
                Some(lattice) if !(is_flat && lattice.holds(label)) => lattice.nearest(label),
                _ => label,
            };
            visit(label.max(floor).min(cap), mass);
        };
        for (&[low, high], &[from, to]) in values.array_windows().zip(levels.array_windows()) {
            let (mass, step) = (
                self.own_share * (to - from) / parts as f64,
                (high - low) / parts as f64,
            );
            let mut start = low;
            for part in 1..=parts {
                let end = if part == parts {
                    high
                } else {
                    (low + step * part as f64).min(high)
                };
                let (width, mut left) = (end - start, mass);
                while let Some(&point) = map.values.get(piece).filter(|&&point| point < end) {
                    if point > start {
                        let own = mass * ((point - start) / width);
                        emit(piece, 0.5 * start + 0.5 * point, own);
                        (start, left) = (point, left - own);
                    }
                    piece += 1;
                }
                emit(piece, 0.5 * start + 0.5 * end, left.max(0.0));
                start = end;
            }
        }
    }

    #[inline]
    pub fn mean(&self, values: &[f64], levels: &[f64]) -> f64 {
        // Rounding to a lattice is not linear, so it needs all the parts.
        let parts = if self.map.lattice.is_some() {
            ATOMS_PER_PIECE
        } else {
            1
        };
        // Centring makes the mean of equal labels that very label.
        let centre = self
            .map
            .label(values[values.len() / 2])
            .max(self.ends.0)
            .min(self.ends.1);
        let mut excess: f64 = self
            .far
            .iter()
            .map(|[label, mass]| mass * (label - centre))
            .sum();
        self.walk(values, levels, parts, |label, mass| {
            excess += mass * (label - centre)
        });
        centre + excess
    }

    /// Writes a row's distinct labels, and the probability before each and in all.
    pub fn atoms(&self, values: &[f64], levels: &[f64], [labels, cumulative]: &mut [Vec<f64>; 2]) {
        labels.clear();
        cumulative.clear();
        let (mut passed, mut far) = (0.0, self.far.iter().peekable());
        let mut push = |label: f64, mass: f64| {
            if mass > 0.0 && labels.last().is_none_or(|&last| label > last) {
                labels.push(label);
                cumulative.push(passed);
            }
            passed += mass;
        };
        self.walk(values, levels, ATOMS_PER_PIECE, |label, mass| {
            while let Some(&[other, mass]) = far.next_if(|[other, _]| *other < label) {
                push(other, mass);
            }
            push(label, mass);
        });
        far.for_each(|&[label, mass]| push(label, mass));
        cumulative.iter_mut().for_each(|before| *before /= passed);
        cumulative.push(1.0);
    }
}

/// G⁻¹(H), shrunk towards the identity, and which of its points must keep their labels.
fn matched(marginal: &Marginal, average: &Average<'_>) -> (LabelMap, Vec<bool>) {
    let (layout, points) = (average.tally.layout, &marginal.points);
    let value = |point: &Point| {
        let (own, matched) = (point.label - layout.centre, average.quantile(point.share));
        let judged = match point.kind {
            Kind::Common => return matched,
            Kind::Body => point,
            Kind::Tail(start) => points
                .iter()
                .find(|other| other.label == start)
                .unwrap_or(point),
        };
        own + average.trust(*judged, marginal.weight) * (matched - own)
    };
    let mut rows = Vec::from_iter(
        points
            .iter()
            .map(|point| (value(point), point.label, point.kind == Kind::Common)),
    );
    // A common value keeps its share, so the other points make way for it.
    let mut most = f64::INFINITY;
    for (value, _, is_fixed) in rows.iter_mut().rev() {
        *value = value.min(most);
        most = if *is_fixed { *value } else { most };
    }
    let (floor, cap) = marginal.ends;
    if floor.is_finite() {
        rows.insert(
            0,
            (
                average
                    .quantile(0.0)
                    .min(floor - layout.centre)
                    .min(rows[0].0),
                floor,
                true,
            ),
        );
    }
    if cap.is_finite() {
        rows.push((average.quantile(1.0).max(cap - layout.centre), cap, true));
    }
    let mut map = LabelMap::default();
    for &(value, label, _) in &rows {
        let after =
            |&last: &f64| (last + LEAST_WIDTH * (last.abs() + layout.unit)).max(last.next_up());
        map.values
            .push(map.values.last().map_or(value, after).max(value));
        map.labels
            .push(map.labels.last().map_or(label, |last| last.max(label)));
    }
    (map, rows.iter().map(|row| row.2).collect())
}

/// Makes the rows' means add up. Each label moves by its room between the fixed ones around it.
/// If none is fixed, the centre is: a heavy tail's mean must not shift the usual labels.
fn correct_level(map: &mut LabelMap, is_fixed: &[bool], wanted: f64, average: &Average<'_>) {
    let fixed = Vec::from_iter(
        (map.labels.iter().zip(is_fixed)).filter_map(|(&label, &is)| is.then_some(label)),
    );
    let room = |label: f64| {
        let place = fixed.partition_point(|&other| other <= label);
        match (
            place.checked_sub(1).map(|at| label - fixed[at]),
            fixed.get(place).map(|next| next - label),
        ) {
            (Some(below), Some(above)) => below * (above / (below + above)),
            (Some(room), None) | (None, Some(room)) => room,
            (None, None) => (label - average.tally.layout.centre).abs(),
        }
    };
    let moved = |step: f64| LabelMap {
        labels: map
            .labels
            .iter()
            .map(|&label| label + step * room(label))
            .collect(),
        ..map.clone()
    };
    let now = average.expect(map);
    let step = (wanted - now) / (average.expect(&moved(1.0)) - now);
    if step.is_finite() {
        *map = moved(step.clamp(-MOST_STEP, MOST_STEP));
        (1..map.labels.len())
            .for_each(|at| map.labels[at] = map.labels[at].max(map.labels[at - 1]));
    }
}
