//! Kernel ridge regression for a mean alone, with each row's leave-one-out prediction.
//!
//! It keeps one coefficient for each centre and no factor, so it is small and quick to ask.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Col, ColRef, Mat, MatMut, MatRef, Par};

use super::cholesky::factorise;
use super::function::{Kernel, columns};
use crate::error::Result;
use crate::numeric::dot;
use crate::numeric::rows::Rows;
use crate::runtime::{memory, parallel};

/// Added to every kernel value, this acts as an intercept.
const CONSTANT: f64 = 4.0;
/// Added to the centres' own kernel values, as a share of them, since they may nearly coincide.
const JITTER: f64 = 1e-8;
const BLOCK: usize = 128;
/// A prediction's variance is that given this many nearest rows, which costs little and orders alike.
const NEIGHBOURS: usize = 16;

pub struct RidgeFit {
    pub coefficients: Vec<f64>,
    pub left_out: Vec<f64>,
}

fn kernel_matrix(
    kernel: &Kernel,
    left: MatRef<f64>,
    right: MatRef<f64>,
    mut out: MatMut<f64>,
) -> Result<()> {
    kernel.fill(left, right, out.rb_mut())?;
    columns(out).flatten().for_each(|value| *value += CONSTANT);
    Ok(())
}

fn factor_of(
    kernel: &Kernel,
    points: MatRef<f64>,
    noise: impl Fn(usize) -> f64,
) -> Result<Mat<f64>> {
    let mut factor = Mat::zeros(points.nrows(), points.nrows());
    kernel_matrix(kernel, points, points, factor.as_mut())?;
    let noises: Vec<f64> = (0..points.nrows())
        .map(|at| noise(at) + JITTER * factor[(at, at)])
        .collect();
    factorise(factor.as_mut(), &noises)?;
    Ok(factor)
}

/// Every row is a centre.
pub fn exact(
    kernel: &Kernel,
    points: Rows<'_>,
    labels: &[f64],
    noises: &[f64],
) -> Result<RidgeFit> {
    let factor = factor_of(kernel, points.matrix(), |row| noises[row])?;
    let mut inverse = Mat::zeros(labels.len(), labels.len());
    invert_lower_triangular(inverse.as_mut(), factor.as_ref(), Par::Seq);
    let coefficients = inverse.transpose() * (&inverse * ColRef::from_slice(labels));
    let left_out =
        |row: usize| labels[row] - coefficients[row] / inverse.col(row).squared_norm_l2();
    Ok(RidgeFit {
        left_out: (0..labels.len()).map(left_out).collect(),
        coefficients: coefficients.iter().copied().collect(),
    })
}

/// Nyström's approximation. What the centres miss of a row's K(x, x) is added to its noise.
pub fn low_rank(
    kernel: &Kernel,
    centres: Rows<'_>,
    points: Rows<'_>,
    labels: &[f64],
    noises: &[f64],
) -> Result<RidgeFit> {
    let (rank, count) = (centres.len(), labels.len());
    memory::require(
        (rank * (count + 3 * rank)) as f64,
        "the kernel member",
        "leave it out of members",
    )?;
    let whitener = factor_of(kernel, centres.matrix(), |_| 0.0)?;
    // Each column is a row's features over the deviation of its noise.
    let (mut features, mut weights) = (Mat::zeros(rank, count), vec![0.0; count]);
    let blocks = column_blocks(features.as_mut()).zip(weights.chunks_mut(BLOCK));
    parallel::for_each(
        blocks,
        || (),
        |(), ((start, mut own), weights)| {
            let points = points.matrix().subrows(start, own.ncols());
            kernel_matrix(kernel, centres.matrix(), points, own.rb_mut())?;
            solve_lower_triangular_in_place(whitener.as_ref(), own.rb_mut(), Par::Seq);
            let diagonal = kernel.diagonal(points)?;
            for (at, column) in columns(own).enumerate() {
                let whole = diagonal[at] + CONSTANT;
                let missed = (whole - dot(column, column)).max(0.0) + JITTER * whole;
                weights[at] = (noises[start + at] + missed).sqrt().recip();
                column.iter_mut().for_each(|value| *value *= weights[at]);
            }
            Ok(())
        },
    )?;
    let mut factor = Mat::zeros(rank, rank);
    parallel::for_each(
        column_blocks(factor.as_mut()),
        || (),
        |(), (start, own)| {
            let (below, these) = (
                features.subrows(start, rank - start),
                features.subrows(start, own.ncols()),
            );
            matmul(
                own.subrows_mut(start, rank - start),
                Accum::Replace,
                below,
                these.transpose(),
                1.0,
                Par::Seq,
            );
            Ok(())
        },
    )?;
    factorise(factor.as_mut(), &vec![1.0; rank])?;
    parallel::for_each(
        column_blocks(features.as_mut()),
        || (),
        |(), (_, own)| {
            solve_lower_triangular_in_place(factor.as_ref(), own, Par::Seq);
            Ok(())
        },
    )?;
    let mut solution = &features * Col::from_fn(count, |row| labels[row] * weights[row]);
    let left_out = (0..count).map(|row| {
        let own = features.col(row);
        let error = labels[row] - own.transpose() * &solution / weights[row];
        labels[row] - error / (1.0 - own.squared_norm_l2()).max(f64::EPSILON)
    });
    let left_out = left_out.collect();
    for lower in [&factor, &whitener] {
        solve_upper_triangular_in_place(lower.transpose(), solution.as_mat_mut(), Par::Seq);
    }
    Ok(RidgeFit {
        coefficients: solution.iter().copied().collect(),
        left_out,
    })
}

/// A fitted regression. `noises` are those of the centres if these are training rows, or else empty.
#[derive(Clone, Copy)]
pub struct Regression<'a> {
    pub kernel: &'a Kernel,
    pub centres: Rows<'a>,
    pub coefficients: &'a [f64],
    pub noises: &'a [f64],
}

impl Regression<'_> {
    /// Writes each point's prediction, and its variance given the nearest training rows, or 0.
    pub fn predict(self, points: Rows<'_>, out: &mut [[f64; 2]]) -> Result<()> {
        let Self {
            kernel, centres, ..
        } = self;
        let sizes = kernel.diagonal(centres.matrix().subrows(0, self.noises.len()))?;
        let blocks = points.chunks(BLOCK).zip(out.chunks_mut(BLOCK));
        parallel::for_each(
            blocks,
            || (),
            |(), (points, out)| {
                let mut values = Mat::zeros(centres.len(), points.len());
                kernel_matrix(kernel, centres.matrix(), points.matrix(), values.as_mut())?;
                let own = kernel.diagonal(points.matrix())?;
                for (at, column) in columns(values.as_mut()).enumerate() {
                    let near = nearest(column, &sizes);
                    let variance = if sizes.is_empty() {
                        0.0
                    } else {
                        own[at] + CONSTANT - self.explained(column, &near)?
                    };
                    out[at] = [dot(column, self.coefficients), variance.max(0.0)];
                }
                Ok(())
            },
        )
    }

    /// The variance that some centres explain, given a point's kernel values at all of them.
    fn explained(self, values: &[f64], near: &[usize]) -> Result<f64> {
        if near.is_empty() {
            return Ok(0.0);
        }
        let points = Mat::from_fn(near.len(), self.centres.width(), |row, at| {
            self.centres.row(near[row])[at]
        });
        let factor = factor_of(self.kernel, points.as_ref(), |row| self.noises[near[row]])?;
        let mut whitened = Col::from_fn(near.len(), |row| values[near[row]]);
        solve_lower_triangular_in_place(factor.as_ref(), whitened.as_mat_mut(), Par::Seq);
        Ok(whitened.squared_norm_l2())
    }
}

/// The centres nearest to a point in the kernel's own metric. `sizes` are their K(x, x).
fn nearest(values: &[f64], sizes: &[f64]) -> Vec<usize> {
    let (mut near, mut farthest) = (
        Vec::<(f32, usize)>::with_capacity(NEIGHBOURS + 1),
        f32::INFINITY,
    );
    for (at, (value, size)) in values.iter().zip(sizes).enumerate() {
        // Rounding keeps the choice among equally near centres the same in every batch.
        let distance = (size - 2.0 * value) as f32;
        if distance < farthest {
            near.insert(
                near.partition_point(|other| other.0 <= distance),
                (distance, at),
            );
            near.truncate(NEIGHBOURS);
            farthest = near
                .get(NEIGHBOURS - 1)
                .map_or(f32::INFINITY, |last| last.0);
        }
    }
    near.into_iter().map(|pair| pair.1).collect()
}

/// Each block of columns with the position of its first.
fn column_blocks(matrix: MatMut<'_, f64>) -> impl Iterator<Item = (usize, MatMut<'_, f64>)> + Send {
    let (mut rest, mut start) = (Some(matrix), 0);
    std::iter::from_fn(move || {
        let matrix = rest.take().filter(|matrix| matrix.rb().ncols() > 0)?;
        let count = matrix.ncols().min(BLOCK);
        let (block, others) = matrix.split_at_col_mut(count);
        (rest, start) = (Some(others), start + count);
        Some((start - count, block))
    })
}
