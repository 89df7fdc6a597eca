//! The training rows in their order of arrival, shared between all versions of a model.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::distribution::{Even, Steps, Summary};
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::numeric::sort;
use crate::runtime::memory;
use crate::runtime::state::{State, damaged};

/// Pages shorter than this are extended in place, or copied if a clone holds them.
const OPEN_ROWS: usize = 16;
/// Pages of similar length are merged up to this many numbers, which keeps them few.
const FULL_NUMBERS: usize = 1 << 18;

#[derive(Clone, Debug)]
pub struct TrainingRows {
    width: usize,
    len: usize,
    /// Each page with the position of its first row.
    pages: Vec<(usize, Arc<Page>)>,
    summary: Arc<OnceLock<Summary>>,
}

#[derive(Clone, Debug)]
struct Page {
    objects: Vec<f64>,
    labels: Vec<f64>,
}

impl Page {
    fn extend(&mut self, objects: &[f64], labels: &[f64]) {
        self.objects.extend_from_slice(objects);
        self.labels.extend_from_slice(labels);
    }
}

impl TrainingRows {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            len: 0,
            pages: Vec::new(),
            summary: Arc::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn extend(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        let numbers = objects.values().len() + labels.len();
        memory::require(
            numbers as f64,
            "keeping the training rows",
            "use fewer rows",
        )?;
        match self.pages.last_mut() {
            _ if labels.is_empty() => {}
            Some((_, last)) if last.labels.len() + labels.len() <= OPEN_ROWS => {
                Arc::make_mut(last).extend(objects.values(), labels);
            }
            _ => {
                self.merge_pages();
                let page = Page {
                    objects: memory::copied(objects.values())?,
                    labels: memory::copied(labels)?,
                };
                self.pages.push((self.len, Arc::new(page)));
            }
        }
        self.len += labels.len();
        match Arc::get_mut(&mut self.summary) {
            Some(summary) => drop(summary.take()),
            None => self.summary = Arc::default(),
        }
        Ok(())
    }

    fn merge_pages(&mut self) {
        while let [.., (_, earlier), (_, later)] = &mut self.pages[..] {
            let rows = earlier.labels.len() + later.labels.len();
            let is_similar = earlier.labels.len() < 2 * later.labels.len();
            if !is_similar || rows * (self.width + 1) > FULL_NUMBERS {
                break;
            }
            Arc::make_mut(earlier).extend(&later.objects, &later.labels);
            self.pages.pop();
        }
    }

    #[inline]
    pub fn row(&self, index: usize) -> (&[f64], f64) {
        let (page, at) = self.find(index);
        (
            &page.objects[at * self.width..][..self.width],
            page.labels[at],
        )
    }

    #[inline]
    pub fn prefetch(&self, index: usize) {
        let (page, at) = self.find(index);
        memory::prefetch(&page.objects[at * self.width..][..self.width]);
        memory::prefetch(&page.labels[at..=at]);
    }

    #[inline]
    fn find(&self, index: usize) -> (&Page, usize) {
        let (first, page) = &self.pages[self.pages.partition_point(|page| page.0 <= index) - 1];
        (page, index - first)
    }

    /// The rows in a range, as consecutive pieces.
    pub fn pieces(&self, rows: Range<usize>) -> impl Iterator<Item = (Rows<'_>, &[f64])> {
        self.pages.iter().filter_map(move |(first, page)| {
            let count = page.labels.len();
            let within = |index: usize| index.saturating_sub(*first).min(count);
            let piece = within(rows.start)..within(rows.end);
            let objects = Rows::new(&page.objects, count, self.width);
            (!piece.is_empty()).then(|| (objects.slice(piece.clone()), &page.labels[piece]))
        })
    }

    /// The objects of the first `count` rows, one after another.
    pub fn objects(&self, count: usize) -> Vec<f64> {
        let pieces = self.pieces(0..count).map(|(objects, _)| objects.values());
        pieces.collect::<Vec<_>>().concat()
    }

    pub fn labels(&self) -> Vec<f64> {
        let pieces = self.pieces(0..self.len).map(|(_, labels)| labels);
        pieces.collect::<Vec<_>>().concat()
    }

    /// The distribution of the labels, sorted once. `others` must be the same at every call.
    pub fn label_summary(&self, others: &[f64]) -> Option<&Summary> {
        let summarise = || {
            let mut labels = [&self.labels(), others].concat();
            sort(&mut labels);
            Summary::new(labels, Steps::Even(Even::default()))
        };
        (self.len + others.len() > 0).then(|| self.summary.get_or_init(summarise))
    }

    /// The start of a system's saved state.
    pub fn state(&self, kind: &str) -> State {
        State::new(kind)
            .with_count("width", self.width)
            .with("objects", self.objects(self.len))
            .with("labels", self.labels())
    }

    /// The rows that [`TrainingRows::state`] saved.
    pub fn saved_rows(state: &State) -> Result<(Rows<'_>, &[f64])> {
        state.numbers("objects")?;
        Self::saved_rows_with_gaps(state)
    }

    /// The same, for objects in which NaN stands for a missing value.
    pub fn saved_rows_with_gaps(state: &State) -> Result<(Rows<'_>, &[f64])> {
        let objects = state.arrays.get("objects").ok_or(damaged("objects"))?;
        let labels = state.numbers("labels")?;
        let width = state.count("width", u32::MAX as usize)?;
        if labels.len().checked_mul(width) != Some(objects.len()) {
            return Err(damaged("objects"));
        }
        Ok((Rows::new(objects, labels.len(), width), labels))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_every_row_in_few_pages() {
        let mut training_rows = TrainingRows::new(1);
        let values: Vec<f64> = (0..5000).map(f64::from).collect();
        let mut rng = fastrand::Rng::with_seed(0);
        while training_rows.len() < 4900 {
            let added = &values[training_rows.len()..][..rng.usize(..30)];
            training_rows
                .extend(Rows::new(added, added.len(), 1), added)
                .unwrap();
        }
        assert!(training_rows.pages.len() < 16);
        assert_eq!(training_rows.labels(), values[..training_rows.len()]);
        assert!((0..4900).all(|at| training_rows.row(at) == (&values[at..=at], values[at])));
        let middle: Vec<f64> = training_rows
            .pieces(100..4000)
            .flat_map(|piece| piece.1)
            .copied()
            .collect();
        assert_eq!(middle, values[100..4000]);
    }
}
