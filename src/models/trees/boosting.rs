//! Boosted trees for a mean, as the average of one model for each fold.
//!
//! The folds stop together, when the rows that each left out no longer gain. Those rows' predictions
//! come with the fit, at no further cost.

use super::bins::{BLOCK, Binned};
use super::grower::{Grower, Growth};
use super::nodes::{Node, Trees, walk};
use crate::error::Result;
use crate::numeric::random::Generator;
use crate::numeric::rows::Rows;
use crate::numeric::{sum, unit_scale};
use crate::runtime::{interrupt, parallel};

/// Rounds between two looks at the rows left out.
const STRIDE: usize = 8;
/// Strides without a clear gain, after which the folds stop.
const PATIENCE: usize = 3;
const CLEAR_GAIN: f64 = 0.999;
/// A residual counts as at most this many mean absolute residuals.
const CLIP: f64 = 6.0;
/// A leaf's value is shrunk as if it had this many more rows with no residual.
const SHRINKAGE: f64 = 1.0;

#[derive(Clone, Copy, Debug)]
pub struct Boosting {
    pub growth: Growth,
    pub rate: f64,
    pub most_rounds: usize,
    /// The share of a fold's training rows that each tree sees.
    pub share: f64,
    pub seed: u64,
}

/// The prediction is `offset` plus the value of one leaf of each tree.
#[derive(Clone, Debug)]
pub struct Boosted {
    pub trees: Trees,
    pub values: Vec<f64>,
    pub offset: f64,
}

struct Fold<'a> {
    grower: Grower<'a>,
    random: Generator,
    training: Vec<u32>,
    left_out: Vec<u32>,
    /// Of all rows.
    residuals: Vec<f64>,
    singles: Vec<f32>,
    trees: Vec<(Vec<Node>, Vec<f64>)>,
}

impl Fold<'_> {
    fn add_tree(&mut self, data: &Binned, boosting: &Boosting) {
        let (residuals, stride) = (&mut self.residuals, data.block_count() * BLOCK);
        let (mut rows, mut others) = (self.training.clone(), vec![(0, 0); data.len]);
        let (limit, mut kept) = ((boosting.share * u64::MAX as f64) as u64, 0);
        for at in 0..rows.len() {
            (rows[kept], others[at - kept].1) = (rows[at], rows[at] as usize * stride);
            kept += usize::from(self.random.bits() <= limit || at == 0);
        }
        others.truncate(rows.len() - kept);
        others.extend(self.left_out.iter().map(|&row| (0, row as usize * stride)));
        rows.truncate(kept);
        let size = sum(rows.len(), |at| residuals[rows[at] as usize].abs()) / rows.len() as f64;
        let scale = unit_scale(size);
        for &row in &rows {
            let clipped = residuals[row as usize].clamp(-CLIP * size, CLIP * size);
            self.singles[row as usize] = (clipped * scale) as f32;
        }
        let tree = self.grower.grow(&mut rows, &self.singles, &mut self.random);
        let value = |(at, stretch): (usize, std::ops::Range<usize>)| {
            let own = if tree.nodes[at] == Node::leaf(at) {
                &rows[stretch]
            } else {
                &[]
            };
            let total: f64 = own
                .iter()
                .map(|&row| f64::from(self.singles[row as usize]))
                .sum();
            let value = boosting.rate * total / (own.len() as f64 + SHRINKAGE) / scale;
            own.iter().for_each(|&row| residuals[row as usize] -= value);
            value
        };
        let values: Vec<f64> = tree.stretches.into_iter().enumerate().map(value).collect();
        walk(&tree.nodes, data.rows(), &others, |at, leaf| {
            residuals[others[at].1 / stride] -= values[leaf];
        });
        self.trees.push((tree.nodes, values));
    }
}

impl Boosted {
    /// `folds` numbers each row's fold, from 0. Also returns the out-of-fold predictions.
    pub fn fit(
        data: &Binned,
        targets: &[f64],
        folds: &[u32],
        boosting: Boosting,
    ) -> Result<(Self, Vec<f64>)> {
        let offset = targets[0]
            + sum(data.len, |row| {
                (targets[row] - targets[0]) / data.len as f64
            });
        let fold = |number: u32| {
            let (left_out, training) =
                (0..data.len as u32).partition(|&row| folds[row as usize] == number);
            Fold {
                grower: Grower::new(data, boosting.growth),
                random: Generator::new(boosting.seed, number.into()),
                training,
                left_out,
                residuals: targets.iter().map(|target| target - offset).collect(),
                singles: vec![0.0; data.len],
                trees: Vec::new(),
            }
        };
        let mut folds: Vec<Fold> = (0..=folds.iter().copied().max().unwrap_or(0))
            .map(fold)
            .collect();
        let out_of_fold = |folds: &[Fold]| {
            let mut residuals = vec![0.0; data.len];
            for fold in folds {
                (fold.left_out.iter())
                    .for_each(|&row| residuals[row as usize] = fold.residuals[row as usize]);
            }
            residuals
        };
        let mut best = (out_of_fold(&folds), 0);
        let (mut rounds, mut last_gain) = (0, 0);
        let can_train = folds.iter().all(|fold| !fold.training.is_empty());
        while can_train && rounds < boosting.most_rounds && rounds < last_gain + PATIENCE * STRIDE {
            parallel::for_each(
                folds.iter_mut(),
                || (),
                |(), fold| {
                    (0..STRIDE).try_for_each(|_| {
                        fold.add_tree(data, &boosting);
                        interrupt::check()
                    })
                },
            )?;
            rounds += STRIDE;
            let residuals = out_of_fold(&folds);
            let ratio = loss_ratio(&residuals, &best.0);
            last_gain = if ratio < CLEAR_GAIN {
                rounds
            } else {
                last_gain
            };
            best = if ratio < 1.0 {
                (residuals, rounds)
            } else {
                best
            };
        }
        let mut model = Self {
            trees: Trees::new(data.bins.clone()),
            values: Vec::new(),
            offset,
        };
        for (nodes, values) in folds.iter().flat_map(|fold| &fold.trees[..best.1]) {
            model.trees.push(nodes);
            model
                .values
                .extend(values.iter().map(|value| value / folds.len() as f64));
        }
        let predictions = targets
            .iter()
            .zip(best.0)
            .map(|(target, residual)| target - residual);
        Ok((model, predictions.collect()))
    }

    pub fn is_sound(&self) -> bool {
        self.trees.is_sound() && self.values.len() == self.trees.nodes.len()
    }

    pub fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        let share = self.trees.rows_per_task(objects.len());
        let tasks = objects.chunks(share).zip(out.chunks_mut(share));
        parallel::for_each(
            tasks,
            || (),
            |(), (objects, out)| {
                out.fill(self.offset);
                self.trees.for_each_leaf(
                    objects,
                    |_, _| true,
                    |row, leaf| out[row] += self.values[leaf],
                );
                Ok(())
            },
        )
    }
}

/// The Huber loss of some residuals over that of earlier ones.
fn loss_ratio(residuals: &[f64], earlier: &[f64]) -> f64 {
    let size = sum(earlier.len(), |row| {
        earlier[row].abs() / earlier.len() as f64
    });
    let loss = |residuals: &[f64]| {
        sum(residuals.len(), |row| {
            let distance = residuals[row].abs() / size;
            let near = distance.min(2.0);
            near * (distance - 0.5 * near)
        })
    };
    loss(residuals) / loss(earlier)
}
