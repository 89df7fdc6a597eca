//! A fitted booster. A row's score is the sum of one leaf of each tree, and of its levels' effects.

use super::columns::Column;
use super::effects::Effects;
use super::tree::{self, MOST_LEAVES, Tree};
use crate::error::Result;
use crate::models::trees::{STRIPE, Stripe};
use crate::numeric::rows::Rows;
use crate::runtime::parallel;

/// Fewer rows than this are sooner walked than taken as a stripe.
const LEAST_STRIPED: usize = 10;
/// Trees whose leaves are added to a row's sum while that is in a register.
const TOGETHER: usize = 4;

#[derive(Clone, Debug)]
pub struct Booster {
    pub columns: Vec<Column>,
    pub trees: Vec<Tree>,
    pub effects: Vec<Effects>,
}

impl Booster {
    /// Keeps only the edges that the trees use, so that rows are binned sooner.
    pub(super) fn pruned(
        columns: &[Column],
        mut trees: Vec<Tree>,
        mut effects: Vec<Effects>,
    ) -> Self {
        // The last bin that stays, which lies below the edge of one less.
        let bin =
            |split: &tree::Split| usize::from(split.threshold) + usize::from(split.moves_missing);
        let mut is_used = vec![[false; 257]; columns.len()];
        for split in trees.iter().flat_map(|tree| &tree.splits) {
            is_used[usize::from(split.column)][bin(split)] = true;
        }
        let mut new_bins = vec![[0_u8; 257]; columns.len()];
        let prune =
            |((column, is_used), new_bins): ((&Column, &[bool; 257]), &mut [u8; 257])| match column
            {
                _ if !is_used.contains(&true) => Column::Category(Vec::new()),
                Column::Category(_) => column.clone(),
                Column::Number(edges) => {
                    let mut kept = Vec::new();
                    for (bin, &edge) in (1..).zip(edges).filter(|&(bin, _)| is_used[bin]) {
                        kept.push(edge);
                        new_bins[bin] = kept.len() as u8;
                    }
                    new_bins[edges.len() + 1] = kept.len() as u8 + 1;
                    Column::Number(kept)
                }
            };
        let columns = columns
            .iter()
            .zip(&is_used)
            .zip(&mut new_bins)
            .map(prune)
            .collect();
        for split in trees
            .iter_mut()
            .flat_map(|tree| &mut tree.splits)
            .filter(|split| !split.is_set)
        {
            split.threshold =
                new_bins[usize::from(split.column)][bin(split)] - u8::from(split.moves_missing);
        }
        effects.retain(|own| own.values.iter().any(|&value| value != 0.0));
        Self {
            columns,
            trees,
            effects,
        }
    }

    /// Adds each row's score to `out`.
    pub fn add_scores(&self, rows: Rows<'_>, out: &mut [f64]) -> Result<()> {
        let tasks = rows.chunks(STRIPE).zip(out.chunks_mut(STRIPE));
        parallel::for_each(tasks, Vec::new, |stripes, (rows, out)| {
            let mut sums = [0.0; STRIPE];
            match rows.len() < LEAST_STRIPED {
                true => {
                    (sums.iter_mut().zip(rows.iter())).for_each(|(sum, row)| *sum = self.walk(row))
                }
                false => self.add_stripe(rows, stripes, &mut sums),
            }
            for ((out, row), sum) in out.iter_mut().zip(rows.iter()).zip(sums) {
                *out += f64::from(self.effects.iter().fold(sum, |sum, own| sum + own.of(row)));
            }
            Ok(())
        })
    }

    fn walk(&self, row: &[f64]) -> f32 {
        let bins = Vec::from_iter(
            self.columns
                .iter()
                .zip(row)
                .map(|(own, &value)| own.bin(value)),
        );
        (self.trees.iter()).fold(0.0, |sum, tree| sum + tree.values[tree.leaf(&bins)])
    }

    fn add_stripe(&self, rows: Rows<'_>, stripes: &mut Vec<Stripe>, sums: &mut [f32; STRIPE]) {
        stripes.resize(self.columns.len(), Stripe([0; STRIPE]));
        for (place, (column, stripe)) in self.columns.iter().zip(&mut *stripes).enumerate() {
            if !matches!(column, Column::Category(bins) if bins.is_empty()) {
                column.fill(rows, place, stripe);
            }
        }
        let (mut leaves, mut values) = (
            [Stripe([0; STRIPE]); TOGETHER],
            [[0.0; MOST_LEAVES]; TOGETHER],
        );
        for trees in self.trees.chunks(TOGETHER) {
            for (at, tree) in trees.iter().enumerate() {
                leaves[at] = tree::leaves(tree, stripes);
                values[at][..tree.values.len()].copy_from_slice(&tree.values);
            }
            values[trees.len()..].fill([0.0; MOST_LEAVES]);
            for (row, sum) in sums.iter_mut().enumerate().take(rows.len()) {
                *sum = (0..TOGETHER).fold(*sum, |sum, at| {
                    sum + values[at][usize::from(leaves[at].0[row])]
                });
            }
        }
    }
}
