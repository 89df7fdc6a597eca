//! Sums over all rows, from which the map follows. They grow with no number of rows.

use std::sync::Arc;

use super::far::{FarLabels, MOST_FAR};
use super::lattice::Lattice;
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::runtime::record::{Record, record};
use crate::runtime::state::{State, damaged};

/// H is kept at about this many of its own quantiles, which are found from so many rows.
const GRID: usize = 256;
const GRID_ROWS: usize = 2000;
/// A quantile moves by this share of its size, with its level, so that no two of a row tie.
const TIE_BREAK: f64 = 1e-5;

record! {
    /// Where the tuning labels lie.
    pub struct Layout {
        /// Values are measured from it.
        pub centre: f64,
        /// A usual distance of a label from the centre.
        pub unit: f64,
        /// A label is far if it is this many times as far out as `reach`, and as its row's base.
        pub gap: f64,
        pub reach: f64,
    }
}

impl Layout {
    /// A model's quantile at some level, as a value.
    #[inline]
    pub fn value(self, quantile: f64, level: f64) -> f64 {
        let value = quantile - self.centre;
        value + TIE_BREAK * (value.abs() + self.unit) * (level - 0.5)
    }

    #[inline]
    pub fn is_far(self, values: &[f64], label: f64) -> bool {
        let value = label - self.centre;
        let own = if value > 0.0 {
            values[values.len() - 1]
        } else {
            -values[0]
        };
        value.abs() / self.gap > self.reach.max(own) && self.reach > 0.0
    }
}

record! {
    pub(super) struct Totals {
        /// The weight of the rows that have a distribution, and the sum of its mean values.
        pub described: f64,
        pub means: f64,
        /// The weights of the labels below 0, above it, and off the lattice.
        pub negative: f64,
        pub positive: f64,
        pub off_lattice: f64,
    }
}

#[derive(Clone, Debug)]
pub struct Tally {
    pub layout: Layout,
    pub(super) lattice: Option<Lattice>,
    pub(super) totals: Totals,
    /// Values, with the sums of F and of F(1 − F) at each.
    pub(super) grid: Arc<[f64]>,
    pub(super) below: Vec<f64>,
    pub(super) noise: Vec<f64>,
    /// Each cell of labels ends with its edge, and one more follows the last. A common value has a
    /// cell to itself.
    pub(super) edges: Arc<[f64]>,
    /// Each cell's weight, and the sum of its labels' distances from the centre.
    pub(super) cells: Vec<[f64; 2]>,
    pub(super) far: FarLabels,
}

impl Tally {
    /// Of no rows yet. `values` are like those to come, each row's at the `levels`.
    pub fn new(
        layout: Layout,
        lattice: Option<Lattice>,
        edges: &[f64],
        values: Rows<'_>,
        levels: &[f64],
    ) -> Self {
        let mass = |at: usize| {
            (levels[(at + 1).min(levels.len() - 1)] - levels[at.saturating_sub(1)]) / 2.0
        };
        let sample = values.iter().step_by(values.len().div_ceil(GRID_ROWS));
        let count = sample.clone().count() as f64;
        let mut pooled = Vec::from_iter(
            sample.flat_map(|row| (0..row.len()).map(|at| (row[at], mass(at) / count))),
        );
        pooled.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let (mut grid, mut passed, mut last) = (Vec::new(), 0.0_f64, usize::MAX);
        for (value, mass) in pooled {
            passed += mass;
            let cell = (passed.min(1.0).sqrt().asin() * std::f64::consts::FRAC_2_PI * GRID as f64)
                as usize;
            grid.extend((cell != last).then_some(value));
            last = cell;
        }
        for &[_, common] in edges
            .array_windows()
            .filter(|[start, end]| start.next_up() == *end)
        {
            grid.extend([layout.value(common, 0.0), layout.value(common, 1.0)]);
        }
        let (least, most) = (values.values().iter())
            .fold((f64::MAX, f64::MIN), |(least, most), &value| {
                (least.min(value), most.max(value))
            });
        let (low, high) = (grid[0], grid.iter().copied().fold(f64::MIN, f64::max));
        // The sample misses the rarest values, and later rows may go further still.
        for share in [0.125, 0.25, 0.5, 1.0] {
            grid.extend([low + share * (least - low), high + share * (most - high)]);
        }
        for reach in (-4..8).map(|power| (most - least) * 2_f64.powi(power)) {
            grid.extend([least - reach, most + reach]);
        }
        grid.sort_unstable_by(f64::total_cmp);
        grid.dedup();
        Self {
            layout,
            lattice,
            totals: bytemuck::Zeroable::zeroed(),
            below: vec![0.0; grid.len()],
            noise: vec![0.0; grid.len()],
            grid: grid.into(),
            edges: edges.into(),
            cells: vec![[0.0; 2]; edges.len() + 1],
            far: FarLabels::default(),
        }
    }

    /// Of positive labels of about 1, which no model describes. It starts from one such label.
    pub fn of_sizes() -> Self {
        let layout = Layout {
            centre: 0.0,
            unit: 1.0,
            gap: 1.0,
            reach: 0.0,
        };
        let edges =
            Vec::from_iter((-80..=80).map(|quarters| (f64::from(quarters) / 4.0 + 0.125).exp2()));
        let mut tally = Self::new(layout, None, &edges, Rows::single(&[0.0, 2.0]), &[0.0, 1.0]);
        tally.add_row(&[0.0, 2.0], &[0.0, 1.0], 1.0, 1e-3);
        tally
    }

    /// A row whose distribution is linear between `values` at `levels` from 0 to 1.
    pub fn add_row(&mut self, values: &[f64], levels: &[f64], label: f64, weight: f64) {
        if self.layout.is_far(values, label) {
            return self.add_far(label, weight);
        }
        self.add_label(label, weight);
        self.describe(values, levels, weight);
    }

    /// Takes this share off the distributions so far, and returns the weight that it had.
    pub fn discount(&mut self, share: f64) -> f64 {
        let freed = share * self.totals.described;
        let totals = [&mut self.totals.described, &mut self.totals.means];
        (self.below.iter_mut().chain(&mut self.noise).chain(totals))
            .for_each(|sum| *sum *= 1.0 - share);
        freed
    }

    /// Adds a distribution to H alone.
    pub fn describe(&mut self, values: &[f64], levels: &[f64], weight: f64) {
        self.totals.described += weight;
        let mut at = self.grid.partition_point(|&point| point < values[0]);
        for (&[low, high], &[from, to]) in values.array_windows().zip(levels.array_windows()) {
            self.totals.means += weight * (to - from) * (0.5 * low + 0.5 * high);
            while let Some(point) = self.grid.get(at).filter(|&&point| point < high) {
                let level = from + (to - from) * ((point - low) / (high - low));
                self.below[at] += weight * level;
                self.noise[at] += weight * level * (1.0 - level);
                at += 1;
            }
        }
        self.below[at..].iter_mut().for_each(|sum| *sum += weight);
    }

    pub fn add_label(&mut self, label: f64, weight: f64) {
        let point = self.lattice.filter(|own| own.holds(label));
        let label = point.map_or(label, |own| own.nearest(label));
        let [total, sum] = &mut self.cells[self.edges.partition_point(|&edge| edge < label)];
        *total += weight;
        *sum += weight * (label - self.layout.centre);
        self.totals.negative += weight * f64::from(label < 0.0);
        self.totals.positive += weight * f64::from(label > 0.0);
        self.totals.off_lattice +=
            weight * f64::from(self.lattice.is_some_and(|own| !own.holds(label)));
    }

    pub fn add_far(&mut self, label: f64, weight: f64) {
        if weight > 0.0 {
            self.far.add(label, weight);
        }
    }

    pub fn save(&self, state: State) -> State {
        Lattice::save(self.lattice, state)
            .with("layout", bytemuck::cast_slice::<_, f64>(&[self.layout]))
            .with("totals", bytemuck::cast_slice::<_, f64>(&[self.totals]))
            .with("grid", &*self.grid)
            .with("below", &*self.below)
            .with("noise", &*self.noise)
            .with("edges", &*self.edges)
            .with("cells", self.cells.as_flattened())
            .with("far", self.far.0.as_flattened())
    }

    pub fn restore(state: &State) -> Result<Option<Self>> {
        if !state.arrays.contains_key("layout") {
            return Ok(None);
        }
        let sized = |name: &str, count: usize| {
            let numbers = state.numbers(name)?;
            (numbers.len() == count)
                .then_some(numbers)
                .ok_or_else(|| damaged(name))
        };
        let (grid, edges) = (state.numbers("grid")?, state.numbers("edges")?);
        let tally = Self {
            layout: *Layout::of(sized("layout", Layout::WIDTH)?),
            lattice: Lattice::restore(state)?,
            totals: *Totals::of(sized("totals", Totals::WIDTH)?),
            below: sized("below", grid.len())?.to_vec(),
            noise: sized("noise", grid.len())?.to_vec(),
            grid: grid.into(),
            cells: sized("cells", 2 * edges.len() + 2)?.as_chunks().0.to_vec(),
            edges: edges.into(),
            far: FarLabels(state.numbers("far")?.as_chunks().0.to_vec()),
        };
        let weights = || tally.cells.iter().map(|[weight, _]| *weight);
        let is_sound = [grid, edges]
            .iter()
            .all(|own| !own.is_empty() && own.is_sorted_by(|a, b| a < b))
            && tally.totals.described > 0.0
            && weights().all(|weight| weight >= 0.0)
            && weights().sum::<f64>() > 0.0
            && tally.far.0.len() <= MOST_FAR
            && tally.far.0.is_sorted()
            && tally.far.0.iter().all(|[_, weight]| *weight > 0.0);
        is_sound.ok_or_else(|| damaged("cells"))?;
        Ok(Some(tally))
    }
}
