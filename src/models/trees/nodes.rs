//! Trees as one flat array, and the walk from a root to a leaf.

use std::ops::Range;

use super::bins::{Bins, CATEGORIES};
use super::stripes;
use crate::numeric::rows::Rows;
use crate::runtime::parallel;

/// Walks that are made side by side, so that their loads overlap.
const WALKS: usize = 8;
/// The objects that go down a large tree while it is in the cache.
const MOST_WALKED: usize = 2048;
/// Fewer objects than this are sooner walked than taken as a stripe.
const LEAST_STRIPED: usize = 40;

/// Every kind of node takes the same steps, with no branch. A leaf is its own left child.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Node {
    /// The right child follows the left.
    pub left: u32,
    /// The categories that go right.
    pub categories: u32,
    pub column: u16,
    /// Greater bins go right, once `shift` has been added.
    pub threshold: u8,
    /// 1 wraps the bin of missing values round to 0, and so sends them left.
    pub shift: u8,
}

impl Node {
    pub fn leaf(index: usize) -> Self {
        Self {
            left: index as u32,
            threshold: u8::MAX,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn is_above(self, bin: u8) -> bool {
        bin.wrapping_add(self.shift) > self.threshold
    }

    #[inline(always)]
    pub fn goes_right(self, bin: u8) -> bool {
        let is_listed = self.categories >> (usize::from(bin) % CATEGORIES) & 1 == 1;
        self.is_above(bin) | is_listed
    }
}

/// Walks down from each root with the bins that start at its offset, and tells `visit` the leaf.
#[inline(always)]
fn walk(nodes: &[Node], bins: &[u8], walks: &[(u32, usize)], mut visit: impl FnMut(usize, usize)) {
    for (group, own) in walks.chunks(WALKS).enumerate() {
        let mut lanes: [(u32, usize); WALKS] =
            std::array::from_fn(|lane| own[lane.min(own.len() - 1)]);
        let mut moved = 1;
        while moved != 0 {
            moved = 0;
            for (place, offset) in &mut lanes {
                let node = &nodes[*place as usize];
                let next = node.left
                    + u32::from(node.goes_right(bins[*offset + usize::from(node.column)]));
                moved |= next ^ *place;
                *place = next;
            }
        }
        for (lane, &(leaf, _)) in lanes[..own.len()].iter().enumerate() {
            visit(group * WALKS + lane, leaf as usize);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Trees {
    pub bins: Bins,
    pub nodes: Vec<Node>,
    pub roots: Vec<u32>,
}

impl Trees {
    pub fn new(bins: Bins) -> Self {
        Self {
            bins,
            nodes: Vec::new(),
            roots: Vec::new(),
        }
    }

    /// Adds a tree whose root is its node 0.
    pub fn push(&mut self, nodes: &[Node]) {
        let root = self.nodes.len() as u32;
        self.roots.push(root);
        (self.nodes).extend(nodes.iter().map(|&node| Node {
            left: node.left + root,
            ..node
        }));
    }

    /// The nodes of each tree.
    fn extents(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = self.roots.iter().map(|&root| root as usize);
        let ends = starts.clone().skip(1).chain([self.nodes.len()]);
        starts.zip(ends).map(|(start, end)| start..end)
    }

    /// Whether every walk ends at a leaf of its own tree.
    pub fn is_sound(&self) -> bool {
        let is_sound = |tree: Range<usize>| {
            let is_sound = |at: usize| {
                let node = self.nodes[at];
                let leads_on = (at + 1..tree.end - 1).contains(&(node.left as usize));
                node == Node::leaf(at) || (leads_on && usize::from(node.column) < self.bins.width())
            };
            !tree.is_empty() && tree.end <= self.nodes.len() && tree.clone().all(is_sound)
        };
        self.bins.is_sound() && self.extents().all(is_sound)
    }

    fn are_small(&self) -> bool {
        self.extents().all(|tree| tree.len() <= stripes::MOST_NODES)
    }

    /// How many of `count` objects to give [`Trees::for_each_leaf`] at once.
    pub fn rows_per_task(&self, count: usize) -> usize {
        match count <= stripes::STRIPE || self.are_small() {
            true => stripes::STRIPE,
            false => count.div_ceil(parallel::threads()).min(MOST_WALKED),
        }
    }

    /// Calls `visit` with each object's position and its leaves, in the order of the trees that
    /// `uses(tree, position)`.
    #[inline(always)]
    pub fn for_each_leaf(
        &self,
        objects: Rows<'_>,
        uses: impl Fn(usize, usize) -> bool,
        mut visit: impl FnMut(usize, usize),
    ) {
        let (mut bins, width) = (vec![0; objects.values().len()], objects.width());
        self.bins.fill(objects, &mut bins);
        if (LEAST_STRIPED..=stripes::STRIPE).contains(&objects.len()) && self.are_small() {
            let columns = stripes::columns_of(&bins, width);
            for (tree, extent) in self.extents().enumerate() {
                let root = extent.start;
                let leaves = stripes::leaves(&self.nodes[extent], root, &columns);
                for (at, &leaf) in leaves.0[..objects.len()].iter().enumerate() {
                    if uses(tree, at) {
                        visit(at, root + usize::from(leaf));
                    }
                }
            }
            return;
        }
        // All objects go down a few trees at a time, which then stay in the cache.
        let together = 1.max(256 / objects.len());
        let (mut walks, mut owners) = (Vec::new(), Vec::new());
        for (group, roots) in self.roots.chunks(together).enumerate() {
            let mut count = 0;
            walks.resize(roots.len() * objects.len(), (0, 0));
            owners.resize(walks.len(), 0);
            for (tree, &root) in (group * together..).zip(roots) {
                for at in 0..objects.len() {
                    (walks[count], owners[count]) = ((root, at * width), at);
                    count += usize::from(uses(tree, at));
                }
            }
            walk(&self.nodes, &bins, &walks[..count], |at, leaf| {
                visit(owners[at], leaf)
            });
        }
    }
}
