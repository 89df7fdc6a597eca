//! Mixtures of distributions that are each given by their quantiles at the same levels.
//!
//! A quantile stands for an atom with the mass of the levels nearest to it.

use std::hint::select_unpredictable;

/// Atoms that are compared with a level at once.
const WINDOW: usize = 8;

/// A value, its component and its level.
type Atom = (f64, u32, u32);

pub struct Mixer<'a> {
    levels: &'a [f64],
    masses: Vec<f64>,
    atoms: Vec<Atom>,
    added: Vec<Atom>,
    merged: Vec<Atom>,
    /// The mass up to and including each atom.
    passed: Vec<f64>,
}

impl<'a> Mixer<'a> {
    pub fn new(levels: &'a [f64]) -> Self {
        let edge = |at: usize| match at {
            0 => 0.0,
            _ if at == levels.len() => 1.0,
            _ => levels[at - 1].midpoint(levels[at]),
        };
        Self {
            levels,
            masses: (0..levels.len())
                .map(|at| edge(at + 1) - edge(at))
                .collect(),
            atoms: Vec::new(),
            added: Vec::new(),
            merged: Vec::new(),
            passed: Vec::new(),
        }
    }

    /// Merges the components, each of which is sorted.
    fn merge<'b>(&mut self, components: impl Iterator<Item = &'b [f64]>) {
        self.atoms.clear();
        for (component, quantiles) in (0..).zip(components) {
            self.added.clear();
            (self.added).extend(
                (0..)
                    .zip(quantiles)
                    .map(|(level, &value)| (value, component, level)),
            );
            merge_pair(&self.atoms, &self.added, &mut self.merged);
            std::mem::swap(&mut self.atoms, &mut self.merged);
        }
    }

    /// Writes the mixture's quantiles. The weights add up to 1.
    pub fn mix<'b>(
        &mut self,
        components: impl Iterator<Item = &'b [f64]>,
        weights: &[f64],
        out: &mut [f64],
    ) {
        self.merge(components);
        // Each level takes the first atom by which that much mass has passed.
        let (mut total, mut at, last) = (0.0, 0, self.atoms.len() - 1);
        self.passed.resize(self.atoms.len(), 0.0);
        for (passed, &(_, component, level)) in self.passed.iter_mut().zip(&self.atoms) {
            total += weights[component as usize] * self.masses[level as usize];
            *passed = total;
        }
        self.passed[last] = f64::INFINITY;
        self.passed.extend([f64::INFINITY; WINDOW]);
        for (out, level) in out.iter_mut().zip(self.levels) {
            loop {
                let below = self.passed[at..at + WINDOW]
                    .iter()
                    .filter(|passed| *passed < level)
                    .count();
                at += below;
                if below < WINDOW {
                    break;
                }
            }
            *out = self.atoms[at].0;
        }
    }

    /// Adds ∫(Fⱼ − H)(Fₖ − H) to entry (j, k), where H steps at the label. A mixture's CRPS is the
    /// quadratic form of its weights in this matrix.
    pub fn add_products<'b>(
        &mut self,
        components: impl Iterator<Item = &'b [f64]>,
        label: f64,
        products: &mut [f64],
    ) {
        self.merge(components);
        let count = products.len().isqrt();
        let place = self.atoms.partition_point(|atom| atom.0 < label);
        self.atoms.insert(place, (label, u32::MAX, 0));
        let mut errors = vec![0.0; count];
        for pair in self.atoms.array_windows::<2>() {
            let (value, component, level) = pair[0];
            match errors.get_mut(component as usize) {
                Some(error) => *error += self.masses[level as usize],
                None => errors.iter_mut().for_each(|error| *error -= 1.0),
            }
            for (row, error) in products.chunks_exact_mut(count).zip(&errors) {
                let weight = error * (pair[1].0 - value);
                row.iter_mut()
                    .zip(&errors)
                    .for_each(|(product, other)| *product += weight * other);
            }
        }
    }
}

/// A stable merge. Each step waits for the one before, so it works from both ends at once.
fn merge_pair(old: &[Atom], new: &[Atom], out: &mut Vec<Atom>) {
    out.resize(old.len() + new.len(), Atom::default());
    let ((mut a, mut b), (mut a_end, mut b_end)) = ((0, 0), (old.len(), new.len()));
    while a < a_end && b < b_end {
        let is_new = new[b].0 < old[a].0;
        out[a + b] = *select_unpredictable(is_new, &new[b], &old[a]);
        let is_old = new[b_end - 1].0 < old[a_end - 1].0;
        out[a_end + b_end - 1] = *select_unpredictable(is_old, &old[a_end - 1], &new[b_end - 1]);
        (a, b) = (a + usize::from(!is_new), b + usize::from(is_new));
        (a_end, b_end) = (a_end - usize::from(is_old), b_end - usize::from(!is_old));
    }
    let rest = old
        .iter()
        .take(a_end)
        .skip(a)
        .chain(new.iter().take(b_end).skip(b));
    out[a + b..]
        .iter_mut()
        .zip(rest)
        .for_each(|(out, atom)| *out = *atom);
}

/// Replaces each run of equal quantiles by a slope through its middle, unless its value is among
/// the `atoms`. A forest repeats the label of a close neighbour, which is no real mass.
pub fn spread_ties(quantiles: &mut [f64], atoms: &[f64]) {
    // The place and value of the point that the slope last passed, and the first place to write.
    let (mut anchor, mut free, mut start) = ((0.0, f64::NAN), 0, 0);
    while start < quantiles.len() {
        let value = quantiles[start];
        let length = 1
            + (quantiles[start + 1..].iter())
                .take_while(|&&next| next == value)
                .count();
        let (first, last) = (start as f64, (start + length - 1) as f64);
        let (entry, exit) = if length == 1 || atoms.contains(&value) || length == quantiles.len() {
            (first, last)
        } else if start == 0 {
            (first, first)
        } else if start + length == quantiles.len() {
            (last, last)
        } else {
            (first.midpoint(last), first.midpoint(last))
        };
        let end = entry.ceil() as usize;
        for (at, quantile) in quantiles[..end].iter_mut().enumerate().skip(free) {
            let share = (at as f64 - anchor.0) / (entry - anchor.0);
            *quantile = (anchor.1 + share * (value - anchor.1)).min(value);
        }
        (anchor, free, start) = ((exit, value), exit as usize + 1, start + length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEVELS: [f64; 4] = [0.125, 0.375, 0.625, 0.875];
    const COMPONENTS: [[f64; 4]; 2] = [[0.0, 0.0, 2.0, 9.0], [1.0, 3.0, 4.0, 5.0]];

    #[test]
    fn a_mixture_has_the_quantiles_of_its_pooled_atoms() {
        let mut out = [0.0; 4];
        let mut mixer = Mixer::new(&LEVELS);
        mixer.mix(
            COMPONENTS.iter().map(|own| &own[..]),
            &[0.75, 0.25],
            &mut out,
        );
        assert_eq!(out, [0.0, 0.0, 2.0, 9.0]);
        mixer.mix(COMPONENTS.iter().map(|own| &own[..]), &[0.2, 0.8], &mut out);
        assert_eq!(out, [1.0, 3.0, 4.0, 5.0]);
        mixer.mix(COMPONENTS.iter().map(|own| &own[..]), &[0.5, 0.5], &mut out);
        assert_eq!(out, [0.0, 1.0, 3.0, 5.0]);
    }

    #[test]
    fn merging_from_both_ends_equals_a_stable_sort() {
        let (mut rng, mut merged) = (fastrand::Rng::with_seed(0), Vec::new());
        for _ in 0..2000 {
            let [old, new] = [0, 1].map(|component| {
                let mut value = 0.0;
                Vec::from_iter((0..rng.u32(0..9)).map(|level| {
                    value += f64::from(rng.u8(0..3));
                    (value, component, level)
                }))
            });
            let mut expected = [&old[..], &new[..]].concat();
            expected.sort_by(|one, other| one.0.total_cmp(&other.0));
            merge_pair(&old, &new, &mut merged);
            assert_eq!(merged, expected);
        }
    }

    #[test]
    fn ties_are_spread_but_for_atoms() {
        let mut quantiles = [0.0, 0.0, 2.0, 2.0, 2.0, 6.0, 6.0, 9.0, 9.0, 9.0];
        spread_ties(&mut quantiles, &[6.0]);
        assert_eq!(
            quantiles[..7],
            [0.0, 2.0 / 3.0, 4.0 / 3.0, 2.0, 4.0, 6.0, 6.0]
        );
        assert_eq!(quantiles[7..], [7.0, 8.0, 9.0]);
    }

    #[test]
    fn the_products_give_the_energy_form_of_the_crps() {
        let (mut products, atoms) = ([0.0; 4], COMPONENTS.as_flattened());
        Mixer::new(&LEVELS).add_products(COMPONENTS.iter().map(|own| &own[..]), 2.5, &mut products);
        let distance = |to: &f64| atoms.iter().map(|atom| (atom - to).abs()).sum::<f64>() / 8.0;
        let expected = distance(&2.5) - atoms.iter().map(distance).sum::<f64>() / 16.0;
        assert!((products.iter().sum::<f64>() / 4.0 - expected).abs() < 1e-12);
    }
}
