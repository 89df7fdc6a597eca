//! One test object's distribution: ranks and order statistics by pruning, or all its breakpoints.

use super::dense;
use super::ranks::{Ranks, evaluate, search_one};
use super::selection::Workspace;
use super::shortcuts::Shortcuts;
use super::shortlist::{Prunable, Shortlists, panels_of};
use super::test_object::TestObject;
use crate::distribution::{Atoms, Even, Functional, Limits, StepCdf, Steps};
use crate::numeric::bag::bracket;
use crate::numeric::order::{insert_strays, merge_into, sort_nearly_sorted};
use crate::numeric::simd::{LANES, flat};
use crate::numeric::sort;
use crate::systems::least_squares::Crossings;
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::query_block::QueryBlock;

/// Sorting a breakpoint with its count costs as much as listing this many.
const WEIGHING_COST: usize = 16;

/// What one row leaves for the next to reuse.
pub struct Scratch<'a> {
    pub crossings: Crossings,
    pub shortlists: Shortlists<'a>,
    pub shortcuts: Option<Shortcuts<'a>>,
    pub workspace: Workspace,
    pub listed: Vec<f64>,
}

/// The breakpoints of the prunable runs, together with the crossings of all other rows.
pub struct PrunedCdf<'a, 'b> {
    pub fit: &'a Fit,
    pub tests: &'b QueryBlock,
    pub lane: usize,
    pub ranks: &'b mut Ranks<'a>,
    pub prunable: &'b Prunable<'a>,
    /// Whether `scratch.listed` holds the runs' breakpoints, but no others, roughly in order.
    pub is_gathered: bool,
    pub lists_all: bool,
    /// Whether `scratch.listed` holds the sorted breakpoints.
    pub is_listed: bool,
    /// Whether a shortcut has spared it that.
    pub is_served: bool,
    pub scratch: &'b mut Scratch<'a>,
}

impl<'b> PrunedCdf<'_, 'b> {
    #[inline]
    fn test(&self) -> TestObject<'b> {
        TestObject::new(self.fit, self.tests, self.lane)
    }

    /// Fills the workspace with a line for each panel of each run.
    fn evaluate_runs(&mut self, with_counts: bool) {
        let test = self.test();
        self.scratch.workspace.clear();
        for (run, _) in &self.prunable.runs {
            (self.scratch.workspace).append(&test, run.rows.lines(), with_counts);
        }
    }

    /// Answers from the distinct breakpoints and their counts, if those are few beside all.
    fn weigh_repeats(&mut self, functional: Functional, limits: Limits) -> Option<f64> {
        let runs = &self.prunable.runs;
        let stored: usize = runs.iter().map(|(run, _)| run.keys.len()).sum();
        if WEIGHING_COST * (stored + self.scratch.crossings.counts().rising) > self.prunable.total {
            return None;
        }
        self.evaluate_runs(true);
        let crossings = &mut self.scratch.crossings;
        let Workspace {
            values,
            counts,
            pairs,
            ..
        } = &mut self.scratch.workspace;
        pairs.clear();
        pairs.extend(crossings.unsorted().iter().map(|&value| (value, 1.0)));
        let stored = flat(values)
            .iter()
            .copied()
            .zip(flat(counts).iter().copied());
        pairs.extend(stored.filter(|pair| pair.1 > 0.0));
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let total: f64 = pairs.iter().map(|pair| pair.1).sum();
        let (mut cumulative, mut passed) = (vec![0.0], 0.0);
        cumulative.extend(pairs.iter().map(|pair| {
            passed += pair.1;
            passed / total
        }));
        let values = &Vec::from_iter(pairs.iter().map(|pair| limits.clip(pair.0)));
        let cumulative = Some(&cumulative[..]);
        Some(Atoms { values, cumulative }.functional(functional))
    }
}

impl StepCdf for PrunedCdf<'_, '_> {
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
            evaluate(
                self.ranks,
                self.fit,
                self.tests,
                &mut self.scratch.workspace.shrunk,
            );
            self.ranks.counts[self.lane]
        });
        let others = self.scratch.crossings.locate(label);
        (below + others.0, at_most + others.1)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        if self.lists_all || self.is_listed {
            return self.sorted()[index];
        } else if self.prunable.total == 0 {
            return self.scratch.crossings.breakpoint(index);
        }
        let test = self.test();
        let Scratch {
            crossings,
            shortlists,
            workspace,
            ..
        } = self.scratch;
        let others = crossings.unsorted();
        let last = self.prunable.total - 1;
        let shortlist = shortlists.get(
            self.prunable,
            index.saturating_sub(others.len()).min(last),
            index.min(last),
        );
        workspace.select(&test, shortlist, others, index)
    }

    fn sorted(&mut self) -> &[f64] {
        if self.is_listed {
            return &self.scratch.listed;
        }
        if self.fit.change.is_some() || !self.prunable.is_whole {
            self.unsorted();
            sort(&mut self.scratch.listed);
        } else {
            if self.is_gathered {
                self.scratch.listed.truncate(self.prunable.total);
                insert_strays(&mut self.scratch.listed);
            } else {
                self.evaluate_runs(false);
                let Workspace { values, counts, .. } = &mut self.scratch.workspace;
                let listed = &mut self.scratch.listed;
                sort_nearly_sorted(flat(values), dense::merged_order(self.fit), counts, listed);
            }
            merge_into(&mut self.scratch.listed, self.scratch.crossings.sorted());
        }
        self.is_listed = true;
        &self.scratch.listed
    }

    fn unsorted(&mut self) -> &[f64] {
        let Scratch {
            crossings, listed, ..
        } = self.scratch;
        if self.is_gathered && !self.is_listed {
            listed.truncate(self.prunable.total);
            listed.extend_from_slice(crossings.unsorted());
        }
        if self.is_gathered || self.is_listed {
            return &self.scratch.listed;
        }
        self.evaluate_runs(false);
        let Scratch {
            crossings,
            workspace,
            listed,
            ..
        } = self.scratch;
        listed.clear();
        listed.extend_from_slice(crossings.unsorted());
        let mut start = 0;
        for (run, _) in &self.prunable.runs {
            let stored = &flat(&workspace.values)[start..][..run.keys.len()];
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
        let test = self.test();
        let Scratch {
            crossings,
            workspace,
            ..
        } = self.scratch;
        for (run, _) in &self.prunable.runs {
            if index < run.total() {
                let stored = run.stored_at(index);
                let panel = run.rows.panels(panels_of(&(stored..stored + 1)));
                workspace.clear();
                workspace.append(&test, panel, false);
                return workspace.values[0].0[stored % LANES];
            }
            index -= run.total();
        }
        crossings.any_breakpoint(index)
    }

    fn shortcut(&mut self, functional: Functional, limits: Limits) -> Option<f64> {
        let test = self.test();
        let answer = self.scratch.shortcuts.as_mut()?.answer(
            (test, self.tests.scales.0[self.lane]),
            self.prunable,
            self.scratch.crossings.sorted(),
            functional,
            limits,
        );
        let answer = answer.or_else(|| self.weigh_repeats(functional, limits));
        self.is_served = answer.is_some();
        answer
    }

    fn tolerance(&self, breakpoint: f64) -> f64 {
        self.scratch.crossings.tolerance(breakpoint)
    }

    fn leverage(&self) -> f64 {
        self.scratch.crossings.leverage()
    }

    fn falling(&self) -> &[f64] {
        self.scratch.crossings.falling()
    }
}
