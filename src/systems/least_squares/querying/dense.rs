//! All the runs' breakpoints for a block of test objects, which lie side by side in the lanes.
//!
//! It is a blocked matrix product, so the training rows are read once for the whole block. In the
//! order of the keys the breakpoints are nearly sorted, and one insertion network sorts eight rows.

use crate::numeric::order::{sort_lanes, split_lanes};
use crate::numeric::panels::cross_products;
use crate::numeric::rows::Rows;
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};
use crate::runtime::{memory, parallel};
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::query_block::QueryBlock;
use crate::systems::least_squares::fitting::whitened_rows::{E, W};

/// Past this, a block's breakpoints would take too long between polls for interrupts.
pub const MOST_ROWS: usize = 1 << 21;
/// All threads together may always use this many numbers: 48 MB.
const ALLOWANCE: usize = 6_000_000;

/// The numbers that one thread's block takes for each training row.
pub fn copies(fit: &Fit) -> usize {
    block_rows(fit) + 2 * LANES
}

/// Whether blocks apply, and all threads' together stay small, or within twice the model's size.
pub fn is_affordable(fit: &Fit) -> bool {
    let own = copies(fit) * fit.rows;
    let budget = ALLOWANCE.max(2 * (2 * fit.basis.rank + 6) * fit.rows);
    // Small calls must not start the threads just to count them.
    let fits = own <= ALLOWANCE / 64 || own * parallel::threads() <= budget;
    fit.change.is_none() && fit.rows <= MOST_ROWS && fits
}

/// How many objects should share a pass: more for longer rows, within a few megabytes.
pub fn block_rows(fit: &Fit) -> usize {
    LANES * (fit.basis.rank / 48).min(200_000 / fit.rows).clamp(1, 8)
}

/// For each training row of the runs, in the order of the keys: its place among the stored rows,
/// counted through the whole panels of one run after another.
pub fn merged_order(fit: &Fit) -> &[u32] {
    fit.merged_order.get_or_init(|| {
        let (mut keyed, mut start) = (Vec::with_capacity(fit.rows), 0);
        for run in fit.shortened_runs() {
            for (stored, &key) in run.keys.iter().enumerate() {
                let repeats = run.count_before(stored + 1) - run.count_before(stored);
                keyed.extend(std::iter::repeat_n((key, (start + stored) as u32), repeats));
            }
            start += run.rows.all().len() * LANES;
        }
        // The stable sort finds the runs, and merges them.
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
        keyed.iter().map(|pair| pair.1).collect()
    })
}

#[derive(Default)]
pub struct Dense {
    /// Eight objects, and a line of breakpoints for each stored training row.
    groups: Vec<(QueryBlock, Vec<Line>)>,
    ordered: Vec<Line>,
    /// The breakpoints of the objects that were last unpacked.
    pub lists: [Vec<f64>; LANES],
}

impl Dense {
    /// The fit must have no change since its snapshot.
    pub fn compute(&mut self, fit: &Fit, objects: Rows<'_>) {
        self.groups
            .resize_with(objects.len().div_ceil(LANES), Default::default);
        let stored: usize = fit
            .runs()
            .map(|run| fit.shortened(run).rows.all().len() * LANES)
            .sum();
        for (group, (tests, lines)) in self.groups.iter_mut().enumerate() {
            tests.load(
                fit,
                objects.slice(group * LANES..objects.len().min((group + 1) * LANES)),
            );
            if lines.len() != stored {
                *lines = memory::filled(Line::default(), stored);
            }
        }
        compute(fit, &mut self.groups);
    }

    /// Fills `lists` for one group of eight. Only a list whose runs are all bounded means anything.
    pub fn unpack(&mut self, fit: &Fit, group: usize, sorts: bool) {
        let (stored, order) = (&self.groups[group].1, merged_order(fit));
        if let (false, [run]) = (sorts, fit.snapshot_runs())
            && !fit.shortened(run).has_repeats()
        {
            return split_lanes(&stored[..order.len()], &mut self.lists);
        }
        self.ordered.clear();
        self.ordered
            .extend(order.iter().map(|&at| stored[at as usize]));
        if sorts {
            sort_lanes(&mut self.ordered);
        }
        split_lanes(&self.ordered, &mut self.lists);
    }
}

vectorized! {
    fn compute[simd](fit: &Fit, groups: &mut [(QueryBlock, Vec<Line>)]) {
        let (rank, residual) = (fit.basis.rank, fit.basis.design.settings.residual);
        let mut start = 0;
        for rows in fit.runs().map(|run| &fit.shortened(run).rows) {
            for panel in rows.lines().chunks_exact(rows.width()) {
                for (tests, lines) in groups.iter_mut() {
                    let lines = &mut lines[start..start + LANES];
                    cross_products(simd, tests.directions(), panel, lines);
                    for part in 0..parts(simd) {
                        let inflation = tests.g.load(simd, part) + splat(simd, 1.0);
                        let (centre, noise_scale) = (tests.predictions.load(simd, part), tests.noise_scales.load(simd, part));
                        for ((line, e), w) in lines.iter_mut().zip(panel[rank + E].0).zip(panel[rank + W].0) {
                            let stretch = residual.stretch(splat(simd, w), line.load(simd, part), inflation);
                            line.store(part, centre + noise_scale * (splat(simd, e) * stretch));
                        }
                    }
                }
                start += LANES;
            }
        }
    }
}
