//! Quantiles from a mean and a spread, by interpolation in a table.
//!
//! If the table rises with the mean, so does every quantile, to the last bit.

use crate::numeric::simd::vectorized;

pub struct Shape<'a> {
    /// The increasing knots, at least two of each.
    pub means: &'a [f64],
    pub spreads: &'a [f64],
    /// By spread, then by mean, then by level.
    pub quantiles: &'a [f64],
    /// Beyond the outer means, quantiles are scaled with the mean, and not shifted.
    pub is_proportional: bool,
}

/// The knot before a value, and the share of the way to the next, from 0 to 1.
#[inline(always)]
fn locate(knots: &[f64], value: f64) -> (usize, f64) {
    let at = knots[1..knots.len() - 1].partition_point(|&knot| knot <= value);
    let share = (value - knots[at]) / (knots[at + 1] - knots[at]);
    (at, if share > 0.0 { share.min(1.0) } else { 0.0 })
}

impl Shape<'_> {
    /// Writes each row's quantiles.
    pub fn fill(&self, means: &[f64], spreads: &[f64], out: &mut [f64]) {
        fill(self, means, spreads, out);
    }
}

vectorized! {
    fn fill[_simd](shape: &Shape<'_>, means: &[f64], spreads: &[f64], out: &mut [f64]) {
        let (count, levels) = (shape.means.len(), out.len() / means.len());
        for ((&mean, &spread), out) in means.iter().zip(spreads).zip(out.chunks_exact_mut(levels)) {
            let ((column, along), (row, up)) = (locate(shape.means, mean), locate(shape.spreads, spread));
            let nearest = mean.max(shape.means[0]).min(shape.means[count - 1]);
            let (factor, shift) = match shape.is_proportional {
                true => (mean / nearest, 0.0),
                false => (1.0, mean - nearest),
            };
            let corner = |row: usize, column: usize| &shape.quantiles[(row * count + column) * levels..][..levels];
            let (low, high) = (corner(row, column), corner(row + 1, column));
            let (next_low, next_high) = (corner(row, column + 1), corner(row + 1, column + 1));
            for at in 0..levels {
                let from = (1.0 - up) * low[at] + up * high[at];
                let to = (1.0 - up) * next_low[at] + up * next_high[at];
                let between = from + along * (to - from);
                out[at] = factor * if between < to { between } else { to } + shift;
            }
            // Rounding may have crossed two levels.
            if out.array_windows().fold(false, |any, [one, next]| any | (one > next)) {
                (1..levels).for_each(|at| out[at] = out[at].max(out[at - 1]));
            }
        }
    }
}
