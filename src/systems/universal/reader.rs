//! The staircase of a test object, from its cell.

use std::sync::Arc;

use super::Universal;
use super::cells::Cell;
use super::code::BLOCK;
use super::extremes::{Extremes, Ranked, Tails, WithTails};
use super::memo::{Remembered, Tables};
use super::scores::{Counts, FEWEST_OTHERS, Scores, on_grid};
use crate::distribution::{Even, Heights, Reader, StepCdf, Steps, Summary, Uninformative, Visit};
use crate::error::Result;
use crate::numeric::rows::Rows;

pub struct CellReader<'a> {
    pub system: &'a Universal,
    pub tables: Option<&'a Tables>,
    pub points: Vec<f64>,
}

impl Reader for CellReader<'_> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let Universal { code, cells, .. } = self.system;
        for start in (0..objects.len()).step_by(BLOCK) {
            let block = start..objects.len().min(start + BLOCK);
            let numbers = code.cells(objects.slice(block.clone()), cells.depth, &mut self.points);
            // Finding all the cells first lets their cache misses overlap.
            let mut found = [None; BLOCK];
            for (cell, &number) in found.iter_mut().zip(&numbers[..block.len()]) {
                *cell = cells.get(number).map(|cell| (cell, cell.labels.len()));
            }
            for (at, cell) in block.zip(found) {
                self.present(cell, &mut |row| visit(at, row))?;
            }
        }
        Ok(())
    }
}

impl CellReader<'_> {
    #[inline]
    fn present(
        &self,
        cell: Option<(&Cell, usize)>,
        visit: &mut impl FnMut(&mut dyn StepCdf) -> Result<()>,
    ) -> Result<()> {
        let ladder = |scores, denominator, own: Own| Ladder {
            scores,
            denominator,
            total: (self.system.training_rows.len() + 1) as f64,
            remembered: self.tables.map_or(&[], |tables| {
                tables.counts(denominator, matches!(own, Own::Sparse))
            }),
            own,
        };
        let (cells, tables) = (&self.system.cells, self.tables);
        let row = |cell, ladder| CellRow {
            cell,
            ladder,
            tables,
            sorted: None,
        };
        let (cell, size, scores) = match (cell, &cells.scores) {
            (None, None) => return visit(&mut Uninformative),
            (Some((cell, _)), None) => return visit(&mut row(cell, None)),
            (Some((cell, size)), Some(scores)) if size >= FEWEST_OTHERS => (cell, size, scores),
            (_, Some(scores)) => {
                let ladder = ladder(scores, scores.references().len(), Own::Sparse);
                let tails = cells.extremes.beyond_references(scores.reference_range());
                return visit(&mut WithTails::new(SparseRow { ladder, tables }, tails));
            }
        };
        let own = match size {
            FEWEST_OTHERS => Own::Filling(std::array::from_fn(|at| {
                scores.numerator(cell.labels.nth(at)) as u16
            })),
            _ => Own::Full,
        };
        let find = || tails_of(cell, scores, &cells.extremes);
        let tails = match tables {
            Some(tables) => cells
                .extremes
                .outermost(tables.tails(cell.serial, || find().lengths())),
            None => find(),
        };
        visit(&mut WithTails::new(
            row(cell, Some(ladder(scores, size, own))),
            tails,
        ))
    }
}

/// The tails of a cell that the test row leaves full.
fn tails_of<'a>(cell: &Cell, scores: &Scores, extremes: &'a Extremes) -> Tails<'a> {
    let size = cell.labels.len();
    let range = (cell.labels.nth(0), cell.labels.nth(size - 1));
    if size > FEWEST_OTHERS {
        return extremes.beyond_cell(range, [1, 1]);
    }
    let (least, most) = scores.reference_range();
    let count = |label, is_extreme| {
        let (below, at_most) = cell.labels.bracket(label, label);
        (at_most - below) * usize::from(is_extreme)
    };
    let own = [
        count(range.0, range.0 < least),
        count(range.1, range.1 >= most),
    ];
    extremes.beyond_cell(range, own)
}

/// What the test row does to the scores of the training rows in its own cell.
#[derive(Clone, Copy)]
enum Own {
    /// Nothing: the cell stays sparse.
    Sparse,
    /// It fills the cell, whose rows give up the sparse scores with these numerators.
    Filling([u16; FEWEST_OTHERS]),
    /// It raises their denominator by one.
    Full,
}

/// The heights of a row whose score is its level over `denominator`.
struct Ladder<'a> {
    scores: &'a Scores,
    denominator: usize,
    total: f64,
    own: Own,
    /// One for each level, or none.
    remembered: &'a [Remembered],
}

impl Ladder<'_> {
    /// Where a level stands among the scores that the own cell gives up.
    #[inline]
    fn given_up(&self, level: usize) -> Counts {
        match self.own {
            Own::Filling(numerators) => {
                let steps = self.scores.references().len();
                let (least, past) = on_grid(level, self.denominator, steps);
                let under = |end| numerators.partition_point(|&own| usize::from(own) < end);
                (under(least), under(past))
            }
            // Multiples of 1/N and of 1/(N − 1) alternate, and meet only at 0 and 1.
            _ => (level.min(self.denominator - 1), level.max(1)),
        }
    }
}

impl Heights for Ladder<'_> {
    fn breakpoints(&self) -> usize {
        self.denominator
    }

    fn total(&self) -> f64 {
        self.total
    }

    fn band(&self, level: usize) -> (f64, f64) {
        let (mut below, mut at_most) = match self.remembered.get(level) {
            Some(remembered) => remembered.count(self.scores, level, self.denominator),
            None => self.scores.count(level, self.denominator),
        };
        if !matches!(self.own, Own::Sparse) {
            let given_up = self.given_up(level);
            (below, at_most) = (below + level - given_up.0, at_most + level - given_up.1);
        }
        (f64::from(below as u32), f64::from(at_most as u32) + 1.0)
    }
}

/// A row that is ranked among the labels of its cell.
struct CellRow<'a> {
    cell: &'a Cell,
    /// None in a Mondrian system.
    ladder: Option<Ladder<'a>>,
    tables: Option<&'a Tables>,
    sorted: Option<Arc<Vec<f64>>>,
}

impl Ranked for CellRow<'_> {
    #[inline]
    fn heights(&self) -> &impl Heights {
        self.ladder
            .as_ref()
            .expect("a Mondrian system has no tails")
    }
}

impl StepCdf for CellRow<'_> {
    fn steps(&self) -> Steps<'_> {
        match &self.ladder {
            Some(ladder) => Steps::Uneven(ladder),
            None => Steps::Even(Even {
                rising: self.cell.labels.len(),
                ..Even::default()
            }),
        }
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        self.cell.labels.bracket(label, label)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        self.cell.labels.nth(index)
    }

    fn sorted(&mut self) -> &[f64] {
        self.sorted.get_or_insert_with(|| self.cell.labels.sorted())
    }

    fn template(&self) -> Option<u64> {
        Some(self.cell.serial as u64)
    }

    fn bin(&self) -> f64 {
        match self.ladder {
            Some(_) => 0.0,
            None => self.cell.serial as f64,
        }
    }

    fn summary(&mut self) -> Option<&Summary> {
        let make = || Summary::new(self.cell.labels.sorted().to_vec(), self.steps());
        Some(self.tables?.summary(Some(self.cell.serial), make))
    }
}

/// A row that is placed among the reference labels, with no tie to break.
struct SparseRow<'a> {
    ladder: Ladder<'a>,
    tables: Option<&'a Tables>,
}

impl Ranked for SparseRow<'_> {
    fn heights(&self) -> &impl Heights {
        &self.ladder
    }
}

impl StepCdf for SparseRow<'_> {
    fn steps(&self) -> Steps<'_> {
        Steps::Uneven(&self.ladder)
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        let level = self.ladder.scores.numerator(label);
        (level, level)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        self.ladder.scores.references()[index]
    }

    fn sorted(&mut self) -> &[f64] {
        self.ladder.scores.references()
    }

    fn template(&self) -> Option<u64> {
        Some(u64::MAX)
    }

    fn summary(&mut self) -> Option<&Summary> {
        let make = || Summary::new(self.ladder.scores.references().to_vec(), self.steps());
        Some(self.tables?.summary(None, make))
    }
}
