//! What the rows after a snapshot have done to the fit.
//!
//! A later row z changes the Gram matrix from I to M = I + Σ zzᵀ and moves θ, both in O(p²).

use pulp::Simd;

use super::run::Run;
use super::whitened_rows::{E, EXTRA, W};
use crate::numeric::panels::{Panels, dot, dot_with, row_products, transform};
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};
use crate::numeric::{largest_magnitude, unit_scale};

#[derive(Clone, Debug)]
pub struct Change {
    /// I − M⁻¹
    pub shrinkage: Panels,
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
            shrinkage: Panels::zeros(rank, rank),
            root: Some(Panels::zeros(0, rank)),
            theta: vec![0.0; rank],
            drift: 0.0,
            leverage: 0.0,
            wasted_work: 0.0,
        }
    }

    /// Sherman–Morrison, for a row whose residual will be e and whose M⁻¹z is in the first lane of v.
    pub fn add(&mut self, v: &[Line], e: f64, inflation: f64) {
        self.root.take_if(|root| root.len() + LANES >= v.len());
        if let Some(root) = &mut self.root {
            root.push(v.iter().map(|v| v.0[0] / inflation.sqrt()));
        }
        add_outer_product(&mut self.shrinkage, v, 1.0 / inflation);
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
        self.shrinkage = self.shrinkage.widened(rank, 1);
        for (row, value) in border.clone().enumerate() {
            *self.shrinkage.at(row, rank) = value;
        }
        self.shrinkage.push(border.chain([-g]));
        self.root = None;
        self.theta.push(surprise);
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
