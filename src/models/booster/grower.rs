//! Grows one tree, by splitting the leaf that gains most until it has enough.

use std::ops::Range;

use super::columns::{Column, Histogrammed};
use super::fitting::Boosting;
use super::residuals::Residuals;
use super::sample::{Drawn, Packed, Sample, mass_of};
use super::splits::{Candidate, Judge};
use super::tree::{self, Split, Tree};
use crate::models::trees::Stripe;
use crate::numeric::random::Generator;
use crate::numeric::simd::vectorized;

/// A tree sees at most this many columns, which bounds the histograms' memory.
const MOST_COLUMNS: usize = 256;
/// Any byte is an index, and the padding keeps the columns' first bins apart in the cache.
type Histogram = [Packed; 264];

struct Leaf {
    stretch: Range<usize>,
    total: Packed,
    best: Candidate,
}

pub struct Grower<'a> {
    data: &'a Histogrammed,
    boosting: &'a Boosting,
    sample: Sample,
    spare: Vec<Drawn>,
    /// Those that this tree may split on.
    columns: Vec<u16>,
    /// For each leaf, those of all these columns.
    histograms: Vec<Vec<Histogram>>,
    /// The last tree, and the leaf of every row in it.
    pub tree: Tree,
    leaves: Vec<Stripe>,
}

impl<'a> Grower<'a> {
    pub fn new(data: &'a Histogrammed, boosting: &'a Boosting) -> Self {
        Self {
            data,
            boosting,
            sample: Sample::default(),
            spare: Vec::new(),
            columns: Vec::new(),
            histograms: Vec::new(),
            tree: Tree::default(),
            leaves: Vec::new(),
        }
    }

    pub fn grow(&mut self, residuals: &Residuals, random: &mut Generator) {
        self.columns.clone_from(&self.boosting.columns);
        while self.columns.len() > MOST_COLUMNS {
            self.columns.swap_remove(random.below(self.columns.len()));
        }
        self.tree = Tree::default();
        grow(self, residuals, random);
        let stripes = self.data.stripes.chunks_exact(self.data.width());
        self.leaves.clear();
        (self.leaves).extend(stripes.map(|columns| tree::leaves(&self.tree, columns)));
    }

    pub fn leaves(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.leaves)[..self.data.len]
    }

    /// Fills the histograms of the newest leaf from these rows.
    #[inline(always)]
    fn count(&mut self, stretch: Range<usize>) {
        let (leaf, width, by_row) = (self.tree.splits.len(), self.data.width(), &self.data.by_row);
        if self.histograms.len() == leaf {
            self.histograms.push(vec![[0; _]; self.columns.len()]);
        }
        let histograms = &mut self.histograms[leaf][..];
        for (histogram, &column) in histograms.iter_mut().zip(&self.columns) {
            histogram[..self.data.bin_counts[usize::from(column)]].fill(0);
        }
        // Four rows at once wait for memory together. The last four are filled up with no weight.
        let (fours, rest) = self.sample.rows[stretch].as_chunks::<4>();
        let last = std::array::from_fn(|at| rest.get(at).copied().unwrap_or_default());
        for four in fours.iter().chain([&last]) {
            let bins = |at: usize| &by_row[four[at].row as usize * width..][..width];
            let rows = [bins(0), bins(1), bins(2), bins(3)];
            let packed = [
                four[0].packed,
                four[1].packed,
                four[2].packed,
                four[3].packed,
            ];
            for (histogram, &column) in histograms.iter_mut().zip(&self.columns) {
                for at in 0..4 {
                    histogram[usize::from(rows[at][usize::from(column)])] += packed[at];
                }
            }
        }
    }

    /// Takes the newest leaf's histograms from this one's.
    #[inline(always)]
    fn subtract(&mut self, leaf: usize) {
        let (earlier, newest) = self.histograms.split_at_mut(self.tree.splits.len());
        for ((whole, part), &column) in earlier[leaf].iter_mut().zip(&newest[0]).zip(&self.columns)
        {
            let count = self.data.bin_counts[usize::from(column)];
            (whole[..count].iter_mut().zip(part)).for_each(|(whole, part)| *whole -= part);
        }
    }

    #[inline(always)]
    fn best_split(
        &self,
        leaf: usize,
        total: Packed,
        judge: &mut Judge,
        random: &mut Generator,
    ) -> Candidate {
        let mut best = Candidate::default();
        if mass_of(total) >= 2.0 * judge.least_mass {
            for (histogram, &column) in self.histograms[leaf].iter().zip(&self.columns) {
                let place = usize::from(column);
                let bins = &histogram[..self.data.bin_counts[place]];
                let direction = self.boosting.directions[place];
                match self.data.columns[place] {
                    Column::Number(_) => {
                        judge.try_numbers(bins, total, (column, direction), random, &mut best)
                    }
                    Column::Category(_) => judge.try_levels(bins, total, column, &mut best),
                }
            }
        }
        best
    }

    /// Moves the rows that the last split keeps to the front, in their order, and returns their end.
    #[inline(always)]
    fn partition(&mut self, stretch: Range<usize>) -> usize {
        let (split, width) = (
            self.tree.splits[self.tree.splits.len() - 1],
            self.data.width(),
        );
        let mut stays = [0_u8; 256];
        let bin_count = self.data.bin_counts[usize::from(split.column)];
        for (stays, bin) in stays[..bin_count].iter_mut().zip(0..=u8::MAX) {
            *stays = u8::from(!self.tree.moves(split, bin));
        }
        let (rows, mut kept) = (&mut self.sample.rows[stretch.clone()], 0);
        let (bins, spare) = (
            &self.data.by_row[usize::from(split.column)..],
            &mut self.spare[..],
        );
        for at in 0..rows.len() {
            let drawn = rows[at];
            (rows[kept], spare[at - kept]) = (drawn, drawn);
            kept += usize::from(stays[usize::from(bins[drawn.row as usize * width])]);
        }
        rows[kept..].copy_from_slice(&spare[..stretch.len() - kept]);
        stretch.start + kept
    }
}

vectorized! {
    fn grow[_simd](grower: &mut Grower<'_>, residuals: &Residuals, random: &mut Generator) {
        let boosting = grower.boosting;
        grower.sample.draw(residuals, boosting.row_share, random);
        let Sample { total, row_mass, noise, .. } = grower.sample;
        let stretch = 0..grower.sample.rows.len();
        grower.spare.resize(grower.spare.len().max(stretch.end), Drawn::default());
        let mut judge = Judge {
            row_mass,
            least_mass: (boosting.least_leaf as f32 - 0.5) * row_mass,
            prior: boosting.shrinkage as f32 * row_mass,
            noise,
            tries: boosting.tries,
            running: [0; _],
        };
        grower.count(stretch.clone());
        let best = grower.best_split(0, total, &mut judge, random);
        let (mut gains, mut leaves) = (vec![best.gain.to_bits()], vec![Leaf { stretch, total, best }]);
        while let Some(&gain @ 1..) = gains.iter().max() {
            let (at, new) = (gains.iter().take_while(|&&own| own != gain).count(), leaves.len());
            let Leaf { stretch: Range { start, end }, total, best } = leaves[at];
            grower.tree.push(Split { leaf: at as u8, ..best.split }, best.set);
            if new + 1 == boosting.leaves {
                break;
            }
            // Only the smaller side is counted. The larger is what is left of the whole.
            let middle = grower.partition(start..end);
            let is_front_smaller = middle - start < end - middle;
            grower.count(if is_front_smaller { start..middle } else { middle..end });
            grower.subtract(at);
            if is_front_smaller {
                grower.histograms.swap(at, new);
            }
            for (place, stretch, total) in [(at, start..middle, best.stays), (new, middle..end, total - best.stays)] {
                let best = grower.best_split(place, total, &mut judge, random);
                if place == new {
                    gains.push(best.gain.to_bits());
                    leaves.push(Leaf { stretch, total, best });
                } else {
                    (gains[at], leaves[at]) = (best.gain.to_bits(), Leaf { stretch, total, best });
                }
            }
        }
    }
}
