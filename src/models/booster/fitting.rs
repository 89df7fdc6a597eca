//! Boosting with left-out rows, which say when to stop and get honest scores.
//!
//! With several folds, each has a model of its own, and the booster is their average. With one, the
//! other rows choose the splits, and the booster's leaves take their values from all rows.

use super::columns::{Column, Histogrammed};
use super::effects::Effects;
use super::grower::Grower;
use super::model::Booster;
use super::residuals::{Residuals, loss};
use super::tree::{MOST_LEAVES, Tree};
use crate::error::{Error, Result};
use crate::numeric::random::Generator;
use crate::numeric::rows::Rows;
use crate::runtime::{interrupt, parallel};

/// Trees between two looks at the rows left out.
const STRIDE: usize = 8;
/// Steps of the effects before the first tree.
const SWEEPS: usize = 3;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Boosting {
    /// 0 for the squared loss, or from 1 to 2 for a Tweedie loss on the mean's logarithm.
    pub power: f64,
    pub rate: f64,
    pub most_trees: usize,
    /// Boosting stops after this many trees that lower the left-out loss by less than `tolerance`
    /// of it.
    pub patience: usize,
    pub tolerance: f64,
    /// This many trees choose their splits at once, on as many threads.
    pub abreast: usize,
    pub leaves: usize,
    /// In rows of a tree's sample.
    pub least_leaf: usize,
    /// A leaf's value is shrunk as if it had this many more rows with no residual.
    pub shrinkage: f64,
    /// The thresholds that a leaf tries in each column.
    pub tries: usize,
    pub row_share: f64,
    /// The columns that may be used.
    pub columns: Vec<u16>,
    /// For every column: 1 or −1 if the score may only rise or fall with it, or 0.
    pub directions: Vec<i8>,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub struct Targets<'a> {
    pub labels: &'a [f64],
    pub weights: &'a [f64],
    /// For each fold, the score from which each row starts.
    pub starts: Rows<'a>,
    /// The fold that leaves each row out. A greater number than any fold's stands for none.
    pub folds: &'a [u32],
}

/// A model as it grows.
struct Learner {
    residuals: Residuals,
    /// The values of each tree's leaves.
    values: Vec<Vec<f32>>,
    effects: Vec<Effects>,
}

impl Learner {
    fn move_effects(&mut self, data: &Histogrammed, rate: f64, mut scores: Option<&mut Vec<f32>>) {
        for effects in &mut self.effects {
            let levels = &data.levels[data.levels.partition_point(|own| own.0 < effects.column)].1;
            let steps = effects.descend(levels, &mut self.residuals, rate);
            scores
                .iter_mut()
                .for_each(|scores| add(scores, levels, &steps));
        }
    }
}

struct Fold<'a> {
    number: usize,
    growers: Vec<Grower<'a>>,
    trees: Vec<Tree>,
    /// The first has not seen the rows left out. The last is kept.
    learners: Vec<Learner>,
    /// What the first has added to each row's start.
    scores: Vec<f32>,
    left_out: Vec<usize>,
}

impl<'a> Fold<'a> {
    fn new(
        number: usize,
        data: &'a Histogrammed,
        targets: Targets<'_>,
        boosting: &'a Boosting,
    ) -> Self {
        let is_left_out = |row: usize| targets.folds[row] as usize == number;
        let effects = |&(column, _): &(usize, _)| match &data.columns[column] {
            Column::Category(bins)
                if bins.len() > 2 && boosting.columns.contains(&(column as u16)) =>
            {
                Some(Effects {
                    column,
                    values: vec![0.0; bins.len() + 1],
                })
            }
            _ => None,
        };
        let learner = |sees_all: bool| {
            let numbers = |row: usize| {
                let weight = if sees_all || !is_left_out(row) {
                    targets.weights[row]
                } else {
                    0.0
                };
                (weight, targets.labels[row], targets.starts.row(number)[row])
            };
            let residuals = Residuals::new(boosting.power, (0..data.len).map(numbers));
            Learner {
                residuals,
                values: Vec::new(),
                effects: data.levels.iter().filter_map(effects).collect(),
            }
        };
        let count = if targets.starts.len() == 1 { 2 } else { 1 };
        let mut learners = Vec::from_iter([false, true].into_iter().take(count).map(learner));
        let mut scores = vec![0.0; data.len];
        // The effects go first, or the trees would spend their splits on them.
        for (learner, mut scores) in learners.iter_mut().zip([Some(&mut scores), None]) {
            learner.residuals.measure();
            if learner.residuals.mean_mass > 0.0 {
                (0..SWEEPS).for_each(|_| learner.move_effects(data, 0.9, scores.as_deref_mut()));
                learner.residuals.measure();
            }
        }
        Self {
            number,
            growers: (0..boosting.abreast)
                .map(|_| Grower::new(data, boosting))
                .collect(),
            trees: Vec::new(),
            learners,
            scores,
            left_out: (0..data.len).filter(|&row| is_left_out(row)).collect(),
        }
    }

    /// Adds a stride of trees, and moves the effects as far.
    fn advance(&mut self, data: &Histogrammed, boosting: &Boosting) -> Result<()> {
        for round in 0..STRIDE / boosting.abreast {
            let first = self.number << 32 | self.trees.len();
            parallel::for_each(
                self.growers.iter_mut().enumerate(),
                || (),
                |(), (at, grower)| {
                    let mut random = Generator::new(boosting.seed, (first + at) as u64);
                    grower.grow(&self.learners[0].residuals, &mut random);
                    Ok(())
                },
            )?;
            let scores = [Some(&mut self.scores), None];
            parallel::for_each(
                self.learners.iter_mut().zip(scores),
                || (),
                |(), (learner, mut scores)| {
                    for grower in &self.growers {
                        let values =
                            learner
                                .residuals
                                .descend(&grower.tree, grower.leaves(), boosting);
                        scores
                            .iter_mut()
                            .for_each(|scores| add(scores, grower.leaves(), &values));
                        learner.values.push(values);
                    }
                    if (round + 1) * boosting.abreast == STRIDE {
                        let rate = 1.0 - (1.0 - boosting.rate).powi(STRIDE as i32);
                        learner.move_effects(data, rate, scores);
                    }
                    learner.residuals.measure();
                    Ok(())
                },
            )?;
            (self.trees).extend(
                self.growers
                    .iter_mut()
                    .map(|grower| std::mem::take(&mut grower.tree)),
            );
            interrupt::check()?;
        }
        Ok(())
    }

    fn kept(&self) -> &Learner {
        &self.learners[self.learners.len() - 1]
    }
}

fn add<Place: Copy + Into<u32>>(scores: &mut [f32], places: &[Place], steps: &[f32]) {
    (scores.iter_mut().zip(places)).for_each(|(score, &at)| *score += steps[at.into() as usize]);
}

/// The folds after some number of trees.
struct Stage {
    trees: usize,
    scores: Vec<f64>,
    effects: Vec<Vec<Effects>>,
}

impl Stage {
    fn of(folds: &[Fold], targets: Targets<'_>) -> Self {
        let score = |(row, &fold): (usize, &u32)| {
            let fold = (fold as usize).min(folds.len() - 1);
            targets.starts.row(fold)[row] + f64::from(folds[fold].scores[row])
        };
        Self {
            trees: folds[0].trees.len(),
            scores: targets.folds.iter().enumerate().map(score).collect(),
            effects: folds
                .iter()
                .map(|fold| fold.kept().effects.clone())
                .collect(),
        }
    }

    /// Of the rows left out.
    fn loss(&self, folds: &[Fold], targets: Targets<'_>, power: f64) -> f64 {
        let own = |&row: &usize| {
            targets.weights[row] * loss(power, targets.labels[row], self.scores[row])
        };
        folds.iter().flat_map(|fold| &fold.left_out).map(own).sum()
    }
}

impl Boosting {
    fn check(&self, data: &Histogrammed, targets: Targets<'_>) -> Result<()> {
        let lengths = [
            targets.labels.len(),
            targets.weights.len(),
            targets.folds.len(),
            targets.starts.width(),
        ];
        let is_sound = (self.power == 0.0 || (1.0..=2.0).contains(&self.power))
            && (2..=MOST_LEAVES).contains(&self.leaves)
            && STRIDE.is_multiple_of(self.abreast)
            && self.least_leaf.min(self.tries).min(targets.starts.len()) > 0
            && self.directions.len() == data.width()
            && self
                .columns
                .iter()
                .all(|&column| usize::from(column) < data.width())
            && lengths == [data.len; 4];
        is_sound.ok_or_else(|| Error::Invalid("the booster's settings do not fit its rows".into()))
    }
}

pub struct Fit {
    pub booster: Booster,
    /// Of each row, with its start, by the model that left it out if one did.
    pub scores: Vec<f64>,
    /// Of the rows left out.
    pub loss: f64,
}

impl Booster {
    pub fn fit(data: &Histogrammed, targets: Targets<'_>, boosting: &Boosting) -> Result<Fit> {
        boosting.check(data, targets)?;
        let mut folds = parallel::map(targets.starts.len(), |number| {
            Ok(Fold::new(number, data, targets, boosting))
        })?;
        let mut best = Stage::of(&folds, targets);
        let mut least = best.loss(&folds, targets, boosting.power);
        let (mut trees, mut last_gain) = (0, (0, least));
        let can_learn = folds
            .iter()
            .all(|fold| fold.learners[0].residuals.mean_mass > 0.0);
        while can_learn && trees < boosting.most_trees && trees - last_gain.0 < boosting.patience {
            parallel::for_each(
                folds.iter_mut(),
                || (),
                |(), fold| fold.advance(data, boosting),
            )?;
            let stage = Stage::of(&folds, targets);
            let loss = stage.loss(&folds, targets, boosting.power);
            trees = stage.trees;
            if loss < last_gain.1 * (1.0 - boosting.tolerance) {
                last_gain = (trees, loss);
            }
            if loss < least {
                (best, least) = (stage, loss);
            }
        }
        let share = 1.0 / folds.len() as f32;
        let mut effects = best.effects[0].clone();
        for (at, own) in effects.iter_mut().enumerate() {
            for (level, value) in own.values.iter_mut().enumerate() {
                *value = best
                    .effects
                    .iter()
                    .map(|fold| share * fold[at].values[level])
                    .sum();
            }
        }
        let mut trees = Vec::new();
        for fold in &folds {
            for (tree, values) in fold.trees[..best.trees].iter().zip(&fold.kept().values) {
                let values = values.iter().map(|value| share * value).collect();
                trees.push(Tree {
                    values,
                    ..tree.clone()
                });
            }
        }
        Ok(Fit {
            booster: Self::pruned(&data.columns, trees, effects),
            scores: best.scores,
            loss: least,
        })
    }
}
