//! The ranked labels, by cell, at one depth.

use super::scores::{FEWEST_OTHERS, Scores};
use super::trie::Trie;
use crate::error::Result;
use crate::numeric::bag::Bag;
use crate::numeric::interrupt;

#[derive(Clone, Default)]
pub struct Cell {
    pub labels: Bag,
    /// How many cells were occupied before this one.
    pub serial: usize,
}

#[derive(Clone)]
pub struct Cells {
    pub depth: usize,
    by_number: Trie<Cell>,
    pub occupied: usize,
    pub largest: usize,
    /// None for a Mondrian system, which never compares rows of different cells.
    pub scores: Option<Scores>,
}

impl Cells {
    pub fn new(depth: usize, scores: Option<Scores>) -> Self {
        Self {
            depth,
            by_number: Trie::Empty,
            occupied: 0,
            largest: 0,
            scores,
        }
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<&Cell> {
        self.by_number.get(number)
    }

    /// Adds pairs of a cell's number and a label.
    pub fn extend(&mut self, mut rows: Vec<(u64, f64)>) -> Result<()> {
        rows.sort_unstable_by_key(|row| row.0);
        let (mut labels, mut entering, mut leaving) = (Vec::new(), Vec::new(), Vec::new());
        for (done, group) in rows.chunk_by(|left, right| left.0 == right.0).enumerate() {
            labels.clear();
            labels.extend(group.iter().map(|row| row.1));
            let cell = self.by_number.entry(group[0].0);
            let (before, after) = (cell.labels.len(), cell.labels.len() + labels.len());
            if before == 0 {
                cell.serial = self.occupied;
                self.occupied += 1;
            }
            if let Some(scores) = &mut self.scores {
                scores.resize(before, after);
                if after <= FEWEST_OTHERS {
                    entering.extend(&labels);
                } else if before <= FEWEST_OTHERS {
                    leaving.extend(cell.labels.sorted().iter());
                }
            }
            cell.labels.extend(&labels);
            self.largest = self.largest.max(after);
            if done % 64 == 63 || labels.len() > 1000 {
                interrupt::check()?;
            }
        }
        if let Some(scores) = &mut self.scores {
            scores.move_sparse(entering, leaving);
        }
        Ok(())
    }
}
