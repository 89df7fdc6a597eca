//! The law of a series' scaled errors, as a histogram that slowly forgets.

use std::array::from_fn;
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

const BINS: usize = 128;
/// About this many labels count.
const MEMORY: f64 = 5000.0;

/// Narrow near 0, and wider by a tenth each, out to 300 scales.
static EDGES: LazyLock<[f64; BINS + 1]> = LazyLock::new(|| {
    let mut edges = [0.0; BINS + 1];
    for step in 1..=BINS / 2 {
        let edge = 1.105 * (edges[BINS / 2 + step - 1] + 0.5) - 0.5;
        (edges[BINS / 2 - step], edges[BINS / 2 + step]) = (-edge, edge);
    }
    edges
});

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Shape([f64; BINS]);

impl Shape {
    /// Student's law with 4 degrees of freedom, whose mean size is 1, worth `labels` labels.
    pub fn student(labels: f64) -> Self {
        let cdf = |error: f64| {
            let sine = error / (4.0 + error * error).sqrt();
            0.5 + 0.25 * sine * (3.0 - sine * sine)
        };
        Self(from_fn(|bin| {
            labels * (cdf(EDGES[bin + 1]) - cdf(EDGES[bin]))
        }))
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn add(&mut self, error: f64) {
        self.0[EDGES[1..BINS].partition_point(|&edge| edge <= error)] += 1.0;
    }

    /// Adds another shape, as if it were `labels` labels.
    pub fn absorb(&mut self, other: &Self, labels: f64) {
        let share = labels / other.total();
        self.0 = from_fn(|bin| self.0[bin] + share * other.0[bin]);
    }

    /// Forgets as much as this many new labels call for.
    pub fn fade(&mut self, labels: f64) {
        let kept = 1.0 - labels / MEMORY;
        // The constant keeps empty bins clear of subnormal numbers, which are slow.
        self.0 = self.0.map(|count| kept * count + 1e-100);
    }

    /// `levels` increase.
    pub fn quantiles(&self, levels: &[f64], out: &mut [f64]) {
        let (edges, total) = (&*EDGES, self.total());
        let (mut bin, mut below) = (0, 0.0);
        for (out, level) in out.iter_mut().zip(levels) {
            while bin + 1 < BINS && below + self.0[bin] < level * total {
                below += self.0[bin];
                bin += 1;
            }
            let share = ((level * total - below) / self.0[bin]).min(1.0);
            *out = edges[bin] + share * (edges[bin + 1] - edges[bin]);
        }
    }
}
