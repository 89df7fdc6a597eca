//! Takes test objects through the vector kernels in blocks, and presents them one by one.

use std::sync::OnceLock;

use super::dense::{self, Dense};
use super::pruned_cdf::{PrunedCdf, Scratch};
use super::ranks::{Ranks, evaluate, search_block};
use super::selection::Workspace;
use super::shortcuts::{Moments, Shortcuts};
use super::shortlist::{Prunable, Shortlists};
use super::test_object::{TestObject, cross_carefully};
use crate::distribution::{Plan, Reader, Uninformative, Visit};
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::numeric::simd::LANES;
use crate::runtime::{interrupt, memory};
use crate::systems::least_squares::Crossings;
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::query_block::{PULL_CLASSES, QueryBlock};

/// A pruned query costs as much as listing this many breakpoints.
const QUERY_COST: usize = 24;
/// A training set of this size stays in the cache, so prefetching is wasted on it.
const CACHED_ROWS: usize = 5000;

pub struct FitReader<'a> {
    fit: &'a Fit,
    /// Whether to sort all of a row's breakpoints rather than prune for each value.
    lists_all: bool,
    /// Present if every row may list its breakpoints, which are then wanted sorted or not.
    dense: Option<Box<Dense>>,
    /// Whether `dense` holds the breakpoints of the objects being visited.
    is_gathered: bool,
    /// The rows of this block that no shortcut has served.
    unserved: usize,
    sorts: bool,
    is_dense: bool,
    /// The objects being visited, and the next ones, whose rows are on their way from memory.
    blocks: [Block<'a>; 2],
    current: usize,
    /// The label that each object will be asked about, if known.
    labels: Vec<f64>,
    prunables: Vec<Prunable<'a>>,
    /// For each class of pull, its place among `prunables` plus one, or 0.
    places: [u16; PULL_CLASSES],
    scratch: Scratch<'a>,
}

#[derive(Default)]
struct Block<'a> {
    tests: QueryBlock,
    ranks: Ranks<'a>,
}

impl<'a> FitReader<'a> {
    pub fn boxed(fit: &'a Fit, moments: &'a OnceLock<Moments>, plan: Plan) -> Result<Box<Self>> {
        // A pruned query examines about as many rows as there are columns.
        let query_cost = QUERY_COST.max(fit.basis.rank);
        let lists_all = (plan.values - plan.values.min(1)) * query_cost > fit.rows;
        let is_dense = plan.dense || lists_all;
        let is_blocked = is_dense && plan.rows > 2 && dense::is_affordable(fit);
        if is_dense {
            let copies = if is_blocked {
                dense::copies(fit) + 4
            } else {
                6
            };
            memory::require(
                copies as f64 * fit.rows as f64,
                "listing a row's breakpoints",
                "ask for quantiles",
            )?;
        }
        Ok(Box::new(Self {
            fit,
            lists_all,
            is_dense,
            dense: is_blocked.then(Box::default),
            is_gathered: false,
            unserved: 0,
            sorts: plan.sorted || lists_all,
            blocks: Default::default(),
            current: 0,
            labels: Vec::new(),
            prunables: Vec::with_capacity(1),
            places: [0; PULL_CLASSES],
            scratch: Scratch {
                crossings: Crossings::new(fit.basis.design.settings.residual),
                shortlists: Shortlists::new(plan.rows),
                shortcuts: (plan.functional && Moments::can_pay(fit))
                    .then(|| Shortcuts::new(fit, moments)),
                workspace: Workspace::new(fit),
                listed: Vec::new(),
            },
        }))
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
        let reach = fit.longest_reach();
        let mut ranges = [None; LANES];
        for (lane, label) in labels.iter().enumerate() {
            if tests.has_score(fit, lane) && residual.is_bounded(reach * tests.pulls.0[lane]) {
                let tolerance = tests
                    .probe(fit, lane)
                    .tolerance(tests.magnifications.0[lane]);
                ranges[lane] = Some((label - tolerance, label + tolerance));
            }
        }
        search_block(ranks, fit, tests, &ranges);
    }

    /// Lists the breakpoints of the objects from `start` on, unless shortcuts have been serving.
    #[inline]
    fn gather(&mut self, objects: Rows<'_>, start: usize) {
        let Some(dense) = &mut self.dense else { return };
        let (fit, block) = (self.fit, dense::block_rows(self.fit));
        if start.is_multiple_of(block) {
            let unserved = std::mem::take(&mut self.unserved);
            self.is_gathered = self.scratch.shortcuts.is_none() || 2 * unserved > block;
            if self.is_gathered {
                dense.compute(fit, objects.slice(start..objects.len().min(start + block)));
            }
        }
        if self.is_gathered {
            dense.unpack(fit, start % block / LANES, self.sorts);
        }
    }

    #[inline]
    fn row(&mut self, lane: usize) -> PrunedCdf<'a, '_> {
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
            let test = TestObject::new(fit, tests, lane).for_loose_rows();
            cross_carefully(&test, &fit.loose, &mut [], &mut scratch.crossings);
        }
        if !prunable.is_whole {
            let test = TestObject::new(fit, tests, lane);
            for run in fit
                .runs()
                .filter(|run| !prunable.residual.is_bounded(run.reach * pull))
            {
                cross_carefully(
                    &test,
                    &run.rows,
                    &mut scratch.workspace.shrunk,
                    &mut scratch.crossings,
                );
            }
        }
        scratch.crossings.finish(tests.magnifications.0[lane]);
        let list = self
            .dense
            .as_mut()
            .filter(|_| self.is_gathered && prunable.is_whole);
        let is_gathered = list
            .map(|dense| std::mem::swap(&mut scratch.listed, &mut dense.lists[lane]))
            .is_some();
        PrunedCdf {
            fit,
            tests,
            lane,
            ranks,
            prunable,
            is_gathered,
            lists_all: self.lists_all,
            is_listed: false,
            is_served: false,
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
        let (fit, mut reduced) = (self.fit, Vec::new());
        let objects =
            (fit.span.as_ref()).map_or(objects, |span| span.reduce(objects, &mut reduced));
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
                evaluate(ranks, fit, tests, &mut self.scratch.workspace.shrunk);
            }
            self.gather(objects, start);
            for lane in 0..LANES.min(objects.len() - start) {
                if has_next && !self.labels.is_empty() && fit.rows > CACHED_ROWS {
                    self.blocks[1 - self.current].ranks.prefetch(lane);
                }
                if fit.rows > dense::MOST_ROWS && self.is_dense {
                    interrupt::check()?;
                }
                if !self.blocks[self.current].tests.has_score(fit, lane) {
                    visit(start + lane, &mut Uninformative)?;
                    continue;
                }
                let mut row = self.row(lane);
                visit(start + lane, &mut row)?;
                self.unserved += usize::from(!row.is_served);
                if let Some(shortcuts) = &mut self.scratch.shortcuts {
                    shortcuts.check()?;
                }
            }
        }
        Ok(())
    }
}
