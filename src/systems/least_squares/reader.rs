//! The LSPM's rows: pruned ranks and order statistics, and the dense list of all breakpoints.

use super::Crossings;
use super::batch::{
    PULL_CLASSES, Test, Tests, append_breakpoints, block_cross_leverages, cross_carefully,
};
use super::fit::Fit;
use super::ranks::{Ranks, evaluate, search_block, search_one};
use super::shortlist::{Prunable, Shortlists, panels_of};
use crate::distribution::{Even, Plan, Reader, Row, Steps, Uninformative, Visit};
use crate::error::Result;
use crate::numeric::bag::bracket;
use crate::numeric::order::{merge_into, select, side_by_side, sort_nearly_sorted};
use crate::numeric::rows::Rows;
use crate::numeric::simd::{LANES, Line, flat, flat_mut};
use crate::numeric::{memory, sort};

/// A pruned query costs as much as listing this many breakpoints.
const QUERY_COST: usize = 24;
/// From this rank on, the dense path is bound by reading the rows, so eight objects share a pass.
const BLOCKED_RANK: usize = 24;
/// A training set of this size stays in the cache, so prefetching is wasted on it.
const CACHED_ROWS: usize = 5000;

pub struct FitReader<'a> {
    fit: &'a Fit,
    /// Whether to sort all of a row's breakpoints rather than prune for each value.
    lists_all: bool,
    is_blocked: bool,
    /// The objects being visited, and the next ones, whose rows are on their way from memory.
    blocks: [Block<'a>; 2],
    current: usize,
    /// The label that each object will be asked about, if known.
    labels: Vec<f64>,
    prunables: Vec<Prunable<'a>>,
    /// For each class of pull, its place among `prunables` plus one, or 0.
    places: [u16; PULL_CLASSES],
    crosses: [Vec<Line>; LANES],
    scratch: Scratch<'a>,
}

#[derive(Default)]
struct Block<'a> {
    tests: Tests,
    ranks: Ranks<'a>,
}

struct Scratch<'a> {
    crossings: Crossings,
    shortlists: Shortlists<'a>,
    shrunk: Vec<Line>,
    values: Vec<Line>,
    counts: Vec<Line>,
    pairs: Vec<(f64, f64)>,
    listed: Vec<f64>,
}

impl<'a> FitReader<'a> {
    pub fn new(fit: &'a Fit, plan: Plan) -> Result<Self> {
        // A pruned query examines about as many rows as there are columns.
        let query_cost = QUERY_COST.max(fit.basis.rank);
        let lists_all = (plan.values - plan.values.min(1)) * query_cost > fit.rows;
        let is_blocked =
            (plan.dense || lists_all) && plan.rows > 2 && fit.basis.rank >= BLOCKED_RANK;
        if plan.dense || lists_all {
            let copies = if is_blocked { 20.0 } else { 6.0 };
            memory::require(
                copies * fit.rows as f64,
                "listing a row's breakpoints",
                "ask for quantiles",
            )?;
        }
        Ok(Self {
            fit,
            lists_all,
            is_blocked,
            blocks: Default::default(),
            current: 0,
            labels: Vec::new(),
            prunables: Vec::new(),
            places: [0; PULL_CLASSES],
            crosses: Default::default(),
            scratch: Scratch {
                crossings: Crossings::new(fit.basis.design.settings.residual),
                shortlists: Shortlists::new(plan.rows),
                shrunk: vec![
                    Line::default();
                    if fit.change.is_some() {
                        fit.basis.rank
                    } else {
                        0
                    }
                ],
                values: Vec::new(),
                counts: Vec::new(),
                pairs: Vec::new(),
                listed: Vec::new(),
            },
        })
    }

    /// Loads the next block from `start` on, and searches for its labels.
    fn prepare(&mut self, objects: Rows<'_>, start: usize) {
        let (fit, Block { tests, ranks }) = (self.fit, &mut self.blocks[1 - self.current]);
        let rows = start..objects.len().min(start + LANES);
        tests.load(fit, objects.slice(rows.clone()));
        ranks.clear();
        let Some(labels) = self.labels.get(rows) else {
            return;
        };
        let residual = fit.basis.design.settings.residual;
        let reach = fit.runs().map(|run| run.reach).fold(0.0, f64::max);
        let mut ranges = [None; LANES];
        for (lane, label) in labels.iter().enumerate() {
            if tests.has_score(lane) && residual.is_bounded(reach * tests.pulls.0[lane]) {
                let tolerance = tests.probe(fit, lane).tolerance(tests.growth(lane));
                ranges[lane] = Some((label - tolerance, label + tolerance));
            }
        }
        search_block(ranks, fit, tests, &ranges);
    }

    #[inline]
    fn row(&mut self, lane: usize) -> FitRow<'a, '_> {
        let (fit, scratch) = (self.fit, &mut self.scratch);
        let Block { tests, ranks } = &mut self.blocks[self.current];
        let (class, pull) = (tests.pull_class(lane), tests.pulls.0[lane]);
        if self.places[class] == 0 {
            self.prunables.push(Prunable::new(fit, pull));
            self.places[class] = self.prunables.len() as u16;
        }
        let prunable = &self.prunables[usize::from(self.places[class]) - 1];
        scratch.crossings.start(tests.probe(fit, lane));
        if !fit.loose.is_empty() {
            let test = Test::new(fit, tests, lane).for_loose_rows();
            cross_carefully(&test, &fit.loose, &mut [], &mut scratch.crossings);
        }
        if !prunable.is_whole {
            let test = Test::new(fit, tests, lane);
            for run in fit
                .runs()
                .filter(|run| !prunable.residual.is_bounded(run.reach * pull))
            {
                cross_carefully(
                    &test,
                    &run.rows,
                    &mut scratch.shrunk,
                    &mut scratch.crossings,
                );
            }
        }
        scratch.crossings.finish_with(tests.growth(lane));
        FitRow {
            fit,
            tests,
            lane,
            ranks,
            prunable,
            crosses: (self.is_blocked && prunable.is_whole).then(|| &self.crosses[lane][..]),
            lists_all: self.lists_all,
            is_listed: false,
            scratch,
        }
    }
}

impl Reader for FitReader<'_> {
    fn announce(&mut self, labels: &mut dyn Iterator<Item = f64>) {
        self.labels.clear();
        self.labels.extend(labels);
    }

    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let fit = self.fit;
        for start in (0..objects.len()).step_by(LANES) {
            if start == 0 {
                self.prepare(objects, 0);
            }
            self.current = 1 - self.current;
            let has_next = start + LANES < objects.len();
            if has_next {
                self.prepare(objects, start + LANES);
            }
            let Block { tests, ranks } = &mut self.blocks[self.current];
            if !self.labels.is_empty() {
                evaluate(ranks, fit, tests, &mut self.scratch.shrunk);
            }
            if self.is_blocked {
                self.crosses.iter_mut().for_each(Vec::clear);
                for run in fit.runs() {
                    block_cross_leverages(
                        &fit.shortened(run).rows,
                        tests.directions(),
                        &mut self.crosses,
                    );
                }
            }
            for lane in 0..LANES.min(objects.len() - start) {
                if has_next && !self.labels.is_empty() && fit.rows > CACHED_ROWS {
                    self.blocks[1 - self.current].ranks.prefetch(lane);
                }
                match self.blocks[self.current].tests.has_score(lane) {
                    true => visit(start + lane, &mut self.row(lane))?,
                    false => visit(start + lane, &mut Uninformative)?,
                }
            }
        }
        Ok(())
    }
}

/// The breakpoints of the prunable runs, together with the crossings of all other rows.
struct FitRow<'a, 'b> {
    fit: &'a Fit,
    tests: &'b Tests,
    lane: usize,
    ranks: &'b mut Ranks<'a>,
    prunable: &'b Prunable<'a>,
    crosses: Option<&'b [Line]>,
    lists_all: bool,
    /// Whether `scratch.listed` holds the sorted breakpoints.
    is_listed: bool,
    scratch: &'b mut Scratch<'a>,
}

impl FitRow<'_, '_> {
    /// Fills `scratch.values` with a line for each panel of each run.
    fn evaluate_runs(&mut self) {
        let Scratch { shrunk, values, .. } = self.scratch;
        values.clear();
        for (run, _) in &self.prunable.runs {
            let crosses = self.crosses.map(|crosses| &crosses[values.len()..]);
            append_breakpoints(
                &Test::new(self.fit, self.tests, self.lane),
                run.rows.lines(),
                crosses,
                shrunk,
                values,
                None,
            );
        }
    }

    /// For each training row of the runs, in the order of their keys, its place in `scratch.values`.
    fn merged_order(&self) -> Vec<u32> {
        let (mut keyed, mut start) = (Vec::with_capacity(self.prunable.total), 0);
        for (run, _) in &self.prunable.runs {
            for (stored, &key) in run.keys.iter().enumerate() {
                let repeats = run.count_before(stored + 1) - run.count_before(stored);
                keyed.extend(std::iter::repeat_n((key, (start + stored) as u32), repeats));
            }
            start += run.rows.all().len() * LANES;
        }
        // The stable sort finds the runs, and merges them.
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
        side_by_side(&Vec::from_iter(keyed.iter().map(|pair| pair.1)))
    }
}

impl Row for FitRow<'_, '_> {
    fn steps(&self) -> Steps<'_> {
        let counts = self.scratch.crossings.counts();
        Steps::Even(Even {
            rising: counts.rising + self.prunable.total,
            ..counts
        })
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        let tolerance = self.tolerance(label);
        let (low, high) = (label - tolerance, label + tolerance);
        if self.lists_all || self.is_listed {
            return bracket(self.sorted(), low, high);
        }
        let (below, at_most) = self.ranks.get(self.lane, low, high).unwrap_or_else(|| {
            let runs = &mut self.prunable.runs.iter().map(|pair| pair.0);
            search_one(
                self.ranks,
                runs,
                (self.fit, self.tests),
                self.lane,
                (low, high),
            );
            evaluate(self.ranks, self.fit, self.tests, &mut self.scratch.shrunk);
            self.ranks.counts[self.lane]
        });
        let others = self.scratch.crossings.locate(label);
        (below + others.0, at_most + others.1)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        if self.lists_all || self.is_listed || self.prunable.total == 0 {
            return self.sorted()[index];
        }
        let Scratch {
            crossings,
            shortlists,
            shrunk,
            values,
            counts,
            pairs,
            ..
        } = self.scratch;
        let others = crossings.unsorted();
        let last = self.prunable.total - 1;
        let shortlist = shortlists.get(
            self.prunable,
            index.saturating_sub(others.len()).min(last),
            index.min(last),
        );
        values.clear();
        counts.clear();
        for rows in shortlist.pieces() {
            append_breakpoints(
                &Test::new(self.fit, self.tests, self.lane),
                rows,
                None,
                shrunk,
                values,
                Some(counts),
            );
        }
        if !others.is_empty() {
            let (start, lines) = (
                values.len() * LANES,
                values.len() + others.len().div_ceil(LANES),
            );
            values.resize(lines, Line::default());
            counts.resize(lines, Line::default());
            flat_mut(values)[start..][..others.len()].copy_from_slice(others);
            flat_mut(counts)[start..][..others.len()].fill(1.0);
        }
        select(values, counts, (index - shortlist.before) as f64, pairs)
    }

    fn sorted(&mut self) -> &[f64] {
        if self.is_listed {
            return &self.scratch.listed;
        }
        if self.fit.change.is_some() || !self.prunable.is_whole {
            self.unsorted();
            sort(&mut self.scratch.listed);
        } else {
            self.evaluate_runs();
            let order = self.fit.merged_order.get_or_init(|| self.merged_order());
            let Scratch {
                crossings,
                values,
                counts,
                listed,
                ..
            } = self.scratch;
            sort_nearly_sorted(flat(values), order, counts, listed);
            merge_into(listed, crossings.sorted());
        }
        self.is_listed = true;
        &self.scratch.listed
    }

    fn unsorted(&mut self) -> &[f64] {
        if self.is_listed {
            return &self.scratch.listed;
        }
        self.evaluate_runs();
        let Scratch {
            crossings,
            values,
            listed,
            ..
        } = self.scratch;
        listed.clear();
        listed.extend_from_slice(crossings.unsorted());
        let mut start = 0;
        for (run, _) in &self.prunable.runs {
            let stored = &flat(values)[start..][..run.keys.len()];
            if run.has_repeats() {
                for (at, &value) in stored.iter().enumerate() {
                    listed.resize(
                        listed.len() + run.count_before(at + 1) - run.count_before(at),
                        value,
                    );
                }
            } else {
                listed.extend_from_slice(stored);
            }
            start += run.rows.all().len() * LANES;
        }
        listed
    }

    fn any_breakpoint(&mut self, mut index: usize) -> f64 {
        let Scratch {
            crossings,
            shrunk,
            values,
            ..
        } = self.scratch;
        for (run, _) in &self.prunable.runs {
            if index < run.total() {
                let stored = run.stored_at(index);
                let panel = run.rows.panels(panels_of(&(stored..stored + 1)));
                values.clear();
                append_breakpoints(
                    &Test::new(self.fit, self.tests, self.lane),
                    panel,
                    None,
                    shrunk,
                    values,
                    None,
                );
                return values[0].0[stored % LANES];
            }
            index -= run.total();
        }
        crossings.any_breakpoint(index)
    }

    fn tolerance(&self, breakpoint: f64) -> f64 {
        self.scratch.crossings.tolerance(breakpoint)
    }

    fn falling(&self) -> &[f64] {
        self.scratch.crossings.falling()
    }
}
