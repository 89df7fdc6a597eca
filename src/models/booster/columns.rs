//! Columns as bytes. Bin 0 holds what is missing or unknown.

use std::hint::select_unpredictable;

use crate::error::{Error, Result};
use crate::models::trees::{STRIPE, Stripe, edges_of};
use crate::numeric::rows::Rows;
use crate::runtime::{memory, parallel};

#[derive(Clone, Debug)]
pub enum Column {
    /// A value's bin is 1 more than the number of these edges below it.
    Number(Vec<f64>),
    /// The bin of each level. The rarest of very many share bin 0.
    Category(Vec<u8>),
}

/// The level that a value stands for, or `count` if there is none.
#[inline(always)]
pub fn level_of(value: f64, count: usize) -> usize {
    match value >= 0.0 {
        true => (value as usize).min(count),
        false => count,
    }
}

impl Column {
    fn category(values: impl Iterator<Item = f64>, levels: usize) -> Self {
        let mut counts = vec![0_usize; levels + 1];
        values.for_each(|value| counts[level_of(value, levels)] += 1);
        let mut order = Vec::from_iter((0..levels).filter(|&level| counts[level] > 0));
        order.sort_by_key(|&level| std::cmp::Reverse(counts[level]));
        let mut bins = vec![0; levels];
        (order.into_iter().zip(1..=u8::MAX)).for_each(|(level, bin)| bins[level] = bin);
        Self::Category(bins)
    }

    pub fn bin_count(&self) -> usize {
        match self {
            Self::Number(edges) => edges.len() + 2,
            Self::Category(bins) => 1 + usize::from(bins.iter().copied().max().unwrap_or(0)),
        }
    }

    #[inline(always)]
    pub fn bin(&self, value: f64) -> u8 {
        match self {
            Self::Number(edges) => {
                edges.partition_point(|&edge| edge < value) as u8 + u8::from(!value.is_nan())
            }
            Self::Category(bins) => *bins.get(level_of(value, bins.len())).unwrap_or(&0),
        }
    }

    /// Bins this column, which is at `place`, of at most a stripe of rows.
    pub fn fill(&self, rows: Rows<'_>, place: usize, out: &mut Stripe) {
        let value = |row: usize| rows.values()[row.min(rows.len() - 1) * rows.width() + place];
        let Self::Number(edges) = self else {
            return (0..rows.len()).for_each(|row| out.0[row] = self.bin(value(row)));
        };
        // Eight binary searches in step, so that their loads overlap.
        let mut padded = [f64::INFINITY; 256];
        padded[..edges.len()].copy_from_slice(edges);
        let groups = out.0.as_chunks_mut::<8>().0.iter_mut();
        for (first, out) in (0..rows.len()).step_by(8).zip(groups) {
            let values: [f64; 8] = std::array::from_fn(|at| value(first + at));
            let (mut below, mut step) = ([0_usize; 8], (edges.len() + 1).next_power_of_two() / 2);
            while step > 0 {
                for (below, value) in below.iter_mut().zip(values) {
                    let is_past = padded[(*below + step - 1) % 256] < value;
                    *below = select_unpredictable(is_past, *below + step, *below);
                }
                step /= 2;
            }
            *out = std::array::from_fn(|at| below[at] as u8 + u8::from(!values[at].is_nan()));
        }
    }
}

/// Training rows in two layouts: by row for the histograms, and in stripes for finding leaves.
pub struct Histogrammed {
    pub columns: Vec<Column>,
    pub bin_counts: Vec<usize>,
    pub len: usize,
    pub by_row: Vec<u8>,
    /// All columns of the first rows, then all of the next.
    pub stripes: Vec<Stripe>,
    /// The place of each column of categories, and its rows' levels.
    pub levels: Vec<(usize, Vec<u32>)>,
}

impl Histogrammed {
    /// `level_counts` is 0 for a column of numbers, which gets at most `most_edges`.
    pub fn new(values: Rows<'_>, level_counts: &[u32], most_edges: u8) -> Result<Self> {
        let (len, width) = (values.len(), values.width());
        if !(1..=usize::from(u16::MAX)).contains(&width) || !(1..1 << 31).contains(&len) {
            let message = "trees take 1 to 65,535 columns and fewer than 2³¹ rows; select some";
            return Err(Error::Invalid(message.into()));
        }
        let floats = len as f64 * (width as f64 / 4.0 + 16.0);
        memory::require(floats, "growing trees", "use fewer rows or columns")?;
        let column = |place: usize| values.iter().map(move |row| row[place]);
        let columns = parallel::map(width, |place| {
            Ok(match level_counts[place] {
                0 => Column::Number(edges_of(values, place, most_edges.into())),
                levels => Column::category(column(place), levels as usize),
            })
        })?;
        let mut stripes = vec![Stripe([0; STRIPE]); len.div_ceil(STRIPE) * width];
        let mut by_row = vec![0; len * width];
        let outs = (stripes.chunks_mut(width)).zip(by_row.chunks_mut(STRIPE * width));
        parallel::for_each(
            values.chunks(STRIPE).zip(outs),
            || (),
            |(), (rows, (stripes, by_row))| {
                for (place, (column, stripe)) in columns.iter().zip(stripes).enumerate() {
                    column.fill(rows, place, stripe);
                    let slots = by_row[place..].iter_mut().step_by(width);
                    slots.zip(stripe.0).for_each(|(slot, bin)| *slot = bin);
                }
                Ok(())
            },
        )?;
        let levels = |place: usize| {
            let level = |value| level_of(value, level_counts[place] as usize) as u32;
            (place, column(place).map(level).collect())
        };
        Ok(Self {
            bin_counts: columns.iter().map(Column::bin_count).collect(),
            levels: ((0..width)
                .filter(|&place| level_counts[place] > 0)
                .map(levels))
            .collect(),
            columns,
            len,
            by_row,
            stripes,
        })
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }
}
