//! The universally consistent system: labels are ranked within cells of a Borel code, and the
//! cells shrink as rows arrive. `docs/systems.md` gives the definition.

mod cells;
mod code;
mod extremes;
mod memo;
mod reader;
mod scores;
mod trie;

use std::sync::Arc;

use super::System;
use super::training_rows::TrainingRows;
use crate::distribution::{Plan, Predictor, Reader, Summary};
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::numeric::sort;
use crate::runtime::state::{State, damaged};
use crate::runtime::{interrupt, memory, parallel};
use cells::Cells;
use code::BLOCK;
pub use code::{Code, DEEPEST};
use memo::Memo;
use reader::CellReader;
use scores::Scores;

pub const KIND: &str = "universal";
/// Counts of scores are kept in 32 bits.
const MOST_ROWS: usize = u32::MAX as usize - 1;
/// With this many rows, a cell's own labels reach as far as the ends of a 95% interval.
const LEAST_AVERAGE_SIZE: f64 = 42.0;
/// Objects that one thread codes at a time.
const STRETCH: usize = 64 * BLOCK;

#[derive(Clone)]
pub struct Universal {
    code: Arc<Code>,
    /// Sorted.
    tuning_labels: Arc<[f64]>,
    fixed_depth: Option<usize>,
    /// Missing values are NaN. Deeper cells are made from these rows.
    training_rows: TrainingRows,
    cells: Cells,
    memo: Arc<Memo>,
}

/// Balances bias against variance for a smooth law in up to three dimensions; beyond that, only a
/// few columns can be resolved anyway. Both the depth and `rows / 2^depth` grow without bound.
fn automatic_depth(rows: usize, columns: usize) -> usize {
    let (rows, dimensions) = (rows as f64, columns.min(3) as f64);
    let balanced = 2.0 * rows.powf(dimensions / (dimensions + 2.0));
    let cells = balanced.min(rows / LEAST_AVERAGE_SIZE) as u64;
    cells.max(1).ilog2() as usize
}

impl Universal {
    pub fn new(
        code: Code,
        tuning_labels: &[f64],
        fixed_depth: Option<usize>,
        mondrian: bool,
    ) -> Result<Self> {
        if fixed_depth > Some(DEEPEST) || (tuning_labels.is_empty() && !mondrian) {
            let message = format!("a system needs a tuning label and a depth of at most {DEEPEST}");
            return Err(Error::Invalid(message));
        }
        let mut sorted = tuning_labels.to_vec();
        sort(&mut sorted);
        let scores = (!mondrian).then(|| Scores::new(&sorted));
        Ok(Self {
            training_rows: TrainingRows::new(code.width()),
            code: Arc::new(code),
            tuning_labels: sorted.into(),
            fixed_depth,
            cells: Cells::new(fixed_depth.unwrap_or(0), scores),
            memo: Arc::default(),
        })
    }

    pub fn restore(state: &State) -> Result<Self> {
        let (objects, labels) = TrainingRows::saved_rows_with_gaps(state)?;
        let fixed_depth = match state.numbers("fixed_depth")? {
            [] => None,
            _ => Some(state.count("fixed_depth", DEEPEST)?),
        };
        let code = Code::restore(state, objects.width())?;
        let tuning_labels = state.numbers("tuning_labels")?;
        let mut system = Self::new(code, tuning_labels, fixed_depth, state.flag("mondrian")?)
            .map_err(|_| damaged("tuning_labels"))?;
        system.learn(objects, labels)?;
        Ok(system)
    }

    pub fn depth(&self) -> usize {
        self.cells.depth
    }

    pub fn code(&self) -> &Code {
        &self.code
    }

    /// Writes the number of each object's cell, and how many ranked rows that holds.
    pub fn locate(&self, objects: Rows<'_>, out: &mut [[i64; 2]]) -> Result<()> {
        self.for_each_cell(objects, out, |out, number| {
            let size = self.cells.get(number).map_or(0, |cell| cell.labels.len());
            *out = [number as i64, size as i64];
        })
    }

    fn for_each_cell<T: Send>(
        &self,
        objects: Rows<'_>,
        out: &mut [T],
        write: impl Fn(&mut T, u64) + Sync,
    ) -> Result<()> {
        let stretches = out.chunks_mut(STRETCH).zip((0..).step_by(STRETCH));
        parallel::for_each(stretches, Vec::new, |points, (out, first)| {
            for (out, start) in out.chunks_mut(BLOCK).zip((first..).step_by(BLOCK)) {
                let block = objects.slice(start..start + out.len());
                let numbers = self.code.cells(block, self.cells.depth, points);
                for (out, number) in out.iter_mut().zip(numbers) {
                    write(out, number);
                }
            }
            Ok(())
        })
    }

    /// Pairs the labels of the training set's rows, from `first` on, with their cells' numbers.
    fn numbered(&self, first: usize) -> Result<Vec<(u64, f64)>> {
        let count = self.training_rows.len() - first;
        // A cell of one row takes about 40 words with its share of the trie.
        let most_cells = (count as u64).min(2 << self.cells.depth);
        let words = 5.0 * count as f64 + 40.0 * most_cells as f64;
        memory::require(words, "sorting rows into cells", "use fewer rows")?;
        let mut rows = memory::with_capacity(count);
        for (objects, labels) in self.training_rows.pieces(first..self.training_rows.len()) {
            let start = rows.len();
            rows.extend(labels.iter().map(|&label| (0, label)));
            self.for_each_cell(objects, &mut rows[start..], |row, number| row.0 = number)?;
            if rows.len() < count {
                interrupt::check()?;
            }
        }
        Ok(rows)
    }
}

impl System for Universal {
    fn width(&self) -> usize {
        self.training_rows.width()
    }

    fn seen(&self) -> usize {
        self.tuning_labels.len() + self.training_rows.len()
    }

    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        let mut first = self.training_rows.len();
        if labels.len() > MOST_ROWS - first {
            let message = format!("UniversalCPS ranks at most {MOST_ROWS} rows; use a sample");
            return Err(Error::Invalid(message));
        }
        self.training_rows.extend(objects, labels)?;
        let automatic = || automatic_depth(self.training_rows.len(), self.width());
        let depth = self.fixed_depth.unwrap_or_else(automatic);
        // The rows double between one depth and the next, so starting over is cheap on average.
        if depth != self.cells.depth {
            let fresh = |_| Scores::new(&self.tuning_labels);
            self.cells = Cells::new(depth, self.cells.scores.as_ref().map(fresh));
            first = 0;
        }
        self.memo = Arc::default();
        let rows = self.numbered(first)?;
        self.cells.extend(rows)
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        super::crisp_mean(self, objects, out)
    }

    fn state(&self) -> State {
        let fixed_depth = self.fixed_depth.map(|depth| depth as f64);
        self.code
            .save(self.training_rows.state(KIND))
            .with("tuning_labels", &*self.tuning_labels)
            .with("fixed_depth", fixed_depth.as_slice())
            .with_count("mondrian", usize::from(self.cells.scores.is_none()))
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}

impl Predictor for Universal {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(CellReader {
            system: self,
            tables: self
                .memo
                .tables(&self.cells, self.training_rows.len(), plan),
            points: Vec::new(),
        }))
    }

    fn label_summary(&self) -> Option<&Summary> {
        self.training_rows.label_summary(&self.tuning_labels)
    }

    fn most_breakpoints(&self) -> usize {
        let references = self.cells.scores.as_ref().map(Scores::references);
        self.cells.largest.max(references.map_or(0, <[f64]>::len)) + self.cells.extremes.len()
    }

    fn block(&self) -> usize {
        BLOCK
    }
}
