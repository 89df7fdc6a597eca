//! What a series' past says of one later step: a forecast, its unit of error, and features.

use super::bank::Bank;
use super::filter::{Average, Filter};
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::numeric::simd;
use crate::runtime::parallel;
use crate::runtime::record::{Record, record};

record! {
    pub struct Asked {
        pub series: f64,
        /// The place in its series of the last label that may be used.
        pub origin: f64,
        pub horizon: f64,
    }
}

record! {
    pub struct Extrapolation {
        pub forecast: f64,
        /// About the size of its error. It is 0 while the series has not varied.
        pub unit: f64,
        /// The share of an error that stays in the level.
        pub quickness: f64,
        pub features: [f64; 20],
    }
}

/// Series one after another, each with a label at its first step, and NaN in its gaps.
pub struct Panel<'a> {
    pub labels: &'a [f64],
    /// Where each starts, and where the last ends.
    pub starts: &'a [usize],
    /// For each, about the size of its labels.
    pub sizes: &'a [f64],
    /// In those sizes, what is added before a logarithm is taken; or NaN to take none.
    pub shifts: &'a [f64],
}

/// A series up to an origin, in units of its size.
struct Past<'a> {
    bank: &'a Bank,
    labels: Vec<f64>,
    shift: f64,
    plain: Filter<'a>,
    logged: Filter<'a>,
    count: f64,
    /// The latest label, and the steps since it and since one that was not 0.
    last: f64,
    silence: f64,
    idleness: f64,
    most: f64,
    /// Quick and slow moving averages: of the labels, of their changes' sizes, and of being 0.
    means: [f64; 2],
    changes: [f64; 2],
    zeros: [f64; 2],
}

impl<'a> Past<'a> {
    fn new(bank: &'a Bank, first: f64, shift: f64) -> Self {
        Self {
            bank,
            labels: vec![first],
            shift,
            plain: Filter::new(bank, first),
            logged: Filter::new(bank, logarithm(first, shift)),
            count: 1.0,
            last: first,
            silence: 0.0,
            idleness: 0.0,
            most: first,
            means: [first; 2],
            changes: [0.0; 2],
            zeros: [f64::from(first == 0.0); 2],
        }
    }

    #[inline(always)]
    fn push(&mut self, label: f64) {
        self.plain.step(self.labels.len(), label);
        if !self.shift.is_nan() {
            self.logged
                .step(self.labels.len(), logarithm(label, self.shift));
        }
        self.labels.push(label);
        if label.is_nan() {
            return self.silence += 1.0;
        }
        self.count += 1.0;
        for (at, rate) in [0.25f64, 0.02].into_iter().enumerate() {
            let step = |mean: &mut f64, value: f64, count: f64| {
                *mean += rate.max(1.0 / count) * (value + 1e-100 - *mean);
            };
            step(&mut self.means[at], label, self.count);
            step(
                &mut self.changes[at],
                (label - self.last).abs(),
                self.count - 1.0,
            );
            step(&mut self.zeros[at], f64::from(label == 0.0), self.count);
        }
        self.idleness = f64::from(label == 0.0) * (self.idleness + 1.0);
        (self.last, self.silence, self.most) = (label, 0.0, self.most.max(label));
    }

    /// The label this many steps before the origin, or NaN.
    fn back(&self, steps: f64) -> f64 {
        let place = self.labels.len().checked_sub(1 + steps.round() as usize);
        place.map_or(f64::NAN, |place| self.labels[place])
    }

    fn extrapolate(&self, [plain, logged]: &[Average; 2], horizon: f64) -> Extrapolation {
        let (trend, season) = (plain.trend(horizon), plain.season(horizon));
        let straight = plain.level() + trend + season;
        let (mut curved, mut size) = (straight, plain.size);
        if !self.shift.is_nan() {
            let exponent = logged.level() + logged.trend(horizon) + logged.season(horizon);
            let height = exponent.exp().min(3.0 * (self.most + self.shift));
            (curved, size) = (height - self.shift, (size + logged.size * height) / 2.0);
        }
        let forecast = (straight + curved) / 2.0;
        let lead = horizon - 1.0 + self.silence;
        // A few errors may be small by chance.
        let size = size + 0.2 * forecast.abs() / (self.count * self.count);
        let unit = size * (1.0 + lead * (0.01 + plain.quickness.powi(2))).sqrt();
        // The latest labels at the same point of a season, and how far the series has moved since.
        let [short, long] = [self.bank.seasons.first(), self.bank.seasons.last()]
            .map(|period| period.copied().unwrap_or(1.0));
        let seasonal = |period: f64, turns: f64| {
            self.back(((horizon / period).ceil() + turns) * period - horizon) - forecast
        };
        let rise = |steps: f64| self.last - self.back(steps);
        let age = self.labels.len() as f64 - 1.0;
        let in_units = [
            curved - straight,
            trend,
            season,
            self.last - plain.level() - plain.season(0.0),
            self.means[1] - plain.level(),
            seasonal(short, 0.0),
            seasonal(short, 1.0),
            seasonal(long, f64::from(short == long) * 2.0),
            rise(short),
            rise(3.0 * short),
            rise(age) / age * horizon,
            self.changes[0],
            self.changes[1],
            forecast,
        ]
        .map(|value| (value / unit).clamp(-1e3, 1e3));
        let others = [
            horizon,
            // Any further, and the trees could tell the time by it.
            self.count.min((3.0 * short).max(16.0)),
            plain.quickness,
            self.idleness,
            self.zeros[0],
            self.zeros[1],
        ];
        let mut features = [0.0; 20];
        (features.iter_mut().zip(others.iter().chain(&in_units)))
            .for_each(|(out, own)| *out = *own);
        Extrapolation {
            forecast,
            unit,
            quickness: plain.quickness,
            features,
        }
    }
}

/// A label far below any that the shift was chosen for counts as a low one.
fn logarithm(label: f64, shift: f64) -> f64 {
    (if label < -0.5 * shift {
        0.5 * shift
    } else {
        label + shift
    })
    .ln()
}

impl Bank {
    /// Writes an [`Extrapolation`] for each row of `asked`, whose series and origins are in order.
    pub fn extrapolate(&self, panel: &Panel<'_>, asked: Rows<'_>, out: &mut [f64]) -> Result<()> {
        let asked: Vec<&Asked> = asked.iter().map(Asked::of).collect();
        let mut outs = bytemuck::cast_slice_mut(out).iter_mut();
        let tasks = (asked.chunk_by(|one, next| one.series == next.series))
            .map(|rows| (rows, outs.by_ref().take(rows.len()).collect::<Vec<_>>()));
        parallel::for_each(
            tasks,
            || (),
            |(), (rows, outs)| {
                let refusal = || Error::Invalid("the origins are out of order or of range".into());
                let done = simd::arch().dispatch(
                    #[inline(always)]
                    || self.run(panel, rows, outs),
                );
                done.ok_or_else(refusal)
            },
        )
    }

    #[inline(always)]
    fn run(
        &self,
        panel: &Panel<'_>,
        asked: &[&Asked],
        outs: Vec<&mut Extrapolation>,
    ) -> Option<()> {
        let series = asked[0].series as usize;
        let [start, end] = *panel.starts.get(series..)?.first_chunk()?;
        let (labels, size) = (panel.labels.get(start..end)?, *panel.sizes.get(series)?);
        let mut past = Past::new(self, labels.first()? / size, *panel.shifts.get(series)?);
        let mut outs = outs.into_iter();
        for rows in asked.chunk_by(|one, next| one.origin == next.origin) {
            for label in labels.get(past.labels.len()..=rows[0].origin as usize)? {
                past.push((label / size).clamp(-1e100, 1e100));
            }
            let averages = [&past.plain, &past.logged].map(|own| own.average(past.labels.len()));
            for (row, found) in rows.iter().zip(&mut outs) {
                *found = past.extrapolate(&averages, row.horizon);
                (found.forecast, found.unit) = (size * found.forecast, size * found.unit);
            }
        }
        Some(())
    }
}
