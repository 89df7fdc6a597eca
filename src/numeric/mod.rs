//! Matrices, SIMD, sorting and searching. Knows no statistics.

pub mod bag;
pub mod order;
pub mod panels;
pub mod qr;
pub mod random;
pub mod rows;
pub mod search;
pub mod simd;
mod sorting;

pub use sorting::sort;

/// A power of two that brings `magnitude` near 1. Multiplying by it is exact.
pub fn unit_scale(magnitude: f64) -> f64 {
    let exponent = (magnitude.to_bits() >> 52 & 0x7ff).clamp(23, 2023);
    f64::from_bits((2046 - exponent) << 52)
}

pub fn largest_magnitude(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| value.abs().max(most))
}

/// Sums `term(0..count)` in eight fixed strands, so that the additions overlap.
#[inline(always)]
pub fn sum(count: usize, term: impl Fn(usize) -> f64) -> f64 {
    let mut strands = [0.0; 8];
    for block in 0..count / 8 {
        for (lane, strand) in strands.iter_mut().enumerate() {
            *strand += term(8 * block + lane);
        }
    }
    (count / 8 * 8..count).map(term).chain(strands).sum()
}

#[inline(always)]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let (left, left_rest) = left.as_chunks::<8>();
    let (right, right_rest) = right.as_chunks::<8>();
    let mut strands = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..8 {
            strands[lane] += left[lane] * right[lane];
        }
    }
    let rest = left_rest.iter().zip(right_rest).map(|(a, b)| a * b);
    rest.chain(strands).sum()
}
