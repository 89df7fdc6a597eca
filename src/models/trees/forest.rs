//! A forest whose leaves keep their rows' targets. An object's distribution pools its leaves.

use super::bins::Binned;
use super::grower::{Grower, Growth};
use super::nodes::{Node, Trees};
use super::sums::Boosted;
use crate::error::Result;
use crate::numeric::random::{Generator, uniform};
use crate::numeric::rows::Rows;
use crate::numeric::{sort, unit_scale};
use crate::runtime::parallel;

/// Targets are rounded to about this many values.
const SUPPORT: usize = 1024;
/// A leaf keeps at most this many targets, evenly spaced.
const LEAF_TARGETS: usize = 32;

/// Which rows each tree sees. Rows of one unit are in or out together.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub seed: u64,
    pub share: f64,
}

impl Sampling {
    #[inline]
    fn includes(self, tree: usize, unit: u32) -> bool {
        uniform(Generator::new(self.seed, (tree as u64) << 32 | u64::from(unit)).bits())
            < self.share
    }
}

#[derive(Clone, Debug)]
pub struct Forest {
    pub trees: Trees,
    /// Where each node's members start, and where the last one's end.
    pub starts: Vec<u32>,
    /// Positions in `support`.
    pub members: Vec<u16>,
    pub support: Vec<f64>,
}

impl Forest {
    pub fn fit(
        data: &Binned,
        targets: &[f64],
        units: &[u32],
        count: usize,
        growth: Growth,
        sampling: Sampling,
    ) -> Result<Self> {
        let (support, places) = round_targets(targets);
        let centre = support[support.len() / 2];
        // Unlike a power of two, this gives the same single floats in any unit.
        let width = support[support.len() * 19 / 20] - support[support.len() / 20];
        let scale = if width.is_normal() {
            width.recip()
        } else {
            unit_scale(width)
        };
        let singles: Vec<f32> = (targets.iter())
            .map(|target| ((target - centre) * scale).clamp(-1e12, 1e12) as f32)
            .collect();
        let grown = parallel::map(count, |tree| {
            let includes = |row: &u32| sampling.includes(tree, units[*row as usize]);
            let mut rows: Vec<u32> = (0..data.len as u32).filter(includes).collect();
            if rows.is_empty() {
                rows.extend(0..data.len as u32);
            }
            let mut random = Generator::new(!sampling.seed, tree as u64);
            let tree = Grower::new(data, growth).grow(&mut rows, &singles, &mut random);
            let (mut sizes, mut members) = (Vec::new(), Vec::new());
            for (at, (node, stretch)) in tree.nodes.iter().zip(tree.stretches).enumerate() {
                let start = members.len();
                if *node == Node::leaf(at) {
                    members.extend(rows[stretch].iter().map(|&row| places[row as usize]));
                    let kept = thin(&mut members[start..]);
                    members.truncate(start + kept);
                }
                sizes.push((members.len() - start) as u8);
            }
            Ok((tree.nodes, sizes, members))
        })?;
        let mut forest = Self {
            trees: Trees::new(data.bins.clone()),
            starts: vec![0],
            members: Vec::new(),
            support,
        };
        for (nodes, sizes, members) in grown {
            forest.trees.push(&nodes);
            for size in sizes {
                forest
                    .starts
                    .push(forest.starts[forest.starts.len() - 1] + u32::from(size));
            }
            forest.members.extend(members);
        }
        Ok(forest)
    }

    /// A model of the same mean that keeps no row's target.
    pub fn means(&self) -> Boosted {
        let share = 1.0 / self.trees.roots.len() as f64;
        let mean = |ends: &[u32; 2]| {
            let members = &self.members[ends[0] as usize..ends[1] as usize];
            let total: f64 = members
                .iter()
                .map(|&at| self.support[usize::from(at)])
                .sum();
            total * share / members.len().max(1) as f64
        };
        Boosted {
            trees: self.trees.clone(),
            values: self.starts.array_windows::<2>().map(mean).collect(),
            offset: 0.0,
        }
    }

    pub fn is_sound(&self) -> bool {
        let is_filled = |(at, ends): (usize, &[u32; 2])| {
            let sizes = if self.trees.nodes[at] == Node::leaf(at) {
                1..=LEAF_TARGETS as u32
            } else {
                0..=0
            };
            ends[1]
                .checked_sub(ends[0])
                .is_some_and(|size| sizes.contains(&size))
        };
        self.trees.is_sound()
            && !self.trees.roots.is_empty()
            && self.starts.len() == self.trees.nodes.len() + 1
            && self.starts.array_windows::<2>().enumerate().all(is_filled)
            && self.starts[self.trees.nodes.len()] as usize == self.members.len()
            && (self.members.iter()).all(|&member| usize::from(member) < self.support.len())
    }

    /// Writes each object's mean, and then its quantiles at the increasing `levels`. Training rows
    /// come with their units, and use only the trees that did not see them.
    pub fn predict(
        &self,
        objects: Rows<'_>,
        levels: &[f64],
        out_of_bag: Option<(Sampling, &[u32])>,
        out: &mut [f64],
    ) -> Result<()> {
        let (trees, width) = (self.trees.roots.len(), 1 + levels.len());
        let share = self.trees.rows_per_task(objects.len());
        let tasks = objects.chunks(share).zip(out.chunks_mut(share * width));
        let scratch = || (Vec::new(), Masses::new(self.support.len()));
        parallel::for_each(
            tasks.enumerate(),
            scratch,
            |(leaves, masses), (task, (objects, out))| {
                leaves.resize(objects.len() * trees, (0, 0));
                let mut counts = vec![0; objects.len()];
                // A row that every tree has seen makes do with the last.
                let unit = |units: &[u32], row: usize| units[task * share + row];
                let uses = |tree: usize, row: usize| {
                    out_of_bag.is_none_or(|(sampling, units)| {
                        let includes = |tree| sampling.includes(tree, unit(units, row));
                        !includes(tree) || (tree + 1 == trees && (0..trees).all(includes))
                    })
                };
                self.trees.for_each_leaf(objects, uses, |row, leaf| {
                    leaves[row * trees + counts[row]] = (self.starts[leaf], self.starts[leaf + 1]);
                    counts[row] += 1;
                });
                let rows = leaves.chunks_exact(trees).zip(out.chunks_exact_mut(width));
                for ((leaves, out), count) in rows.zip(counts) {
                    self.pool(&leaves[..count], levels, masses, out);
                }
                Ok(())
            },
        )
    }

    /// `masses` is empty, before and after.
    fn pool(&self, leaves: &[(u32, u32)], levels: &[f64], masses: &mut Masses, out: &mut [f64]) {
        let members = |&(start, end): &(u32, u32)| &self.members[start as usize..end as usize];
        let (share, centre) = (
            1.0 / leaves.len() as f64,
            self.support[usize::from(members(&leaves[0])[0])],
        );
        if levels.is_empty() {
            let excess = |members: &[u16]| {
                let terms = members
                    .iter()
                    .map(|&at| self.support[usize::from(at)] - centre);
                terms.sum::<f64>() * (share / members.len() as f64)
            };
            out[0] = centre + leaves.iter().map(members).map(excess).sum::<f64>();
            return;
        }
        let Masses { values, is_touched } = masses;
        for members in leaves.iter().map(members) {
            let mass = 1.0 / members.len() as f32;
            for &member in members {
                values[usize::from(member)] += mass;
                is_touched[usize::from(member / 64)] |= 1 << (member % 64);
            }
        }
        let (mut passed, mut excess, mut next, mut value) = (0.0, 0.0, 0, centre);
        for (word, bits) in is_touched.iter_mut().enumerate() {
            while *bits != 0 {
                let at = 64 * word + bits.trailing_zeros() as usize;
                let mass = f64::from(std::mem::take(&mut values[at])) * share;
                (value, *bits) = (self.support[at], *bits & (*bits - 1));
                (passed, excess) = (passed + mass, excess + mass * (value - centre));
                while levels.get(next).is_some_and(|&level| level <= passed) {
                    next += 1;
                    out[next] = value;
                }
            }
        }
        out[0] = centre + excess;
        out[next + 1..].fill(value);
    }
}

/// The mass on each value of the support, and a bit for each that has any.
struct Masses {
    values: Vec<f32>,
    is_touched: Vec<u64>,
}

impl Masses {
    fn new(len: usize) -> Self {
        Self {
            values: vec![0.0; len],
            is_touched: vec![0; len.div_ceil(64)],
        }
    }
}

/// Moves what a leaf keeps to the front, and returns how many that is.
fn thin(members: &mut [u16]) -> usize {
    if members.iter().all(|&member| member == members[0]) {
        return 1;
    }
    if members.len() > LEAF_TARGETS {
        members.sort_unstable();
        for at in 0..LEAF_TARGETS {
            members[at] = members[(2 * at + 1) * members.len() / (2 * LEAF_TARGETS)];
        }
    }
    members.len().min(LEAF_TARGETS)
}

/// The support, and each target's place in it. Neighbours are merged to their mean, less so in the
/// tails, and a value that many rows have is never merged.
fn round_targets(targets: &[f64]) -> (Vec<f64>, Vec<u16>) {
    let mut sorted = targets.to_vec();
    sort(&mut sorted);
    let cell = |rank: usize| {
        let angle = (rank as f64 / sorted.len() as f64).sqrt().asin();
        (angle * std::f64::consts::FRAC_2_PI * SUPPORT as f64) as usize
    };
    let (mut support, mut greatest, mut start, mut end) = (Vec::new(), Vec::new(), 0, 0);
    let mut close = |values: &[f64]| {
        if let Some(&last) = values.last() {
            let gaps = values
                .iter()
                .map(|value| (value - last) / values.len() as f64);
            support.push(last + gaps.sum::<f64>());
            greatest.push(last);
        }
    };
    for equal in sorted.chunk_by(|one, next| one == next) {
        if cell(end + equal.len()) > cell(start) {
            let cut = if equal.len() > 1 && cell(end + equal.len()) > cell(end) + 1 {
                end
            } else {
                start
            };
            close(&sorted[start..cut]);
            close(&sorted[cut..end + equal.len()]);
            start = end + equal.len();
        }
        end += equal.len();
    }
    close(&sorted[start..]);
    let place = |target: &f64| greatest.partition_point(|value| value < target) as u16;
    (support, targets.iter().map(place).collect())
}
