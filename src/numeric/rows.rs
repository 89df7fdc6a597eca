//! A borrowed row-major matrix.

use std::ops::Range;

use faer::MatRef;

#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    values: &'a [f64],
    len: usize,
    width: usize,
}

impl<'a> Rows<'a> {
    pub fn new(values: &'a [f64], len: usize, width: usize) -> Self {
        assert_eq!(values.len(), len * width);
        Self { values, len, width }
    }

    pub fn single(row: &'a [f64]) -> Self {
        Self::new(row, 1, row.len())
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    pub fn width(self) -> usize {
        self.width
    }

    pub fn values(self) -> &'a [f64] {
        self.values
    }

    pub fn matrix(self) -> MatRef<'a, f64> {
        MatRef::from_row_major_slice(self.values, self.len, self.width)
    }

    #[inline]
    pub fn row(self, index: usize) -> &'a [f64] {
        &self.values[index * self.width..][..self.width]
    }

    /// Row `index`, or the only row of a matrix that serves a whole batch.
    #[inline]
    pub fn broadcast(self, index: usize) -> &'a [f64] {
        self.row(if self.len == 1 { 0 } else { index })
    }

    pub fn slice(self, rows: Range<usize>) -> Self {
        let values = &self.values[rows.start * self.width..rows.end * self.width];
        Self::new(values, rows.len(), self.width)
    }

    /// Consecutive pieces of `size` rows, the last of which may be shorter.
    pub fn chunks(self, size: usize) -> impl Iterator<Item = Self> + Send {
        let starts = (0..self.len).step_by(size);
        starts.map(move |start| self.slice(start..self.len.min(start + size)))
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [f64]> + Clone {
        (0..self.len).map(move |index| self.row(index))
    }
}
