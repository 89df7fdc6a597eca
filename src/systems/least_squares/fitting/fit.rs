//! A fit to the first rows of the training set, and how it follows a stream.
//!
//! The basis and the runs are a snapshot. A later row z changes the Gram matrix from I to
//! M = I + Σ zzᵀ and moves θ, both in O(p²). Every residual has then moved by at most its row's
//! reach times ‖Δθ‖, so the runs still prune, with wider windows. Once the extra work that this
//! has caused equals the cost of a new snapshot, one is taken from the data, so no error piles up.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use pulp::Simd;

use super::basis::Basis;
use super::query_block::QueryBlock;
use super::run::Run;
use super::whitened_rows::{self, E, EXTRA, W};
use crate::error::{Error, Result};
use crate::numeric::panels::{Panels, cross_products, dot, dot_with, transform};
use crate::numeric::rows::Rows;
use crate::numeric::simd::{LANES, Line, parts, splat, vectorized};
use crate::numeric::{qr, unit_scale};
use crate::runtime::memory;
use crate::systems::least_squares::{Rounding, Settings};
use crate::systems::training_rows::TrainingRows;

/// Rows with a smaller w have no useful bound, so every query examines them.
const LOOSE_W: f64 = 0.5;
/// New rows are loose until there are this many.
const NEWEST_ROWS: usize = 32;
/// Refitting a row costs as much as examining this many.
const REFIT_COST: f64 = 50.0;

#[derive(Clone, Debug)]
pub struct Fit {
    pub basis: Arc<Basis>,
    /// The snapshot's runs, and then those of later rows, in ever shorter stretches.
    tiers: Vec<Arc<Tier>>,
    /// Rows outside the runs. Their e and w are always current.
    pub loose: Arc<Panels>,
    /// The positions of the loose rows that came after the snapshot, and whether they stay loose.
    newcomers: Vec<(usize, bool)>,
    pub change: Option<Change>,
    pub rounding: Rounding,
    pub rows: usize,
    /// The runs' rows in the order of their keys, for a fit with no change.
    pub merged_order: Arc<OnceLock<Vec<u32>>>,
}

#[derive(Debug)]
struct Tier {
    rows: Range<usize>,
    runs: Vec<Run>,
}

/// What the rows after the snapshot have done.
#[derive(Clone, Debug)]
pub struct Change {
    /// I − M⁻¹. It is empty while `root` stands for it, since every held clone would copy it.
    pub shrinkage: Panels,
    /// F with FᵀF = `shrinkage`: one row per new row, kept while that is the smaller matrix.
    pub root: Option<Panels>,
    pub theta: Vec<f64>,
    /// ‖Δθ‖
    pub drift: f64,
    /// Σ ‖z‖², which bounds the condition number of M.
    leverage: f64,
    wasted_work: f64,
}

impl Fit {
    /// A snapshot of the first `rows` rows, at least one.
    pub fn new(settings: Settings, training_rows: &TrainingRows, rows: usize) -> Result<Self> {
        require_room(settings, rows, training_rows.width())?;
        let basis = Basis::new(settings, training_rows, rows)?;
        if !(basis.rounding.labels + basis.rounding.fit).is_finite() {
            return Err(Error::Invalid(
                "the fit overflows float64; rescale the labels".into(),
            ));
        }
        let ranked = settings.unranked.min(rows)..rows;
        let (runs, loose) = Run::build(&basis, training_rows, ranked.clone(), |_, w| w < LOOSE_W)?;
        let mut loose = whitened_rows::whitened(&basis, training_rows, &loose)?;
        if whitened_rows::has_small_w(&loose) {
            let unranked = whitened_rows::whitened(
                &basis,
                training_rows,
                &Vec::from_iter(0..ranked.start as u32),
            )?;
            let penalties = whitened_rows::penalties(&basis);
            let others = runs
                .iter()
                .map(|run| &run.rows)
                .chain([&unranked, &penalties]);
            whitened_rows::refine(&basis, &mut loose, &others.collect::<Vec<_>>())?;
        }
        Ok(Self {
            rounding: basis.rounding,
            basis: Arc::new(basis),
            tiers: vec![Arc::new(Tier {
                rows: 0..rows,
                runs,
            })],
            loose: Arc::new(loose),
            newcomers: Vec::new(),
            change: None,
            rows,
            merged_order: Arc::default(),
        })
    }

    pub fn snapshot_rows(&self) -> usize {
        self.tiers[0].rows.end
    }

    pub fn snapshot_runs(&self) -> &[Run] {
        &self.tiers[0].runs
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.tiers.iter().flat_map(|tier| &tier.runs)
    }

    /// The run, or its stand-in while its residuals are still 0.
    pub fn shortened<'a>(&self, run: &'a Run) -> &'a Run {
        match &run.stand_in {
            Some(stand_in) if self.drift().unwrap_or(0.0) == 0.0 => stand_in,
            _ => run,
        }
    }

    pub fn shortened_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs().map(|run| self.shortened(run))
    }

    pub fn longest_reach(&self) -> f64 {
        self.runs().map(|run| run.reach).fold(0.0, f64::max)
    }

    /// p/n
    pub fn typical_leverage(&self) -> f64 {
        self.basis.rank.max(1) as f64 / self.rows as f64
    }

    pub fn drift(&self) -> Option<f64> {
        self.change.as_ref().map(|change| change.drift)
    }

    /// The cost of a snapshot, in rows examined.
    pub fn refit_work(&self) -> f64 {
        REFIT_COST * (self.rows + 100) as f64
    }

    /// Roughly how many rows a query examines that it would not after a new snapshot.
    pub fn extra_work(&self) -> f64 {
        let Some(drift) = self.drift() else {
            return 0.0;
        };
        let in_doubt = self.snapshot_runs().iter().map(|run| {
            let stored = run.keys.len();
            let spread = run.keys[stored * 3 / 4] - run.keys[stored / 4];
            let share = if drift > 0.0 {
                (drift * run.reach / spread).min(1.0)
            } else {
                0.0
            };
            share * stored as f64
        });
        in_doubt.sum::<f64>() + (LANES * self.tiers.len() + self.newcomers.len()) as f64
    }

    /// Takes in the training set's next row, or returns false if a new snapshot is due instead.
    pub fn advance(
        &mut self,
        training_rows: &TrainingRows,
        tests: &mut QueryBlock,
    ) -> Result<bool> {
        let (basis, rank) = (Arc::clone(&self.basis), self.basis.rank);
        let (object, label) = training_rows.row(self.rows);
        tests.load(self, Rows::single(object));
        if !tests.has_score(self, 0) {
            return Ok(false);
        }
        let probe = tests.probe(self, 0);
        let z = || tests.whitened().iter().map(|line| line.0[0]);
        let (leverage, inflation) = (z().map(|z| z * z).sum::<f64>(), 1.0 + probe.g);
        let (extra_work, refit_work) = (self.extra_work(), self.refit_work());
        let change = self.change.get_or_insert_with(|| Change {
            shrinkage: Panels::zeros(0, rank),
            root: Some(Panels::zeros(0, rank)),
            theta: vec![0.0; rank],
            drift: 0.0,
            leverage: 0.0,
            wasted_work: 0.0,
        });
        change.leverage += leverage;
        change.wasted_work += extra_work;
        if change.leverage > (2 * rank + 8) as f64 || change.wasted_work > refit_work {
            return Ok(false);
        }

        let surprise = (label - probe.prediction) / probe.noise_scale;
        let rounding = &mut self.rounding;
        rounding.labels = rounding
            .labels
            .max(4.0 * f64::EPSILON * label.abs() / probe.noise_scale);
        rounding.fit = rounding
            .fit
            .max(basis.rounding.fit + 64.0 * f64::EPSILON * surprise.abs());
        let e = rounding.snap(surprise, inflation) / inflation;
        change.add(tests.directions(), e, inflation);
        let loose = Arc::make_mut(&mut self.loose);
        update_loose(
            loose,
            tests.directions(),
            e,
            inflation,
            rounding.cross_noise(probe.g),
        );
        loose.push(z().chain([e, 1.0 / inflation, 1.0]));
        self.newcomers.push((self.rows, 1.0 - leverage < LOOSE_W));
        self.rows += 1;
        if self.rows - self.tiers[self.tiers.len() - 1].rows.end == NEWEST_ROWS {
            self.settle_newcomers(training_rows)?;
        }
        Ok(true)
    }

    /// Moves the newest rows into runs, along with earlier tiers that are not much longer.
    fn settle_newcomers(&mut self, training_rows: &TrainingRows) -> Result<()> {
        let mut rows = self.rows - NEWEST_ROWS..self.rows;
        while let [_, .., last] = &self.tiers[..]
            && last.rows.len() < 3 * rows.len()
        {
            rows.start = last.rows.start;
            self.tiers.pop();
        }
        let mut loose = Panels::zeros(0, self.loose.width());
        let first_newcomer = self.loose.len() - self.newcomers.len();
        for row in 0..self.loose.len() {
            if row < first_newcomer || self.newcomers[row - first_newcomer].1 {
                loose.push(self.loose.row(row));
            }
        }
        self.loose = Arc::new(loose);
        self.newcomers.retain(|newcomer| newcomer.1);
        let stays = |position, _| self.newcomers.binary_search(&(position, true)).is_ok();
        let (runs, _) = Run::build(&self.basis, training_rows, rows.clone(), stays)?;
        self.tiers.push(Arc::new(Tier { rows, runs }));
        Ok(())
    }
}

impl Change {
    /// (I − M⁻¹)z, for a panel of z.
    #[inline(always)]
    pub fn shrink<S: Simd>(&self, simd: S, z: &[Line], out: &mut [Line]) {
        let Some(root) = &self.root else {
            return transform(simd, z, &self.shrinkage, false, out);
        };
        out[..z.len()].fill(Line::default());
        let mut shares = [Line::default(); LANES];
        for rows in root.lines().chunks_exact(z.len().max(1)) {
            cross_products(simd, z, rows, &mut shares);
            for (out, factors) in out.iter_mut().zip(rows) {
                for part in 0..parts(simd) {
                    out.store(
                        part,
                        out.load(simd, part) + dot(simd, &shares, part, &factors.0),
                    );
                }
            }
        }
    }

    /// Sherman–Morrison, for a row whose residual will be e and whose M⁻¹z is in the first lane of v.
    fn add(&mut self, v: &[Line], e: f64, inflation: f64) {
        if let Some(root) = self.root.take_if(|root| root.len() + LANES >= v.len()) {
            self.shrinkage = Panels::zeros(v.len(), v.len());
            for row in 0..root.len() {
                let row = Vec::from_iter(root.row(row).map(|value| Line([value; LANES])));
                add_outer_product(&mut self.shrinkage, &row, 1.0);
            }
        }
        match &mut self.root {
            Some(root) => root.push(v.iter().map(|v| v.0[0] / inflation.sqrt())),
            None => add_outer_product(&mut self.shrinkage, v, 1.0 / inflation),
        }
        self.theta
            .iter_mut()
            .zip(v)
            .for_each(|(theta, v)| *theta += v.0[0] * e);
        let scale = unit_scale(crate::numeric::largest_magnitude(&self.theta));
        let squares = self.theta.iter().map(|theta| (theta * scale).powi(2));
        self.drift = squares.sum::<f64>().sqrt() / scale;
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
    fn update_loose[simd](rows: &mut Panels, v: &[Line], e: f64, inflation: f64, noise: f64) {
        let (rank, zero) = (v.len(), splat(simd, 0.0));
        for panel in rows.lines_mut().chunks_exact_mut(rank + EXTRA) {
            for part in 0..parts(simd) {
                let (old_e, w) = (panel[rank + E].load(simd, part), panel[rank + W].load(simd, part));
                let cross = dot_with(simd, panel, part, v, |line| line.0[0]);
                let cross = zero.if_less(w, cross, splat(simd, noise).if_less(cross.abs(), cross, zero));
                panel[rank + E].store(part, old_e - cross * splat(simd, e));
                panel[rank + W].store(part, w + cross * cross / splat(simd, inflation));
            }
        }
    }
}

fn require_room(settings: Settings, rows: usize, width: usize) -> Result<()> {
    if rows >= 1 << 31 {
        return Err(Error::Memory(
            "the LSPM holds fewer than 2³¹ rows; use SplitCPS".into(),
        ));
    }
    let columns = width + 2;
    let height = rows + if settings.alpha > 0.0 { columns } else { 0 };
    let rank = height.min(columns);
    let factors = 3 * height.min(qr::block_rows(columns)) + 8 * rank;
    memory::require(
        rows as f64 * (rank + EXTRA + 3) as f64 + factors as f64 * columns as f64,
        &format!("least squares on {rows} rows by {width} columns"),
        "use fewer rows or columns, or SplitCPS",
    )
}
