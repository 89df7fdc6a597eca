//! A tree as the list of its splits. All rows start in leaf 0, and split k moves some to leaf k + 1.
//!
//! So a stripe of rows finds its leaves side by side, with no branch and no dependent load:
//!
//! ```text
//! for each split k, in order:
//!     leaf = k + 1, in the lanes that are in the split's leaf and that it moves
//! ```

use std::hint::select_unpredictable;

use crate::models::trees::{STRIPE, Stripe};
use crate::numeric::simd::{ByteSets, vectorized};

/// A leaf's number is one byte.
pub const MOST_LEAVES: usize = 256;
/// One bit for each bin.
pub type Set = [u8; 32];

#[derive(Clone, Copy, Debug, Default)]
pub struct Split {
    pub column: u16,
    pub leaf: u8,
    /// Greater bins move. For a category, this is the place of the set that moves.
    pub threshold: u8,
    pub moves_missing: bool,
    pub is_set: bool,
    /// For a row that stays and for one that moves: the next split that it meets, or 0.
    pub next: [u8; 2],
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub splits: Vec<Split>,
    pub sets: Vec<Set>,
    /// Of each leaf.
    pub values: Vec<f32>,
}

impl Tree {
    /// Adds a split of an existing leaf.
    pub fn push(&mut self, mut split: Split, set: Option<Set>) {
        if let Some(set) = set {
            (split.is_set, split.threshold) = (true, self.sets.len() as u8);
            self.sets.push(set);
        }
        let (own, leaf) = (self.splits.len() as u8, usize::from(split.leaf));
        match (self.splits.iter_mut()).rfind(|earlier| earlier.leaf == split.leaf) {
            Some(earlier) => earlier.next[0] = own,
            None if leaf > 0 => self.splits[leaf - 1].next[1] = own,
            None => (),
        }
        self.splits.push(split);
    }

    #[inline(always)]
    pub fn moves(&self, split: Split, bin: u8) -> bool {
        match split.is_set {
            true => {
                self.sets[usize::from(split.threshold)][usize::from(bin / 8)] >> (bin % 8) & 1 == 1
            }
            false => bin.wrapping_sub(split.moves_missing.into()) > split.threshold,
        }
    }

    /// The leaf of one row of bins.
    #[inline]
    pub fn leaf(&self, bins: &[u8]) -> usize {
        let (mut at, mut leaf) = (0, 0);
        while let Some(split) = self.splits.get(at) {
            let moves = self.moves(*split, bins[usize::from(split.column)]);
            leaf = select_unpredictable(moves, at + 1, leaf);
            at = split.next[usize::from(moves)].into();
            if at == 0 {
                break;
            }
        }
        leaf
    }
}

vectorized! {
    /// The leaves of a stripe of rows, given each of its columns.
    pub fn leaves[_simd](tree: &Tree, columns: &[Stripe]) -> Stripe {
        let (mut leaves, mut members, sets) = ([0_u8; STRIPE], [0; STRIPE], ByteSets::default());
        for (split, new) in tree.splits.iter().zip(1..=u8::MAX) {
            let mut bins = &columns[usize::from(split.column)].0;
            // Processors compare signed bytes, so both sides are lowered by 128.
            let mut shift = 128 - u8::from(split.moves_missing);
            let mut threshold = (split.threshold ^ 128) as i8;
            if split.is_set {
                sets.test(&tree.sets[usize::from(split.threshold)], bins, &mut members);
                (bins, shift, threshold) = (&members, 128, i8::MIN);
            }
            for (leaf, &bin) in leaves.iter_mut().zip(bins) {
                let moves = (*leaf == split.leaf) & (bin.wrapping_add(shift) as i8 > threshold);
                *leaf = select_unpredictable(moves, new, *leaf);
            }
        }
        Stripe(leaves)
    }
}
