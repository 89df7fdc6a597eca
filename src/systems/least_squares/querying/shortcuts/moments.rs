//! Sums over the runs' rows as quadratics in the test object, kept up to each block of a run.
//!
//! Offsets are in units in which no key exceeds 2, so that their squares cannot overflow.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

use super::ranking::Ranking;
use super::series::Series;
use crate::error::Result;
use crate::numeric::simd::{LANES, Line, flat};
use crate::numeric::{largest_magnitude, unit_scale};
use crate::runtime::{memory, parallel};
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::run::Run;
use crate::systems::least_squares::fitting::whitened_rows::{COUNT, E, EXTRA, W, task_rows};

/// What is summed over the rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Sum {
    Offsets,
    Squares,
    /// Offsets times [`Ranking::weights`].
    Ranked,
    /// Bounds on the remainders of `Offsets` and `Squares`, but for the test object's shares.
    OffsetRemainders,
    SquareRemainders,
}

const SUMS: usize = 5;

/// Each `Sum` over some rows: its rows' total weight, then the coefficient of each monomial.
#[derive(Clone, Copy)]
pub struct Quadratics<'a>(&'a [f64]);

impl<'a> Quadratics<'a> {
    #[inline(always)]
    pub fn get(self, sum: Sum) -> (f64, &'a [f64]) {
        let size = self.0.len() / SUMS;
        let own = &self.0[sum as usize * size..][..size];
        (own[0], &own[1..])
    }
}

/// The products of pairs from (1, t), in the order of the coefficients.
#[inline(always)]
pub fn monomials(one_and_t: &[f64], out: &mut Vec<f64>) {
    out.clear();
    for (at, first) in one_and_t.iter().enumerate() {
        out.extend(one_and_t[..=at].iter().map(|second| first * second));
    }
}

pub struct Moments {
    pub series: Series,
    /// What the keys are multiplied by.
    pub key_scale: f64,
    /// Σ |key| and Σ key².
    pub sizes: [f64; 2],
    pub ranking: Ranking,
    pub block_panels: usize,
    /// The numbers in one set of `Quadratics`.
    size: usize,
    /// For each run, the sums before each of its blocks, and then in all.
    before_block: Vec<Vec<f64>>,
    /// The sums from each run on, and then over nothing.
    from_run: Vec<f64>,
}

impl Moments {
    /// With fewer rows, the bounds are seldom met and listing the breakpoints is cheap.
    pub fn can_pay(fit: &Fit) -> bool {
        fit.change.is_none() && fit.rows >= 256 * (fit.basis.rank + 4)
    }

    pub fn new(fit: &Fit) -> Result<Self> {
        let rank = fit.basis.rank;
        memory::require(
            fit.rows as f64 * (0.5 * (rank + EXTRA) as f64 + 5.0),
            "summing the breakpoints",
            "ask for quantiles",
        )?;
        let largest = fit.shortened_runs().map(|run| largest_magnitude(&run.keys));
        let key_scale = unit_scale(largest.fold(0.0, f64::max));
        let ranking = Ranking::new(fit, key_scale);
        let size = SUMS * (1 + (rank + 1) * (rank + 2) / 2);
        let mut moments = Self {
            series: Series::of(fit),
            key_scale,
            sizes: [1, 2].map(|power| ranking.keys.iter().map(|key| key.abs().powi(power)).sum()),
            ranking,
            // The sums then take at most half as much memory as the rows.
            block_panels: (2 * size).div_ceil(LANES * (rank + EXTRA)),
            size,
            before_block: Vec::new(),
            from_run: vec![0.0; size],
        };
        for (index, run) in fit.shortened_runs().enumerate() {
            let sums =
                moments.sum_run(run, moments.ranking.weights(index), task_rows(&fit.basis))?;
            for later in moments.from_run.chunks_exact_mut(size) {
                add(later, &sums[sums.len() - size..]);
            }
            moments.from_run.resize((index + 2) * size, 0.0);
            moments.before_block.push(sums);
        }
        Ok(moments)
    }

    #[inline(always)]
    pub fn before_block(&self, run: usize, block: usize) -> Quadratics<'_> {
        Quadratics(&self.before_block[run][block * self.size..][..self.size])
    }

    #[inline(always)]
    pub fn runs_from(&self, run: usize) -> Quadratics<'_> {
        Quadratics(&self.from_run[run * self.size..][..self.size])
    }

    fn sum_run(&self, run: &Run, rank_weights: &[Line], task_rows: usize) -> Result<Vec<f64>> {
        let (size, block_rows) = (self.size, self.block_panels * LANES);
        let mut sums = memory::filled(0.0, (run.keys.len().div_ceil(block_rows) + 1) * size);
        let task = task_rows.div_ceil(block_rows);
        parallel::for_each(
            sums[size..].chunks_mut(task * size).enumerate(),
            || Block::new(block_rows, run.rows.width() - EXTRA),
            |block, (index, outs)| {
                for (at, out) in outs.chunks_exact_mut(size).enumerate() {
                    block.load(
                        self,
                        run,
                        flat(rank_weights),
                        (index * task + at) * block_rows,
                    );
                    block.sum(self.series, out);
                }
                Ok(())
            },
        )?;
        for end in (size..sums.len()).step_by(size) {
            let (earlier, later) = sums.split_at_mut(end);
            add(later, &earlier[end - size..]);
        }
        Ok(sums)
    }
}

fn add(sums: &mut [f64], terms: &[f64]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}

/// Scratch space for the sums over one block.
struct Block {
    /// Each row's (1, a).
    rows: Mat<f64>,
    /// For each `Sum`, what a row adds to it when γ = 0.
    terms: Mat<f64>,
    total_weights: [f64; SUMS],
    weighted: Mat<f64>,
    products: Mat<f64>,
}

impl Block {
    fn new(rows: usize, rank: usize) -> Self {
        Self {
            rows: Mat::zeros(rows, rank + 1),
            terms: Mat::zeros(rows, SUMS),
            total_weights: [0.0; SUMS],
            weighted: Mat::zeros(rows, rank + 1),
            products: Mat::zeros(rank + 1, rank + 1),
        }
    }

    fn load(&mut self, moments: &Moments, run: &Run, rank_weights: &[f64], first: usize) {
        let (series, rank) = (moments.series, self.rows.ncols() - 1);
        self.total_weights = [0.0; SUMS];
        self.terms.fill(0.0);
        for (at, row) in (first..run.keys.len()).take(self.rows.nrows()).enumerate() {
            let [e, w, count] = [E, W, COUNT].map(|column| run.rows.get(row, rank + column));
            let inverse = 1.0 / series.residual.divisor(w);
            let (key, shares) = (e * moments.key_scale * inverse, series.row_shares(w));
            let weights_and_values = [
                (count, key),
                (count, key * key),
                (rank_weights[row], key),
                (count, key.abs() * shares[0]),
                (count, key * key * shares[1]),
            ];
            for (sum, (weight, value)) in weights_and_values.into_iter().enumerate() {
                self.terms[(at, sum)] = weight * value;
                self.total_weights[sum] += weight;
            }
            self.rows[(at, 0)] = 1.0;
            for (column, z) in run.rows.row(row).take(rank).enumerate() {
                self.rows[(at, column + 1)] = z * inverse;
            }
        }
    }

    fn sum(&mut self, series: Series, out: &mut [f64]) {
        let ([of_f, of_square], square) = (series.coefficients(), [0.0, 0.0, 1.0]);
        let outs = out.chunks_exact_mut(out.len() / SUMS);
        let all = [of_f, of_square, of_f, square, square];
        for (sum, (out, [constant, linear, quadratic])) in outs.zip(all).enumerate() {
            for column in 0..self.rows.ncols() {
                let factors =
                    (self.rows.col_as_slice(column).iter()).zip(self.terms.col_as_slice(sum));
                for (out, (a, term)) in self
                    .weighted
                    .col_as_slice_mut(column)
                    .iter_mut()
                    .zip(factors)
                {
                    *out = a * term;
                }
            }
            let rows = self.rows.transpose();
            matmul(
                &mut self.products,
                Accum::Replace,
                rows,
                &self.weighted,
                1.0,
                Par::Seq,
            );
            out[0] = self.total_weights[sum];
            let mut outs = out[1..].iter_mut();
            for first in 0..self.products.ncols() {
                let products = &self.products.col_as_slice(first)[..=first];
                for ((second, product), out) in products.iter().enumerate().zip(&mut outs) {
                    *out = product
                        * match second {
                            _ if first == 0 => constant,
                            0 => linear,
                            _ if second == first => quadratic,
                            _ => 2.0 * quadratic,
                        };
                }
            }
        }
    }
}
