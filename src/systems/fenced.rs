//! Any system between two fences. A label outside its row's fences is ranked by its size alone,
//! beyond all labels that are inside theirs.
//!
//! The inner system never sees such a label, so a wild one cannot spoil its fit. The system stays
//! exact, which clipping is not.
//!
//! An object ends with the two labels beyond which its own would be wild. Its fences are those,
//! moved within the fences that all rows share.

use std::ops::Range;
use std::sync::Arc;

use super::System;
use crate::distribution::{
    Even, MOST_WILD, Plan, Predictor, Reader, StepCdf, Steps, Summary, Visit, are_few,
};
use crate::error::Result;
use crate::numeric::bag::Bag;
use crate::numeric::rows::Rows;
use crate::runtime::state::{State, damaged};

/// A saved system of any kind that has this array is wrapped.
pub const FENCES: &str = "fences";
const OUTLIERS: &str = "outlying_labels";
/// A system that was saved without this count has objects with no limits of their own.
const LOW_OUTLIERS: &str = "low_outliers";

#[derive(Clone)]
pub struct Fenced {
    /// Its steps must be even, and rise.
    inner: Arc<dyn System>,
    shared: (f64, f64),
    has_own_limits: bool,
    /// The labels that were below their fences, and those that were above.
    outliers: [Bag; 2],
}

impl Fenced {
    pub fn new(inner: Box<dyn System>, fences: &[f64]) -> Result<Self> {
        let shared = match *fences {
            [low, high] if low <= high => (low, high),
            _ => return Err(damaged(FENCES)),
        };
        Ok(Self {
            inner: inner.into(),
            shared,
            has_own_limits: true,
            outliers: Default::default(),
        })
    }

    pub fn restore(inner: Box<dyn System>, state: &State) -> Result<Self> {
        let (mut system, outliers) = (
            Self::new(inner, state.numbers(FENCES)?)?,
            state.numbers(OUTLIERS)?,
        );
        system.has_own_limits = state.arrays.contains_key(LOW_OUTLIERS);
        let (below, above) = outliers.split_at(match system.has_own_limits {
            true => state.count(LOW_OUTLIERS, outliers.len())?,
            false => outliers.partition_point(|&label| label < system.shared.0),
        });
        system.outliers[0].extend(below);
        system.outliers[1].extend(above);
        Ok(system)
    }

    fn outlier_count(&self) -> usize {
        self.outliers.iter().map(Bag::len).sum()
    }

    /// The range of the outliers, without so many distinct ones at each end.
    fn ends_without(&self, distinct: usize) -> (f64, f64) {
        let [lows, highs] = &self.outliers;
        let (mut start, mut end) = (0, highs.len());
        for _ in 0..distinct {
            if start < lows.len() {
                let outermost = lows.nth(start);
                start = lows.count_while(|label| label <= outermost);
            }
            if end > 0 {
                let outermost = highs.nth(end - 1);
                end = highs.count_while(|label| label < outermost);
            }
        }
        (
            if start < lows.len() {
                lows.nth(start)
            } else {
                f64::INFINITY
            },
            if end > 0 {
                highs.nth(end - 1)
            } else {
                f64::NEG_INFINITY
            },
        )
    }

    fn wild_limits(&self, object: &[f64]) -> (f64, f64) {
        match object[self.inner.width()..] {
            [low, high] => (low, high),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    fn fences(&self, object: &[f64]) -> (f64, f64) {
        let ((low, high), (least, most)) = (self.wild_limits(object), self.shared);
        let low = low.max(least).min(most);
        (low, high.max(low).min(most))
    }
}

impl System for Fenced {
    fn width(&self) -> usize {
        self.inner.width() + 2 * usize::from(self.has_own_limits)
    }

    fn seen(&self) -> usize {
        self.inner.seen() + self.outlier_count()
    }

    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        let (mut kept, mut inside, mut outliers) = (Vec::new(), Vec::new(), [vec![], vec![]]);
        let width = self.inner.width();
        for (object, &label) in objects.iter().zip(labels) {
            let (low, high) = self.fences(object);
            if (low..=high).contains(&label) {
                kept.extend(&object[..width]);
                inside.push(label);
            } else {
                outliers[usize::from(label > high)].push(label);
            }
        }
        let mut inner = self.inner.boxed_clone();
        inner.learn(Rows::new(&kept, inside.len(), width), &inside)?;
        self.inner = inner.into();
        (self.outliers.iter_mut().zip(outliers)).for_each(|(bag, added)| bag.extend(added));
        Ok(())
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        super::crisp_mean(self, objects, out)
    }

    fn state(&self) -> State {
        let [below, above] = self.outliers.each_ref().map(Bag::sorted);
        let state = (self.inner.state())
            .with(FENCES, <[f64; 2]>::from(self.shared))
            .with(OUTLIERS, [&below[..], &above[..]].concat());
        match self.has_own_limits {
            true => state.with_count(LOW_OUTLIERS, below.len()),
            false => state,
        }
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}

impl Predictor for Fenced {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(FencedReader {
            system: self,
            inner: self.inner.reader(plan)?,
            ends: std::array::from_fn(|at| self.ends_without(MOST_WILD - at)),
            objects: Vec::new(),
        }))
    }

    fn label_summary(&self) -> Option<&Summary> {
        self.inner.label_summary()
    }

    fn most_breakpoints(&self) -> usize {
        self.inner.most_breakpoints() + self.outlier_count()
    }

    fn block(&self) -> usize {
        self.inner.block()
    }
}

struct FencedReader<'a> {
    system: &'a Fenced,
    inner: Box<dyn Reader + 'a>,
    /// From the inside out. Where too many outliers are wild, only the outermost count as such.
    ends: [(f64, f64); MOST_WILD],
    objects: Vec<f64>,
}

impl Reader for FencedReader<'_> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let (system, width) = (self.system, self.system.inner.width());
        let [lows, highs] = &system.outliers;
        self.objects.clear();
        (self.objects).extend(objects.iter().flat_map(|object| &object[..width]));
        let inner_objects = Rows::new(&self.objects, objects.len(), width);
        self.inner.read(inner_objects, &mut |at, inner| {
            let count = inner.steps().breakpoints() + system.outlier_count();
            let mut row = Confined {
                inner,
                fences: system.fences(objects.row(at)),
                outliers: &system.outliers,
                below: 0..lows.len(),
                above: 0..highs.len(),
                are_outliers_wild: false,
                listed: Vec::new(),
            };
            let limits = system.wild_limits(objects.row(at));
            let (low, high) = (limits.0.min(row.fences.0), limits.1.max(row.fences.1));
            let few_beyond = |ends: &(f64, f64)| {
                let (least, most) = (low.min(ends.0), high.max(ends.1));
                let start = lows.count_while(|label| label < least);
                let end = highs.count_while(|label| label <= most);
                are_few(start + highs.len() - end, count).then_some(((least, most), start, end))
            };
            let Some((fences, start, end)) = self.ends.iter().find_map(few_beyond) else {
                return visit(at, &mut row);
            };
            (row.below.start, row.above.end) = (start, end);
            let mut whole = Confined {
                inner: &mut row,
                fences,
                outliers: &system.outliers,
                below: 0..start,
                above: end..highs.len(),
                are_outliers_wild: true,
                listed: Vec::new(),
            };
            visit(at, &mut whole)
        })
    }
}

/// A staircase whose breakpoints are moved inside the fences, between those of some outliers.
struct Confined<'a> {
    inner: &'a mut dyn StepCdf,
    fences: (f64, f64),
    outliers: &'a [Bag; 2],
    /// Which of the sorted outliers on each side.
    below: Range<usize>,
    above: Range<usize>,
    are_outliers_wild: bool,
    listed: Vec<f64>,
}

impl Confined<'_> {
    /// The least labels that are inside the fences, and above them.
    fn edges(&self) -> (f64, f64) {
        (self.fences.0, self.fences.1.next_up())
    }
}

impl StepCdf for Confined<'_> {
    fn steps(&self) -> Steps<'_> {
        match self.inner.steps() {
            Steps::Even(even) => Steps::Even(Even {
                rising: self.below.len() + even.rising + self.above.len(),
                ..even
            }),
            Steps::Uneven(_) => Steps::Even(Even::default()),
        }
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        let ((low, high), below) = (self.fences, self.below.len());
        if (low..=high).contains(&label) {
            let (lowest, highest) = self.inner.locate(label);
            return (below + lowest, below + highest);
        }
        let (passed, side) = match label < low {
            true => (0, &self.below),
            false => (below + self.inner.steps().breakpoints(), &self.above),
        };
        let level = |count: usize| passed + count.clamp(side.start, side.end) - side.start;
        let (lowest, highest) = self.outliers[usize::from(label > high)].bracket(label, label);
        (level(lowest), level(highest))
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        let ((low, high), inside) = (self.edges(), self.inner.steps().breakpoints());
        match index.checked_sub(self.below.len()) {
            None => self.outliers[0].nth(self.below.start + index).min(low),
            Some(own) if own < inside => self.inner.breakpoint(own).clamp(low, high),
            Some(own) => (self.outliers[1].nth(self.above.start + own - inside)).max(high),
        }
    }

    fn sorted(&mut self) -> &[f64] {
        let ((low, high), [lows, highs]) =
            (self.edges(), self.outliers.each_ref().map(Bag::sorted));
        let below = lows[self.below.clone()].iter().map(|label| label.min(low));
        let inside = self
            .inner
            .sorted()
            .iter()
            .map(|point| point.clamp(low, high));
        let above = highs[self.above.clone()]
            .iter()
            .map(|label| label.max(high));
        self.listed = below.chain(inside).chain(above).collect();
        &self.listed
    }

    fn tolerance(&self, breakpoint: f64) -> f64 {
        let (low, high) = self.fences;
        match (low..=high).contains(&breakpoint) {
            true => self.inner.tolerance(breakpoint).min(breakpoint - low),
            false => 0.0,
        }
    }

    fn leverage(&self) -> f64 {
        self.inner.leverage()
    }

    fn body(&mut self) -> Option<&mut dyn StepCdf> {
        self.are_outliers_wild.then_some(&mut *self.inner)
    }

    fn body_start(&self) -> Option<usize> {
        self.are_outliers_wild.then_some(self.below.len())
    }
}
