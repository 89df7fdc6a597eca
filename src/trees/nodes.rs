//! Trees as one flat array, and the walk from a root to a leaf.

use super::bins::{Bins, CATEGORIES};

/// Walks that are made side by side, so that their loads overlap.
pub const WALKS: usize = 8;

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
    pub fn goes_right(self, bin: u8) -> bool {
        let is_listed = self.categories >> (usize::from(bin) % CATEGORIES) & 1 == 1;
        (bin.wrapping_add(self.shift) > self.threshold) | is_listed
    }
}

/// The leaves that some walks end in.
#[inline(always)]
pub fn walk(nodes: &[Node], mut places: [u32; WALKS], rows: [&[u8]; WALKS]) -> [u32; WALKS] {
    loop {
        let mut moved = 0;
        for (place, row) in places.iter_mut().zip(rows) {
            let node = nodes[*place as usize];
            let next = node.left + u32::from(node.goes_right(row[usize::from(node.column)]));
            moved |= next ^ *place;
            *place = next;
        }
        if moved == 0 {
            return places;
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

    /// Whether every walk ends at a leaf.
    pub fn is_sound(&self) -> bool {
        let count = self.nodes.len();
        let is_sound = |(at, node): (usize, &Node)| {
            let leads_on = (at + 1..count - 1).contains(&(node.left as usize));
            *node == Node::leaf(at) || (leads_on && usize::from(node.column) < self.bins.width())
        };
        self.bins.is_sound()
            && self.roots.iter().all(|&root| (root as usize) < count)
            && self.nodes.iter().enumerate().all(is_sound)
    }

    /// Calls `visit` with a row, a tree and the leaf. Each row meets the trees in their order.
    #[inline(always)]
    pub fn for_each_leaf(&self, rows: &[u8], mut visit: impl FnMut(usize, usize, usize)) {
        for (group, roots) in self.roots.chunks(WALKS).enumerate() {
            let starts = std::array::from_fn(|lane| roots[lane % roots.len()]);
            for (at, row) in rows.chunks_exact(self.bins.width()).enumerate() {
                let leaves = walk(&self.nodes, starts, [row; WALKS]);
                for (lane, &leaf) in leaves[..roots.len()].iter().enumerate() {
                    visit(at, group * WALKS + lane, leaf as usize);
                }
            }
        }
    }
}
