//! A sort that deals values into bins of equal width, which takes few branches.
//!
//! A long list is dealt into bins that fit the cache, and each of those into about one bin a value,
//! which leaves little for insertion to do. Wherever bins separate poorly, a comparison sort takes
//! over, so the worst case is still O(n log n).

use super::simd::vectorized;
use crate::runtime::memory;

/// Shorter lists are not worth dealing.
const SHORT: usize = 96;
/// Lists up to this length get a bin for each value.
const CACHED: usize = 1 << 15;
/// Longer lists get bins of about this size, but so few that every bin's end stays in the cache.
const COARSE_SIZE: usize = 2048;
const MOST_COARSE_BINS: usize = 1024;
/// Insertion finishes bins up to this size.
const FEW: usize = 16;
/// Values are read this many at a time before any is written, as some processors hold a read back
/// until they know where all earlier writes go.
const BATCH: usize = 8;
const SAMPLE: usize = 32;

/// Sorts values that are not NaN.
pub fn sort(values: &mut [f64]) {
    let len = values.len();
    if (SHORT..=u32::MAX as usize).contains(&len)
        && !values.is_sorted()
        && memory::has_room(1.25 * len as f64)
    {
        deal(values, &mut memory::filled(0.0, len));
    } else {
        sort_by_comparing(values);
    }
}

fn sort_by_comparing(values: &mut [f64]) {
    // Integer comparisons are about twice as fast as `f64::total_cmp`.
    let bits: &mut [i64] = bytemuck::cast_slice_mut(values);
    let flip_negatives = |bits: &mut i64| *bits ^= (*bits >> 63) & i64::MAX;
    bits.iter_mut().for_each(flip_negatives);
    bits.sort_unstable();
    bits.iter_mut().for_each(flip_negatives);
}

/// Sorts `values`, with as much `spare` room.
fn deal(values: &mut [f64], spare: &mut [f64]) {
    let len = values.len();
    let bins = if len <= CACHED {
        len
    } else {
        (len / COARSE_SIZE).min(MOST_COARSE_BINS)
    };
    let Some((start, scale)) = choose_bins(values, bins) else {
        return sort_by_comparing(values);
    };
    let mut homes = memory::filled(0, len);
    find_homes(values, (start, scale), bins, &mut homes);
    let mut ends = vec![0_u32; bins];
    let (batches, last_homes) = homes.as_chunks::<BATCH>();
    for &batch in batches {
        take_places(&mut ends, batch);
    }
    for &home in last_homes {
        take_places(&mut ends, [home]);
    }
    let (mut passed, mut crowded) = (0, Vec::new());
    for end in &mut ends {
        let size = std::mem::replace(end, passed);
        if size as usize > FEW {
            crowded.push(passed as usize..(passed + size) as usize);
        }
        passed += size;
    }
    let (batched_values, last_values) = values.as_chunks::<BATCH>();
    for (&batch, values) in batches.iter().zip(batched_values) {
        scatter(*values, take_places(&mut ends, batch), spare);
    }
    for (&home, &value) in last_homes.iter().zip(last_values) {
        scatter([value], take_places(&mut ends, [home]), spare);
    }
    let mut finished = 0;
    for bin in crowded {
        insert(
            &spare[finished..bin.start],
            &mut values[finished..bin.start],
        );
        finished = bin.end;
        let (dealt, own) = (&mut spare[bin.clone()], &mut values[bin]);
        own.copy_from_slice(dealt);
        match own.len() <= len / 4 {
            true => deal(own, dealt),
            false => sort_by_comparing(own),
        }
    }
    insert(&spare[finished..], &mut values[finished..]);
}

/// Moves the end of each of these bins on by one, and returns where it was.
#[inline(always)]
fn take_places<const N: usize>(ends: &mut [u32], homes: [u16; N]) -> [u32; N] {
    let mut places = [0; N];
    for (place, home) in places.iter_mut().zip(homes) {
        *place = ends[usize::from(home)];
        ends[usize::from(home)] += 1;
    }
    places
}

#[inline(always)]
fn scatter<const N: usize>(values: [f64; N], places: [u32; N], out: &mut [f64]) {
    for (value, place) in values.into_iter().zip(places) {
        out[place as usize] = value;
    }
}

/// Where the first bin starts, and the bins in a unit. They span the bulk of a sample and a margin,
/// so that far values land in the outer bins rather than widen all. None if dealing would not pay.
fn choose_bins(values: &[f64], bins: usize) -> Option<(f64, f64)> {
    if values.len() < SHORT {
        return None;
    }
    let mut sample: [f64; SAMPLE] = std::array::from_fn(|at| values[at * values.len() / SAMPLE]);
    sort_by_comparing(&mut sample);
    // A comparison sort makes short work of a few distinct values.
    let repeats = sample
        .array_windows::<2>()
        .filter(|pair| pair[0] == pair[1])
        .count();
    let (low, high) = (sample[1], sample[SAMPLE - 2]);
    let (start, scale) = (
        low - 0.15 * (high - low),
        bins as f64 / (1.3 * (high - low)),
    );
    // Values of many orders of magnitude would mostly share a bin.
    let is_even = sample[SAMPLE * 5 / 8] - sample[SAMPLE * 3 / 8] > (high - low) / 256.0;
    (repeats < SAMPLE / 4 && is_even && start.is_finite() && scale.is_normal())
        .then_some((start, scale))
}

vectorized! {
    fn find_homes[_simd](values: &[f64], grid: (f64, f64), bins: usize, homes: &mut [u16]) {
        // Adding this leaves a number's rounded value in its last bits.
        const ROUNDER: f64 = (1_u64 << 52) as f64;
        for (home, value) in homes.iter_mut().zip(values) {
            let place = ((value - grid.0) * grid.1).clamp(0.0, (bins - 1) as f64);
            *home = (place + ROUNDER).to_bits() as u16;
        }
    }
}

/// Copies values that are near their places, sorted. The greatest few so far wait in registers,
/// where they are kept in order with no branches.
fn insert(values: &[f64], out: &mut [f64]) {
    const WAITING: usize = 4;
    let Some((&(mut waiting), rest)) = values.split_first_chunk::<WAITING>() else {
        out.copy_from_slice(values);
        return sort_by_comparing(out);
    };
    sort_by_comparing(&mut waiting);
    for (at, &value) in rest.iter().enumerate() {
        let mut least = value;
        for slot in waiting.iter_mut().rev() {
            let greater = if *slot > least { *slot } else { least };
            least = if least < *slot { least } else { *slot };
            *slot = greater;
        }
        let mut home = at;
        while home > 0 && out[home - 1] > least {
            out[home] = out[home - 1];
            home -= 1;
        }
        out[home] = least;
    }
    out[rest.len()..].copy_from_slice(&waiting);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_values_of_any_law() {
        let mut rng = fastrand::Rng::with_seed(0);
        let laws: [fn(f64) -> f64; 9] = [
            |u| u,
            |u| (3.0 * u).tan(),
            |u| (1400.0 * u - 700.0).exp(),
            |u| (u - 0.5) * 2.0 * f64::MAX,
            |u| u * 1e-320,
            |u| 1e15 + (u * 1e3).round(),
            |u| (u * 5.0).round() - 2.0,
            |u| (u - 0.2).max(0.0),
            |u| 1.0 / (u * 99.0 - 50.0).round(),
        ];
        for len in [0, 1, SHORT - 1, SHORT, 1000, CACHED, CACHED + 1, 200_000] {
            for law in laws {
                let mut values: Vec<f64> = (0..len).map(|_| law(rng.f64())).collect();
                let mut expected = values.clone();
                expected.sort_by(f64::total_cmp);
                sort(&mut values);
                assert!(values == expected);
            }
        }
    }
}
