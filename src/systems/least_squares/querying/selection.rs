//! The breakpoint of a given rank, from the rows of a shortlist.

use super::shortlist::Shortlist;
use super::test_object::{TestObject, append_breakpoints};
use crate::numeric::order::{has_within, select};
use crate::numeric::simd::{LANES, Line, flat_mut, parts, splat, vectorized};
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::whitened_rows::EXTRA;

/// In a stream, windows of this many panels are first evaluated with their stored w.
const LONG_WINDOW: usize = 4;
/// Unless that can leave their offsets wrong by more than this share.
const MOST_STALENESS: f64 = 0.1;

/// Scratch space for evaluating panels.
#[derive(Default)]
pub struct Workspace {
    pub shrunk: Vec<Line>,
    pub values: Vec<Line>,
    pub counts: Vec<Line>,
    pub pairs: Vec<(f64, f64)>,
    near: Vec<usize>,
}

impl Workspace {
    pub fn new(fit: &Fit) -> Self {
        let shrunk = fit.change.as_ref().map_or(0, |_| fit.basis.rank);
        Self {
            shrunk: vec![Line::default(); shrunk],
            ..Self::default()
        }
    }

    pub fn clear(&mut self) {
        self.values.clear();
        self.counts.clear();
    }

    /// Adds a line of breakpoints for each panel, and one of counts if asked.
    #[inline]
    pub fn append(&mut self, test: &TestObject<'_>, rows: &[Line], with_counts: bool) {
        let counts = with_counts.then_some(&mut self.counts);
        append_breakpoints(test, rows, &mut self.shrunk, &mut self.values, counts);
    }

    /// The breakpoint with `index` others before it, among the runs' rows and the `others`.
    #[inline]
    pub fn select(
        &mut self,
        test: &TestObject<'_>,
        shortlist: &Shortlist<'_>,
        others: &[f64],
        index: usize,
    ) -> f64 {
        let (width, mut staleness) = (test.rank() + EXTRA, None::<f64>);
        self.clear();
        for (rows, reach) in shortlist.pieces() {
            let own = test.staleness(reach);
            if let Some(own) =
                own.filter(|&own| own < MOST_STALENESS && rows.len() >= LONG_WINDOW * width)
            {
                staleness = Some(staleness.map_or(own, |most| most.max(own)));
                self.append(&test.with_stored_w(), rows, true);
            } else {
                self.append(test, rows, true);
            }
        }
        if !others.is_empty() {
            let start = self.values.len();
            let lines = start + others.len().div_ceil(LANES);
            self.values.resize(lines, Line::default());
            self.counts.resize(lines, Line::default());
            flat_mut(&mut self.values[start..])[..others.len()].copy_from_slice(others);
            flat_mut(&mut self.counts[start..])[..others.len()].fill(1.0);
        }
        let rank = (index - shortlist.before) as f64;
        let value = select(&self.values, &self.counts, rank, &mut self.pairs);
        match staleness {
            Some(staleness) => {
                self.refine(test, shortlist, rank, test.widen((value, value), staleness))
            }
            None => value,
        }
    }

    /// Selects again with the current w, among the lines that have a value in this range.
    fn refine(
        &mut self,
        test: &TestObject<'_>,
        shortlist: &Shortlist<'_>,
        rank: f64,
        range: (f64, f64),
    ) -> f64 {
        let passed = find_near(&self.values, &self.counts, range, &mut self.near);
        let width = test.rank() + EXTRA;
        for kept in 0..self.near.len() {
            let line = self.near[kept];
            let mut skipped = line * width;
            let panel = shortlist.pieces().find_map(|(rows, _)| {
                let panel = rows.get(skipped..skipped + width);
                skipped = skipped.saturating_sub(rows.len());
                panel
            });
            self.counts[kept] = self.counts[line];
            self.values[kept] = match panel {
                Some(panel) => {
                    self.append(test, panel, false);
                    self.values.pop().expect("one was just added")
                }
                None => self.values[line],
            };
        }
        let kept = ..self.near.len();
        select(
            &self.values[kept],
            &self.counts[kept],
            rank - passed,
            &mut self.pairs,
        )
    }
}

vectorized! {
    /// Lists the lines with a value in the range, and counts the values below it in all the others.
    fn find_near[simd](values: &[Line], counts: &[Line], range: (f64, f64), near: &mut Vec<usize>) -> f64 {
        let (zero, low) = (splat(simd, 0.0), splat(simd, range.0));
        let mut passed = zero;
        near.clear();
        for (at, (values, counts)) in values.iter().zip(counts).enumerate() {
            if has_within(simd, values, counts, range) {
                near.push(at);
                continue;
            }
            for part in 0..parts(simd) {
                passed = passed + values.load(simd, part).if_less(low, counts.load(simd, part), zero);
            }
        }
        passed.sum()
    }
}
