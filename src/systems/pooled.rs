//! Systems that rank a label's residual within a pool of earlier residuals.
//!
//! The split system's objects are a prediction, a positive scale and the number of a group, and
//! each group has its pool of (label − prediction) / scale. Dempster–Hill is the case of objects
//! with no columns: one pool, of the labels themselves, compared with no tolerance.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::System;
use super::ledger::Ledger;
use super::state::{State, damaged};
use crate::distribution::{
    Even, Pattern, Placed, Plan, Predictor, Reader, Row, Steps, Summary, Uninformative, Visit,
};
use crate::error::{Error, Result};
use crate::numeric::bag::Bag;
use crate::numeric::rows::Rows;
use crate::numeric::{interrupt, memory};

pub const KIND: &str = "pooled";
const SPLIT_WIDTH: usize = 3;

#[derive(Clone)]
pub struct Pooled {
    ledger: Ledger,
    /// Labels of the rows that fitted the model. They are not ranked.
    tuning_labels: Arc<[f64]>,
    pools: BTreeMap<u64, Pool>,
}

#[derive(Clone, Default)]
struct Pool {
    residuals: Bag,
    /// The largest |prediction| / scale, which bounds the rounding in the residuals.
    magnitude: f64,
    summary: Arc<OnceLock<Summary>>,
}

struct Object {
    prediction: f64,
    scale: f64,
    group: u64,
}

impl Object {
    #[inline]
    fn new(numbers: &[f64]) -> Self {
        let [prediction, scale, group] = numbers.try_into().unwrap_or([0.0, 1.0, 0.0]);
        Self {
            prediction,
            scale,
            group: (group + 0.0).to_bits(),
        }
    }
}

impl Pooled {
    pub fn dempster_hill() -> Self {
        Self::new(0, &[])
    }

    pub fn split(tuning_labels: &[f64]) -> Self {
        Self::new(SPLIT_WIDTH, tuning_labels)
    }

    fn new(width: usize, tuning_labels: &[f64]) -> Self {
        Self {
            ledger: Ledger::new(width),
            tuning_labels: tuning_labels.into(),
            pools: BTreeMap::new(),
        }
    }

    fn add(&mut self, group: u64, residuals: &[f64], magnitude: f64) {
        if !residuals.is_empty() {
            let pool = self.pools.entry(group).or_default();
            pool.residuals.extend(residuals);
            pool.magnitude = pool.magnitude.max(magnitude);
            pool.summary = Arc::default();
        }
    }

    pub fn restore(state: &State) -> Result<Self> {
        let (objects, labels) = Ledger::saved_rows(state)?;
        if ![0, SPLIT_WIDTH].contains(&objects.width()) {
            return Err(damaged("width"));
        }
        let mut system = Self::new(objects.width(), state.numbers("tuning_labels")?);
        system.learn(objects, labels)?;
        Ok(system)
    }
}

impl System for Pooled {
    fn width(&self) -> usize {
        self.ledger.width()
    }

    fn seen(&self) -> usize {
        self.tuning_labels.len() + self.ledger.len()
    }

    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        self.ledger.extend(objects, labels)?;
        memory::require(
            4.0 * labels.len() as f64,
            "sorting the labels",
            "use fewer rows",
        )?;
        if objects.width() == 0 {
            self.add(Object::new(&[]).group, labels, 0.0);
            return Ok(());
        }
        let mut added = BTreeMap::<u64, (Vec<f64>, f64)>::new();
        let (rows, mut labels) = (objects.values().as_chunks::<SPLIT_WIDTH>().0, labels.iter());
        for stretch in rows.chunk_by(|one, other| one[2] == other[2]) {
            let (residuals, magnitude) = added.entry(Object::new(&stretch[0]).group).or_default();
            residuals.reserve(stretch.len());
            for (&[prediction, scale, _], label) in stretch.iter().zip(&mut labels) {
                let (residual, size) = ((label - prediction) / scale, prediction.abs() / scale);
                if !(scale > 0.0 && residual.is_finite() && size.is_finite()) {
                    return Err(Error::Invalid(format!(
                        "the label {label:e}, prediction {prediction:e} and scale {scale:e} give a \
                         scaled residual that float64 cannot hold; rescale them"
                    )));
                }
                residuals.push(residual);
                *magnitude = magnitude.max(size);
            }
        }
        for (group, (residuals, magnitude)) in added {
            self.add(group, &residuals, magnitude);
            interrupt::check()?;
        }
        Ok(())
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        if self.width() == 0 && !out.is_empty() {
            super::crisp_mean(self, objects.slice(0..1), &mut out[..1])?;
            let mean = out[0];
            out.fill(mean);
        }
        for (numbers, out) in objects.values().chunks_exact(SPLIT_WIDTH).zip(out) {
            *out = Object::new(numbers).prediction;
        }
        Ok(())
    }

    fn state(&self) -> State {
        self.ledger
            .state(KIND)
            .with("tuning_labels", &*self.tuning_labels)
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}

impl Predictor for Pooled {
    fn reader(&self, _: Plan) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(PoolReader {
            system: self,
            breakpoints: Vec::new(),
        }))
    }

    fn labels(&self) -> Vec<f64> {
        [&self.ledger.labels(), &*self.tuning_labels].concat()
    }

    fn most_breakpoints(&self) -> usize {
        let sizes = self.pools.values().map(|pool| pool.residuals.len());
        sizes.max().unwrap_or(0)
    }

    fn block(&self) -> usize {
        8
    }
}

struct PoolReader<'a> {
    system: &'a Pooled,
    breakpoints: Vec<f64>,
}

impl Reader for PoolReader<'_> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let rounding = if objects.width() == 0 {
            0.0
        } else {
            4.0 * f64::EPSILON
        };
        objects.iter().enumerate().try_for_each(|(at, numbers)| {
            let object = Object::new(numbers);
            let Some(pool) = self.system.pools.get(&object.group) else {
                return visit(at, &mut Uninformative);
            };
            let breakpoints = &mut self.breakpoints;
            visit(
                at,
                &mut PoolRow {
                    pool,
                    object,
                    rounding,
                    breakpoints,
                },
            )
        })
    }
}

struct PoolRow<'a> {
    pool: &'a Pool,
    object: Object,
    rounding: f64,
    breakpoints: &'a mut Vec<f64>,
}

impl Row for PoolRow<'_> {
    fn steps(&self) -> Steps<'_> {
        Steps::Even(Even {
            rising: self.pool.residuals.len(),
            ..Even::default()
        })
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        let tolerance = if label.is_finite() {
            self.tolerance(label)
        } else {
            0.0
        };
        let residual = |offset| (label - self.object.prediction + offset) / self.object.scale;
        self.pool
            .residuals
            .bracket(residual(-tolerance), residual(tolerance))
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        self.object.prediction + self.object.scale * self.pool.residuals.nth(index)
    }

    fn sorted(&mut self) -> &[f64] {
        let place = |residual: &f64| self.object.prediction + self.object.scale * residual;
        self.breakpoints.clear();
        self.breakpoints
            .extend(self.pool.residuals.sorted().iter().map(place));
        self.breakpoints
    }

    fn tolerance(&self, breakpoint: f64) -> f64 {
        let calibration = self.object.scale * self.pool.magnitude;
        [calibration, self.object.prediction, breakpoint]
            .map(|size| self.rounding * size.abs())
            .iter()
            .sum()
    }

    fn pattern(&self) -> Option<Pattern> {
        Some(Pattern {
            name: self.object.group,
            location: self.object.prediction,
            scale: self.object.scale,
        })
    }

    fn pattern_breakpoint(&mut self, index: usize) -> f64 {
        self.pool.residuals.nth(index)
    }

    fn pool(&self) -> f64 {
        f64::from_bits(self.object.group)
    }

    fn summary(&mut self) -> Option<Placed<'_>> {
        let summarise = || Summary::new(self.pool.residuals.sorted().to_vec(), self.steps());
        Some(Placed {
            summary: self.pool.summary.get_or_init(summarise),
            location: self.object.prediction,
            scale: self.object.scale,
        })
    }
}
