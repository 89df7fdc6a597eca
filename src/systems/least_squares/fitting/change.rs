//! What the rows after a snapshot have done to the fit.
//!
//! A later row z changes the Gram matrix from I to M = I + Σ zzᵀ and moves θ, both in O(p²).

use pulp::Simd;

use super::run::Run;
use super::whitened_rows::{E, EXTRA, W};
use crate::numeric::panels::{
    Panels, cross_products, dot, dot_with, row_products, transform, transform_rows,
};
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};
use crate::numeric::{largest_magnitude, unit_scale};

#[derive(Clone, Debug)]
pub struct Change {
    /// I − M⁻¹. It is empty while `root` stands for it, since every held clone would copy it.
    shrinkage: Panels,
    /// F with FᵀF = `shrinkage`: one row per new row, kept while that is the smaller matrix.
    root: Option<Panels>,
    pub theta: Vec<f64>,
    /// ‖Δθ‖
    pub drift: f64,
    /// Σ ‖z‖², which bounds the condition number of M.
    pub leverage: f64,
    pub wasted_work: f64,
}

impl Change {
    pub fn none(rank: usize) -> Self {
        Self {
            shrinkage: Panels::zeros(0, rank),
            root: Some(Panels::zeros(0, rank)),
            theta: vec![0.0; rank],
            drift: 0.0,
            leverage: 0.0,
            wasted_work: 0.0,
        }
    }

    /// Sherman–Morrison, for a row whose residual will be e and whose M⁻¹z is in the first lane of v.
    pub fn add(&mut self, v: &[Line], e: f64, inflation: f64) {
        match &mut self.root {
            Some(root) if root.len() + LANES < v.len() => {
                root.push(v.iter().map(|v| v.0[0] / inflation.sqrt()));
            }
            _ => {
                self.multiply_out();
                add_outer_product(&mut self.shrinkage, v, 1.0 / inflation);
            }
        }
        self.theta
            .iter_mut()
            .zip(v)
            .for_each(|(theta, v)| *theta += v.0[0] * e);
        let scale = unit_scale(largest_magnitude(&self.theta));
        let squares = self.theta.iter().map(|theta| (theta * scale).powi(2));
        self.drift = squares.sum::<f64>().sqrt() / scale;
    }

    /// Takes in a row that is 1 in a new coordinate, where all earlier rows are 0. That coordinate
    /// absorbs its `surprise`, and M⁻¹ gains the border (−v, 1 + g). M is then no longer above I,
    /// which the runs' bounds rest on.
    pub fn add_coordinate(&mut self, v: &[Line], g: f64, surprise: f64) {
        let (rank, border) = (v.len(), v.iter().map(|v| v.0[0]));
        self.multiply_out();
        self.shrinkage = self.shrinkage.widened(rank, 1);
        for (row, value) in border.clone().enumerate() {
            *self.shrinkage.at(row, rank) = value;
        }
        self.shrinkage.push(border.chain([-g]));
        self.theta.push(surprise);
    }

    /// Replaces the root by the matrix that it stands for.
    fn multiply_out(&mut self) {
        let Some(root) = self.root.take() else { return };
        self.shrinkage = Panels::zeros(root.width(), root.width());
        for row in 0..root.len() {
            let row = Vec::from_iter(root.row(row).map(|value| Line([value; LANES])));
            add_outer_product(&mut self.shrinkage, &row, 1.0);
        }
    }

    /// (I − M⁻¹)z, for a panel whose first `count` rows are z.
    #[inline(always)]
    pub fn shrink<S: Simd>(&self, simd: S, z: &[Line], count: usize, out: &mut [Line]) {
        let Some(root) = &self.root else {
            return transform_rows(simd, z, count, &self.shrinkage, false, out);
        };
        out[..z.len()].fill(Line::default());
        let mut shares = [Line::default(); LANES];
        for rows in root.lines().chunks_exact(z.len().max(1)) {
            cross_products(simd, z, rows, &mut shares);
            for (out, factors) in out.iter_mut().zip(rows) {
                let own = dot(simd, &shares, &factors.0);
                for part in 0..parts(simd) {
                    out.store(part, out.load(simd, part) + own.load(simd, part));
                }
            }
        }
    }

    #[inline(always)]
    pub fn current_e<S: Simd>(&self, simd: S, panel: &[Line]) -> Line {
        let (mut e, moved) = (panel[self.theta.len() + E], dot(simd, panel, &self.theta));
        for part in 0..parts(simd) {
            e.store(part, e.load(simd, part) - moved.load(simd, part));
        }
        e
    }

    #[inline(always)]
    pub fn current_w<S: Simd>(&self, simd: S, panel: &[Line], scratch: &mut [Line]) -> Line {
        let (rank, matrix) = (
            self.theta.len(),
            self.root.as_ref().unwrap_or(&self.shrinkage),
        );
        let (mut w, shrunk) = (panel[rank + W], &mut scratch[..matrix.len()]);
        transform(simd, panel, matrix, false, shrunk);
        let left = if self.root.is_some() {
            &*shrunk
        } else {
            &panel[..rank]
        };
        for part in 0..parts(simd) {
            w.store(
                part,
                w.load(simd, part) + row_products(simd, left, shrunk, part),
            );
        }
        w
    }
}

vectorized! {
    /// A run's rows with their current e and w.
    pub fn current_rows[simd](change: &Change, run: &Run) -> Panels {
        let (mut rows, rank) = (run.rows.clone(), change.theta.len());
        let mut shrunk = vec![Line::default(); rank];
        for panel in rows.lines_mut().chunks_exact_mut(rank + EXTRA) {
            panel[rank + E] = change.current_e(simd, panel);
            panel[rank + W] = change.current_w(simd, panel, &mut shrunk);
        }
        rows
    }
}

vectorized! {
    fn add_outer_product[simd](matrix: &mut Panels, v: &[Line], factor: f64) {
        let panels = matrix.lines_mut().chunks_exact_mut(v.len().max(1));
        for (panel, rows) in panels.zip(v.chunks(LANES)) {
            let mut scaled = Line::default();
            scaled.0.iter_mut().zip(rows).for_each(|(scaled, row)| *scaled = row.0[0] * factor);
            for (line, column) in panel.iter_mut().zip(v) {
                for part in 0..parts(simd) {
                    let product = scaled.load(simd, part) * splat(simd, column.0[0]);
                    line.store(part, line.load(simd, part) + product);
                }
            }
        }
    }
}

vectorized! {
    /// A row of leverage 1 keeps it unless its gᵢ is more than `noise`.
    pub fn update_loose[simd](rows: &mut Panels, v: &[Line], e: f64, inflation: f64, noise: f64) {
        let (rank, zero) = (rows.width() - EXTRA, splat(simd, 0.0));
        for panel in rows.lines_mut().chunks_exact_mut(rank + EXTRA) {
            let crosses = dot_with(simd, panel, v, |line| line.0[0]);
            for part in 0..parts(simd) {
                let (old_e, w) = (panel[rank + E].load(simd, part), panel[rank + W].load(simd, part));
                let cross = crosses.load(simd, part);
                let cross = zero.if_less(w, cross, splat(simd, noise).if_less(cross.abs(), cross, zero));
                panel[rank + E].store(part, old_e - cross * splat(simd, e));
                panel[rank + W].store(part, w + cross * cross / splat(simd, inflation));
            }
        }
    }
}
