//! Sorting and selection for values that are almost in order already.

use pulp::Simd;

use super::search::gallop;
use super::simd::{LANES, Line, parts, splat, vectorized};
use super::sort;

/// A pass moves a value back by at most this many places, and forward by any number.
const WINDOW: usize = 8;
const MOST_PASSES: usize = 48;

/// Puts the values at the positions in `order` into `out`, sorted. Linear time if few of them are
/// far from their places, and a general sort otherwise.
///
/// The sequence is cut into eight stretches that lie side by side in the lanes, so that
/// [`sort_lanes`] does all of them at once. Insertion then mends the seams.
pub fn sort_nearly_sorted(
    values: &[f64],
    order: &[u32],
    lines: &mut Vec<Line>,
    out: &mut Vec<f64>,
) {
    let stretch = order.len() / LANES;
    lines.resize(stretch, Line::default());
    for (at, line) in lines.iter_mut().enumerate() {
        for (lane, slot) in line.0.iter_mut().enumerate() {
            *slot = values[order[lane * stretch + at] as usize];
        }
    }
    sort_lanes(lines);
    out.clear();
    for lane in 0..LANES {
        out.extend(lines.iter().map(|line| line.0[lane]));
    }
    out.extend(
        order[LANES * stretch..]
            .iter()
            .map(|&at| values[at as usize]),
    );
    insert_strays(out);
}

/// Brings each lane of nearly sorted lines so close to order that [`insert_strays`] can finish.
pub fn sort_lanes(lines: &mut Vec<Line>) {
    let len = lines.len();
    lines.reserve_exact(WINDOW);
    lines.extend([Line([f64::INFINITY; LANES]); WINDOW]);
    for _ in 0..MOST_PASSES {
        if insertion_pass(lines) <= (len / 32) as f64 {
            break;
        }
    }
    lines.truncate(len);
}

vectorized! {
    /// Copies each lane to its own list.
    pub fn split_lanes[_simd](lines: &[Line], lists: &mut [Vec<f64>; LANES]) {
        for list in lists.iter_mut() {
            list.resize(lines.len(), 0.0);
        }
        let (squares, rest) = lines.as_chunks::<LANES>();
        let mut lists = lists.each_mut().map(|list| list.as_chunks_mut::<LANES>());
        for (at, square) in squares.iter().enumerate() {
            for (lane, (list, _)) in lists.iter_mut().enumerate() {
                for (slot, line) in list[at].iter_mut().zip(square) {
                    *slot = line.0[lane];
                }
            }
        }
        for (lane, (_, list)) in lists.iter_mut().enumerate() {
            list.iter_mut().zip(rest).for_each(|(slot, line)| *slot = line.0[lane]);
        }
    }
}

vectorized! {
    /// The lines end in `WINDOW` infinite ones. Returns how many values are still below the last.
    fn insertion_pass[simd](lines: &mut [Line]) -> f64 {
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let mut descents = zero;
        for part in 0..parts(simd) {
            let mut window = [splat(simd, f64::NEG_INFINITY); WINDOW];
            let mut previous = window[0];
            for at in 0..lines.len() {
                let value = lines[at].load(simd, part);
                let least = window[0].min(value);
                for place in 0..WINDOW - 1 {
                    window[place] = window[place + 1].min(window[place].max(value));
                }
                window[WINDOW - 1] = window[WINDOW - 1].max(value);
                descents = descents + least.if_less(previous, one, zero);
                previous = least;
                if at >= WINDOW {
                    lines[at - WINDOW].store(part, least);
                }
            }
        }
        descents.sum()
    }
}

vectorized! {
    /// Sorts values of which only a few are out of order, and falls back on a general sort.
    pub fn insert_strays[_simd](values: &mut [f64]) {
        const BLOCK: usize = 32;
        let mut budget = 4 * values.len();
        for start in (1..values.len()).step_by(BLOCK) {
            if let Some(block) = values[start - 1..].first_chunk::<{ BLOCK + 1 }>() {
                let mut descents = 0_u64;
                for at in 0..BLOCK {
                    descents += u64::from(block[at + 1] < block[at]);
                }
                if descents == 0 {
                    continue;
                }
            }
            for at in start..values.len().min(start + BLOCK) {
                let value = values[at];
                if value < values[at - 1] {
                    let home = gallop(at, at - 1, |place| values[place] <= value);
                    values.copy_within(home..at, home + 1);
                    values[home] = value;
                    budget = budget.saturating_sub(8 + (at - home) / 16);
                }
            }
            if budget == 0 {
                return sort(values);
            }
        }
    }
}

/// Adds a few sorted values to many.
pub fn merge_into(many: &mut Vec<f64>, few: &[f64]) {
    let mut end = many.len();
    many.resize(end + few.len(), 0.0);
    for (earlier, &value) in few.iter().enumerate().rev() {
        let home = many[..end].partition_point(|&other| other <= value);
        many.copy_within(home..end, home + earlier + 1);
        many[home + earlier] = value;
        end = home;
    }
}

/// Up to this many lines, comparing all pairs beats a selection that branches.
const FEW_LINES: usize = 10;

/// The value that has `rank` others before it, when each is repeated as often as its count says.
#[inline]
pub fn select(values: &[Line], counts: &[Line], rank: f64, scratch: &mut Vec<(f64, f64)>) -> f64 {
    if values.len() <= FEW_LINES {
        return select_by_counting(values, counts, rank);
    }
    let passed = narrow(values, counts, rank, scratch);
    let (mut rest, mut rank) = (&mut scratch[..], rank - passed);
    // Where every count is 1, the first pivot is the answer.
    let mut pivot = (rank as usize).min(rest.len() - 1);
    loop {
        let (lower, &mut (value, count), upper) =
            rest.select_nth_unstable_by(pivot, |a, b| a.0.total_cmp(&b.0));
        let below: f64 = lower.iter().map(|pair| pair.1).sum();
        if rank < below {
            rest = lower;
        } else if rank >= below + count && !upper.is_empty() {
            (rest, rank) = (upper, rank - below - count);
        } else {
            return value;
        }
        pivot = rest.len() / 2;
    }
}

vectorized! {
    /// Lists the values and counts in a short range that holds this rank, and returns the count below
    /// it. Quartering a range by counting has no branches, and leaves little to a selection that has.
    fn narrow[simd](values: &[Line], counts: &[Line], rank: f64, near: &mut Vec<(f64, f64)>) -> f64 {
        let (zero, mut passed) = (splat(simd, 0.0), 0.0);
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        // The first cuts come from a sample, so that a few far values waste no passes.
        let mut sample: [f64; 9] = std::array::from_fn(|at| values[at * (values.len() - 1) / 8].0[0]);
        sort(&mut sample);
        let mut cuts = [sample[1], sample[4], sample[7]];
        for _ in 0..values.len().ilog(4) {
            let mut below = [zero; 3];
            for (values, counts) in values.iter().zip(counts) {
                for part in 0..parts(simd) {
                    for (below, cut) in below.iter_mut().zip(cuts) {
                        *below = *below + values.load(simd, part).if_less(splat(simd, cut), counts.load(simd, part), zero);
                    }
                }
            }
            for (below, cut) in below.into_iter().zip(cuts) {
                if below.sum() > rank {
                    high = high.min(cut);
                } else if cut > low {
                    (low, passed) = (cut, below.sum());
                }
            }
            if !(high - low).is_finite() {
                break;
            }
            cuts = [0.25, 0.5, 0.75].map(|share| low + (high - low) * share);
        }
        near.clear();
        for (values, counts) in values.iter().zip(counts) {
            if has_within(simd, values, counts, (low, high)) {
                let pairs = values.0.into_iter().zip(counts.0);
                near.extend(pairs.filter(|&(value, count)| count > 0.0 && low <= value && value <= high));
            }
        }
        passed
    }
}

/// Whether a value with a positive count lies in the range.
#[inline(always)]
pub fn has_within<S: Simd>(simd: S, values: &Line, counts: &Line, (low, high): (f64, f64)) -> bool {
    let (zero, low, high) = (splat(simd, 0.0), splat(simd, low), splat(simd, high));
    let mut inside = zero;
    for part in 0..parts(simd) {
        inside = inside
            + values
                .load(simd, part)
                .if_within(low, high, counts.load(simd, part));
    }
    inside.any_above(zero)
}

vectorized! {
    fn select_by_counting[simd](values: &[Line], counts: &[Line], rank: f64) -> f64 {
        let (zero, lowest) = (splat(simd, 0.0), splat(simd, f64::NEG_INFINITY));
        let mut best = lowest;
        for (line, own_count) in values.iter().zip(counts) {
            for part in 0..parts(simd) {
                let value = line.load(simd, part);
                let mut below = [zero; 4];
                for (others, counts) in values.iter().zip(counts) {
                    for lane in 0..LANES {
                        let more = below[lane % 4] + splat(simd, counts.0[lane]);
                        below[lane % 4] = splat(simd, others.0[lane]).if_less(value, more, below[lane % 4]);
                    }
                }
                let below = (below[0] + below[1]) + (below[2] + below[3]);
                let value = zero.if_less(own_count.load(simd, part), value, lowest);
                best = best.max(splat(simd, rank).if_less(below, lowest, value));
            }
        }
        best.largest()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::simd::flat;

    #[test]
    fn sorts_whatever_the_disorder() {
        let mut rng = fastrand::Rng::with_seed(0);
        let (mut lines, mut out) = (Vec::new(), Vec::new());
        for len in [0, 1, 7, 8, 9, 100, 5003] {
            for disorder in [0.0, 3.0, 100.0, 1e6] {
                let noisy = |at| (f64::from(at) + disorder * rng.f64().powi(4)).round();
                let mut values: Vec<f64> = (0..len).map(noisy).collect();
                sort_nearly_sorted(&values, &Vec::from_iter(0..len), &mut lines, &mut out);
                merge_into(&mut out, &[-1.0, 5.0, 5.0]);
                values.extend([-1.0, 5.0, 5.0]);
                values.sort_by(f64::total_cmp);
                assert_eq!(out, values);
            }
        }
    }

    #[test]
    fn selection_equals_sorting_the_repeated_values() {
        let mut rng = fastrand::Rng::with_seed(0);
        for len in [1, 3, FEW_LINES + 5, 70] {
            let mut draw = |most| {
                vec![(); len]
                    .iter()
                    .map(|()| Line([(); LANES].map(|()| f64::from(rng.u8(..most)))))
                    .collect::<Vec<_>>()
            };
            let (values, counts) = (draw(30), draw(4));
            let repeat = |(&value, &count): (&f64, &f64)| vec![value; count as usize];
            let mut all: Vec<f64> = flat(&values)
                .iter()
                .zip(flat(&counts))
                .flat_map(repeat)
                .collect();
            all.sort_by(f64::total_cmp);
            for (rank, &value) in all.iter().enumerate() {
                assert_eq!(
                    select(&values, &counts, rank as f64, &mut Vec::new()),
                    value
                );
            }
        }
    }
}
