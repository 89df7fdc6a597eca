//! Weighted squared distances and inner products between two sets of points.
//!
//! Differences are taken before squaring, so that equal rows are at distance zero and a large
//! common offset loses nothing.

use faer::{MatMut, MatRef};
use pulp::Simd;

use super::function::columns;
use crate::numeric::simd::{LANES, Line, Vector, flat, parts, splat, vectorized};

/// Points that are compared with two lines of others at once.
const GROUP: usize = 4;
/// From this width on, a few points are best compared along the rows, which need no rearranging.
const WIDE: usize = 32;

/// The order of summation follows the shape of `right` only if the rows of `left` are contiguous.
pub fn compare(
    is_radial: bool,
    weights: &[f64],
    left: MatRef<f64>,
    right: MatRef<f64>,
    out: MatMut<f64>,
) {
    if weights.len() >= WIDE && right.nrows() < GROUP && left.col_stride() == 1 {
        along_rows(is_radial, weights, left, right, out);
    } else {
        in_tiles(is_radial, weights, left, right, out);
    }
}

/// Two numbers whose product is what one column adds to a comparison, before its weight.
#[inline(always)]
fn factors<S: Simd>(is_radial: bool, one: Vector<S>, other: Vector<S>) -> (Vector<S>, Vector<S>) {
    if is_radial {
        (one - other, one - other)
    } else {
        (one, other)
    }
}

vectorized! {
    fn along_rows[simd](
        is_radial: bool,
        weights: &[f64],
        left: MatRef<'_, f64>,
        right: MatRef<'_, f64>,
        out: MatMut<'_, f64>,
    ) {
        for (point, out) in right.row_iter().zip(columns(out)) {
            let point = Vec::from_iter(point.iter().copied());
            let ((point, point_rest), (weights, weights_rest)) = (S::as_simd_f64s(&point), S::as_simd_f64s(weights));
            let (last_point, last_weights) = (simd.partial_load_f64s(point_rest), simd.partial_load_f64s(weights_rest));
            for (row, out) in left.row_iter().zip(out) {
                let row = row.transpose().try_as_col_major().expect("rows are contiguous");
                let (row, row_rest) = S::as_simd_f64s(row.as_slice());
                let (one, other) = factors(is_radial, Vector(simd, simd.partial_load_f64s(row_rest)), Vector(simd, last_point));
                let mut sum = one * other * Vector(simd, last_weights);
                for ((&one, &other), &weight) in row.iter().zip(point).zip(weights) {
                    let (one, other) = factors(is_radial, Vector(simd, one), Vector(simd, other));
                    sum = (one * other).mul_add(Vector(simd, weight), sum);
                }
                *out = simd.reduce_sum_f64s(sum.1);
            }
        }
    }
}

/// Compares a tile with a group. A weight that all columns share is applied once, at the end.
#[inline(always)]
fn tile_sums<S: Simd, const IS_RADIAL: bool, const IS_SHARED: bool>(
    simd: S,
    part: usize,
    weights: &[f64],
    tile: &[[Line; 2]],
    group: &[[f64; GROUP]],
) -> [[Vector<S>; 2]; GROUP] {
    let mut sums = [[splat(simd, 0.0); 2]; GROUP];
    for ((lines, values), &weight) in tile.iter().zip(group).zip(weights) {
        for (sums, &value) in sums.iter_mut().zip(values) {
            for (sum, line) in sums.iter_mut().zip(lines) {
                let (one, other) = factors(IS_RADIAL, line.load(simd, part), splat(simd, value));
                *sum = match IS_SHARED {
                    true => one.mul_add(other, *sum),
                    false => (one * other).mul_add(splat(simd, weight), *sum),
                };
            }
        }
    }
    if IS_SHARED {
        for sum in sums.as_flattened_mut() {
            *sum = *sum * splat(simd, weights[0]);
        }
    }
    sums
}

vectorized! {
    fn in_tiles[simd](
        is_radial: bool,
        weights: &[f64],
        left: MatRef<'_, f64>,
        right: MatRef<'_, f64>,
        out: MatMut<'_, f64>,
    ) {
        let width = weights.len();
        let is_shared = width >= WIDE && weights.iter().all(|&weight| weight == weights[0]);
        let (mut outs, mut tile) = (Vec::from_iter(columns(out)), vec![[Line::default(); 2]; width]);
        let mut groups = vec![[0.0; GROUP]; right.nrows().div_ceil(GROUP) * width];
        for (at, point) in right.row_iter().enumerate() {
            let group = &mut groups[at / GROUP * width..][..width];
            group.iter_mut().zip(point.iter()).for_each(|(slot, value)| slot[at % GROUP] = *value);
        }
        for start in (0..left.nrows()).step_by(2 * LANES) {
            let count = (2 * LANES).min(left.nrows() - start);
            for (at, point) in left.subrows(start, count).row_iter().enumerate() {
                let place = |(lines, value): (&mut [Line; 2], &f64)| lines[at / LANES].0[at % LANES] = *value;
                tile.iter_mut().zip(point.iter()).for_each(place);
            }
            for (index, outs) in outs.chunks_mut(GROUP).enumerate() {
                let mut results = [[Line::default(); 2]; GROUP];
                for part in 0..parts(simd) {
                    let group = &groups[index * width..];
                    let sums = match (is_radial, is_shared) {
                        (true, true) => tile_sums::<S, true, true>(simd, part, weights, &tile, group),
                        (true, false) => tile_sums::<S, true, false>(simd, part, weights, &tile, group),
                        (false, _) => tile_sums::<S, false, false>(simd, part, weights, &tile, group),
                    };
                    for (line, sum) in results.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                        line.store(part, *sum);
                    }
                }
                for (out, results) in outs.iter_mut().zip(&results) {
                    match out[start..].first_chunk_mut::<{ 2 * LANES }>() {
                        Some(whole) => whole.copy_from_slice(flat(results)),
                        None => out[start..].copy_from_slice(&flat(results)[..count]),
                    }
                }
            }
        }
    }
}
