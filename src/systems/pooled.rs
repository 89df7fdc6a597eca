//! Systems that rank a label's residual within a pool of earlier residuals.
//!
//! The split system's objects are a prediction, a positive scale, the number of a group, and the
//! relative rounding of the first two. Each group has its pool of (label − prediction) / scale. Dempster–Hill is the case of objects
//! with no columns: one pool, of the labels themselves, compared with no tolerance.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::System;
use super::state::{State, damaged};
use super::training_rows::TrainingRows;
use crate::distribution::{
    Even, Plan, Predictor, Reader, StepCdf, Steps, Summary, Uninformative, Visit,
};
use crate::error::{Error, Result};
use crate::numeric::bag::Bag;
use crate::numeric::rows::Rows;
use crate::runtime::{interrupt, memory};

pub const KIND: &str = "pooled";
const SPLIT_WIDTH: usize = 4;

#[derive(Clone)]
pub struct Pooled {
    training_rows: TrainingRows,
    /// Labels of the rows that fitted the model. They are not ranked.
    tuning_labels: Arc<[f64]>,
    pools: BTreeMap<u64, Pool>,
}

#[derive(Clone, Default)]
struct Pool {
    residuals: Bag,
    sizes: Sizes,
    typical: f64,
    summary: Arc<OnceLock<Summary>>,
}

/// How large the numbers behind a pool's residuals are, in units of their scales.
#[derive(Clone, Copy, Default)]
struct Sizes {
    largest_prediction: f64,
    /// The sum of the binary exponents of the labels that are not 0, and their number.
    exponents: (u64, u64),
    rounding: f64,
}

impl Sizes {
    fn include(&mut self, other: Self) {
        self.largest_prediction = self.largest_prediction.max(other.largest_prediction);
        self.exponents.0 += other.exponents.0;
        self.exponents.1 += other.exponents.1;
        self.rounding = self.rounding.max(other.rounding);
    }

    /// About twice the labels' geometric mean, which a few wild rows hardly move.
    fn typical(self) -> f64 {
        let mean = self.exponents.0.checked_div(self.exponents.1);
        mean.map_or(0.0, |exponent| {
            f64::from_bits((exponent + 2).min(2046) << 52)
        })
    }
}

struct Object {
    prediction: f64,
    scale: f64,
    group: u64,
    rounding: f64,
}

impl Object {
    #[inline]
    fn new(numbers: &[f64]) -> Self {
        let [prediction, scale, group, rounding] =
            numbers.try_into().unwrap_or([0.0, 1.0, 0.0, 0.0]);
        Self {
            prediction,
            scale,
            group: (group + 0.0).to_bits(),
            rounding,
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
            training_rows: TrainingRows::new(width),
            tuning_labels: tuning_labels.into(),
            pools: BTreeMap::new(),
        }
    }

    fn add(&mut self, group: u64, residuals: &[f64], sizes: Sizes) {
        if !residuals.is_empty() {
            let pool = self.pools.entry(group).or_default();
            pool.residuals.extend(residuals);
            pool.sizes.include(sizes);
            pool.typical = pool.sizes.typical();
            pool.summary = Arc::default();
        }
    }

    pub fn restore(state: &State) -> Result<Self> {
        let (objects, labels) = TrainingRows::saved_rows(state)?;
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
        self.training_rows.width()
    }

    fn seen(&self) -> usize {
        self.tuning_labels.len() + self.training_rows.len()
    }

    fn learn(&mut self, objects: Rows<'_>, labels: &[f64]) -> Result<()> {
        self.training_rows.extend(objects, labels)?;
        memory::require(
            4.0 * labels.len() as f64,
            "sorting the labels",
            "use fewer rows",
        )?;
        if objects.width() == 0 {
            self.add(Object::new(&[]).group, labels, Sizes::default());
            return Ok(());
        }
        let mut added = BTreeMap::<u64, (Vec<f64>, Sizes)>::new();
        let (rows, mut labels) = (objects.values().as_chunks::<SPLIT_WIDTH>().0, labels.iter());
        for stretch in rows.chunk_by(|one, other| one[2] == other[2]) {
            let (residuals, sizes) = added.entry(Object::new(&stretch[0]).group).or_default();
            residuals.reserve(stretch.len());
            for (&[prediction, scale, _, rounding], label) in stretch.iter().zip(&mut labels) {
                let (residual, size) = ((label - prediction) / scale, prediction.abs() / scale);
                if !(scale > 0.0
                    && residual.is_finite()
                    && size.is_finite()
                    && (0.0..1.0).contains(&rounding))
                {
                    return Err(Error::Invalid(format!(
                        "the label {label:e}, prediction {prediction:e} and scale {scale:e} give a \
                         scaled residual that float64 cannot hold; rescale them"
                    )));
                }
                residuals.push(residual);
                let exponent = (label / scale).abs().to_bits() >> 52;
                sizes.include(Sizes {
                    largest_prediction: size,
                    exponents: (exponent, u64::from(exponent > 0)),
                    rounding,
                });
            }
        }
        for (group, (residuals, sizes)) in added {
            self.add(group, &residuals, sizes);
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
        self.training_rows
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

    fn label_summary(&self) -> Option<&Summary> {
        self.training_rows.label_summary(&self.tuning_labels)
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
                    breakpoints,
                },
            )
        })
    }
}

struct PoolRow<'a> {
    pool: &'a Pool,
    object: Object,
    breakpoints: &'a mut Vec<f64>,
}

impl StepCdf for PoolRow<'_> {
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
        let (Pool { sizes, typical, .. }, object) = (self.pool, &self.object);
        let rounding = sizes.rounding.max(object.rounding);
        if rounding == 0.0 {
            return 0.0;
        }
        let rounded = |size: f64| rounding * size.abs();
        let typical = rounded(object.scale) * typical;
        // A wild prediction's residual lies far away, so its rounding must not reach this label.
        let reach = rounded(breakpoint - object.prediction) + typical;
        let most = reach * if rounding < 1e-12 { 1e4 } else { 16.0 };
        let calibration = (rounded(object.scale) * sizes.largest_prediction).min(most);
        rounded(object.prediction) + rounded(breakpoint) + calibration.max(typical)
    }

    fn pool(&self) -> f64 {
        f64::from_bits(self.object.group)
    }
}
