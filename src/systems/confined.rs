//! A system whose labels are expected between two fences, such as above 0. A label outside them is
//! ranked by its size alone, beyond all labels inside, and the inner system never sees it.
//!
//! In format 2, an object may end with two fences of its own, inside those that all rows share.

use std::sync::Arc;

use crate::distribution::{Even, Plan, Predictor, Reader, StepCdf, Steps, Summary, Visit};
use crate::error::Result;
use crate::numeric::bag::Bag;
use crate::numeric::rows::Rows;
use crate::runtime::state::{State, damaged};
use crate::systems::{self, System};

/// A saved system of any kind that has this array is wrapped.
pub const FENCES: &str = "fences";
const OUTLIERS: &str = "outlying_labels";
/// A system that was saved without this count has objects with no limits of their own.
const LOW_OUTLIERS: &str = "low_outliers";

#[derive(Clone)]
pub struct Confined {
    /// Its steps must be even, and rise.
    inner: Arc<dyn System>,
    shared: (f64, f64),
    has_own_limits: bool,
    /// The labels that were below their fences, and those that were above.
    outliers: [Bag; 2],
}

impl Confined {
    /// The labels that `inner` has already ranked must lie from `low` to below `high`.
    pub fn new(inner: Box<dyn System>, low: f64, high: f64) -> Self {
        Self {
            inner: inner.into(),
            shared: (low.max(f64::MIN), high.min(f64::MAX).next_down()),
            has_own_limits: false,
            outliers: Default::default(),
        }
    }

    pub fn restore(inner: Box<dyn System>, state: &State) -> Result<Self> {
        let shared = match *state.numbers(FENCES)? {
            [low, high] if low <= high => (low, high),
            _ => return Err(damaged(FENCES)),
        };
        let (labels, has_own_limits) = (
            state.numbers(OUTLIERS)?,
            state.arrays.contains_key(LOW_OUTLIERS),
        );
        let (below, above) = labels.split_at(match has_own_limits {
            true => state.count(LOW_OUTLIERS, labels.len())?,
            false => labels.partition_point(|&label| label < shared.0),
        });
        let mut outliers = <[Bag; 2]>::default();
        outliers[0].extend(below);
        outliers[1].extend(above);
        Ok(Self {
            inner: inner.into(),
            shared,
            has_own_limits,
            outliers,
        })
    }

    fn outlier_count(&self) -> usize {
        self.outliers.iter().map(Bag::len).sum()
    }

    fn fences(&self, object: &[f64]) -> (f64, f64) {
        let [low, high] = object[self.inner.width()..] else {
            return self.shared;
        };
        let (least, most) = self.shared;
        let low = low.max(least).min(most);
        (low, high.max(low).min(most))
    }
}

impl System for Confined {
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
        systems::crisp_mean(self, objects, out)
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

impl Predictor for Confined {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(ConfinedReader {
            system: self,
            inner: self.inner.reader(plan)?,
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

struct ConfinedReader<'a> {
    system: &'a Confined,
    inner: Box<dyn Reader + 'a>,
    objects: Vec<f64>,
}

impl Reader for ConfinedReader<'_> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let (system, width) = (self.system, self.system.inner.width());
        self.objects.clear();
        (self.objects).extend(objects.iter().flat_map(|object| &object[..width]));
        let inner_objects = Rows::new(&self.objects, objects.len(), width);
        self.inner.read(inner_objects, &mut |at, inner| {
            let mut row = ConfinedRow {
                inner,
                fences: system.fences(objects.row(at)),
                outliers: &system.outliers,
                listed: Vec::new(),
            };
            visit(at, &mut row)
        })
    }
}

/// A staircase whose breakpoints are moved inside the fences, between those of the outliers.
struct ConfinedRow<'a> {
    inner: &'a mut dyn StepCdf,
    fences: (f64, f64),
    outliers: &'a [Bag; 2],
    listed: Vec<f64>,
}

impl ConfinedRow<'_> {
    /// The least labels that are inside the fences, and above them.
    fn edges(&self) -> (f64, f64) {
        (self.fences.0, self.fences.1.next_up())
    }
}

impl StepCdf for ConfinedRow<'_> {
    fn steps(&self) -> Steps<'_> {
        match self.inner.steps() {
            Steps::Even(even) => Steps::Even(Even {
                rising: self.outliers[0].len() + even.rising + self.outliers[1].len(),
                ..even
            }),
            Steps::Uneven(_) => Steps::Even(Even::default()),
        }
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        let ((low, high), below) = (self.fences, self.outliers[0].len());
        if (low..=high).contains(&label) {
            let (lowest, highest) = self.inner.locate(label);
            return (below + lowest, below + highest);
        }
        let is_above = usize::from(label > high);
        let passed = is_above * (below + self.inner.steps().breakpoints());
        let (lowest, highest) = self.outliers[is_above].bracket(label, label);
        (passed + lowest, passed + highest)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        let ((low, high), inside) = (self.edges(), self.inner.steps().breakpoints());
        match index.checked_sub(self.outliers[0].len()) {
            None => self.outliers[0].nth(index).min(low),
            Some(own) if own < inside => self.inner.breakpoint(own).clamp(low, high),
            Some(own) => (self.outliers[1].nth(own - inside)).max(high),
        }
    }

    fn sorted(&mut self) -> &[f64] {
        let ((low, high), [lows, highs]) =
            (self.edges(), self.outliers.each_ref().map(Bag::sorted));
        let below = lows.iter().map(|label| label.min(low));
        let inside = self
            .inner
            .sorted()
            .iter()
            .map(|point| point.clamp(low, high));
        let above = highs.iter().map(|label| label.max(high));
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
}
