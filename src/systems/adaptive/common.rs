//! What series have in common, free of their units: the start of a new or short one.

use bytemuck::{Pod, Zeroable};

use super::blend::{Mix, Regression};
use super::errors::Errors;
use super::shape::Shape;
use super::track::Summary;

/// The most labels that the pool is worth to a series.
const WORTH: f64 = 50.0;
/// And to its regression, which has more to learn.
const BIAS_WORTH: f64 = 800.0;
/// What it is worth before any label.
const FIRST_WORTH: f64 = 40.0;
/// A series with this many labels needs no help, and has no more say than others that have.
const ESTABLISHED: f64 = 200.0;

/// The scale as a power of the forecast's magnitude. All zeros stand for no law.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ScaleLaw {
    scale: f64,
    magnitude: f64,
    power: f64,
    /// Where forecasts come near 0, a small one is no sign of small units.
    least_magnitude: f64,
}

impl ScaleLaw {
    fn fit(series: &[&Summary]) -> Self {
        let all = || {
            series
                .iter()
                .map(|own| &own.errors)
                .filter(|own| own.steady_scale() > 0.0)
        };
        let magnitude = |own: &Errors| own.forecasts.magnitude.max(own.steady_scale());
        let points: Vec<_> = all()
            .map(|own| (magnitude(own).ln(), own.steady_scale().ln()))
            .collect();
        if points.is_empty() {
            return Self::zeroed();
        }
        let mean = |term: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|&(x, y)| term(x, y)).sum::<f64>() / points.len() as f64
        };
        let (mean_x, mean_y) = (mean(&|x, _| x), mean(&|_, y| y));
        // Where magnitudes hardly differ, errors are taken to grow in proportion.
        let covariance = mean(&|x, y| (x - mean_x) * (y - mean_y));
        let power =
            ((covariance + 0.1) / (mean(&|x, _| (x - mean_x).powi(2)) + 0.1)).clamp(0.0, 1.0);
        let doubt = mean(&|x, y| (y - mean_y - power * (x - mean_x)).powi(2)).sqrt();
        let near_zero = all().filter(|own| own.forecasts.low < 0.1 * magnitude(own));
        let least = near_zero.map(magnitude).reduce(f64::min);
        Self {
            scale: (mean_y + (0.5 * doubt).min(2.0)).exp(),
            magnitude: mean_x.exp(),
            power,
            least_magnitude: least.unwrap_or(0.0),
        }
    }

    pub fn scale(&self, forecast: f64) -> Option<f64> {
        let magnitude = forecast.abs().max(self.least_magnitude);
        let ratio = if magnitude > 0.0 {
            magnitude / self.magnitude
        } else {
            1.0
        };
        (self.scale > 0.0).then(|| (self.scale * ratio.powf(self.power)).min(1e300))
    }
}

pub struct Common {
    pub shape: Shape,
    pub mix: Mix,
    pub bias: Regression,
    pub trust: f64,
    pub law: ScaleLaw,
}

impl Common {
    pub fn of(series: &[&Summary]) -> Self {
        let mut all = Shape::student(FIRST_WORTH);
        let (mut mix, mut trust, mut total) = (Mix::first(), 0.5, FIRST_WORTH);
        for own in series.iter().filter(|own| own.learned > 0.0) {
            let say = own.learned.min(ESTABLISHED);
            total += say;
            all.absorb(&own.shape, say);
            mix.move_towards(&own.errors.mix, say / total);
            trust += say / total * (own.trust - trust);
        }
        let mut bias = Regression::zeroed();
        for own in series {
            let say = ESTABLISHED / own.learned.max(ESTABLISHED);
            bias.absorb(&own.errors.bias, say * BIAS_WORTH / total.max(BIAS_WORTH));
        }
        let mut shape = Shape::zeroed();
        shape.absorb(&all, total.min(WORTH));
        Self {
            shape,
            mix,
            bias,
            trust,
            law: ScaleLaw::fit(series),
        }
    }

    pub fn helps(series: &Summary) -> bool {
        series.learned < ESTABLISHED
    }

    pub fn lend(&self, series: &mut Summary) {
        let worth = self.shape.total();
        let share = worth / (worth + series.learned);
        series.shape.absorb(&self.shape, worth);
        series.errors.mix.move_towards(&self.mix, share);
        series.trust += share * (self.trust - series.trust);
        series.law = self.law;
        series.errors.bias.absorb(&self.bias, 1.0);
    }
}
