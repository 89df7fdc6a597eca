//! Objects as rows of a least-squares problem: centred, scaled, weighted, and with an intercept.

use faer::MatMut;

use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::numeric::simd::{Vector, splat, vectorized};
use crate::numeric::unit_scale;
use crate::runtime::parallel;
use crate::systems::least_squares::Settings;
use crate::systems::training_rows::TrainingRows;

const ROWS_PER_TASK: usize = 1 << 15;

/// One column as `(value · scale − centre)`. The scale is a power of two, so it loses nothing.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// The position in an object.
    pub source: usize,
    pub scale: f64,
    pub centre: f64,
    /// The largest magnitudes, scaled: as given, and after centring.
    pub size: f64,
    pub spread: f64,
}

impl Column {
    #[inline(always)]
    pub fn place(&self, value: f64) -> f64 {
        value * self.scale - self.centre
    }
}

#[derive(Clone, Debug)]
pub struct Design {
    pub settings: Settings,
    /// The intercept comes first, as the constant 1.
    pub columns: Vec<Column>,
    pub label: Column,
    /// The largest weight. A row's weight is the reciprocal of its noise scale.
    pub heaviest: f64,
}

/// The least, greatest and mean values of the columns and then of the label.
struct Extent {
    least: Vec<f64>,
    most: Vec<f64>,
    mean: Vec<f64>,
}

impl Extent {
    fn new(width: usize) -> Self {
        Self {
            least: vec![f64::INFINITY; width],
            most: vec![f64::NEG_INFINITY; width],
            mean: vec![0.0; width],
        }
    }

    fn include(&mut self, part: &Self) {
        for at in 0..self.mean.len() {
            self.least[at] = self.least[at].min(part.least[at]);
            self.most[at] = self.most[at].max(part.most[at]);
            self.mean[at] += part.mean[at];
        }
    }
}

vectorized! {
    fn measure[simd](extent: &mut Extent, objects: Rows<'_>, labels: &[f64], share: f64) {
        let (lanes, width, share) = (S::F64_LANES, objects.width(), splat(simd, share));
        // A few columns at a time stay in registers, while a few rows stay in the cache.
        for (objects, labels) in objects.chunks(64).zip(labels.chunks(64)) {
            let columns = (0..width).step_by(lanes).map(|start| (objects, start..width.min(start + lanes), start));
            for (rows, columns, start) in columns.chain([(Rows::new(labels, labels.len(), 1), 0..1, width)]) {
                let own = start..start + columns.len();
                let mut least = Vector(simd, simd.partial_load_f64s(&extent.least[own.clone()]));
                let mut most = Vector(simd, simd.partial_load_f64s(&extent.most[own.clone()]));
                let mut mean = Vector(simd, simd.partial_load_f64s(&extent.mean[own.clone()]));
                for row in rows.iter() {
                    let values = Vector(simd, simd.partial_load_f64s(&row[columns.clone()]));
                    (least, most, mean) = (least.min(values), most.max(values), mean + values * share);
                }
                simd.partial_store_f64s(&mut extent.least[own.clone()], least.1);
                simd.partial_store_f64s(&mut extent.most[own.clone()], most.1);
                simd.partial_store_f64s(&mut extent.mean[own], mean.1);
            }
        }
    }
}

vectorized! {
    fn place_column[_simd](column: Column, values: &[f64], step: usize, out: &mut [f64]) {
        let Some((last, others)) = out.split_last_mut() else { return };
        *last = column.place(values[others.len() * step]);
        for (out, row) in others.iter_mut().zip(values.chunks_exact(step)) {
            *out = column.place(row[0]);
        }
    }
}

impl Design {
    pub fn new(settings: Settings, training_rows: &TrainingRows, rows: usize) -> Result<Self> {
        let width = training_rows.width();
        let mut whole = Extent::new(width + 1);
        for part in parallel::map(rows.div_ceil(ROWS_PER_TASK), |task| {
            let mut part = Extent::new(width + 1);
            for (objects, labels) in
                training_rows.pieces(task * ROWS_PER_TASK..rows.min((task + 1) * ROWS_PER_TASK))
            {
                measure(&mut part, objects, labels, 1.0 / rows as f64);
            }
            Ok(part)
        })? {
            whole.include(&part);
        }
        let features = width - usize::from(settings.weighted);
        let heaviest = if settings.weighted {
            1.0 / whole.least[features]
        } else {
            1.0
        };
        let column = |source: usize, penalty: f64| {
            let (least, most) = (whole.least[source], whole.most[source]);
            let size = most.max(-least);
            let scale = if size + penalty > 0.0 {
                unit_scale(size.max(penalty))
            } else {
                1.0
            };
            let mean = whole.mean[source].clamp(least, most);
            let centre = if settings.intercept {
                mean * scale
            } else {
                0.0
            };
            let spread = (most * scale - centre).max(centre - least * scale);
            Column {
                source,
                scale,
                centre,
                size: size * scale,
                spread,
            }
        };
        let intercept = Column {
            source: 0,
            scale: 0.0,
            centre: -1.0,
            size: 0.0,
            spread: 1.0,
        };
        let slopes = (0..features).map(|source| column(source, settings.alpha.sqrt() / heaviest));
        Ok(Self {
            settings,
            columns: settings
                .intercept
                .then_some(intercept)
                .into_iter()
                .chain(slopes)
                .collect(),
            label: column(width, 0.0),
            heaviest,
        })
    }

    #[inline(always)]
    pub fn noise_scale(&self, object: &[f64]) -> f64 {
        if self.settings.weighted {
            object[object.len() - 1]
        } else {
            1.0
        }
    }

    /// What is subtracted from every label.
    pub fn label_centre(&self) -> f64 {
        self.label.centre / self.label.scale
    }

    /// The ridge acts as one more row for each column, with this one entry and the label 0.
    pub fn penalty(&self, column: usize) -> f64 {
        self.settings.alpha.sqrt() * self.columns[column].scale
    }

    pub fn penalty_rows(&self) -> usize {
        if self.settings.alpha > 0.0 {
            self.columns.len()
        } else {
            0
        }
    }

    /// Writes rows of the problem from `first` on, with the label last. After the `rows` training
    /// rows come the penalty rows.
    pub fn fill(
        &self,
        training_rows: &TrainingRows,
        rows: usize,
        first: usize,
        mut out: MatMut<'_, f64>,
    ) {
        let (mut at, width) = (0, self.columns.len());
        for (objects, labels) in training_rows.pieces(first..rows.min(first + out.nrows())) {
            for (index, column) in self.columns.iter().chain([&self.label]).enumerate() {
                let target = out.as_mut().col_mut(index).subrows_mut(at, labels.len());
                let target = target
                    .try_as_col_major_mut()
                    .expect("columns are contiguous");
                let target = target.as_slice_mut();
                let (values, step) = match index < width {
                    true => (&objects.values()[column.source..], objects.width()),
                    false => (labels, 1),
                };
                place_column(*column, values, step, target);
                if self.settings.weighted {
                    for (target, object) in target.iter_mut().zip(objects.iter()) {
                        *target /= self.noise_scale(object);
                    }
                }
            }
            at += labels.len();
        }
        let remaining = out.nrows() - at;
        out.as_mut().subrows_mut(at, remaining).fill(0.0);
        for at in at..out.nrows() {
            let column = first + at - rows;
            out[(at, column)] = self.penalty(column);
        }
    }
}
