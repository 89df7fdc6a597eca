//! A Cholesky factor L that grows by rows. Old rows never change, so clones share them.

use std::sync::Arc;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use pulp::Simd;

use super::function::columns;
use crate::error::{Error, Result};
use crate::numeric::dot;
use crate::numeric::simd::{LANES, Vector, splat, vectorized};
use crate::runtime::{interrupt, memory, parallel};

/// Rows stored together, and the best number of rows to add at once.
pub const PANEL: usize = 256;
/// Until a panel is full its rows lie in strips, so that a clone which grows copies only one strip.
const STRIP: usize = 32;
/// Rows that are read side by side for one right-hand side. It is a whole number of vectors.
const BAND: usize = LANES;
/// Right-hand sides that one thread solves for at once.
pub const SHARE: usize = 192;

#[derive(Clone, Default)]
pub struct Cholesky {
    len: usize,
    /// The full panels and then the strips, each with its first row. They are row-major, and each
    /// row is padded with zeros to its stride.
    blocks: Vec<(usize, Arc<Vec<f64>>)>,
}

/// The extra cache line keeps the rows of a panel from competing for the same cache sets.
fn stride(row: usize) -> usize {
    (row / PANEL + 1) * PANEL + 8
}

impl Cholesky {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The numbers that a factor of `len` rows takes, with the space needed to grow it.
    pub fn size(len: usize) -> f64 {
        len as f64 * (len as f64 / 2.0 + 3.0 * PANEL.min(len) as f64)
    }

    /// Each block as the part left of the diagonal and the triangle on it.
    fn blocks(&self) -> impl DoubleEndedIterator<Item = (MatRef<'_, f64>, MatRef<'_, f64>)> {
        self.blocks.iter().map(|&(first, ref block)| {
            let rows = block.len() / stride(first);
            let matrix = MatRef::from_row_major_slice(block, rows, stride(first));
            (matrix.subcols(0, first), matrix.subcols(first, rows))
        })
    }

    /// Each row, up to and including the diagonal.
    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.blocks.iter().flat_map(|&(first, ref block)| {
            let rows = block.chunks(stride(first)).enumerate();
            rows.map(move |(at, row)| &row[..=first + at])
        })
    }

    /// Each band of rows with the number of its first. A short one repeats its last row.
    #[inline(always)]
    fn bands(&self) -> impl DoubleEndedIterator<Item = (usize, [&[f64]; BAND])> {
        self.blocks.iter().flat_map(|&(first, ref block)| {
            let stride = stride(first);
            block
                .chunks(BAND * stride)
                .enumerate()
                .map(move |(at, band)| {
                    let row = |row: usize| &band[(row * stride).min(band.len() - stride)..];
                    (first + at * BAND, std::array::from_fn(row))
                })
        })
    }

    /// Multiplies by L⁻¹.
    pub fn solve(&self, sides: MatMut<f64>) -> Result<()> {
        if sides.ncols() == 1 {
            return columns(sides).try_for_each(|side| substitute_forwards(self, side));
        }
        in_shares(sides, |mut sides| {
            self.blocks().try_for_each(|(left, triangle)| {
                let (solved, rest) = sides.rb_mut().split_at_row_mut(left.ncols());
                let mut own = rest.subrows_mut(0, left.nrows());
                matmul(own.rb_mut(), Accum::Add, left, solved.rb(), -1.0, Par::Seq);
                solve_lower_triangular_in_place(triangle, own, Par::Seq);
                interrupt::check()
            })
        })
    }

    /// Multiplies by L⁻ᵀ.
    pub fn solve_transposed(&self, sides: MatMut<f64>) -> Result<()> {
        if sides.ncols() == 1 {
            return columns(sides).try_for_each(|side| substitute_backwards(self, side));
        }
        in_shares(sides, |mut sides| {
            self.blocks().rev().try_for_each(|(left, triangle)| {
                let (unsolved, rest) = sides.rb_mut().split_at_row_mut(left.ncols());
                let mut own = rest.subrows_mut(0, left.nrows());
                solve_upper_triangular_in_place(triangle.transpose(), own.rb_mut(), Par::Seq);
                matmul(
                    unsolved,
                    Accum::Add,
                    left.transpose(),
                    own.rb(),
                    -1.0,
                    Par::Seq,
                );
                interrupt::check()
            })
        })
    }

    /// Adds the last columns of K + diag(noises), given those of K, which are overwritten.
    pub fn grow(&mut self, columns: MatMut<f64>, noises: &[f64]) -> Result<()> {
        if !columns.rb().is_all_finite() {
            return Err(Error::Invalid(super::TOO_LARGE.into()));
        }
        let (mut border, mut corner) = columns.split_at_row_mut(self.len);
        self.solve(border.rb_mut())?;
        matmul(
            corner.rb_mut(),
            Accum::Add,
            border.rb().transpose(),
            border.rb(),
            -1.0,
            Par::Seq,
        );
        factorise(corner.rb_mut(), noises)?;
        for at in 0..noises.len() {
            self.push(
                border
                    .rb()
                    .col(at)
                    .iter()
                    .chain(corner.rb().get(at, ..at + 1).iter()),
            );
        }
        Ok(())
    }

    /// Writes the last rows of L⁻¹ to the columns of `out`.
    pub fn last_inverse_rows(&self, mut out: MatMut<f64>) -> Result<()> {
        let first = self.len - out.ncols();
        out.fill(0.0);
        (first..self.len).for_each(|row| out[(row, row - first)] = 1.0);
        self.solve_transposed(out)
    }

    fn push<'a>(&mut self, row: impl Iterator<Item = &'a f64>) {
        let stride = stride(self.len);
        if self.len.is_multiple_of(STRIP) {
            let strip = Vec::with_capacity(STRIP * stride);
            self.blocks.push((self.len, Arc::new(strip)));
        }
        let (_, strip) = self.blocks.last_mut().expect("a strip is open");
        if Arc::get_mut(strip).is_none() {
            // A plain clone would have no room, and be copied again at once.
            let mut copy = Vec::with_capacity(strip.len() + stride);
            copy.extend_from_slice(strip);
            *strip = Arc::new(copy);
        }
        let strip = Arc::make_mut(strip);
        let end = strip.len() + stride;
        strip.extend(row);
        strip.resize(end, 0.0);
        self.len += 1;
        if self.len.is_multiple_of(PANEL) {
            let mut panel = memory::with_capacity(PANEL * stride);
            for (_, strip) in self.blocks.drain(self.len / PANEL - 1..) {
                panel.extend_from_slice(&strip);
            }
            self.blocks.push((self.len - PANEL, Arc::new(panel)));
        }
    }

    /// The lower triangle, row by row.
    pub fn packed(&self) -> Vec<f64> {
        let mut packed = memory::with_capacity(self.len * (self.len + 1) / 2);
        self.rows().for_each(|row| packed.extend_from_slice(row));
        packed
    }

    /// The inverse of [`Cholesky::packed`], if these numbers are a factor of `len` rows.
    pub fn unpacked(mut packed: &[f64], len: usize) -> Option<Self> {
        let mut factor = Self::default();
        for row in 0..len {
            let numbers = packed
                .split_off(..=row)
                .filter(|numbers| numbers[row] > 0.0)?;
            factor.push(numbers.iter());
        }
        packed.is_empty().then_some(factor)
    }
}

/// Overwrites the lower triangle of K with the factor of K + diag(noises).
pub fn factorise(mut matrix: MatMut<f64>, noises: &[f64]) -> Result<()> {
    noises
        .iter()
        .enumerate()
        .for_each(|(at, noise)| matrix[(at, at)] += noise);
    let scratch = cholesky_in_place_scratch::<f64>(noises.len(), Par::Seq, Default::default());
    let outcome = cholesky_in_place(
        matrix.rb_mut(),
        Default::default(),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    );
    // In exact arithmetic no squared pivot is below its row's noise.
    let is_sound = |(at, noise): (usize, &f64)| matrix[(at, at)].powi(2) >= noise / 2.0;
    if outcome.is_ok() && noises.iter().enumerate().all(is_sound) {
        return Ok(());
    }
    Err(Error::Invalid(
        "the kernel matrix is not positive semidefinite, or alpha is lost in its rounding; \
         raise alpha, rescale X, or check the kernel"
            .into(),
    ))
}

vectorized! {
    /// One right-hand side is solved for fastest by reading the factor once, a band at a time.
    fn substitute_forwards[simd](factor: &Cholesky, side: &mut [f64]) -> Result<()> {
        for (first, rows) in factor.bands() {
            let (solved, own) = side.split_at_mut(first);
            let solved = S::as_simd_f64s(solved).0;
            let lefts = vectors::<S>(rows, solved.len());
            let mut sums = [splat(simd, 0.0); BAND];
            for (at, &value) in solved.iter().enumerate() {
                for (sum, left) in sums.iter_mut().zip(lefts) {
                    *sum = Vector(simd, left[at]).mul_add(Vector(simd, value), *sum);
                }
            }
            for at in 0..own.len().min(BAND) {
                let row = &rows[at][first..];
                own[at] = (own[at] - sums[at].sum() - dot(&row[..at], &own[..at])) / row[at];
            }
        }
        interrupt::check()
    }
}

vectorized! {
    fn substitute_backwards[simd](factor: &Cholesky, side: &mut [f64]) -> Result<()> {
        for (first, rows) in factor.bands().rev() {
            let (unsolved, own) = side.split_at_mut(first);
            let mut negated = [splat(simd, 0.0); BAND];
            for at in (0..own.len().min(BAND)).rev() {
                let row = &rows[at][first..];
                let solved = own[at] / row[at];
                (own[at], negated[at]) = (solved, splat(simd, -solved));
                own[..at].iter_mut().zip(row).for_each(|(value, entry)| *value -= solved * entry);
            }
            let unsolved = S::as_mut_simd_f64s(unsolved).0;
            let lefts = vectors::<S>(rows, unsolved.len());
            for (at, value) in unsolved.iter_mut().enumerate() {
                let mut sum = Vector(simd, *value);
                for (factor, left) in negated.iter().zip(lefts) {
                    sum = Vector(simd, left[at]).mul_add(*factor, sum);
                }
                *value = sum.1;
            }
        }
        interrupt::check()
    }
}

/// The first `count` vectors of each row.
#[inline(always)]
fn vectors<S: Simd>(rows: [&[f64]; BAND], count: usize) -> [&[S::f64s]; BAND] {
    let mut vectors = [&[][..]; BAND];
    for (vectors, row) in vectors.iter_mut().zip(rows) {
        *vectors = &S::as_simd_f64s(row).0[..count];
    }
    vectors
}

fn in_shares(sides: MatMut<f64>, work: impl Fn(MatMut<f64>) -> Result<()> + Sync) -> Result<()> {
    let mut rest = Some(sides);
    let shares = std::iter::from_fn(|| {
        let sides = rest.take().filter(|sides| sides.ncols() > 0)?;
        let count = sides.ncols().min(SHARE);
        let (share, others) = sides.split_at_col_mut(count);
        rest = Some(others);
        Some(share)
    });
    parallel::for_each(shares, || (), |(), share| work(share))
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::*;

    #[test]
    fn a_factor_grown_in_uneven_steps_solves_its_system() {
        let size = 2 * PANEL + 37;
        let mut rng = fastrand::Rng::with_seed(0);
        let features = Mat::from_fn(size, 20, |_, _| rng.f64() - 0.5);
        let gram = &features * features.transpose();
        let mut factor = Cholesky::default();
        let mut held = Vec::new();
        for added in [1, 3, PANEL, 1, 200, size - PANEL - 205] {
            held.push((factor.clone(), factor.packed()));
            let mut columns = gram
                .submatrix(0, factor.len, factor.len + added, added)
                .to_owned();
            factor.grow(columns.as_mut(), &vec![0.5; added]).unwrap();
        }
        assert!(held.iter().all(|(clone, packed)| clone.packed() == *packed));

        let factor = Cholesky::unpacked(&factor.packed(), size).unwrap();
        let sides = Mat::from_fn(size, SHARE + 5, |_, _| rng.f64());
        let mut solved = sides.clone();
        factor.solve(solved.as_mut()).unwrap();
        factor.solve_transposed(solved.as_mut()).unwrap();
        assert!((&gram * &solved + 0.5 * &solved - &sides).norm_max() < 1e-11);

        let mut alone = sides.subcols(0, 1).to_owned();
        factor.solve(alone.as_mut()).unwrap();
        factor.solve_transposed(alone.as_mut()).unwrap();
        assert!((alone - solved.subcols(0, 1)).norm_max() < 1e-11);
    }
}
