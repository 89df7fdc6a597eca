//! Training rows in whitened form. Each is z, then its residual e, w = 1 − leverage, and the
//! number of identical rows that it stands for.

use super::basis::Basis;
use crate::error::Result;
use crate::numeric::panels::{Panels, cross_products, dot, row_products};
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};
use crate::runtime::parallel;
use crate::systems::training_rows::TrainingRows;

/// Columns after z.
pub const E: usize = 0;
pub const W: usize = 1;
pub const COUNT: usize = 2;
pub const EXTRA: usize = 3;

/// Below this, w and e computed as differences have lost too many digits.
const SMALL_W: f64 = 0.1;

/// Rows whitened between polls for interrupts: a multiple of `LANES`.
pub fn task_rows(basis: &Basis) -> usize {
    LANES * (400_000 / (basis.rank + 8).pow(2)).clamp(1, 512)
}

/// The training set's rows at these positions.
pub fn whitened(basis: &Basis, training_rows: &TrainingRows, positions: &[u32]) -> Result<Panels> {
    let (task, width) = (task_rows(basis), basis.rank + EXTRA);
    let mut rows = Panels::with_capacity(positions.len(), width);
    // Touching all the memory at once would hold up an interrupt.
    for positions in positions.chunks(64 * task) {
        let outs = rows.append_zeros(positions.len());
        parallel::for_each(
            positions
                .chunks(task)
                .zip(outs.chunks_mut(task / LANES * width)),
            || (),
            |(), (positions, out)| {
                whiten_into(basis, training_rows, positions, out);
                Ok(())
            },
        )?;
    }
    Ok(rows)
}

vectorized! {
    pub fn whiten_into[simd](basis: &Basis, training_rows: &TrainingRows, positions: &[u32], out: &mut [Line]) {
        // Scalar stores need time to reach the cache before they can be read back as vectors, and
        // scattered rows time to arrive, so the work goes in stages over a few panels.
        const STAGE: usize = 4 * LANES;
        let (width, rank) = (basis.width(), basis.rank);
        let mut staged = vec![Line::default(); positions.len().min(STAGE).div_ceil(LANES) * (width + 2)];
        let is_scattered = training_rows.len() > 5000 && positions.len() > STAGE && positions[0] + STAGE as u32 != positions[STAGE];
        let mut panels = out.chunks_exact_mut(rank + EXTRA);
        for (index, own) in positions.chunks(STAGE).enumerate() {
            if is_scattered {
                for &position in positions.iter().skip((index + 1) * STAGE).take(STAGE) {
                    training_rows.prefetch(position as usize);
                }
            }
            for (own, staged) in own.chunks(LANES).zip(staged.chunks_exact_mut(width + 2)) {
                let mut objects = [&[][..]; LANES];
                for (lane, &position) in own.iter().enumerate() {
                    (objects[lane], staged[width].0[lane]) = training_rows.row(position as usize);
                }
                staged[width + 1] = basis.gather(&objects[..own.len()], &mut staged[..width]);
            }
            let stage = staged.chunks_exact_mut(width + 2).take(own.len().div_ceil(LANES));
            for (staged, panel) in stage.zip(&mut panels) {
                let (labels, noise_scales) = (staged[width], staged[width + 1]);
                let (z, extra) = panel.split_at_mut(rank);
                basis.place(simd, &noise_scales, &mut staged[..width]);
                basis.whiten(simd, &staged[..width], LANES, z);
                let fitted = dot(simd, z, &basis.theta);
                let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
                for part in 0..parts(simd) {
                    let weight = one / noise_scales.load(simd, part);
                    let label = labels.load(simd, part) - splat(simd, basis.design.label_centre());
                    let e = label * weight - fitted.load(simd, part);
                    let w = one - row_products(simd, z, z, part);
                    let noise = splat(simd, basis.rounding.labels + basis.rounding.fit) * w.max(zero).sqrt();
                    extra[E].store(part, e.abs().if_less(noise, zero, e));
                    extra[W].store(part, w);
                    extra[COUNT].store(part, zero.if_less(weight, one, zero));
                }
            }
        }
    }
}

/// The rows that stand for the ridge.
pub fn penalties(basis: &Basis) -> Panels {
    let mut rows = Panels::zeros(
        basis.design.penalty_rows().min(basis.rank),
        basis.rank + EXTRA,
    );
    for row in 0..rows.len() {
        let mut e = 0.0;
        for (column, theta) in basis.theta.iter().enumerate() {
            *rows.at(row, column) = basis.whitened_unit(row, column) * basis.design.penalty(row);
            e -= rows.get(row, column) * theta;
        }
        (
            *rows.at(row, basis.rank + E),
            *rows.at(row, basis.rank + COUNT),
        ) = (e, 1.0);
    }
    rows
}

pub fn has_small_w(rows: &Panels) -> bool {
    (0..rows.len()).any(|row| rows.get(row, rows.width() - EXTRA + W) < SMALL_W)
}

/// Recomputes w and e of rows with leverage near 1, given all the `others` in the fit.
///
/// The hat matrix H is a projection that sends e to 0, so hᵢwᵢ = Σ Hᵢⱼ² and hᵢeᵢ = −Σ Hᵢⱼeⱼ over
/// j ≠ i. Neither sum cancels, so a true w of 10⁻²⁰ can be told from 0.
pub fn refine(basis: &Basis, rows: &mut Panels, others: &[&Panels]) -> Result<()> {
    let (rank, own) = (basis.rank, &*rows);
    let sums = parallel::map(own.all().len(), |panel| {
        let targets = own.panels(panel..panel + 1);
        let mut sums = [Line::default(); 2];
        if targets[rank + W].0.iter().any(|&w| w < SMALL_W) {
            hat_sums(targets, own.lines(), Some(panel), &mut sums);
            for others in others {
                hat_sums(targets, others.lines(), None, &mut sums);
            }
        }
        Ok(sums)
    })?;
    for row in 0..rows.len() {
        let leverage = 1.0 - rows.get(row, rank + W);
        if leverage > 1.0 - SMALL_W {
            let [w, e] = sums[row / LANES].map(|line| line.0[row % LANES] / leverage);
            let refined = match basis.rounding.has_score(w) {
                true => (w, basis.rounding.snap(-e, w)),
                false => (0.0, 0.0),
            };
            (*rows.at(row, rank + W), *rows.at(row, rank + E)) = refined;
        }
    }
    Ok(())
}

vectorized! {
    /// Adds Σ Hᵢⱼ² and Σ Hᵢⱼeⱼ for a panel of targets i, which may be among the `rows` j.
    fn hat_sums[simd](targets: &[Line], rows: &[Line], own_panel: Option<usize>, sums: &mut [Line; 2]) {
        let rank = targets.len() - EXTRA;
        let mut hat = [Line::default(); LANES];
        for (index, panel) in rows.chunks_exact(targets.len()).enumerate() {
            cross_products(simd, &targets[..rank], panel, &mut hat);
            for (lane, hat) in hat.iter_mut().enumerate() {
                if own_panel == Some(index) {
                    hat.0[lane] = 0.0;
                }
                for part in 0..parts(simd) {
                    let hat = hat.load(simd, part);
                    let repeated = hat * splat(simd, panel[rank + COUNT].0[lane]);
                    let e = splat(simd, panel[rank + E].0[lane]);
                    sums[0].store(part, repeated.mul_add(hat, sums[0].load(simd, part)));
                    sums[1].store(part, repeated.mul_add(e, sums[1].load(simd, part)));
                }
            }
        }
    }
}
