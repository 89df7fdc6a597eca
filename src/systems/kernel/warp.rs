//! Increasing maps of the line, which straighten skewed labels and columns.

use crate::distribution::{StepCdf, Steps};
use crate::error::Result;
use crate::models::kernel::profile::decay;
use crate::numeric::rows::Rows;
use crate::numeric::simd::vectorized;
use crate::runtime::parallel;
use crate::runtime::record::record;
use crate::runtime::state::damaged;

record! {
    /// Logarithmic on the range of the tuning values and straight beyond it, so that it is a bijection
    /// and its inverse never explodes.
    pub struct Warp {
        /// The range is `low..=low + span`.
        pub low: f64,
        pub span: f64,
        /// The logarithm of the slope at the low end over the slope at the high end.
        pub bend: f64,
        /// The range is mapped onto [0, 1]; then `centre` is subtracted and `spread` divided by.
        pub centre: f64,
        pub spread: f64,
    }
}

/// Below this, a bend is lost in rounding.
const STRAIGHT: f64 = 1e-100;
const VALUES_PER_TASK: usize = 1 << 14;

impl Warp {
    pub fn new(numbers: &[f64]) -> Result<Self> {
        let warp = bytemuck::try_pod_read_unaligned::<Self>(bytemuck::cast_slice(numbers)).ok();
        warp.filter(|warp| warp.span > 0.0 && warp.spread > 0.0 && warp.bend.abs() < 100.0)
            .ok_or_else(|| damaged("warp"))
    }

    fn bend_and_growth(self) -> (f64, f64) {
        let bend = if self.bend.abs() < STRAIGHT {
            STRAIGHT
        } else {
            self.bend
        };
        (bend, bend.exp_m1())
    }

    /// The map, with its constants worked out once.
    pub fn forward(self) -> impl Fn(f64) -> f64 {
        let (bend, growth) = self.bend_and_growth();
        move |value| {
            let position = (value - self.low) / self.span;
            let inside = position.clamp(0.0, 1.0);
            let slope = growth / bend / (1.0 + growth * inside);
            let bent = (growth * inside).ln_1p() / bend + slope * (position - inside);
            (bent - self.centre) / self.spread
        }
    }

    pub fn backward(self) -> impl Fn(f64) -> f64 {
        let (bend, growth) = self.bend_and_growth();
        move |value| {
            let bent = value * self.spread + self.centre;
            let inside = bent.clamp(0.0, 1.0);
            let grown = (bend * inside).exp_m1();
            let position = (grown + (bent - inside) * bend * (1.0 + grown)) / growth;
            self.low + self.span * position
        }
    }

    /// As `backward`, in place and several times as fast.
    pub fn undo(self, values: &mut [f64]) {
        match self.bend.abs() {
            ..STRAIGHT => (values.iter_mut()).for_each(|value| {
                *value = self.low + self.span * (*value * self.spread + self.centre)
            }),
            // Subtracting 1 from an exponential would lose a slight bend's digits.
            ..0.25 => {
                let backward = self.backward();
                values
                    .iter_mut()
                    .for_each(|value| *value = backward(*value));
            }
            _ => undo_bend(self, values),
        }
    }

    /// How far a trip there and back can move a value.
    fn rounding(self, value: f64) -> f64 {
        let stretched = (value - self.low).abs() + self.span;
        f64::EPSILON * (2.0 * value.abs() + 16.0 * (1.0 + self.bend.abs()) * stretched)
    }
}

vectorized! {
    fn undo_bend[_simd](warp: Warp, values: &mut [f64]) {
        let growth = decay(-warp.bend) - 1.0;
        for value in values {
            let bent = *value * warp.spread + warp.centre;
            let inside = bent.clamp(0.0, 1.0);
            let power = decay(-warp.bend * inside);
            *value = warp.low + warp.span * ((power - 1.0 + (bent - inside) * warp.bend * power) / growth);
        }
    }
}

/// Puts each column of `values` through its own map.
pub fn map_columns(
    maps: &[impl Fn(f64) -> f64 + Sync],
    values: Rows<'_>,
    out: &mut [f64],
) -> Result<()> {
    let share = VALUES_PER_TASK.div_ceil(maps.len()) * maps.len();
    parallel::for_each(
        values.values().chunks(share).zip(out.chunks_mut(share)),
        || (),
        |(), (values, out)| {
            for ((out, &value), map) in out.iter_mut().zip(values).zip(maps.iter().cycle()) {
                *out = map(value);
            }
            Ok(())
        },
    )
}

/// The distribution of a label, from that of its warped value.
pub struct Unwarped<'a> {
    warp: Warp,
    inner: &'a mut dyn StepCdf,
    falling: Vec<f64>,
    breakpoints: &'a mut Vec<f64>,
}

impl<'a> Unwarped<'a> {
    pub fn new(warp: Warp, inner: &'a mut dyn StepCdf, breakpoints: &'a mut Vec<f64>) -> Self {
        let falling = inner
            .falling()
            .iter()
            .copied()
            .map(warp.backward())
            .collect();
        Self {
            warp,
            inner,
            falling,
            breakpoints,
        }
    }
}

impl StepCdf for Unwarped<'_> {
    fn steps(&self) -> Steps<'_> {
        self.inner.steps()
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        let forward = self.warp.forward();
        let rounding = if label.is_finite() {
            self.warp.rounding(label)
        } else {
            0.0
        };
        let lowest = self.inner.locate(forward(label - rounding)).0;
        (lowest, self.inner.locate(forward(label + rounding)).1)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        self.warp.backward()(self.inner.breakpoint(index))
    }

    fn sorted(&mut self) -> &[f64] {
        self.breakpoints.clear();
        self.breakpoints.extend(
            self.inner
                .sorted()
                .iter()
                .copied()
                .map(self.warp.backward()),
        );
        self.breakpoints
    }

    fn any_breakpoint(&mut self, index: usize) -> f64 {
        self.warp.backward()(self.inner.any_breakpoint(index))
    }

    fn tolerance(&self, breakpoint: f64) -> f64 {
        let (warped, backward) = (self.warp.forward()(breakpoint), self.warp.backward());
        let reach = self.inner.tolerance(warped);
        let above = backward(warped + reach) - breakpoint;
        above.max(breakpoint - backward(warped - reach)) + 2.0 * self.warp.rounding(breakpoint)
    }

    fn leverage(&self) -> f64 {
        self.inner.leverage()
    }

    fn falling(&self) -> &[f64] {
        &self.falling
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_warp_increases_and_is_undone_within_its_rounding() {
        for bend in [-6.0, -0.3, 0.0, 1e-9, 2.0, 6.0] {
            let warp = Warp {
                low: 1e3,
                span: 7.0,
                bend,
                centre: 0.4,
                spread: 0.2,
            };
            let (forward, backward) = (warp.forward(), warp.backward());
            for step in -300..1000 {
                let value = 1e3 + f64::from(step) / 100.0;
                let mut undone = [forward(value)];
                warp.undo(&mut undone);
                assert!((undone[0] - value).abs() <= warp.rounding(value));
                assert!(forward(value) < forward(value + 0.01));
                assert!((backward(forward(value)) - value).abs() <= warp.rounding(value));
            }
            assert_eq!(forward(f64::INFINITY), f64::INFINITY);
        }
    }
}
