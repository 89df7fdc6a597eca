//! The tails. Every cell has a row that scores 0 and one that scores 1, and ties among those are
//! broken by the label. So beyond its own cell's labels, a row's Q steps at other cells' extremes.

use std::sync::Arc;

use crate::distribution::{Heights, StepCdf, Steps};
use crate::numeric::bag::bracket;
use crate::numeric::sort;

/// The sorted labels of the rows that score 0, and of those that score 1.
#[derive(Clone, Default)]
pub struct Extremes([Arc<Vec<f64>>; 2]);

/// Labels that gain or lose the lowest score, and the highest.
#[derive(Default)]
pub struct Changes {
    pub gained: [Vec<f64>; 2],
    pub lost: [Vec<f64>; 2],
}

impl Extremes {
    pub fn len(&self) -> usize {
        self.0[0].len() + self.0[1].len()
    }

    pub fn apply(&mut self, changes: Changes) {
        let ends = changes.gained.into_iter().zip(changes.lost);
        for (labels, (mut gained, mut lost)) in self.0.iter_mut().zip(ends) {
            if gained == lost {
                continue;
            }
            sort(&mut gained);
            sort(&mut lost);
            let labels = Arc::make_mut(labels);
            labels.extend(gained);
            // The stable sort finds the two runs, and merges them.
            labels.sort_by(f64::total_cmp);
            let mut lost = lost.iter().peekable();
            labels.retain(|label| lost.next_if_eq(&label).is_none());
        }
    }

    /// The tails of a row in a full cell, from whose least and greatest label outwards the test row
    /// holds an extreme score. `own` says how many of the extremes at each are the cell's own.
    pub fn beyond_cell(&self, (least, most): (f64, f64), own: [usize; 2]) -> Tails<'_> {
        let [low, high] = &self.0;
        let at_most = low.partition_point(|&label| label <= least);
        let below = high.partition_point(|&label| label < most);
        Tails {
            low: &low[..at_most - own[0]],
            high: &high[below + own[1]..],
        }
    }

    /// The tails of these [`Tails::lengths`].
    #[inline]
    pub fn outermost(&self, lengths: [u32; 2]) -> Tails<'_> {
        let [low, high] = &self.0;
        Tails {
            low: &low[..lengths[0] as usize],
            high: &high[high.len() - lengths[1] as usize..],
        }
    }

    /// The tails of a row in a sparse cell, which scores 0 below `least` and 1 from `most` on.
    pub fn beyond_references(&self, (least, most): (f64, f64)) -> Tails<'_> {
        let [low, high] = &self.0;
        let below = high.partition_point(|&label| label < most);
        Tails {
            low: &low[..low.partition_point(|&label| label < least)],
            high: &high[below..],
        }
    }
}

#[derive(Clone, Copy)]
pub struct Tails<'a> {
    low: &'a [f64],
    high: &'a [f64],
}

impl Tails<'_> {
    pub fn lengths(self) -> [u32; 2] {
        [self.low.len() as u32, self.high.len() as u32]
    }
}

/// A staircase that is ranked among all cells' scores.
pub trait Ranked: StepCdf {
    fn heights(&self) -> &impl Heights;
}

/// A staircase whose lowest and highest levels are divided by the tails.
pub struct WithTails<'a, Body> {
    body: Body,
    tails: Tails<'a>,
    listed: Vec<f64>,
}

impl<'a, Body: Ranked> WithTails<'a, Body> {
    pub fn new(body: Body, tails: Tails<'a>) -> Self {
        Self {
            body,
            tails,
            listed: Vec::new(),
        }
    }

    fn tails_passed(&self, label: f64) -> [(usize, usize); 2] {
        [self.tails.low, self.tails.high].map(|tail| bracket(tail, label, label))
    }
}

impl<Body: Ranked> Heights for WithTails<'_, Body> {
    fn breakpoints(&self) -> usize {
        self.tails.low.len() + self.body.heights().breakpoints() + self.tails.high.len()
    }

    fn total(&self) -> f64 {
        self.body.heights().total()
    }

    fn band(&self, level: usize) -> (f64, f64) {
        let (body, first) = (self.body.heights(), self.tails.low.len());
        let below = match level.checked_sub(first + body.breakpoints()) {
            Some(beyond) => {
                let rest = self.tails.high.len() - beyond;
                body.total() - 1.0 - rest as f64
            }
            None if level <= first => level as f64,
            None => return body.band(level - first),
        };
        (below, below + 1.0)
    }

    fn level_near(&self, probability: f64) -> usize {
        self.tails.low.len() + self.body.heights().level_near(probability)
    }
}

impl<Body: Ranked> StepCdf for WithTails<'_, Body> {
    fn steps(&self) -> Steps<'_> {
        Steps::Uneven(self)
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        let (lowest, highest) = self.body.locate(label);
        let (first, last) = (self.tails.low.len(), self.body.heights().breakpoints());
        if lowest > 0 && highest < last {
            return (first + lowest, first + highest);
        }
        let [low, high] = self.tails_passed(label);
        (low.0 + lowest + high.0, low.1 + highest + high.1)
    }

    /// τ first gives the test row its place among the cell's equal labels. What is left of it
    /// breaks the tie between scores.
    fn tied_height(&self, label: f64, (lowest, highest): (usize, usize), tau: f64) -> Option<f64> {
        let [low, high] = self.tails_passed(label);
        let (first, last) = (lowest + low.1 - low.0, highest - (high.1 - high.0));
        let spread = tau * (last - first + 1) as f64;
        let level = first + (spread as usize).min(last - first);
        let bottom = self.band(if level == first { lowest } else { level }).0;
        let top = self.band(if level == last { highest } else { level }).1;
        Some(bottom + (spread - (level - first) as f64) * (top - bottom))
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        let (Tails { low, high, .. }, own) = (self.tails, self.body.heights().breakpoints());
        match index.checked_sub(low.len()) {
            None => low[index],
            Some(index) if index < own => self.body.breakpoint(index),
            Some(index) => high[index - own],
        }
    }

    fn sorted(&mut self) -> &[f64] {
        self.listed = [self.tails.low, self.body.sorted(), self.tails.high].concat();
        &self.listed
    }

    fn template(&self) -> Option<u64> {
        self.body.template()
    }

    /// Other cells' extremes say little about this object, so they stay out of its moments.
    fn body(&mut self) -> Option<&mut dyn StepCdf> {
        Some(&mut self.body)
    }

    fn body_start(&self) -> Option<usize> {
        Some(self.tails.low.len())
    }
}
