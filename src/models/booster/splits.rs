//! The best split of a leaf on one column, from the column's histogram.

use super::sample::{Packed, gradient_of, mass_of};
use super::tree::{Set, Split};
use crate::numeric::random::Generator;

/// A set is chosen among many, which gains this much noise for each level.
const SET_PENALTY: f32 = 0.25;
/// Levels are put in order as if each had this many more rows of the leaf's mean.
const LEVEL_PRIOR: f32 = 10.0;

#[derive(Clone, Copy, Default)]
pub struct Candidate {
    pub gain: f32,
    pub split: Split,
    pub set: Option<Set>,
    /// The total of the rows that stay.
    pub stays: Packed,
}

/// Masses are in the packed unit.
pub struct Judge {
    pub row_mass: f32,
    pub least_mass: f32,
    pub prior: f32,
    pub noise: f32,
    /// A column of numbers offers about this many thresholds, evenly spaced from a random one.
    pub tries: usize,
    pub running: [Packed; 256],
}

impl Judge {
    /// The greatest gain among these totals of the rows that stay, and its place.
    #[inline(always)]
    fn best(&self, stays: &[Packed], total: Packed, direction: i8) -> (f32, usize) {
        let (mass, direction) = (mass_of(total), f32::from(direction));
        let (mean, mut best) = (gradient_of(total) / mass, 0);
        for (at, &own) in stays.iter().enumerate() {
            let (left, right) = (mass_of(own), mass_of(total - own));
            let excess = gradient_of(own) - mean * left;
            let gain = excess * excess * (mass + 2.0 * self.prior)
                / ((left + self.prior) * (right + self.prior));
            let is_allowed = (left >= self.least_mass)
                & (right >= self.least_mass)
                & (excess * direction <= 0.0);
            // Positive floats are in the order of their bits, and the place rides in the last 8.
            let key = gain.to_bits() as i32 & !0xff | (0xff - at as i32);
            best = best.max(if is_allowed { key } else { 0 });
        }
        (
            f32::from_bits(best as u32 & !0xff),
            (0xff - (best & 0xff)) as usize,
        )
    }

    /// Replaces `best` by a threshold, if one is better.
    #[inline(always)]
    pub fn try_numbers(
        &mut self,
        bins: &[Packed],
        total: Packed,
        (column, direction): (u16, i8),
        random: &mut Generator,
        best: &mut Candidate,
    ) {
        let missing = bins[0];
        for moves_missing in [false, true]
            .into_iter()
            .take(1 + usize::from(missing != 0))
        {
            let mut passed = if moves_missing { -missing } else { 0 };
            for (running, &bin) in self.running.iter_mut().zip(bins) {
                passed += bin;
                *running = passed;
            }
            let (mut first, mut stride, mut count) = (0, 1, bins.len());
            if bins.len() > self.tries + 1 {
                let running = &self.running[..bins.len()];
                first = running.partition_point(|&own| mass_of(own) < self.least_mass);
                let end = running.partition_point(|&own| mass_of(total - own) >= self.least_mass);
                if end <= first {
                    continue;
                }
                stride = (end - first).div_ceil(self.tries);
                first += random.below(stride);
                count = (end - first).div_ceil(stride);
                (0..count).for_each(|at| self.running[at] = self.running[first + at * stride]);
            }
            let (gain, at) = self.best(&self.running[..count], total, direction);
            if gain > best.gain {
                let (stays, bin) = (self.running[at], first + at * stride);
                // Every threshold in a gap parts these rows alike, so take its middle.
                let is_empty = |bin: &&Packed| **bin == 0;
                let before = bins[1..=bin].iter().rev().take_while(is_empty).count();
                let after = bins[bin + 1..].iter().take_while(is_empty).count();
                let bin = if bin == before {
                    0
                } else {
                    bin - before + (before + after) / 2
                };
                let moves_missing =
                    moves_missing || (missing == 0 && mass_of(stays) < mass_of(total - stays));
                let split = Split {
                    column,
                    threshold: (bin - usize::from(moves_missing)) as u8,
                    moves_missing,
                    ..Split::default()
                };
                *best = Candidate {
                    gain,
                    split,
                    set: None,
                    stays,
                };
            }
        }
    }

    /// Replaces `best` by a set of levels, if one is better.
    #[inline(always)]
    pub fn try_levels(
        &mut self,
        bins: &[Packed],
        total: Packed,
        column: u16,
        best: &mut Candidate,
    ) {
        let (mean, prior) = (
            gradient_of(total) / mass_of(total),
            LEVEL_PRIOR * self.row_mass,
        );
        let (mut keys, mut count, mut most) = ([0_i32; 257], 0, 0.0);
        for (bin, &own) in bins.iter().enumerate() {
            let excess = gradient_of(own) - mean * mass_of(own);
            let bits = (excess / (mass_of(own) + prior)).to_bits() as i32;
            keys[count] = (bits ^ (bits >> 31 & i32::MAX)) & !0xff | bin as i32;
            count += usize::from(own != 0);
            most += excess * excess / (mass_of(own) + 1.0);
        }
        let penalty = SET_PENALTY * self.noise * count.saturating_sub(2) as f32;
        // No set gains more than parting every level from every other would.
        if most - penalty <= best.gain {
            return;
        }
        keys[..count].sort_unstable();
        let mut passed = 0;
        for (running, key) in self.running.iter_mut().zip(&keys[..count]) {
            passed += bins[(key & 0xff) as usize];
            *running = passed;
        }
        let (gain, at) = self.best(&self.running[..count], total, 0);
        if gain - penalty > best.gain {
            // The lighter side moves, so that levels which this leaf has not seen go with most rows.
            let (low, high) = (self.running[at], total - self.running[at]);
            let (moved, stays) = match mass_of(low) < mass_of(high) {
                true => (&keys[..=at], high),
                false => (&keys[at + 1..count], low),
            };
            let mut set = Set::default();
            (moved.iter()).for_each(|key| set[(key & 0xff) as usize / 8] |= 1 << (key & 7));
            let split = Split {
                column,
                ..Split::default()
            };
            *best = Candidate {
                gain: gain - penalty,
                split,
                set: Some(set),
                stays,
            };
        }
    }
}
