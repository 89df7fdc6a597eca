//! A map from integers whose clones share all but the paths that change.

use std::sync::Arc;

const BITS: u32 = 4;
const FAN: usize = 1 << BITS;

/// Branches on the lowest bits first, so that small keys have short paths.
#[derive(Clone, Default)]
pub enum Trie<T> {
    #[default]
    Empty,
    Leaf(Arc<(u64, T)>),
    Branch(Arc<[Trie<T>; FAN]>),
}

impl<T: Clone + Default> Trie<T> {
    #[inline]
    pub fn get(&self, key: u64) -> Option<&T> {
        let (mut node, mut rest) = (self, key);
        loop {
            match node {
                Self::Empty => return None,
                Self::Leaf(leaf) => return (leaf.0 == key).then_some(&leaf.1),
                Self::Branch(children) => node = &children[rest as usize % FAN],
            }
            rest >>= BITS;
        }
    }

    /// The key's value, which starts as the default.
    pub fn entry(&mut self, key: u64) -> &mut T {
        let (mut node, mut shift) = (self, 0);
        loop {
            match node {
                Self::Empty => *node = Self::Leaf(Arc::new((key, T::default()))),
                Self::Leaf(leaf) if leaf.0 != key => {
                    let mut children: [Self; FAN] = Default::default();
                    let place = (leaf.0 >> shift) as usize % FAN;
                    children[place] = std::mem::take(node);
                    *node = Self::Branch(Arc::new(children));
                }
                Self::Leaf(leaf) => return &mut Arc::make_mut(leaf).1,
                Self::Branch(children) => {
                    node = &mut Arc::make_mut(children)[(key >> shift) as usize % FAN];
                    shift += BITS;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_like_a_map_and_leaves_clones_alone() {
        let mut rng = fastrand::Rng::with_seed(0);
        let (mut trie, mut plain) = (Trie::<u32>::default(), std::collections::HashMap::new());
        for _ in 0..3000 {
            let key = rng.u64(..40) << rng.u32(..60);
            let held = trie.clone();
            *trie.entry(key) += 1;
            assert_eq!(held.get(key), plain.get(&key));
            *plain.entry(key).or_default() += 1;
        }
        assert!(
            plain
                .iter()
                .all(|(&key, count)| trie.get(key) == Some(count))
        );
    }
}
