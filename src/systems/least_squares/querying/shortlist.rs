//! The few rows that can hold a given rank, for every test object up to a given pull.
//!
//! A batch asks each row for the same ranks, so a shortlist is found once and used many times.

use std::ops::Range;

use crate::numeric::panels::Panels;
use crate::numeric::search::gallop;
use crate::numeric::simd::{LANES, Line};
use crate::systems::least_squares::Residual;
use crate::systems::least_squares::fitting::fit::Fit;
use crate::systems::least_squares::fitting::run::{ErrorBound, Run, reach};
use crate::systems::least_squares::fitting::whitened_rows::{COUNT, EXTRA, W};

const SLOTS: usize = 2048;
/// Longer shortlists are read where they lie.
const MOST_COPIED_ROWS: usize = 512;
/// The cache copies no more than this many lines: 16 MB.
const MOST_COPIED_LINES: usize = 1 << 18;

/// The runs that are safe to prune for some test objects, and what bounds their breakpoints.
pub struct Prunable<'a> {
    pub runs: Vec<(&'a Run, ErrorBound)>,
    pub residual: Residual,
    pub pull: f64,
    pub drift: Option<f64>,
    /// Training rows in all the runs.
    pub total: usize,
    /// Whether these are all the runs of the fit.
    pub is_whole: bool,
}

impl<'a> Prunable<'a> {
    pub fn new(fit: &'a Fit, pull: f64) -> Self {
        let (residual, drift) = (fit.basis.design.settings.residual, fit.drift());
        let runs = fit
            .runs()
            .filter(|run| residual.is_bounded(run.reach * pull));
        let runs = runs.map(|run| (fit.shortened(run), run.doubt(residual, pull, drift)));
        let mut listed = Vec::with_capacity(fit.runs().count());
        listed.extend(runs);
        let runs = listed;
        Self {
            total: runs.iter().map(|(run, _)| run.total()).sum(),
            is_whole: runs.len() == fit.runs().count(),
            runs,
            residual,
            pull,
            drift,
        }
    }
}

pub struct Shortlist<'a> {
    /// Rows left off the list that surely come before the ranks.
    pub before: usize,
    windows: Vec<(&'a Run, Range<usize>)>,
    copied: Option<Panels>,
}

impl<'a> Shortlist<'a> {
    /// For the ranks from `first` to `last`, counted from 0.
    fn new(prunable: &Prunable<'a>, first: usize, last: usize) -> Self {
        let (low, high) = bracket_ranks(prunable, first, last);
        let mut before = 0;
        let windows = prunable.runs.iter().map(|&(run, doubt)| {
            let window = run.window(doubt.keys_near(low).0, doubt.keys_near(high).1);
            let panels = panels_of(&window);
            before += run.count_before(if window.is_empty() {
                window.start
            } else {
                panels.start * LANES
            });
            (run, panels)
        });
        let windows = windows.collect();
        Self {
            before,
            windows,
            copied: None,
        }
    }

    /// Stretches of panels, each with a bound on its rows' reach.
    pub fn pieces(&self) -> impl Iterator<Item = (&[Line], f64)> {
        let in_place =
            (self.windows.iter()).map(|(run, panels)| (run.rows.panels(panels.clone()), run.reach));
        let copied = self.copied.iter().map(|rows| (rows.lines(), f64::MAX));
        copied.chain(in_place)
    }

    /// Judges each row by its own reach, and packs those still in doubt into panels of their own.
    fn tighten(&mut self, prunable: &Prunable<'a>, first: usize, last: usize) {
        let mut rows = Vec::new();
        for (run, panels) in &self.windows {
            let extra = run.rows.width() - EXTRA;
            for row in panels.start * LANES..run.keys.len().min(panels.end * LANES) {
                let reach = reach(prunable.residual, run.rows.get(row, extra + W));
                let doubt = ErrorBound::new(
                    prunable.residual,
                    reach,
                    prunable.pull,
                    prunable.drift,
                    run.key_error,
                );
                let count = run.rows.get(row, extra + COUNT) as usize;
                rows.push((doubt.offsets_near(run.keys[row]), count, &run.rows, row));
            }
        }
        let Some(width) = rows.first().map(|row| row.2.width()) else {
            return;
        };
        let bound = |rank: usize, end: fn((f64, f64)) -> f64| {
            let mut ends: Vec<_> = rows.iter().map(|row| (end(row.0), row.1)).collect();
            ends.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let mut passed = self.before;
            let reached = ends.into_iter().find(|&(_, count)| {
                passed += count;
                passed > rank
            });
            reached.map_or(f64::INFINITY, |(value, _)| value)
        };
        let (low, high) = (bound(first, |range| range.0), bound(last, |range| range.1));
        let mut copied = Panels::zeros(0, width);
        for ((least, most), count, panels, row) in rows {
            if most < low {
                self.before += count;
            } else if least <= high {
                copied.push(panels.row(row));
            }
        }
        // Unused lanes need a w that gives them a finite breakpoint.
        for row in copied.len()..copied.all().end * LANES {
            *copied.at(row, width - EXTRA + W) = 1.0;
        }
        self.windows.clear();
        self.copied = Some(copied);
    }
}

#[inline]
pub fn panels_of(rows: &Range<usize>) -> Range<usize> {
    if rows.is_empty() {
        0..0
    } else {
        rows.start / LANES..rows.end.div_ceil(LANES)
    }
}

/// Offsets between which the breakpoints of these ranks surely lie.
fn bracket_ranks(prunable: &Prunable<'_>, first: usize, last: usize) -> (f64, f64) {
    let Some(&(ruler, own)) = prunable.runs.iter().max_by_key(|(run, _)| run.keys.len()) else {
        return (0.0, 0.0);
    };
    let count = |offset: f64, end: fn((f64, f64)) -> f64| -> usize {
        let runs = prunable.runs.iter();
        runs.map(|(run, doubt)| run.count_before(run.keys_below(end(doubt.keys_near(offset)))))
            .sum()
    };
    let (keys, stored) = (&ruler.keys, ruler.keys.len());
    let guess = |rank: usize| {
        ruler.stored_at((rank as u64 * ruler.total() as u64 / prunable.total as u64) as usize)
    };
    let (least, most) = (
        |at: usize| own.offsets_near(keys[at]).0,
        |at: usize| own.offsets_near(keys[at]).1,
    );
    let low = gallop(stored, guess(first), |at| {
        count(least(at), |range| range.1) <= first
    });
    let high = gallop(stored, guess(last), |at| {
        count(most(at), |range| range.0) <= last
    });
    (
        if low > 0 {
            least(low - 1)
        } else {
            f64::NEG_INFINITY
        },
        if high < stored {
            most(high)
        } else {
            f64::INFINITY
        },
    )
}

struct Slot<'a> {
    key: (usize, usize, u64),
    uses: usize,
    shortlist: Shortlist<'a>,
}

pub struct Shortlists<'a> {
    slots: Vec<Option<Box<Slot<'a>>>>,
    wanted_slots: usize,
    copied_lines: usize,
}

impl<'a> Shortlists<'a> {
    /// For a batch of this many test rows.
    pub fn new(rows: usize) -> Self {
        Self {
            slots: Vec::new(),
            wanted_slots: if rows < 4 { 1 } else { SLOTS },
            copied_lines: 0,
        }
    }

    #[inline]
    pub fn get(&mut self, prunable: &Prunable<'a>, first: usize, last: usize) -> &Shortlist<'a> {
        if self.slots.is_empty() {
            self.slots.resize_with(self.wanted_slots, || None);
        }
        let key = (first, last, prunable.pull.to_bits());
        let mixed =
            (first as u64 ^ (last as u64) << 24 ^ key.2).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let home = (mixed >> 53) as usize;
        let is_free_or_own =
            |slot: &Option<Box<Slot>>| slot.as_ref().is_none_or(|slot| slot.key == key);
        let mut places = (home..home + 4).map(|place| place & (self.wanted_slots - 1));
        let place = places.find(|&place| is_free_or_own(&self.slots[place]));
        let slot = &mut self.slots[place.unwrap_or(home & (self.wanted_slots - 1))];
        if place.is_none() {
            *slot = None;
        }
        let slot = slot.get_or_insert_with(|| {
            let shortlist = Shortlist::new(prunable, first, last);
            Box::new(Slot {
                key,
                uses: 0,
                shortlist,
            })
        });
        slot.uses += 1;
        if slot.uses == 8 && self.copied_lines < MOST_COPIED_LINES {
            let panels: usize = slot
                .shortlist
                .windows
                .iter()
                .map(|window| window.1.len())
                .sum();
            if panels * LANES <= MOST_COPIED_ROWS {
                slot.shortlist.tighten(prunable, first, last);
                self.copied_lines += slot
                    .shortlist
                    .pieces()
                    .map(|piece| piece.0.len())
                    .sum::<usize>();
            }
        }
        &slot.shortlist
    }
}
