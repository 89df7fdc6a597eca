//! Objects as rows of a least-squares problem: centred, scaled, weighted, and with an intercept.

use faer::MatMut;

use super::Settings;
use crate::error::Result;
use crate::numeric::{parallel, unit_scale};
use crate::systems::ledger::Ledger;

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
struct Extent(Vec<f64>, Vec<f64>, Vec<f64>);

impl Extent {
    fn new(width: usize) -> Self {
        Self(
            vec![f64::INFINITY; width],
            vec![f64::NEG_INFINITY; width],
            vec![0.0; width],
        )
    }

    #[inline(always)]
    fn include(&mut self, start: usize, least: &[f64], most: &[f64], mean: &[f64], share: f64) {
        let own = self.0[start..]
            .iter_mut()
            .zip(&mut self.1[start..])
            .zip(&mut self.2[start..]);
        for (((low, high), sum), ((&least, &most), mean)) in
            own.zip(least.iter().zip(most).zip(mean))
        {
            *low = if least < *low { least } else { *low };
            *high = if most > *high { most } else { *high };
            *sum += mean * share;
        }
    }
}

impl Design {
    pub fn new(settings: Settings, ledger: &Ledger, rows: usize) -> Result<Self> {
        let width = ledger.width();
        let mut whole = Extent::new(width + 1);
        for part in parallel::map(rows.div_ceil(ROWS_PER_TASK), |task| {
            let (mut part, share) = (Extent::new(width + 1), 1.0 / rows as f64);
            for (objects, labels) in
                ledger.pieces(task * ROWS_PER_TASK..rows.min((task + 1) * ROWS_PER_TASK))
            {
                for (object, &label) in objects.iter().zip(labels) {
                    part.include(0, object, object, object, share);
                    part.include(width, &[label], &[label], &[label], share);
                }
            }
            Ok(part)
        })? {
            whole.include(0, &part.0, &part.1, &part.2, 1.0);
        }
        let features = width - usize::from(settings.weighted);
        let heaviest = if settings.weighted {
            1.0 / whole.0[features]
        } else {
            1.0
        };
        let column = |source: usize, penalty: f64| {
            let (least, most) = (whole.0[source], whole.1[source]);
            let size = most.max(-least);
            let scale = if size + penalty > 0.0 {
                unit_scale(size.max(penalty))
            } else {
                1.0
            };
            let mean = whole.2[source].clamp(least, most);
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
    pub fn fill(&self, ledger: &Ledger, rows: usize, first: usize, mut out: MatMut<'_, f64>) {
        let (mut at, width) = (0, self.columns.len());
        for (objects, labels) in ledger.pieces(first..rows.min(first + out.nrows())) {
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
                for (row, target) in target.iter_mut().enumerate() {
                    *target = column.place(values[row * step]);
                }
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
