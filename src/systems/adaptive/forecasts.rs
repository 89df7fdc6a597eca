//! What is usual for a series' forecasts, so that a row's can be put in proportion.

use bytemuck::{Pod, Zeroable};

use super::blend::{average, rounding_of};
use super::errors::{Outlook, WILD};

/// A half-life of about 100 labels.
const RATE: f64 = 0.007;

/// Moving averages, but for `low`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Forecasts {
    mean: f64,
    deviation: f64,
    pub magnitude: f64,
    /// The least forecast, which is slowly forgotten.
    pub low: f64,
    spread: f64,
    change: f64,
}

impl Forecasts {
    pub fn above_low(&self, forecast: f64) -> f64 {
        (forecast - self.low).max(0.0)
    }

    /// A row's distance from the mean forecast, its change, its spread and the size of its change,
    /// each over what is usual. What is small beside the scale counts for little: a forecast that
    /// has always equalled the latest label must not make much of the first time that it does not.
    pub fn relative(&self, outlook: &Outlook, scale: f64) -> [f64; 4] {
        let least = 0.3 * scale + rounding_of(self.mean);
        let over = |value: f64, usual: f64| (value / (usual + least)).clamp(-4.0, 4.0);
        [
            over(outlook.forecast - self.mean, self.deviation),
            over(outlook.change, self.change),
            over(outlook.spread + least, self.spread),
            over(outlook.change.abs() + least, self.change),
        ]
    }

    /// A wild label among the lags makes a wild forecast, which is clipped once there is a scale.
    pub fn learn(&mut self, outlook: &Outlook, scale: Option<f64>, count: f64) {
        let reach = scale.map_or(f64::MAX, |scale| {
            WILD * (self.deviation + self.change + scale)
        });
        let forecast = outlook.forecast.clamp(self.mean - reach, self.mean + reach);
        let spread = outlook.spread.min(self.spread + reach);
        average(&mut self.mean, forecast, RATE, count);
        average(
            &mut self.deviation,
            (forecast - self.mean).abs(),
            RATE,
            count,
        );
        average(&mut self.magnitude, forecast.abs(), RATE, count);
        average(
            &mut self.change,
            outlook.change.abs().min(reach),
            RATE,
            count,
        );
        average(&mut self.spread, spread, RATE, count);
        let risen = self.low + 0.0005 * (forecast - self.low);
        self.low = if count == 1.0 {
            forecast
        } else {
            risen.min(forecast)
        };
    }
}
