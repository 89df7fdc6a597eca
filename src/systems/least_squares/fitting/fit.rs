//! A fit to the first rows of the training set, and how it follows a stream.
//!
//! The basis and the runs are a snapshot, and later rows are a `Change` to it. Every residual has
//! then moved by at most its row's reach times ‖Δθ‖, so the runs still prune, with wider windows.
//! Once the extra work that this has caused outweighs a new snapshot, one is taken from the data,
//! so no error piles up.
//!
//! A row of a category never seen raises the rank, and needs a snapshot. If such rows come in quick
//! succession, the fit instead gives up its runs and gains a coordinate for each.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::basis::Basis;
use super::change::{Change, current_rows, update_loose};
use super::query_block::QueryBlock;
use super::regression::Regression;
use super::row_span::RowSpan;
use super::run::Run;
use super::whitened_rows::{self, EXTRA};
use crate::error::{Error, Result};
use crate::numeric::panels::Panels;
use crate::numeric::qr;
use crate::numeric::rows::Rows;
use crate::numeric::simd::{LANES, Line};
use crate::runtime::memory;
use crate::systems::least_squares::{Rounding, Settings};
use crate::systems::training_rows::TrainingRows;

/// Rows with a smaller w have no useful bound, so every query examines them.
const LOOSE_W: f64 = 0.5;
/// New rows are loose until there are this many.
const NEWEST_ROWS: usize = 32;
/// Refitting a narrow row is worth as much as sifting this many.
const REFIT_COST: f64 = 150.0;
/// A loose row costs a stream as much as sifting this many.
const LOOSE_COST: f64 = 6.0;
/// A new category this soon after a snapshot suggests that more will follow.
const QUICK_SUCCESSION: usize = 64;

#[derive(Clone, Debug)]
pub struct Fit {
    /// If present, objects pass through this first, and all else is about the reduced ones.
    pub span: Option<Arc<RowSpan>>,
    pub basis: Arc<Basis>,
    /// The snapshot's runs, and then those of later rows, in ever shorter stretches.
    tiers: Vec<Arc<Tier>>,
    /// Rows outside the runs. Their e and w are always current, and z may be padded with zeros.
    pub loose: Arc<Panels>,
    /// The positions of the loose rows that came after the snapshot, and whether they stay loose.
    newcomers: Vec<(usize, bool)>,
    /// Whether the runs have been given up, so that every row is loose.
    is_loose: bool,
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

impl Fit {
    /// A snapshot of the first `rows` rows, at least one.
    pub fn new(settings: Settings, training_rows: &TrainingRows, rows: usize) -> Result<Self> {
        let Some(span) = RowSpan::new(settings, training_rows, rows)? else {
            return Self::of_columns(settings, training_rows, rows);
        };
        let reduced = span.reduce_training_rows(training_rows, rows)?;
        let mut fit = Self::of_columns(settings, &reduced, rows)?;
        let (_, coefficients) = Regression::new(&fit).coefficients();
        span.add_rounding(&mut fit.rounding, settings.alpha, &coefficients);
        fit.span = Some(Arc::new(span));
        Ok(fit)
    }

    fn of_columns(settings: Settings, training_rows: &TrainingRows, rows: usize) -> Result<Self> {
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
            span: None,
            rounding: basis.rounding,
            basis: Arc::new(basis),
            tiers: vec![Arc::new(Tier {
                rows: 0..rows,
                runs,
            })],
            loose: Arc::new(loose),
            newcomers: Vec::new(),
            is_loose: false,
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

    /// The cost of a snapshot, in rows sifted.
    pub fn refit_work(&self) -> f64 {
        let factorising = 2.0 * (self.basis.width() as f64).powi(2) / (self.basis.rank + 4) as f64;
        (REFIT_COST + factorising) * (self.rows + 100) as f64
    }

    /// Roughly how many rows a query sifts that it would not after a new snapshot.
    pub fn extra_work(&self) -> f64 {
        let Some(drift) = self.drift() else {
            return 0.0;
        };
        if self.is_loose {
            return LOOSE_COST * self.rows as f64;
        }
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
        in_doubt.sum::<f64>()
            + LOOSE_COST * (LANES * self.tiers.len() + self.newcomers.len()) as f64
    }

    /// Takes in the training set's next row, or returns false if a new snapshot is due instead.
    pub fn advance(
        &mut self,
        training_rows: &TrainingRows,
        tests: &mut QueryBlock,
    ) -> Result<bool> {
        if self.span.is_some() {
            return Ok(false);
        }
        let (object, label) = training_rows.row(self.rows);
        tests.load(self, Rows::single(object));
        let mut extended = None;
        if !tests.has_score(self, 0) {
            if self.is_loose || self.rows - self.snapshot_rows() < QUICK_SUCCESSION {
                extended = self.basis.extended(
                    &first_lane(tests.design_rows()),
                    &first_lane(tests.whitened()),
                );
            }
            if extended.is_none() {
                return Ok(false);
            }
        }
        let (rank, probe) = (self.basis.rank, tests.probe(self, 0));
        let z = || tests.whitened().iter().map(|line| line.0[0]);
        let (leverage, inflation) = (z().map(|z| z * z).sum::<f64>(), 1.0 + probe.g);
        let surprise = (label - probe.prediction) / probe.noise_scale;
        let (extra_work, refit_work) = (self.extra_work(), self.refit_work());
        let change = self.change.get_or_insert_with(|| Change::none(rank));
        change.leverage += leverage;
        change.wasted_work = match extended {
            // A snapshot has been spared, which pays for the work so far.
            Some(_) => 0.0,
            None => change.wasted_work + extra_work,
        };
        let is_sound = change.leverage <= (2 * rank + 8) as f64 && surprise.is_finite();
        if !is_sound || change.wasted_work > refit_work {
            return Ok(false);
        }

        let rounding = &mut self.rounding;
        rounding.labels = rounding
            .labels
            .max(4.0 * f64::EPSILON * label.abs() / probe.noise_scale);
        rounding.fit = rounding
            .fit
            .max(self.basis.rounding.fit + 64.0 * f64::EPSILON * surprise.abs());
        let surprise = rounding.snap(surprise, inflation);
        if let Some(basis) = extended {
            self.loosen(rank + 1)?;
            let change = self.change.as_mut().expect("there is a change");
            change.add_coordinate(tests.directions(), probe.g, surprise);
            self.basis = Arc::new(basis);
            self.add_loose(z().chain([1.0]), 0.0, 0.0);
            return Ok(true);
        }
        let (e, noise) = (surprise / inflation, rounding.cross_noise(probe.g));
        change.add(tests.directions(), e, inflation);
        update_loose(
            Arc::make_mut(&mut self.loose),
            tests.directions(),
            e,
            inflation,
            noise,
        );
        self.add_loose(z(), e, 1.0 / inflation);
        if !self.is_loose {
            self.newcomers
                .push((self.rows - 1, 1.0 - leverage < LOOSE_W));
            if self.rows - self.tiers[self.tiers.len() - 1].rows.end == NEWEST_ROWS {
                self.settle_newcomers(training_rows)?;
            }
        }
        Ok(true)
    }

    fn add_loose(&mut self, z: impl Iterator<Item = f64>, e: f64, w: f64) {
        let padded = z
            .chain(std::iter::repeat(0.0))
            .take(self.loose.width() - EXTRA);
        Arc::make_mut(&mut self.loose).push(padded.chain([e, w, 1.0]));
        self.rows += 1;
    }

    /// Makes every row loose, with room for this rank.
    fn loosen(&mut self, rank: usize) -> Result<()> {
        let room = self.loose.width() - EXTRA;
        if room >= rank {
            return Ok(());
        }
        let added = LANES + rank / 8;
        memory::require(
            2.0 * self.rows as f64 * (room + added + EXTRA) as f64,
            "adding a category to least squares",
            "use fewer rows or columns, or SplitCPS",
        )?;
        let mut loose = self.loose.widened(room, added);
        for run in self.runs() {
            let change = self.change.as_ref().expect("there is a change");
            let rows = current_rows(change, run).widened(room, added);
            (0..rows.len()).for_each(|row| loose.push(rows.row(row)));
        }
        let (rows, runs) = (0..self.snapshot_rows(), Vec::new());
        self.tiers = vec![Arc::new(Tier { rows, runs })];
        (self.loose, self.is_loose) = (Arc::new(loose), true);
        Ok(())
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

fn first_lane(lines: &[Line]) -> Vec<f64> {
    lines.iter().map(|line| line.0[0]).collect()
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
