//! Small trees for many objects: each split is tried on a whole stripe of objects at once.
//!
//! A walk makes one dependent load after another. This does more comparisons, but they are of bytes
//! side by side. A parent comes before its children, so one pass takes every object to its leaf:
//!
//! ```text
//! for each split, in order:
//!     place = left child + goes right, in the lanes whose place is this split
//! ```

use super::nodes::Node;
use crate::numeric::simd::vectorized;

/// A place in a tree is one byte.
pub const MOST_NODES: usize = 256;
pub const STRIPE: usize = 256;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Stripe(pub [u8; STRIPE]);

/// The columns of at most [`STRIPE`] rows of bins.
pub fn columns_of(bins: &[u8], width: usize) -> Vec<Stripe> {
    let mut columns = vec![Stripe([0; STRIPE]); width];
    for (lane, row) in bins.chunks_exact(width).enumerate() {
        for (column, &bin) in columns.iter_mut().zip(row) {
            column.0[lane] = bin;
        }
    }
    columns
}

#[inline(always)]
fn descend(places: &mut Stripe, bins: &Stripe, (own, left): (u8, u8), turn: impl Fn(u8) -> bool) {
    for (place, &bin) in places.0.iter_mut().zip(&bins.0) {
        let child = left.wrapping_add(turn(bin).into());
        *place = std::hint::select_unpredictable(*place == own, child, *place);
    }
}

vectorized! {
    /// Each object's leaf, counted from the root. `tree` starts at node `root` of all trees.
    pub fn leaves[_simd](tree: &[Node], root: usize, columns: &[Stripe]) -> Stripe {
        let (mut splits, mut count) = ([0; MOST_NODES], 0);
        for (at, node) in tree.iter().enumerate() {
            splits[count] = at as u8;
            count += usize::from(node.left as usize != root + at);
        }
        let mut places = Stripe([0; STRIPE]);
        for &at in &splits[..count] {
            let node = tree[usize::from(at)];
            let (bins, step) = (&columns[usize::from(node.column)], (at, (node.left as usize - root) as u8));
            match node.categories {
                0 => descend(&mut places, bins, step, #[inline(always)] |bin| node.is_above(bin)),
                _ => descend(&mut places, bins, step, #[inline(always)] |bin| node.goes_right(bin)),
            }
        }
        places
    }
}
