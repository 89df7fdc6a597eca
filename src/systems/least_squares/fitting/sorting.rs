//! Sorts training rows into runs.

use std::ops::Range;

use super::basis::Basis;
use super::run::{Run, reach};
use super::whitened_rows::{self, COUNT, E, EXTRA, W};
use crate::error::Result;
use crate::numeric::panels::Panels;
use crate::numeric::search::SearchTree;
use crate::numeric::simd::{LANES, Line};
use crate::numeric::sort;
use crate::runtime::{interrupt, memory, parallel};
use crate::systems::training_rows::TrainingRows;

/// Classes of reach are half an octave wide, the longest reach first.
const CLASSES: usize = 64;
/// Rows with no residual have a class of their own, as do rows that are left out.
const EXACT: usize = CLASSES;
const LEFT_OUT: usize = CLASSES + 1;
/// Visiting a run costs as much as examining this many rows.
const RUN_COST: f64 = 16.0;
const SIGN: u64 = 1 << 63;

impl Run {
    /// Runs of the training set's rows in a range. Also returns the rows that `is_left_out` chose, given
    /// their position and w; it must choose all whose w is not well above 0.
    pub fn build(
        basis: &Basis,
        training_rows: &TrainingRows,
        range: Range<usize>,
        is_left_out: impl Fn(usize, f64) -> bool + Sync,
    ) -> Result<(Vec<Self>, Vec<u32>)> {
        // A key's last bits make way for the row's position, so that plain integers are sorted.
        let position_mask = (range.end as u64).next_power_of_two() - 1;
        let (entries, classes) = classify(
            basis,
            training_rows,
            range.clone(),
            position_mask,
            is_left_out,
        )?;
        let mut sizes = [0; LEFT_OUT + 1];
        classes
            .iter()
            .for_each(|&class| sizes[usize::from(class)] += 1);
        let pull = (basis.rank as f64 / range.end as f64).sqrt();
        let homes = group_classes(&sizes, pull * crowding(&entries, position_mask));
        let mut totals = [0; LEFT_OUT + 1];
        homes
            .iter()
            .zip(sizes)
            .for_each(|(&home, size)| totals[home] += size);
        let mut groups: [Vec<u64>; LEFT_OUT + 1] = totals.map(memory::with_capacity);
        for (entry, class) in entries.into_iter().zip(classes) {
            groups[homes[usize::from(class)]].push(entry);
        }
        let position = |entry: &u64| (entry & position_mask) as u32;
        let left_out = groups[LEFT_OUT].iter().map(position).collect();
        let runs = groups
            .into_iter()
            .take(LEFT_OUT)
            .filter(|group| !group.is_empty());
        let runs = runs.map(|group| Self::of_entries(basis, training_rows, group, position_mask));
        Ok((runs.collect::<Result<_>>()?, left_out))
    }

    fn of_entries(
        basis: &Basis,
        training_rows: &TrainingRows,
        mut entries: Vec<u64>,
        mask: u64,
    ) -> Result<Self> {
        sort_entries(&mut entries)?;
        let before = merge_repeats(training_rows, &mut entries, mask)?;
        let positions: Vec<u32> = entries.iter().map(|entry| (entry & mask) as u32).collect();
        let keys: Vec<f64> = entries
            .into_iter()
            .map(|entry| key_of(entry, mask))
            .collect();
        let mut rows = whitened_rows::whitened(basis, training_rows, &positions)?;
        for (row, pair) in before.array_windows::<2>().enumerate() {
            *rows.at(row, basis.rank + COUNT) = f64::from(pair[1] - pair[0]);
        }
        let panels = rows.lines().chunks_exact(rows.width());
        let least_w = panels
            .flat_map(|panel| panel[basis.rank + W].0)
            .fold(1.0, f64::min);
        let mut run = Self {
            rows,
            key_error: 2.0 * f64::EPSILON * (mask + 4096) as f64,
            before,
            reach: reach(basis.design.settings.residual, least_w),
            stand_in: None,
            fences: SearchTree::new(
                keys[..keys.len() - 1]
                    .iter()
                    .skip(LANES - 1)
                    .step_by(LANES)
                    .copied(),
            ),
            keys,
        };
        if (0..run.keys.len()).all(|row| run.rows.get(row, basis.rank + E) == 0.0) {
            let mut rows = Panels::zeros(1, basis.rank + EXTRA);
            rows.lines_mut()[basis.rank + W] = Line([1.0; LANES]);
            *rows.at(0, basis.rank + COUNT) = run.total() as f64;
            let (keys, before) = (vec![0.0], vec![0, run.total() as u32]);
            run.stand_in = Some(Box::new(Self {
                rows,
                keys,
                before,
                fences: SearchTree::default(),
                stand_in: None,
                ..run
            }));
        }
        Ok(run)
    }
}

fn entry_of(key: f64, position: usize, mask: u64) -> u64 {
    let magnitude = key.abs().to_bits() & !mask;
    (if key < 0.0 {
        SIGN - magnitude
    } else {
        SIGN + magnitude
    }) | position as u64
}

fn key_of(entry: u64, mask: u64) -> f64 {
    let ordered = entry & !mask;
    f64::from_bits(if ordered < SIGN {
        SIGN | (SIGN - ordered)
    } else {
        ordered - SIGN
    })
}

/// Each row's sortable entry, and its class.
fn classify(
    basis: &Basis,
    training_rows: &TrainingRows,
    range: Range<usize>,
    mask: u64,
    is_left_out: impl Fn(usize, f64) -> bool + Sync,
) -> Result<(Vec<u64>, Vec<u8>)> {
    let (mut entries, mut classes) = (memory::filled(0, range.len()), vec![0; range.len()]);
    let (task, width) = (whitened_rows::task_rows(basis), basis.rank + EXTRA);
    let residual = basis.design.settings.residual;
    let tasks = range
        .clone()
        .step_by(task)
        .zip(entries.chunks_mut(task).zip(classes.chunks_mut(task)));
    let scratch = || Panels::zeros(task.min(range.len()), width);
    parallel::for_each(tasks, scratch, |rows, (first, (entries, classes))| {
        let positions = Vec::from_iter(first as u32..(first + entries.len()) as u32);
        whitened_rows::whiten_into(basis, training_rows, &positions, rows.lines_mut());
        for (row, (entry, class)) in entries.iter_mut().zip(classes).enumerate() {
            let (e, w) = (rows.get(row, basis.rank + E), rows.get(row, basis.rank + W));
            let inverse = 1.0 / residual.divisor(w);
            let exponent = ((1.0 - w) * inverse * inverse).abs().to_bits() as usize >> 52;
            let (key, kind) = match e {
                _ if is_left_out(first + row, w) => (0.0, LEFT_OUT),
                0.0 => (0.0, EXACT),
                _ => (
                    e * inverse,
                    1024_usize.saturating_sub(exponent).min(CLASSES - 1),
                ),
            };
            (*entry, *class) = (entry_of(key, first + row, mask), kind as u8);
        }
        Ok(())
    })?;
    Ok((entries, classes))
}

/// How many times more rows than usual a window holds. Keys crowd far from 0 when labels are nearly
/// all the same.
fn crowding(entries: &[u64], mask: u64) -> f64 {
    const SAMPLE: usize = 64;
    if entries.len() < 16 * SAMPLE {
        return 1.0;
    }
    let mut keys: [f64; SAMPLE] =
        std::array::from_fn(|at| key_of(entries[at * (entries.len() / SAMPLE)], mask));
    sort(&mut keys);
    let spread = keys[SAMPLE * 3 / 4] - keys[SAMPLE / 4];
    match spread > 0.0 {
        true => (4.0 * keys[SAMPLE / 2].abs() / spread).clamp(1.0, 64.0),
        false => 1.0,
    }
}

/// For each class, the class whose run it joins, so that a typical query costs the least.
fn group_classes(sizes: &[usize; LEFT_OUT + 1], pull: f64) -> [usize; LEFT_OUT + 1] {
    let used: Vec<usize> = (0..CLASSES).filter(|&class| sizes[class] > 0).collect();
    // For the first k classes: the least cost, and where the last run then starts.
    let mut best = vec![(0.0, 0)];
    for end in 1..=used.len() {
        let mut rows = 0;
        let options = (0..end).rev().map(|start| {
            rows += sizes[used[start]];
            let reach = 2.0 * 0.5_f64.sqrt().powi(used[start] as i32);
            (
                best[start].0 + RUN_COST + 0.5 * rows as f64 * reach * pull,
                start,
            )
        });
        best.push(
            options
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .expect("there is an option"),
        );
    }
    let mut homes = std::array::from_fn(|class| class);
    let mut end = used.len();
    while end > 0 {
        let start = best[end].1;
        used[start..end]
            .iter()
            .for_each(|&class| homes[class] = used[start]);
        end = start;
    }
    homes
}

/// Splits at the median until the pieces are short enough to share out and to interrupt.
fn sort_entries(entries: &mut [u64]) -> Result<()> {
    let mut pieces = vec![entries];
    while pieces[0].len() > 1 << 19 {
        interrupt::check()?;
        let halves = pieces.into_iter().flat_map(|piece| {
            let (lower, _, upper) = piece.select_nth_unstable(piece.len() / 2);
            [lower, upper]
        });
        pieces = halves.collect();
    }
    parallel::for_each(
        pieces.into_iter(),
        || (),
        |(), piece| {
            piece.sort_unstable();
            Ok(())
        },
    )
}

/// Keeps one of each set of identical rows. Returns the counts that `Run::before` holds.
fn merge_repeats(
    training_rows: &TrainingRows,
    entries: &mut Vec<u64>,
    mask: u64,
) -> Result<Vec<u32>> {
    let same_key = |a: &u64, b: &u64| (a ^ b) & !mask == 0;
    let compare = |a: &u64, b: &u64| {
        let (a, b) = (
            training_rows.row((a & mask) as usize),
            training_rows.row((b & mask) as usize),
        );
        a.partial_cmp(&b).expect("training rows are finite")
    };
    let mut is_repeat = vec![false; entries.len()];
    let mut start = 0;
    for tied in entries.chunk_by_mut(same_key) {
        // Rows with no residual have their stand-in, so they need no merging.
        if tied.len() > 1 && key_of(tied[0], mask) != 0.0 {
            tied.sort_unstable_by(compare);
            for (flag, pair) in is_repeat[start + 1..]
                .iter_mut()
                .zip(tied.array_windows::<2>())
            {
                *flag = compare(&pair[0], &pair[1]).is_eq();
            }
            interrupt::check()?;
        }
        start += tied.len();
    }
    if !is_repeat.contains(&true) {
        return Ok(Vec::new());
    }
    let firsts = (0..entries.len()).filter(|&at| !is_repeat[at]);
    let before = firsts.chain([entries.len()]).map(|at| at as u32).collect();
    let mut flags = is_repeat.into_iter();
    entries.retain(|_| flags.next() == Some(false));
    entries.shrink_to_fit();
    Ok(before)
}
