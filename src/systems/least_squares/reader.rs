//! The LSPM's rows: pruned ranks and order statistics, and the dense list of all breakpoints.

use super::batch::{
    Test, Tests, append_breakpoints, block_cross_leverages, count_below, cross_carefully,
};
use super::fit::Fit;
use super::shortlist::{Prunable, Shortlists, panels_of};
use super::{Crossings, Probe};
use crate::distribution::{Even, Plan, Reader, Row, Steps, Uninformative, Visit};
use crate::error::Result;
use crate::numeric::bag::bracket;
use crate::numeric::order::{merge_into, select, sort_nearly_sorted};
use crate::numeric::rows::Rows;
use crate::numeric::simd::{LANES, Line, flat, flat_mut};
use crate::numeric::{memory, sort};

/// A pruned query costs as much as listing this many breakpoints.
const QUERY_COST: usize = 24;
/// From this rank on, the dense path is bound by reading the rows, so eight objects share a pass.
const BLOCKED_RANK: usize = 24;
const PULL_CLASSES: usize = 128;

pub struct FitReader<'a> {
    fit: &'a Fit,
    /// Whether to sort all of a row's breakpoints rather than prune for each value.
    lists_all: bool,
    is_blocked: bool,
    tests: Tests,
    prunables: Vec<Prunable<'a>>,
    /// For each class of pull, its place among `prunables` plus one, or 0.
    places: [u16; PULL_CLASSES],
    crosses: [Vec<Line>; LANES],
    scratch: Scratch<'a>,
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
        let is_blocked = plan.dense && plan.rows > 2 && fit.basis.rank >= BLOCKED_RANK;
        let lists_all = (plan.values - plan.values.min(1)) * QUERY_COST > fit.rows;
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
            tests: Tests::default(),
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

    #[inline]
    fn row(&mut self, lane: usize, probe: Probe) -> FitRow<'a, '_> {
        let (fit, scratch) = (self.fit, &mut self.scratch);
        let (scale, pull) = probe
            .residual
            .scale_and_pull(probe.g, self.tests.lengths.0[lane]);
        let (class, pull) = class_of(pull);
        if self.places[class] == 0 {
            self.prunables.push(Prunable::new(fit, pull));
            self.places[class] = self.prunables.len() as u16;
        }
        let prunable = &self.prunables[usize::from(self.places[class]) - 1];
        let test = Test {
            residual: probe.residual,
            v: self.tests.direction(lane),
            g: probe.g,
            prediction: probe.prediction,
            noise_scale: probe.noise_scale,
            change: fit
                .change
                .as_ref()
                .map(|change| (&change.shrinkage, &change.theta[..])),
        };
        scratch.crossings.start(probe);
        if !fit.loose.is_empty() {
            cross_carefully(
                &Test {
                    change: None,
                    ..test
                },
                &fit.loose,
                &mut [],
                &mut scratch.crossings,
            );
        }
        if !prunable.is_whole {
            for run in fit
                .runs()
                .filter(|run| !probe.residual.is_bounded(run.reach * pull))
            {
                cross_carefully(
                    &test,
                    &run.rows,
                    &mut scratch.shrunk,
                    &mut scratch.crossings,
                );
            }
        }
        // An error in θ reaches a prediction in proportion to ‖z‖, whose typical square is p/n.
        let remoteness = probe.g * fit.rows as f64 / fit.basis.rank.max(1) as f64;
        scratch
            .crossings
            .finish(scale.max((1.0 + remoteness).sqrt()));
        FitRow {
            fit,
            test,
            scale: scale * probe.noise_scale,
            prunable,
            crosses: (self.is_blocked && prunable.is_whole).then(|| &self.crosses[lane][..]),
            lists_all: self.lists_all,
            is_listed: false,
            scratch,
        }
    }
}

/// Rounds a pull up to one of a few values per octave, so that objects can share shortlists.
#[inline]
fn class_of(pull: f64) -> (usize, f64) {
    const STEP: u64 = 1 << 50;
    const LEAST: f64 = 1.0 / 65536.0;
    let steps = pull.max(LEAST).to_bits() / STEP + 1;
    match (steps - LEAST.to_bits() / STEP) as usize {
        class @ ..PULL_CLASSES => (class, f64::from_bits(steps * STEP)),
        _ => (0, f64::INFINITY),
    }
}

impl Reader for FitReader<'_> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let fit = self.fit;
        for start in (0..objects.len()).step_by(LANES) {
            let block = objects.slice(start..objects.len().min(start + LANES));
            self.tests.load(fit, block);
            if self.is_blocked {
                self.crosses.iter_mut().for_each(Vec::clear);
                for run in fit.runs() {
                    let rows = &fit.shortened(run).rows;
                    block_cross_leverages(rows, self.tests.directions(), &mut self.crosses);
                }
            }
            for lane in 0..block.len() {
                match self.tests.probe(fit, lane) {
                    Some(probe) => visit(start + lane, &mut self.row(lane, probe))?,
                    None => visit(start + lane, &mut Uninformative)?,
                }
            }
        }
        Ok(())
    }
}

/// The breakpoints of the prunable runs, together with the crossings of all other rows.
struct FitRow<'a, 'b> {
    fit: &'a Fit,
    test: Test<'b>,
    /// Converts offsets from the units of keys to those of labels.
    scale: f64,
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
            append_breakpoints(&self.test, run.rows.lines(), crosses, shrunk, values, None);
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
        keyed.iter().map(|pair| pair.1).collect()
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
        let (mut below, mut at_most) = self.scratch.crossings.locate(label);
        // Twice the tolerance also covers the rounding of these very sums.
        let offset = |shift: f64| (label - self.test.prediction + shift) / self.scale;
        let (least, most) = (offset(-2.0 * tolerance), offset(2.0 * tolerance));
        for (run, doubt) in &self.prunable.runs {
            let window = run.window(doubt.keys_near(least).0, doubt.keys_near(most).1);
            let (mut before, mut counts) = (window.start, (0, 0));
            if !window.is_empty() {
                let panels = panels_of(&window);
                before = panels.start * LANES;
                counts = count_below(
                    &self.test,
                    run.rows.panels(panels),
                    &mut self.scratch.shrunk,
                    low,
                    high,
                );
            }
            below += run.count_before(before) + counts.0;
            at_most += run.count_before(before) + counts.1;
        }
        (below, at_most)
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
            append_breakpoints(&self.test, rows, None, shrunk, values, Some(counts));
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
                append_breakpoints(&self.test, panel, None, shrunk, values, None);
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
