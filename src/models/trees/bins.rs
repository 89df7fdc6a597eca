//! Columns as bytes.

use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::numeric::sort;
use crate::runtime::{memory, parallel};

pub const MISSING: u8 = u8::MAX;
/// A set of categories is one machine word.
pub const CATEGORIES: usize = 32;
/// Columns that are judged side by side.
pub const BLOCK: usize = 32;
pub type Block = [u8; BLOCK];
const MOST_EDGES: usize = 254;
/// Edges are quantiles of at most this many rows.
const SAMPLE: usize = 50_000;
const ROWS_PER_TASK: usize = 4096;

/// A value's bin is the number of its column's edges below it. A category is its own small number.
#[derive(Clone, Debug)]
pub struct Bins {
    pub edges: Vec<f64>,
    /// Where each column's edges start, and where the last one's end.
    pub starts: Vec<u32>,
}

impl Bins {
    fn learn(values: Rows<'_>, is_category: &[bool]) -> Result<Self> {
        let columns = parallel::map(values.width(), |column| {
            if is_category[column] {
                return Ok((1..CATEGORIES).map(|code| code as f64 - 0.5).collect());
            }
            Ok(edges_of(values, column, MOST_EDGES))
        })?;
        let mut starts = vec![0];
        columns
            .iter()
            .for_each(|own| starts.push(starts[starts.len() - 1] + own.len() as u32));
        Ok(Self {
            edges: columns.concat(),
            starts,
        })
    }

    pub fn width(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_sound(&self) -> bool {
        let is_short =
            |pair: &[u32; 2]| pair[0] <= pair[1] && pair[1] - pair[0] <= MOST_EDGES as u32;
        self.starts.len() > 1
            && self.starts.array_windows::<2>().all(is_short)
            && self.starts[self.width()] as usize == self.edges.len()
    }

    /// Writes the bins of some rows, each at the start of its equal share of `out`.
    pub fn fill(&self, values: Rows<'_>, out: &mut [u8]) {
        let width = out.len() / values.len();
        for (column, ends) in self.starts.array_windows::<2>().enumerate() {
            let edges = &self.edges[ends[0] as usize..ends[1] as usize];
            for (row, out) in values.iter().zip(out.chunks_exact_mut(width)) {
                let bin = edges.partition_point(|&edge| edge < row[column]) as u8;
                out[column] = if row[column].is_nan() { MISSING } else { bin };
            }
        }
    }
}

/// At most `most` edges for a column, none of which is one of its values.
pub fn edges_of(values: Rows<'_>, column: usize, most: usize) -> Vec<f64> {
    let rows = values.iter().step_by(values.len().div_ceil(SAMPLE));
    let mut sample = Vec::from_iter(rows.map(|row| row[column]).filter(|x| !x.is_nan()));
    sort(&mut sample);
    cuts_of(&sample, most.min(MOST_EDGES - 1))
}

/// Cuts between distinct values: all of them if they are few, and otherwise at shares that are even
/// but for the ends. Values lie far apart there, so the bins are smaller.
fn cuts_of(sorted: &[f64], most: usize) -> Vec<f64> {
    let stretched = |count: usize| {
        let share = count as f64 / sorted.len() as f64;
        0.7 * share + 0.15 * (share.sqrt() + 1.0 - (1.0 - share).sqrt())
    };
    let (mut edges, mut start) = (Vec::new(), 0.0);
    let mut changes = sorted
        .array_windows::<2>()
        .filter(|pair| pair[0] < pair[1])
        .count();
    for (at, pair) in sorted
        .array_windows::<2>()
        .enumerate()
        .filter(|(_, pair)| pair[0] < pair[1])
    {
        let (room, end) = (most - edges.len(), stretched(at + 1));
        if room > 0 && (changes <= room || (end - start) * (room + 1) as f64 >= 1.0 - start) {
            let middle = pair[0].midpoint(pair[1]);
            edges.push(if middle < pair[1] { middle } else { pair[0] });
            start = end;
        }
        changes -= 1;
    }
    edges
}

/// Training rows in both layouts: by row for judging and walking, and by column for parting.
///
/// A row is filled up to whole blocks with copies of its numeric columns, which get cuts of their own.
pub struct Binned {
    pub bins: Bins,
    pub len: usize,
    /// The columns that hold categories.
    pub categories: Vec<u16>,
    /// For each place in a row: its column, and all ones if that holds numbers.
    sources: Vec<u16>,
    is_number: Vec<Block>,
    /// For each place in a row: whether a cut must have the higher targets on its right.
    is_rising: Vec<[bool; BLOCK]>,
    by_row: Vec<Block>,
    by_column: Vec<Vec<u8>>,
}

impl Binned {
    /// The `rising` columns are cut only where the target rises with them.
    pub fn new(values: Rows<'_>, is_category: &[bool], rising: &[u16]) -> Result<Self> {
        let (len, width) = (values.len(), values.width());
        if !(1..=usize::from(u16::MAX)).contains(&width) || !(1..1 << 31).contains(&len) {
            let message = "trees take 1 to 65,535 columns and fewer than 2³¹ rows; select some";
            return Err(Error::Invalid(message.into()));
        }
        let floats = len as f64 * (width as f64 / 4.0 + 16.0);
        memory::require(floats, "growing trees", "use fewer rows or columns")?;
        let (bins, padded) = (
            Bins::learn(values, is_category)?,
            width.next_multiple_of(BLOCK),
        );
        // Two categories have only one cut, as two numbers do.
        let is_several = |column: usize| values.iter().any(|row| row[column] > 1.0);
        let (categories, numbers): (Vec<u16>, Vec<u16>) = (0..width as u16)
            .partition(|&at| is_category[usize::from(at)] && is_several(at.into()));
        let varies = |&&at: &&u16| bins.starts[usize::from(at) + 1] > bins.starts[usize::from(at)];
        let copies = numbers
            .iter()
            .filter(varies)
            .cycle()
            .copied()
            .chain(std::iter::repeat(0));
        let sources: Vec<u16> = (0..width as u16).chain(copies).take(padded).collect();
        let mask = |at: &u16| {
            if numbers.binary_search(at).is_ok() {
                u8::MAX
            } else {
                0
            }
        };
        let is_number = sources
            .iter()
            .map(mask)
            .collect::<Vec<u8>>()
            .as_chunks()
            .0
            .to_vec();
        let is_rising = Vec::from_iter(sources.iter().map(|at| rising.contains(at)));
        let mut by_row = vec![[0; BLOCK]; len * padded / BLOCK];
        let outs = by_row.as_flattened_mut().chunks_mut(ROWS_PER_TASK * padded);
        parallel::for_each(
            values.chunks(ROWS_PER_TASK).zip(outs),
            || (),
            |(), (values, out)| {
                bins.fill(values, out);
                for row in out.chunks_exact_mut(padded) {
                    (width..padded).for_each(|at| row[at] = row[usize::from(sources[at])]);
                }
                Ok(())
            },
        )?;
        let by_column = parallel::map(width, |column| {
            Ok(by_row.as_flattened()[column..]
                .iter()
                .step_by(padded)
                .copied()
                .collect())
        })?;
        Ok(Self {
            bins,
            len,
            categories,
            sources,
            is_number,
            is_rising: is_rising.as_chunks().0.to_vec(),
            by_row,
            by_column,
        })
    }

    #[inline(always)]
    pub fn block_count(&self) -> usize {
        self.is_number.len()
    }

    /// Row i's bins in this block are the entry `i * block_count()`.
    #[inline(always)]
    pub fn blocks(&self, block: usize) -> &[Block] {
        &self.by_row[block..]
    }

    #[inline(always)]
    pub fn is_number(&self, block: usize) -> &Block {
        &self.is_number[block]
    }

    #[inline(always)]
    pub fn is_rising(&self, block: usize) -> &[bool; BLOCK] {
        &self.is_rising[block]
    }

    #[inline(always)]
    pub fn column_in(&self, block: usize, lane: usize) -> u16 {
        self.sources[block * BLOCK + lane]
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[u8] {
        &self.by_column[column]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_get_a_bin_each_and_many_share_them_with_smaller_ones_at_the_ends() {
        assert_eq!(cuts_of(&[1.0, 1.0, 2.0, 4.0], 9), [1.5, 3.0]);
        let values = Vec::from_iter((0..20_000).map(|at| f64::from(at - 10_000).max(0.0)));
        let edges = cuts_of(&values, 250);
        assert!((245..=250).contains(&edges.len()) && edges[0] == 0.5);
        assert!(edges.array_windows().all(|[low, high]| high - low < 50.0));
        assert!(edges[edges.len() - 1] > 9990.0);
    }
}
