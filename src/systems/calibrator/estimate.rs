//! The crisp distribution of our own models: the base, under the label map of all rows so far.
//!
//! Q's map is that of the tuning rows alone, and never changes.

use std::sync::{Arc, OnceLock};

use super::Calibrator;
use super::base::{Base, BaseRow, OPEN};
use crate::error::Result;
use crate::models::label_map::{Fitted, Lattice, Layout, Tally};
use crate::numeric::rows::Rows;
use crate::runtime::record::Record;

#[derive(Clone)]
pub struct Estimate {
    pub tally: Tally,
    /// Worked out when first needed.
    fitted: OnceLock<Fitted>,
}

impl Estimate {
    pub fn new(tally: Tally) -> Arc<Self> {
        Arc::new(Self {
            tally,
            fitted: OnceLock::new(),
        })
    }
}

pub struct TuningRows<'a> {
    pub labels: &'a [f64],
    pub weights: &'a [f64],
    /// Of the first rows, each predicted without its row.
    pub quantiles: Rows<'a>,
    /// So many of the last labels are far.
    pub far: usize,
    /// The tuning rows that these stand for.
    pub seen: usize,
}

impl Calibrator {
    /// For a model's quantiles at `levels`, which [`Base::extend`] gives tails of this `reach`.
    pub fn estimating(
        (levels, reach): (&[f64], f64),
        (layout, lattice, edges): (Layout, Option<Lattice>, &[f64]),
        rows: &TuningRows<'_>,
        is_weighted: bool,
    ) -> Result<Self> {
        let open = Base {
            layout: Some(layout),
            ..Base::quantiles(levels, OPEN)?
        };
        let width = open.levels.len();
        let mut values = vec![0.0; rows.quantiles.len() * width];
        for (quantiles, knots) in rows.quantiles.iter().zip(values.chunks_exact_mut(width)) {
            open.extend(quantiles, reach, knots);
        }
        let values = Rows::new(&values, rows.quantiles.len(), width);
        let mut tally = Tally::new(layout, lattice, edges, values, &open.levels);
        for (at, (&label, &weight)) in rows.labels.iter().zip(rows.weights).enumerate() {
            match at {
                _ if at < values.len() => {
                    tally.add_row(values.row(at), &open.levels, label, weight)
                }
                _ if at < rows.labels.len() - rows.far => tally.add_label(label, weight),
                _ => tally.add_far(label, weight),
            }
        }
        let fitted = Fitted::of(&tally);
        let base = Base {
            layout: Some(layout),
            ..Base::quantiles(levels, fitted.value_ends())?
        };
        let base = Base {
            map: Some(fitted.map),
            ..base
        };
        Ok(Self {
            estimate: Some(Estimate::new(tally)),
            seen: rows.seen,
            ..Self::new(base, is_weighted, rows.labels)
        })
    }

    pub(super) fn estimate(&self) -> Option<&Fitted> {
        let own = self.estimate.as_ref()?;
        Some(own.fitted.get_or_init(|| Fitted::of(&own.tally)))
    }

    /// Adds rows to the crisp distribution alone. Without `weights`, each has the usual one.
    pub fn tally(&mut self, objects: Rows<'_>, labels: &[f64], weights: Option<&[f64]>) {
        if let Some(exposed) = self.exposed.as_mut().map(Arc::make_mut) {
            for (at, (object, &label)) in objects.iter().zip(labels).enumerate() {
                exposed.add(object, label, weights.map_or(1.0, |weights| weights[at]));
            }
        }
        let Some(estimate) = self.estimate.as_mut().map(Arc::make_mut) else {
            return;
        };
        let (own, levels) = (self.base.own(), &self.base.levels[self.base.own()]);
        for (at, (object, &label)) in objects.iter().zip(labels).enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[at]);
            estimate.tally.add_row(
                &object[BaseRow::WIDTH..][own.clone()],
                levels,
                label,
                weight,
            );
        }
        estimate.fitted.take();
    }

    /// Makes each of these rows this share of the average distribution, at the expense of all others.
    pub fn resemble(&mut self, objects: Rows<'_>, shares: &[f64]) {
        let Some(estimate) = self.estimate.as_mut().map(Arc::make_mut) else {
            return;
        };
        let (own, levels, total) = (
            self.base.own(),
            &self.base.levels[self.base.own()],
            shares.iter().sum(),
        );
        let freed = estimate.tally.discount(total);
        for (object, share) in objects.iter().zip(shares) {
            estimate.tally.describe(
                &object[BaseRow::WIDTH..][own.clone()],
                levels,
                freed * share / total,
            );
        }
        estimate.fitted.take();
    }

    /// Whether the crisp distribution takes this label for one that any row could have.
    pub fn is_far(&self, object: &[f64], label: f64) -> bool {
        (self.base.layout)
            .is_some_and(|layout| layout.is_far(&object[BaseRow::WIDTH..][self.base.own()], label))
    }

    pub fn is_estimating(&self) -> bool {
        self.estimate.is_some() || self.exposed.is_some()
    }
}
