//! Grows one tree, by the best of some random cuts at each node.

use std::ops::Range;

use super::bins::Binned;
use super::cuts::{Cut, Judge};
use super::nodes::Node;
use crate::numeric::random::Generator;
use crate::numeric::simd::vectorized;

/// Rounds of candidates, since a random cut may leave too few rows on one side.
const ROUNDS: usize = 2;
/// A node looks at this many blocks of columns, and at more only if those give no cut.
const MOST_BLOCKS: usize = 3;
const MOST_CATEGORY_COLUMNS: usize = 3;
const MOST_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Growth {
    /// The random cuts to try at a node, for each column. A block of columns has room for 32.
    pub tries: f32,
    pub least_leaf: usize,
    /// The weight of the distribution's shape beside its mean.
    pub shape: f32,
}

/// Each node with its stretch of the reordered rows.
pub struct Tree {
    pub nodes: Vec<Node>,
    pub stretches: Vec<Range<usize>>,
}

pub struct Grower<'a> {
    data: &'a Binned,
    growth: Growth,
    judge: Judge,
    spare: Vec<u32>,
}

impl<'a> Grower<'a> {
    pub fn new(data: &'a Binned, growth: Growth) -> Self {
        Self {
            data,
            growth,
            judge: Judge::new(growth.shape),
            spare: Vec::new(),
        }
    }

    /// Reorders `rows`, leaf by leaf.
    pub fn grow(&mut self, rows: &mut [u32], targets: &[f32], random: &mut Generator) -> Tree {
        self.spare.resize(rows.len(), 0);
        let mut tree = Tree {
            nodes: vec![Node::leaf(0)],
            stretches: std::iter::once(0..rows.len()).collect(),
        };
        grow(self, &mut tree, rows, targets, random);
        tree
    }

    #[inline(always)]
    fn best_cut(&mut self, rows: &[u32], targets: &[f32], random: &mut Generator) -> Option<Node> {
        let (
            data,
            Growth {
                tries, least_leaf, ..
            },
        ) = (self.data, self.growth);
        if !self.judge.load(rows, targets, least_leaf, random) {
            return None;
        }
        let (blocks, categories) = (data.block_count(), &data.categories);
        let block_tries = tries * (data.bins.width() - categories.len()) as f32 / blocks as f32;
        let share = ((tries * categories.len() as f32).ceil() as usize).min(MOST_CATEGORY_COLUMNS);
        let mut best = None;
        for _ in 0..ROUNDS {
            let first = if blocks > MOST_BLOCKS {
                random.below(blocks)
            } else {
                0
            };
            for (done, block) in (first..blocks).chain(0..first).enumerate() {
                if done < MOST_BLOCKS || best.is_none() {
                    best = better(
                        best,
                        self.judge
                            .cut_numbers(data, block, block_tries.max(2.0), random),
                    );
                }
            }
            let (earlier, later) = categories.split_at(random.below(categories.len()));
            for (done, &column) in later.iter().chain(earlier).enumerate() {
                if done < share || best.is_none() {
                    best = better(best, self.judge.cut_categories(data, column, random));
                }
            }
            if let Some(cut) = best {
                return Some(cut.node);
            }
        }
        None
    }

    /// Moves the rows that go left to the front, in their order, and returns their number.
    #[inline(always)]
    fn partition(&mut self, node: Node, rows: &mut [u32]) -> usize {
        let (bins, spare, mut left) =
            (self.data.column(node.column.into()), &mut self.spare[..], 0);
        for at in 0..rows.len() {
            let row = rows[at];
            (rows[left], spare[at - left]) = (row, row);
            left += usize::from(!node.goes_right(bins[row as usize]));
        }
        let right = rows.len() - left;
        rows[left..].copy_from_slice(&spare[..right]);
        left
    }
}

#[inline(always)]
fn better(best: Option<Cut>, other: Option<Cut>) -> Option<Cut> {
    other
        .filter(|other| best.is_none_or(|best| other.gain > best.gain))
        .or(best)
}

vectorized! {
    fn grow[_simd](grower: &mut Grower<'_>, tree: &mut Tree, rows: &mut [u32], targets: &[f32], random: &mut Generator) {
        let mut waiting = vec![(0, 0)];
        while let Some((index, depth)) = waiting.pop() {
            let stretch = tree.stretches[index].clone();
            if depth == MOST_DEPTH || stretch.len() < 2 * grower.growth.least_leaf {
                continue;
            }
            let own = &mut rows[stretch.clone()];
            let Some(node) = grower.best_cut(own, targets, random) else { continue };
            let (middle, left) = (stretch.start + grower.partition(node, own), tree.nodes.len());
            tree.nodes[index] = Node { left: left as u32, ..node };
            tree.nodes.extend([Node::leaf(left), Node::leaf(left + 1)]);
            tree.stretches.extend([stretch.start..middle, middle..stretch.end]);
            waiting.extend([(left + 1, depth + 1), (left, depth + 1)]);
        }
    }
}
