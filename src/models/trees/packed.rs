//! A forest in a quarter of the space: its nodes in preorder, which needs no links.

use super::bins::Bins;
use super::forest::Forest;
use super::nodes::{Node, Trees};

/// A tag without this bit is a leaf's number of members. With it, the next two describe a split.
const SPLIT: u8 = 128;
const SHIFTS: u8 = 1;
const LISTS: u8 = 2;

#[derive(Default)]
pub struct Packed {
    /// Of each node.
    pub tags: Vec<u8>,
    /// Of each split.
    pub columns: Vec<u16>,
    pub thresholds: Vec<u8>,
    /// Of each split that lists some.
    pub categories: Vec<u32>,
    pub members: Vec<u16>,
}

impl Packed {
    pub fn of(forest: &Forest) -> Self {
        let mut packed = Self::default();
        let mut waiting = Vec::from_iter(forest.trees.roots.iter().rev().map(|&at| at as usize));
        while let Some(at) = waiting.pop() {
            let node = forest.trees.nodes[at];
            if node == Node::leaf(at) {
                let members = forest.starts[at] as usize..forest.starts[at + 1] as usize;
                packed.tags.push(members.len() as u8);
                packed.members.extend(&forest.members[members]);
                continue;
            }
            let lists = node.categories != 0;
            (packed.tags).push(SPLIT | node.shift & SHIFTS | if lists { LISTS } else { 0 });
            packed.columns.push(node.column);
            packed.thresholds.push(node.threshold);
            packed.categories.extend(lists.then_some(node.categories));
            waiting.extend([node.left as usize + 1, node.left as usize]);
        }
        packed
    }

    /// None if an array ends too soon.
    pub fn unpacked(&self, bins: Bins, support: Vec<f64>) -> Option<Forest> {
        let mut forest = Forest {
            trees: Trees::new(bins),
            starts: vec![0],
            members: Vec::new(),
            support,
        };
        let (mut tags, mut members) = (&self.tags[..], &self.members[..]);
        let mut splits = self.columns.iter().zip(&self.thresholds);
        let mut categories = self.categories.iter();
        while !tags.is_empty() {
            let (mut nodes, mut owned, mut waiting) = (vec![Node::leaf(0)], vec![&[][..]], vec![0]);
            while let Some(at) = waiting.pop() {
                let (tag, left) = (*tags.split_off_first()?, nodes.len());
                if tag & SPLIT == 0 {
                    owned[at] = members.split_off(..usize::from(tag))?;
                    continue;
                }
                let (&column, &threshold) = splits.next()?;
                let categories = if tag & LISTS == 0 {
                    0
                } else {
                    *categories.next()?
                };
                nodes[at] = Node {
                    left: left as u32,
                    categories,
                    column,
                    threshold,
                    shift: tag & SHIFTS,
                };
                nodes.extend([Node::leaf(left), Node::leaf(left + 1)]);
                owned.resize(nodes.len(), &[]);
                waiting.extend([left + 1, left]);
            }
            forest.trees.push(&nodes);
            for own in owned {
                forest.members.extend(own);
                forest.starts.push(forest.members.len() as u32);
            }
        }
        Some(forest)
    }
}
