//! Triangular factors by Householder reflections, on faer, with no threads of its own.

use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::qr::no_pivoting;
use faer::linalg::triangular_inverse::invert_upper_triangular;
use faer::{Mat, MatMut, MatRef, Par};

use super::dot;
use super::simd::vectorized;
use crate::error::Result;
use crate::runtime::{interrupt, parallel};

/// Rows factorised at a time: enough to outweigh the triangle on top, and under a second's work.
pub fn block_rows(columns: usize) -> usize {
    let columns = columns.max(1);
    (8 * columns)
        .max(512)
        .min((10_000_000_000 / (columns as u64).pow(2)).max(columns as u64) as usize)
}

/// R of a tall matrix that is never held whole: `fill` writes the given rows of it.
/// The blocks depend on the shape alone, so the result does not depend on the number of threads.
pub fn tall_triangle(
    rows: usize,
    columns: usize,
    fill: impl Fn(Range<usize>, MatMut<'_, f64>) + Sync,
) -> Result<Mat<f64>> {
    let block = block_rows(columns);
    let segments = (rows / (4 * block)).clamp(1, (2000 / columns).clamp(2, 8));
    let mut triangles = parallel::map(segments, |segment| {
        let own = rows * segment / segments..rows * (segment + 1) / segments;
        let mut work = Mat::zeros(own.len().min(block + columns), columns);
        let mut top = 0;
        for start in own.clone().step_by(block) {
            let added = start..own.end.min(start + block);
            let filled = top + added.len();
            fill(added.clone(), work.as_mut().subrows_mut(top, added.len()));
            triangulate(work.as_mut().subrows_mut(0, filled));
            top = filled.min(columns);
            interrupt::check()?;
        }
        Ok(work.subrows(0, top).to_owned())
    })?;
    if segments == 1 {
        return Ok(triangles.remove(0));
    }
    let entry = |row: usize, column| triangles[row / columns][(row % columns, column)];
    let mut stacked = Mat::from_fn(segments * columns, columns, entry);
    triangulate(stacked.as_mut());
    Ok(stacked.subrows(0, columns).to_owned())
}

/// Replaces the top rows of a matrix by its R. faer takes a column to depend on the earlier ones
/// if less than 16 ε · rows of its norm is new, and then spends no row of R on it.
pub fn triangulate(mut matrix: MatMut<'_, f64>) {
    use no_pivoting::factor::{qr_in_place, qr_in_place_scratch, recommended_block_size};
    let (rows, columns) = matrix.shape();
    let size = rows.min(columns);
    if size == 0 {
        return;
    }
    let block = if columns <= 32 {
        1
    } else {
        recommended_block_size::<f64>(rows, columns)
    };
    let scratch = qr_in_place_scratch::<f64>(rows, columns, block, Par::Seq, Default::default());
    let rank = qr_in_place(
        matrix.as_mut(),
        Mat::zeros(block, size).as_mut(),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .rank;
    for column in 0..columns {
        let first_zero = rank.min(column + 1);
        matrix
            .as_mut()
            .col_mut(column)
            .subrows_mut(first_zero, size - first_zero)
            .fill(0.0);
    }
}

/// The columns in the order of column pivoting, and how many add a norm above 1.
///
/// What is left of each column is measured anew at every step. faer's pivoting subtracts squares
/// instead, and so cannot tell 10⁻⁸ of a column from none of it.
pub fn pivot_columns(mut matrix: Mat<f64>) -> Result<(Vec<usize>, usize)> {
    let mut columns: Vec<(usize, f64, &mut [f64])> = (matrix.col_iter_mut().enumerate())
        .map(|(at, column)| {
            let column = column.try_as_col_major_mut().expect("it is contiguous");
            let column = column.as_slice_mut();
            (at, dot(column, column), column)
        })
        .collect();
    let mut rank = 0;
    // Of equal columns, the first is chosen.
    while let Some(longest) = (rank..columns.len())
        .rev()
        .max_by(|&a, &b| columns[a].1.total_cmp(&columns[b].1))
        && columns[longest].1 > 1.0
    {
        columns.swap(rank, longest);
        eliminate(&mut columns[rank..], rank);
        rank += 1;
        interrupt::check()?;
    }
    Ok((columns.iter().map(|column| column.0).collect(), rank))
}

vectorized! {
    /// Reflects the first column onto `row`, and measures the others' squared norms below that.
    fn eliminate[_simd](columns: &mut [(usize, f64, &mut [f64])], row: usize) {
        let ((_, square, pivot), others) = columns.split_first_mut().expect("there is a pivot");
        let mirror = &mut pivot[row..];
        let length = square.sqrt().copysign(mirror[0]);
        mirror[0] += length;
        for (_, square, column) in others {
            let column = &mut column[row..];
            let share = dot(mirror, column) / (length * mirror[0]);
            for (value, mirror) in column.iter_mut().zip(&*mirror) {
                *value -= share * mirror;
            }
            *square = dot(&column[1..], &column[1..]);
        }
    }
}

/// As many orthonormal columns as a tall matrix has, whose span includes its own.
pub fn orthonormal_columns(tall: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let factors = tall.qr();
    interrupt::check()?;
    Ok(factors.compute_thin_Q())
}

pub fn invert_triangle(upper: MatRef<'_, f64>) -> Mat<f64> {
    let mut inverse = Mat::zeros(upper.nrows(), upper.ncols());
    invert_upper_triangular(inverse.as_mut(), upper, Par::Seq);
    inverse
}

/// The shortest x with `wide · x = target`, for a matrix with independent rows.
pub fn shortest_solution(wide: MatRef<'_, f64>, target: &[f64]) -> Vec<f64> {
    let mut factor = wide.transpose().to_owned();
    triangulate(factor.as_mut());
    let inverse = invert_triangle(factor.subrows(0, wide.nrows()));
    times(
        wide.transpose(),
        &times(inverse.as_ref(), &times(inverse.transpose(), target)),
    )
}

pub fn times(matrix: MatRef<'_, f64>, vector: &[f64]) -> Vec<f64> {
    (matrix * faer::ColRef::from_slice(vector))
        .iter()
        .copied()
        .collect()
}
