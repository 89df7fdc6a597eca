//! The code's learned prefix: a complete binary tree of cuts at the tuning rows' medians.

use std::ops::Range;

use super::evidence::{BUCKETS, Cut, median_cut};
use super::{MISSING, coordinate, records};
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::runtime::state::State;
use crate::runtime::{interrupt, parallel};

/// The least average number of tuning rows in a leaf.
const LEAF_ROWS: usize = 8;
const MOST_LEVELS: usize = 24;
/// The weight of a column's evidence over a whole level, against its evidence in one node.
/// Small nodes would otherwise cut irrelevant columns by chance.
const POOLING: f64 = 2.0;
/// The share of that pooled evidence which the next level inherits.
const INHERITED: f64 = 0.25;

/// Node 1 is the root, and node i has the children 2i and 2i + 1. Node 0 is unused.
pub struct Tree(Vec<Node>);

#[derive(Clone, Copy)]
struct Node {
    column: usize,
    threshold: f64,
}

impl Tree {
    pub fn levels(&self) -> usize {
        self.0.len().ilog2() as usize
    }

    /// Writes the first `levels` turns of each point, as a number.
    #[inline]
    pub fn descend(&self, points: Rows<'_>, levels: usize, paths: &mut [u64]) {
        for level in 0..levels {
            let nodes = &self.0[1 << level..];
            let points = points.values().chunks_exact(points.width());
            for (path, point) in paths.iter_mut().zip(points) {
                let node = nodes[*path as usize];
                *path = 2 * *path + u64::from(point[node.column] > node.threshold);
            }
        }
    }

    pub fn save(&self, state: State) -> State {
        let record = |node: &Node| [node.column as f64, node.threshold];
        let nodes: Vec<f64> = self.0.iter().flat_map(record).collect();
        state
            .with_count("levels", self.levels())
            .with("nodes", nodes)
    }

    pub fn restore(state: &State, width: usize) -> Result<Self> {
        let nodes = records(state, "nodes", 1 << state.count("levels", MOST_LEVELS)?)?;
        let node = |[column, threshold]: [f64; 2]| {
            coordinate(column, width, "nodes").map(|column| Node { column, threshold })
        };
        nodes.into_iter().map(node).collect::<Result<_>>().map(Self)
    }
}

/// A tuning row in the order of one column. Equal values have equal ranks.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub row: u32,
    pub rank: u32,
}

pub fn order(values: &[f64]) -> Vec<Entry> {
    let keys = values.iter().map(|&value| super::tail::ordered_bits(value));
    let mut keyed: Vec<(u64, u32)> = keys.zip(0..).collect();
    keyed.sort_unstable_by_key(|pair| pair.0);
    let (mut rank, mut previous) = (0, None);
    let entry = |(key, row)| {
        rank += u32::from(previous.replace(key) != Some(key));
        Entry { row, rank }
    };
    keyed.into_iter().map(entry).collect()
}

pub fn orders(columns: &[Vec<f64>]) -> Result<Vec<Vec<Entry>>> {
    parallel::map(columns.len(), |at| Ok(order(&columns[at])))
}

/// The entries whose values are not missing.
pub fn present<'a>(column: &[f64], order: &'a [Entry]) -> &'a [Entry] {
    &order[..order.partition_point(|entry| column[entry.row as usize] < MISSING)]
}

/// Tells each row the share of rows below it, with half of those that equal it.
pub fn midranks(order: &[Entry], mut tell: impl FnMut(usize, f64)) {
    let mut below = 0;
    for tied in order.chunk_by(|left, right| left.rank == right.rank) {
        let share = (below as f64 + 0.5 * tied.len() as f64) / order.len() as f64;
        for entry in tied {
            tell(entry.row as usize, share);
        }
        below += tied.len();
    }
}

pub struct Grown {
    pub tree: Tree,
    /// Each column's rows, by leaf and then by value.
    pub orders: Vec<Vec<Entry>>,
    /// Each leaf's stretch of those orders.
    pub leaves: Vec<Range<usize>>,
    /// For each column, the evidence of the cuts that were made in it.
    pub importance: Vec<f64>,
}

/// Grows the tree level by level. Columns are sorted once, and stay sorted within each node.
pub fn grow(
    columns: &[Vec<f64>],
    mut orders: Vec<Vec<Entry>>,
    mut labels: Vec<Entry>,
) -> Result<Grown> {
    let (rows, width) = (labels.len(), columns.len());
    // The trend is never missing, so this sends every point left.
    let uncut = Node {
        column: width - 1,
        threshold: f64::MAX,
    };
    let mut nodes = vec![uncut];
    let mut stretches: Vec<_> = std::iter::once(0..rows).collect();
    let (mut importance, mut pooled) = (vec![0.0; width], vec![0.0; width]);
    let (mut buckets, mut goes_right) = (vec![0; rows], vec![false; rows]);
    for level in 0..(rows / LEAF_ROWS).max(1).ilog2().min(MOST_LEVELS as u32) {
        for stretch in &stretches {
            midranks(&labels[stretch.clone()], |row, share| {
                buckets[row] = (share * BUCKETS as f64) as u8;
            });
        }
        let cuts: Vec<Vec<Cut>> = parallel::map(width, |at| {
            let cut = |stretch: &Range<usize>| median_cut(&orders[at][stretch.clone()], &buckets);
            Ok(stretches.iter().map(cut).collect())
        })?;
        for (pooled, cuts) in pooled.iter_mut().zip(&cuts) {
            let total: f64 = cuts.iter().map(|cut| cut.evidence).sum();
            *pooled = INHERITED * *pooled + total / cuts.len() as f64;
        }
        let mut children = Vec::new();
        for (at, stretch) in stretches.iter().enumerate() {
            // The small side of an uneven cut waits until the other nodes are as small.
            let is_due = 3 * (stretch.len() << level) > 2 * rows;
            let best = best_column(cuts.iter().map(|cuts| cuts[at]), &pooled).filter(|_| is_due);
            let (column, position) = best.map_or((0, stretch.len()), |(column, cut)| {
                importance[column] += cut.evidence;
                (column, cut.position)
            });
            let order = &orders[column][stretch.clone()];
            for (place, entry) in order.iter().enumerate() {
                goes_right[entry.row as usize] = place >= position;
            }
            let value = |place: usize| columns[column][order[place].row as usize];
            nodes.push(best.map_or(uncut, |_| Node {
                column,
                threshold: between(value(position - 1), value(position)),
            }));
            let middle = stretch.start + position;
            children.extend([stretch.start..middle, middle..stretch.end]);
        }
        parallel::for_each(
            orders.iter_mut().chain([&mut labels]),
            || vec![Entry::default(); rows],
            |spare, order| {
                partition(order, &children, &goes_right, spare);
                std::mem::swap(order, spare);
                interrupt::check()
            },
        )?;
        stretches = children;
    }
    Ok(Grown {
        tree: Tree(nodes),
        orders,
        leaves: stretches,
        importance,
    })
}

/// The first of the columns whose cut is most telling and even.
fn best_column(cuts: impl Iterator<Item = Cut>, pooled: &[f64]) -> Option<(usize, Cut)> {
    let merit = |&(column, cut): &(usize, Cut)| {
        (cut.evidence + POOLING * pooled[column] + f64::EPSILON) * cut.balance.powi(2)
    };
    let possible = cuts.enumerate().filter(|(_, cut)| cut.position > 0);
    possible.min_by(|left, right| merit(right).total_cmp(&merit(left)))
}

/// A finite number that is at least `low` and below `high`.
fn between(low: f64, high: f64) -> f64 {
    let middle = low.midpoint(high).min(f64::MAX);
    if middle < high { middle } else { low }
}

/// Deals each node's entries to its two children, in order.
fn partition(order: &[Entry], children: &[Range<usize>], goes_right: &[bool], out: &mut [Entry]) {
    for [left, right] in children.as_chunks().0 {
        let (mut next_left, mut next_right) = (left.start, right.start);
        for &entry in &order[left.start..right.end] {
            let is_right = goes_right[entry.row as usize];
            out[std::hint::select_unpredictable(is_right, next_right, next_left)] = entry;
            next_right += usize::from(is_right);
            next_left += usize::from(!is_right);
        }
    }
}
