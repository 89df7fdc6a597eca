//! The least-squares solution, as a map that whitens objects.
//!
//! With QR of the design's independent columns, an object becomes z = R⁻ᵀx. The training rows' z are
//! orthonormal columns, so a leverage is ‖z‖², a cross-leverage z · z′, and a prediction z · θ.

use faer::{Mat, MatRef};
use pulp::Simd;

use super::design::Design;
use crate::error::Result;
use crate::numeric::panels::{Panels, row_products, transform_rows};
use crate::numeric::simd::{LANES, Line, parts, splat};
use crate::numeric::{dot, largest_magnitude, qr};
use crate::systems::least_squares::{Rounding, Settings};
use crate::systems::training_rows::TrainingRows;

const EPSILON: f64 = f64::EPSILON;
/// Past this condition number, a tolerance that kept growing would smear distinct scores.
const WORST_CONDITION: f64 = 1e7;
/// The error in a leverage when a column is only just independent.
const MOST_LEVERAGE_ERROR: f64 = 2e-3;
/// Columns that are all this many times their rounding from the others' span keep their order.
/// Otherwise the nearly dependent ones go last, where their errors reach no other column.
const CLEARANCE: f64 = 1e7;

#[derive(Debug)]
pub struct Basis {
    /// Its first `rank` columns are independent, and the others depend on them.
    pub design: Design,
    pub rank: usize,
    pub theta: Vec<f64>,
    pub rounding: Rounding,
    /// R⁻ᵀ
    whitener: Panels,
    /// Each dependent column as a combination of z.
    dependence: Panels,
    /// How far each dependent column may stray from that by rounding.
    slack: Vec<f64>,
    /// The rounding of the factorisation, relative to a column's norm.
    relative_noise: f64,
    /// The rows of R, by which z gives back a row of the design.
    triangle: Mat<f64>,
}

impl Basis {
    /// Fits the first `rows` rows of the training set, at least one.
    pub fn new(settings: Settings, training_rows: &TrainingRows, rows: usize) -> Result<Self> {
        let mut design = Design::new(settings, training_rows, rows)?;
        let (width, height) = (design.columns.len(), rows + design.penalty_rows());
        let mut triangle = qr::tall_triangle(height, width + 1, |block, out| {
            design.fill(training_rows, rows, block.start, out);
        })?;

        // A column is independent if it differs from the others' span by more than the rounding
        // of its values as given, and of the factorisation.
        let stacked = height.min(qr::block_rows(width + 1) + width + 1) as f64;
        let given = 2.0 * EPSILON * ((width * rows) as f64).sqrt() * design.heaviest;
        let norms: Vec<f64> = triangle.col_iter().map(|column| column.norm_l2()).collect();
        let relative_noise = 32.0 * EPSILON * stacked;
        let noise: Vec<f64> = (design.columns.iter().zip(&norms))
            .map(|(column, norm)| given * column.size + relative_noise * norm)
            .collect();
        let (order, inverse) = independent_columns(&mut triangle, &noise, settings.intercept)?;
        let rank = inverse.nrows();
        design.columns = order.iter().map(|&column| design.columns[column]).collect();

        let solution = triangle.col(width).subrows(0, rank);
        let theta: Vec<f64> = solution
            .iter()
            .map(|value| value / design.label.scale)
            .collect();
        let misfit = triangle
            .col(width)
            .subrows(rank, triangle.nrows() - rank)
            .norm_l2();
        let typical_residual = misfit / (rows as f64).sqrt() / design.label.scale;
        let scaled_rows = inverse
            .row_iter()
            .zip(&order)
            .map(|(row, &at)| row.norm_l2() * norms[at]);
        let condition = scaled_rows.fold(1.0, f64::max);
        let dependence = triangle.submatrix(0, rank, rank, width - rank);
        let slack = (dependence.col_iter().zip(&order[rank..])).map(|(column, &at)| {
            let shares = qr::times(
                inverse.as_ref(),
                &column.iter().copied().collect::<Vec<_>>(),
            );
            let inherited = shares
                .iter()
                .zip(&order)
                .map(|(share, &at)| (share * noise[at]).powi(2));
            2.0 * (noise[at].powi(2) + inherited.sum::<f64>()).sqrt()
        });
        Ok(Self {
            rounding: rounding(
                &design,
                inverse.as_ref(),
                &theta,
                condition,
                typical_residual,
                stacked,
            ),
            whitener: transposed(inverse.as_ref()),
            dependence: transposed(dependence),
            slack: slack.collect(),
            triangle: triangle.submatrix(0, 0, rank, width).to_owned(),
            relative_noise,
            design,
            rank,
            theta,
        })
    }

    /// The basis with one more coordinate of z, which is 1 for this row of the design and 0 for all
    /// earlier ones. There is one only if the row stirs a column of zeros, as the first of a one-hot
    /// category does: that column is then the coordinate, with no rounding at all.
    pub fn extended(&self, row: &[f64], z: &[f64]) -> Option<Self> {
        let (rank, width) = (self.rank, self.width());
        // Only a column of zeros has no slack.
        let is_stirred = |&at: &usize| self.slack[at - rank] == 0.0 && row[at].recip().is_normal();
        let stirred = (rank..width).find(is_stirred)?;
        let mut order = Vec::from_iter(0..width);
        order.swap(rank, stirred);

        let mut design = self.design.clone();
        let mut triangle = Mat::zeros(rank + 1, width);
        let mut slack = Vec::new();
        for (to, &from) in order.iter().enumerate() {
            let (old, new) = (
                self.triangle.col_as_slice(from),
                triangle.col_as_slice_mut(to),
            );
            new[..rank].copy_from_slice(old);
            design.columns[to] = self.design.columns[from];
            if to >= rank {
                new[rank] = row[from] - dot(old, z);
                slack.push(self.slack[from - rank].hypot(2.0 * self.relative_noise * row[from]));
            }
        }
        let mut whitener = self.whitener.widened(rank, 1);
        whitener.push((0..rank).map(|_| 0.0).chain([row[stirred].recip()]));
        Some(Self {
            design,
            rank: rank + 1,
            theta: [&self.theta[..], &[0.0]].concat(),
            whitener,
            dependence: transposed(triangle.subcols(rank + 1, width - rank - 1)),
            slack: slack.split_off(1),
            triangle,
            ..*self
        })
    }

    /// Lines of scratch space for `gather`.
    pub fn width(&self) -> usize {
        self.design.columns.len()
    }

    /// Lays up to eight objects side by side, in the design's order. Returns their noise scales.
    #[inline(always)]
    pub fn gather(&self, objects: &[&[f64]], panel: &mut [Line]) -> Line {
        let (mut scales, width) = (Line([f64::INFINITY; LANES]), objects[0].len());
        let mut rows = [objects[0]; LANES];
        for (lane, row) in rows.iter_mut().enumerate() {
            if let Some(object) = objects.get(lane) {
                (*row, scales.0[lane]) = (object, self.design.noise_scale(object));
            }
            *row = &row[..width];
        }
        for (line, column) in panel.iter_mut().zip(&self.design.columns) {
            for (slot, row) in line.0.iter_mut().zip(rows) {
                *slot = row[column.source];
            }
        }
        scales
    }

    /// Turns gathered objects into rows of the design. Unused lanes become 0.
    #[inline(always)]
    pub fn place<S: Simd>(&self, simd: S, noise_scales: &Line, panel: &mut [Line]) {
        for part in 0..parts(simd) {
            let weights = splat(simd, 1.0) / noise_scales.load(simd, part);
            for (line, column) in panel.iter_mut().zip(&self.design.columns) {
                let scaled = line.load(simd, part) * splat(simd, column.scale);
                line.store(part, (scaled - splat(simd, column.centre)) * weights);
            }
        }
    }

    #[inline(always)]
    pub fn whiten<S: Simd>(&self, simd: S, panel: &[Line], rows: usize, z: &mut [Line]) {
        transform_rows(simd, panel, rows, &self.whitener, true, z);
    }

    /// Entry `at` of z, for the row that is 1 in this independent column and 0 elsewhere.
    pub fn whitened_unit(&self, column: usize, at: usize) -> f64 {
        self.whitener.get(at, column)
    }

    /// How far each row lies outside the training rows' span, squared, in units of rounding. That
    /// grows with ‖z‖ and owes nothing to later rows, so a row that a stream took in stays within it.
    #[inline(always)]
    pub fn strays<S: Simd>(
        &self,
        simd: S,
        panel: &[Line],
        rows: usize,
        z: &[Line],
        scratch: &mut [Line],
    ) -> Line {
        let mut worst = Line::default();
        transform_rows(simd, z, rows, &self.dependence, false, scratch);
        for ((given, implied), slack) in panel[self.rank..].iter().zip(&*scratch).zip(&self.slack) {
            for part in 0..parts(simd) {
                let gap = given.load(simd, part) - implied.load(simd, part);
                let stray = gap / splat(simd, slack.max(f64::from_bits(1)));
                worst.store(part, worst.load(simd, part).max(stray * stray));
            }
        }
        for part in 0..parts(simd) {
            let growth = splat(simd, 1.0) + row_products(simd, z, z, part);
            worst.store(part, worst.load(simd, part) / growth);
        }
        worst
    }

    /// The coefficient of each column of the design, for a solution θ. Where columns depend on
    /// each other, these are the ones of least norm in the user's units.
    pub fn coefficients(&self, theta: &[f64]) -> Vec<f64> {
        let (rank, width) = (self.rank, self.width());
        let solve = |target: &[f64]| -> Vec<f64> {
            let entry = |row, column| self.whitener.get(column, row) * target[column];
            (0..rank)
                .map(|row| (row..rank).map(|column| entry(row, column)).sum())
                .collect()
        };
        let mut basic = solve(theta);
        basic.resize(width, 0.0);
        let free = usize::from(self.design.settings.intercept);
        if rank == width || rank <= free {
            return basic;
        }
        let scale = |column: usize| self.design.columns[column].scale;
        let entry = |row, column| self.triangle[(free + row, free + column)] / scale(free + column);
        let slopes = Mat::from_fn(rank - free, width - free, entry);
        let shortest = qr::shortest_solution(slopes.as_ref(), &theta[free..]);
        let dependent: Vec<f64> = (rank..width)
            .map(|at| shortest[at - free] / scale(at))
            .collect();
        // In wildly different units that solve is not to be trusted, and any solution will do.
        let limit = 1e3 * largest_magnitude(&basic);
        if !dependent.iter().all(|value| value.abs() <= limit) {
            return basic;
        }
        let explained = qr::times(self.triangle.subcols(rank, width - rank), &dependent);
        let rest: Vec<f64> = theta
            .iter()
            .zip(explained)
            .map(|(all, part)| all - part)
            .collect();
        [solve(&rest), dependent].concat()
    }
}

/// Moves independent columns to the front of R, whose last column is the label's.
/// Returns the new order, and the inverse of the independent columns' triangle.
fn independent_columns(
    triangle: &mut Mat<f64>,
    noise: &[f64],
    has_intercept: bool,
) -> Result<(Vec<usize>, Mat<f64>)> {
    let (height, width) = (triangle.nrows(), noise.len());
    if height >= width {
        let inverse = qr::invert_triangle(triangle.submatrix(0, 0, width, width));
        if inverse
            .row_iter()
            .zip(noise)
            .all(|(row, noise)| row.norm_l2() * noise * CLEARANCE < 1.0)
        {
            return Ok((Vec::from_iter(0..width), inverse));
        }
    }
    // The intercept is always kept, so pivot what is left without it.
    let free = usize::from(has_intercept);
    let in_noise_units = Mat::from_fn(height - free, width - free, |row, column| {
        triangle[(free + row, free + column)] / noise[free + column].max(f64::MIN_POSITIVE)
    });
    let (pivots, independent) = qr::pivot_columns(in_noise_units)?;
    let order: Vec<usize> = (0..free).chain(pivots.iter().map(|at| free + at)).collect();
    let source = |column: usize| order.get(column).copied().unwrap_or(width);
    *triangle = Mat::from_fn(height, width + 1, |row, column| {
        triangle[(row, source(column))]
    });
    qr::triangulate(triangle.as_mut());
    let rank = free + independent;
    Ok((
        order,
        qr::invert_triangle(triangle.submatrix(0, 0, rank, rank)),
    ))
}

fn rounding(
    design: &Design,
    inverse: MatRef<'_, f64>,
    theta: &[f64],
    condition: f64,
    typical_residual: f64,
    stacked: f64,
) -> Rounding {
    let unit = EPSILON * design.heaviest;
    let mut given = 4.0 * unit * design.label.size / design.label.scale;
    let mut computed = 32.0 * unit * design.label.spread / design.label.scale;
    for (column, row) in design.columns.iter().zip(inverse.row_iter()) {
        let terms = || {
            row.iter()
                .zip(theta)
                .map(|(entry, theta)| unit * theta * entry)
        };
        given += column.size * terms().sum::<f64>().abs();
        computed += 8.0 * column.spread * terms().map(f64::abs).sum::<f64>();
    }
    // Decimal values far from their centre carry more rounding than the condition number shows.
    let independent = design.columns[..theta.len()]
        .iter()
        .filter(|column| column.spread > 0.0);
    let offset = independent
        .map(|column| column.size / column.spread)
        .fold(1.0, f64::max);
    // Sums of equal terms, as in one-hot columns, round the same way at each step. More still is
    // lost with what is left of a dependent column.
    let per_row = if theta.len() < design.columns.len() {
        32.0
    } else {
        4.0
    };
    let error = |constant: f64, most: f64| EPSILON * (constant + offset) * condition.min(most);
    Rounding {
        labels: given,
        fit: computed + error(64.0, WORST_CONDITION).min(1e-7) * typical_residual,
        leverages: error(32.0 + per_row * stacked, f64::INFINITY).min(MOST_LEVERAGE_ERROR),
    }
}

fn transposed(matrix: MatRef<'_, f64>) -> Panels {
    let mut panels = Panels::zeros(0, matrix.nrows());
    matrix
        .col_iter()
        .for_each(|column| panels.push(column.iter().copied()));
    panels
}
