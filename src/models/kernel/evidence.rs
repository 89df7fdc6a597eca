//! The objective of tuning: a Gaussian process's marginal likelihood, with its gradient.
//!
//! With P the inverse covariance and β = Py, a change dA of the covariance changes the loss by
//! ½ tr(W dA), where W = P − ββᵀ. A free intercept is integrated out, which only changes P.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::inverse::{inverse, inverse_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, ColRef, Mat, MatRef, Par, unzip, zip};

use super::cholesky::factorise;
use super::function::{Kernel, Shape};
use crate::error::Result;
use crate::runtime::parallel;

/// Minus the log likelihood, up to a constant, and its derivatives with respect to each input.
pub struct Evidence {
    pub loss: f64,
    pub points: Mat<f64>,
    pub labels: Col<f64>,
    pub noises: Col<f64>,
    pub log_weights: Col<f64>,
    pub log_linear: f64,
}

impl Evidence {
    /// The evidence of blocks of rows that are taken to be independent. No row may be in two.
    pub fn of_blocks(
        kernel: &Kernel,
        points: MatRef<f64>,
        labels: &[f64],
        noises: &[f64],
        blocks: &[Vec<usize>],
        intercept: bool,
    ) -> Result<Self> {
        let (count, width) = points.shape();
        let parts = parallel::map(blocks.len(), |block| {
            let block = &blocks[block];
            let own = Mat::from_fn(block.len(), width, |at, column| points[(block[at], column)]);
            let take = |values: &[f64]| Vec::from_iter(block.iter().map(|&row| values[row]));
            of_block(
                kernel,
                own.as_ref(),
                &take(labels),
                &take(noises),
                intercept,
            )
        })?;
        let mut total = Self {
            loss: 0.0,
            points: Mat::zeros(count, width),
            labels: Col::zeros(count),
            noises: Col::zeros(count),
            log_weights: Col::zeros(width),
            log_linear: 0.0,
        };
        for (part, block) in parts.iter().zip(blocks) {
            total.loss += part.loss;
            total.log_weights += &part.log_weights;
            total.log_linear += part.log_linear;
            for (at, &row) in block.iter().enumerate() {
                (total.labels[row], total.noises[row]) = (part.labels[at], part.noises[at]);
                total.points.row_mut(row).copy_from(part.points.row(at));
            }
        }
        Ok(total)
    }
}

fn of_block(
    kernel: &Kernel,
    points: MatRef<f64>,
    labels: &[f64],
    noises: &[f64],
    intercept: bool,
) -> Result<Evidence> {
    let (count, width) = points.shape();
    let (mut factor, slopes) = kernel.values_and_slopes(points)?;
    (0..count).for_each(|at| factor[(at, at)] *= 1.0 + kernel.nugget);
    factorise(factor.as_mut(), noises)?;
    let mut loss: f64 = (0..count).map(|at| factor[(at, at)].ln()).sum();

    let mut w = invert(factor.as_ref());
    if intercept {
        let ones = &w * Col::<f64>::ones(count);
        loss += ones.sum().ln() / 2.0;
        matmul(
            &mut w,
            Accum::Add,
            ones.as_mat(),
            ones.as_mat().transpose(),
            -1.0 / ones.sum(),
            Par::Seq,
        );
    }
    let labels = ColRef::from_slice(labels);
    let beta = &w * labels;
    loss += labels.transpose() * &beta / 2.0;
    matmul(
        &mut w,
        Accum::Add,
        beta.as_mat(),
        beta.as_mat().transpose(),
        -1.0,
        Par::Seq,
    );
    let by_noises = Col::from_fn(count, |at| w[(at, at)] / 2.0);
    (0..count).for_each(|at| w[(at, at)] *= 1.0 + kernel.nugget);

    let by_linear = kernel.linear * (&w * points);
    zip!(&mut w, &slopes).for_each(|unzip!(w, slope)| *w *= slope);
    let (pulls, totals) = (&w * points, &w * Col::<f64>::ones(count));
    let by_shape = Mat::from_fn(count, width, |row, column| {
        kernel.weights[column]
            * match kernel.shape {
                Shape::Radial(_) => {
                    2.0 * (totals[row] * points[(row, column)] - pulls[(row, column)])
                }
                _ => pulls[(row, column)],
            }
    });
    // Scaling a weight by c² is the same as scaling its column by c.
    let by_scaling =
        |by: &Mat<f64>| Col::from_fn(width, |at| points.col(at).transpose() * by.col(at) / 2.0);
    Ok(Evidence {
        loss,
        log_weights: by_scaling(&by_shape),
        log_linear: by_scaling(&by_linear).sum(),
        points: by_shape + by_linear,
        labels: beta,
        noises: by_noises,
    })
}

/// (LLᵀ)⁻¹, both triangles.
fn invert(factor: MatRef<f64>) -> Mat<f64> {
    let count = factor.nrows();
    let mut out = Mat::zeros(count, count);
    let mut scratch = MemBuffer::new(inverse_scratch::<f64>(count, Par::Seq));
    inverse(out.as_mut(), factor, Par::Seq, MemStack::new(&mut scratch));
    for column in 1..count {
        let (left, right) = out.as_mut().split_at_col_mut(column);
        right
            .get_mut(..column, 0)
            .copy_from(left.row(column).transpose());
    }
    out
}
