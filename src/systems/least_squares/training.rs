//! Training rows in whitened form. Each is z, then its residual e, w = 1 − leverage, and the
//! number of identical rows that it stands for.

use super::basis::Basis;
use crate::error::Result;
use crate::numeric::panels::{Panels, cross_products, dot, row_products};
use crate::numeric::parallel;
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};
use crate::systems::ledger::Ledger;

/// Columns after z.
pub const E: usize = 0;
pub const W: usize = 1;
pub const COUNT: usize = 2;
pub const EXTRA: usize = 3;

/// Below this, 1 − ‖z‖² has lost too many digits.
const SMALL_W: f64 = 1e-2;

/// Rows whitened between polls for interrupts: a multiple of `LANES`.
pub fn task_rows(basis: &Basis) -> usize {
    LANES * (400_000 / (basis.rank + 8).pow(2)).clamp(1, 512)
}

/// The ledger's rows at these positions.
pub fn whitened(basis: &Basis, ledger: &Ledger, positions: &[u32]) -> Result<Panels> {
    let mut rows = Panels::zeros(positions.len(), basis.rank + EXTRA);
    let task = task_rows(basis);
    let outs = rows
        .lines_mut()
        .chunks_mut(task / LANES * (basis.rank + EXTRA));
    parallel::for_each(
        positions.chunks(task).zip(outs),
        || (),
        |(), (positions, out)| {
            whiten_into(basis, ledger, positions, out);
            Ok(())
        },
    )?;
    Ok(rows)
}

vectorized! {
    pub fn whiten_into[simd](basis: &Basis, ledger: &Ledger, positions: &[u32], out: &mut [Line]) {
        let mut design = vec![Line::default(); basis.width()];
        let centre = basis.design.label_centre();
        let panels = out.chunks_exact_mut(basis.rank + EXTRA);
        for (index, (own, panel)) in positions.chunks(LANES).zip(panels).enumerate() {
            for &position in positions.iter().skip((index + 2) * LANES).take(LANES) {
                ledger.prefetch(position as usize);
            }
            let (z, extra) = panel.split_at_mut(basis.rank);
            let (mut objects, mut labels, mut counts) = ([&[][..]; LANES], Line::default(), Line::default());
            for (lane, &position) in own.iter().enumerate() {
                let (object, label) = ledger.row(position as usize);
                (objects[lane], labels.0[lane], counts.0[lane]) = (object, label - centre, 1.0);
            }
            let weights = basis.load(simd, &objects[..own.len()], &mut design);
            basis.whiten(simd, &design, z);
            extra[COUNT] = counts;
            for part in 0..parts(simd) {
                let label = labels.load(simd, part) * weights.load(simd, part);
                let e = label - dot(simd, z, part, &basis.theta);
                let w = splat(simd, 1.0) - row_products(simd, z, z, part);
                let zero = splat(simd, 0.0);
                let noise = splat(simd, basis.rounding.labels + basis.rounding.fit) * w.max(zero).sqrt();
                extra[E].store(part, e.abs().if_less(noise, zero, e));
                extra[W].store(part, w);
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
            let is_one = w.sqrt() <= basis.rounding.leverages;
            let refined = if is_one {
                (0.0, 0.0)
            } else {
                (w, basis.rounding.snap(-e, w))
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
