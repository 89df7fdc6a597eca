//! The ranked labels, by cell, at one depth.

use super::extremes::{Changes, Extremes};
use super::scores::{FEWEST_OTHERS, Scores};
use super::trie::Trie;
use crate::error::Result;
use crate::numeric::bag::Bag;
use crate::runtime::interrupt;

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
    pub extremes: Extremes,
}

impl Cells {
    pub fn new(depth: usize, scores: Option<Scores>) -> Self {
        Self {
            depth,
            by_number: Trie::Empty,
            occupied: 0,
            largest: 0,
            scores,
            extremes: Extremes::default(),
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
        let mut changes = Changes::default();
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
                list_extremes(&cell.labels, scores, &mut changes.lost);
                if after <= FEWEST_OTHERS {
                    entering.extend(&labels);
                } else if before <= FEWEST_OTHERS {
                    leaving.extend(cell.labels.sorted().iter());
                }
            }
            cell.labels.extend(&labels[..]);
            if let Some(scores) = &self.scores {
                list_extremes(&cell.labels, scores, &mut changes.gained);
            }
            self.largest = self.largest.max(after);
            if done % 64 == 63 || labels.len() > 1000 {
                interrupt::check()?;
            }
        }
        if let Some(scores) = &mut self.scores {
            scores.move_sparse(entering, leaving);
        }
        self.extremes.apply(changes);
        Ok(())
    }
}

/// Adds the cell's labels that score 0, and those that score 1.
fn list_extremes(labels: &Bag, scores: &Scores, [low, high]: &mut [Vec<f64>; 2]) {
    if labels.len() > FEWEST_OTHERS {
        low.push(labels.nth(0));
        high.push(labels.nth(labels.len() - 1));
        return;
    }
    let (least, most) = scores.reference_range();
    let labels = (0..labels.len()).map(|index| labels.nth(index));
    low.extend(labels.clone().filter(|&label| label < least));
    high.extend(labels.filter(|&label| label >= most));
}
