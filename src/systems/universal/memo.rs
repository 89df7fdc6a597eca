//! What the rows of one version of the system share, worked out when first asked for.
//!
//! Any new training row changes every cell's heights, so a stream would gain nothing from these
//! tables. They are made only once a version has been asked enough.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::cells::Cells;
use super::scores::{Counts, Scores};
use crate::distribution::{Plan, Summary};
use crate::runtime::memory;

/// Making this many empty slots costs about as much as one answer without them.
const SLOTS_PER_ANSWER: usize = 64;
const FEWEST_ANSWERS: usize = 8;

#[derive(Default)]
pub struct Memo {
    asked: AtomicUsize,
    tables: OnceLock<Tables>,
}

pub struct Tables {
    /// By the scores' denominator, except that sparse cells use place 0.
    counts: Vec<OnceLock<Box<[Remembered]>>>,
    /// By the cell's serial number, and last the one of all sparse cells.
    summaries: Vec<OnceLock<Box<Summary>>>,
    /// The lengths of each cell's tails.
    tails: Vec<OnceLock<[u32; 2]>>,
}

/// Two counts in one word, the second raised by 1 so that 0 can mean unknown.
#[derive(Default)]
pub struct Remembered(AtomicU64);

impl Memo {
    pub fn tables(&self, cells: &Cells, rows: usize, plan: Plan) -> Option<&Tables> {
        if let Some(tables) = self.tables.get() {
            return Some(tables);
        }
        let sizes = cells.scores.as_ref().map_or(0, |_| cells.largest + 1);
        let answers = plan.rows.saturating_mul(plan.values.max(1));
        let asked = self.asked.fetch_add(answers, Relaxed) + answers;
        let is_repeated_pass = plan.dense && asked > 1;
        if asked < FEWEST_ANSWERS + (sizes + cells.occupied) / SLOTS_PER_ANSWER && !is_repeated_pass
        {
            return None;
        }
        // Answers are the same without tables, so a lack of memory only costs time.
        let words = 3 * sizes + 16 * cells.occupied + 4 * rows;
        memory::require(words as f64, "", "").ok()?;
        Some(self.tables.get_or_init(|| Tables {
            counts: defaults(sizes),
            summaries: defaults(cells.occupied + 1),
            tails: defaults(cells.occupied),
        }))
    }
}

impl Tables {
    #[inline]
    pub fn counts(&self, denominator: usize, is_sparse: bool) -> &[Remembered] {
        let place = if is_sparse { 0 } else { denominator };
        self.counts[place].get_or_init(|| defaults(denominator + 1).into())
    }

    #[inline]
    pub fn tails(&self, serial: usize, find: impl FnOnce() -> [u32; 2]) -> [u32; 2] {
        *self.tails[serial].get_or_init(find)
    }

    #[inline]
    pub fn summary(&self, serial: Option<usize>, make: impl FnOnce() -> Summary) -> &Summary {
        self.summaries[serial.unwrap_or(self.summaries.len() - 1)].get_or_init(|| make().into())
    }
}

impl Remembered {
    #[inline]
    pub fn count(&self, scores: &Scores, numerator: usize, denominator: usize) -> Counts {
        let mut packed = self.0.load(Relaxed);
        if packed == 0 {
            let (below, at_most) = scores.count(numerator, denominator);
            packed = (below as u64) << 32 | (at_most as u64 + 1);
            self.0.store(packed, Relaxed);
        }
        ((packed >> 32) as usize, packed as u32 as usize - 1)
    }
}

fn defaults<T: Default>(count: usize) -> Vec<T> {
    std::iter::repeat_with(T::default).take(count).collect()
}
