//! What the smoothers, and a few moving averages, have made of one series so far.

use super::bank::Bank;
use super::filter::{Average, Filter};
use super::outlook::Extrapolation;

/// A series up to an origin, in units of its size.
#[derive(Clone)]
pub struct Past<'a> {
    pub bank: &'a Bank,
    pub labels: Vec<f64>,
    pub shift: f64,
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
    pub fn new(bank: &'a Bank, first: f64, shift: f64) -> Self {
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
    pub fn push(&mut self, label: f64) {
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

    /// The mean size of a change from one label to the next.
    pub fn usual_change(&self) -> f64 {
        self.changes[1]
    }

    pub fn zero_share(&self) -> f64 {
        self.zeros[1]
    }

    #[inline(always)]
    pub fn averages(&self) -> [Average<'a>; 2] {
        [&self.plain, &self.logged].map(|own| own.average(self.labels.len()))
    }

    pub fn extrapolate(&self, [plain, logged]: &[Average; 2], horizon: f64) -> Extrapolation {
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
