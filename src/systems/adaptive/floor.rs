//! The least label of a series: its lower bound, or else 0 until a label is negative.

use bytemuck::{Pod, Zeroable};

/// So many labels are enough to go by.
const FEWEST: f64 = 8.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Floor {
    labels: f64,
    /// 1 once a label was negative. It is never undone, so it costs the guarantee a few rows at most.
    is_broken: f64,
    /// The rows whose forecast was at the floor, and those of them whose label was too.
    foretold: f64,
    fulfilled: f64,
}

impl Floor {
    pub fn is_zero(&self) -> bool {
        self.labels >= FEWEST && self.is_broken == 0.0
    }

    pub fn value(&self, lower_bound: f64) -> f64 {
        least(lower_bound, self.is_zero())
    }

    /// Whether some forecasts, and not all, say that the label will be at the floor, and mostly rightly.
    pub fn is_foretold(&self) -> bool {
        (FEWEST..self.labels).contains(&self.foretold) && 2.0 * self.fulfilled > self.foretold
    }

    pub fn learn(&mut self, lower_bound: f64, forecast: f64, label: f64) {
        self.labels += 1.0;
        self.is_broken = self.is_broken.max(f64::from(label < 0.0));
        let floor = least(lower_bound, self.is_broken == 0.0);
        self.foretold += f64::from(forecast <= floor);
        self.fulfilled += f64::from(forecast <= floor && label == floor);
    }
}

fn least(lower_bound: f64, is_zero: bool) -> f64 {
    if is_zero {
        lower_bound.max(0.0)
    } else {
        lower_bound
    }
}
