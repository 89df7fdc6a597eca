//! Grows one tree, by the best of some random cuts at each node.
//!
//! A column is judged in one pass, with eight sums side by side. For a distribution, the lanes are
//! eight views of the target under one cut: the target itself, and whether it exceeds each of seven
//! of the node's own targets. For a mean, they are the target under eight cuts.

use std::ops::Range;

use super::bins::{Binned, CATEGORIES, MISSING};
use super::nodes::Node;
use crate::numeric::random::Generator;
use crate::numeric::simd::vectorized;

const LANES: usize = 8;
type Lanes = [f32; LANES];

/// A cut is chosen on at most this many of a node's rows.
const SAMPLE: usize = 2048;
/// A target counts as at most this many mean deviations from its node's mean.
const CLIP: f32 = 5.0;
/// Ordering categories by their means gains this much variance for each, by chance alone.
const CHANCE_GAIN: f32 = 0.6;
/// Rounds of candidates, since a random cut may leave too few rows on one side.
const ROUNDS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Growth {
    /// Columns that vary, to be tried at each node.
    pub tries: usize,
    pub least_leaf: usize,
    pub most_depth: usize,
    /// The weight of the distribution's shape beside its mean. With 0, more cuts are tried instead.
    pub shape: f32,
}

/// Each node with its stretch of the reordered rows.
pub struct Tree {
    pub nodes: Vec<Node>,
    pub stretches: Vec<Range<usize>>,
}

pub struct Grower<'a> {
    data: &'a Binned,
    growth: Growth,
    columns: Vec<u16>,
    /// The sample's centred targets, and its bins in the column being judged.
    views: Vec<Lanes>,
    bins: Vec<u8>,
    spare: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Cut {
    node: Node,
    gain: f32,
}

impl<'a> Grower<'a> {
    pub fn new(data: &'a Binned, growth: Growth) -> Self {
        Self {
            data,
            growth,
            columns: Vec::new(),
            views: vec![[0.0; LANES]; SAMPLE.min(data.len)],
            bins: vec![0; SAMPLE.min(data.len)],
            spare: Vec::new(),
        }
    }

    /// Reorders `rows`, leaf by leaf.
    pub fn grow(&mut self, rows: &mut [u32], targets: &[f32], random: &mut Generator) -> Tree {
        self.columns.clear();
        self.columns.extend(0..self.data.bins.width() as u16);
        self.spare.resize(rows.len(), 0);
        let mut tree = Tree {
            nodes: vec![Node::leaf(0)],
            stretches: std::iter::once(0..rows.len()).collect(),
        };
        grow(self, &mut tree, rows, targets, random);
        tree
    }

    /// Fills `views` for a sample of the rows. Returns their variance, which is 0 if all are equal.
    #[inline(always)]
    fn view(&mut self, sample: Sample<'_>, targets: &[f32], random: &mut Generator) -> f32 {
        let (views, count) = (&mut self.views[..sample.len()], sample.len() as f32);
        let (first, mut total) = (targets[sample.rows[0] as usize], 0.0);
        for (view, row) in views.iter_mut().zip(sample.iter()) {
            view[0] = targets[row] - first;
            total += view[0];
        }
        let mean = total / count;
        let deviation = views.iter().map(|view| (view[0] - mean).abs()).sum::<f32>() / count;
        if deviation < f32::MIN_POSITIVE {
            return 0.0;
        }
        let (shape, unit) = (self.growth.shape, 1.0 / deviation);
        let mut pivots = [0.0; LANES];
        if shape > 0.0 {
            pivots[1..]
                .iter_mut()
                .for_each(|pivot| *pivot = views[random.below(views.len())][0]);
        }
        let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
        for view in views.iter_mut() {
            let (target, own) = (view[0], ((view[0] - mean) * unit).clamp(-CLIP, CLIP));
            for lane in 0..LANES {
                let exceeds = if target > pivots[lane] { shape } else { 0.0 };
                view[lane] = if lane == 0 || shape == 0.0 {
                    own
                } else {
                    exceeds
                };
                sums[lane] += view[lane];
            }
        }
        for view in views.iter_mut() {
            for lane in 0..LANES {
                view[lane] -= sums[lane] * (1.0 / count);
                squares[lane] += view[lane] * view[lane];
            }
        }
        self.merit(squares.map(|square| square.sqrt())) / count
    }

    /// The squares of the sums on one side of a cut, which all lanes share.
    #[inline(always)]
    fn merit(&self, sums: Lanes) -> f32 {
        let squares = sums.map(|sum| sum * sum);
        if self.growth.shape > 0.0 {
            squares.iter().sum()
        } else {
            squares[0]
        }
    }

    #[inline(always)]
    fn best_cut(&mut self, rows: &[u32], targets: &[f32], random: &mut Generator) -> Option<Node> {
        let sample = Sample {
            rows,
            step: rows.len().div_ceil(SAMPLE),
        };
        let variance = self.view(sample, targets, random);
        let least = self.growth.least_leaf.div_ceil(sample.step);
        for _ in 0..if variance > 0.0 { ROUNDS } else { 0 } {
            let (mut best, mut tried) = (None::<Cut>, 0);
            for at in 0..self.columns.len() {
                let drawn = at + random.below(self.columns.len() - at);
                self.columns.swap(at, drawn);
                let column = self.columns[at];
                let (bins, all) = (
                    &mut self.bins[..sample.len()],
                    self.data.column(column.into()),
                );
                let (mut low, mut high, mut past) = (MISSING, 0, 0);
                for (bin, row) in bins.iter_mut().zip(sample.iter()) {
                    *bin = all[row];
                    (low, high, past) =
                        (low.min(*bin), high.max(*bin), past.max(bin.wrapping_add(1)));
                }
                if low == high {
                    continue;
                }
                let cut = match self.data.is_category[usize::from(column)] {
                    true => self.cut_categories(sample.len(), least, variance, random),
                    false => self.cut_numbers(
                        sample.len(),
                        least,
                        low..high.min(past),
                        high == MISSING,
                        random,
                    ),
                };
                if let Some(cut) = cut.filter(|cut| best.is_none_or(|best| cut.gain > best.gain)) {
                    best = Some(Cut {
                        node: Node { column, ..cut.node },
                        ..cut
                    });
                }
                tried += 1;
                if tried == self.growth.tries {
                    break;
                }
            }
            if best.is_some() || tried == 0 {
                return best.map(|cut| cut.node);
            }
        }
        None
    }

    #[inline(always)]
    fn cut_numbers(
        &self,
        count: usize,
        least: usize,
        thresholds: Range<u8>,
        has_missing: bool,
        random: &mut Generator,
    ) -> Option<Cut> {
        let bits = random.bits();
        let (shift, offset) = (
            u8::from(has_missing) & bits as u8,
            (bits >> 40) as f32 / (1 << 24) as f32,
        );
        let (mut cuts, span) = ([0; LANES], thresholds.len() as f32);
        for (lane, cut) in cuts.iter_mut().enumerate() {
            let share = if self.growth.shape > 0.0 {
                offset
            } else {
                (lane as f32 + offset) / LANES as f32
            };
            *cut = i32::from(thresholds.start) + (share * span).min(span - 1.0) as i32;
        }
        let (sums, rights) = sum_right(&self.bins[..count], &self.views[..count], shift, cuts);
        let mut best: Option<Cut> = None;
        for lane in 0..if self.growth.shape > 0.0 { 1 } else { LANES } {
            let (right, left) = (rights[lane] as usize, count - rights[lane] as usize);
            let merit = if self.growth.shape > 0.0 {
                self.merit(sums)
            } else {
                sums[lane] * sums[lane]
            };
            let gain = merit * count as f32 / (left * right) as f32;
            if left.min(right) >= least && best.is_none_or(|best| gain > best.gain) {
                // A missing value that no row here had follows the majority.
                let added = u8::from(!has_missing && left > right);
                let threshold = cuts[lane] as u8 + added;
                let node = Node {
                    threshold,
                    shift: shift + added,
                    ..Node::default()
                };
                best = Some(Cut { node, gain });
            }
        }
        best
    }

    /// Cuts the categories in the order of their means.
    fn cut_categories(
        &self,
        count: usize,
        least: usize,
        variance: f32,
        random: &mut Generator,
    ) -> Option<Cut> {
        let mut totals = [([0.0_f32; LANES], 0_usize); CATEGORIES];
        for (&bin, view) in self.bins[..count].iter().zip(&self.views) {
            let (sums, rows) = &mut totals[usize::from(bin) % CATEGORIES];
            (0..LANES).for_each(|lane| sums[lane] += view[lane]);
            *rows += 1;
        }
        let (mut order, mut present) = ([(0.0, 0); CATEGORIES], 0);
        for (code, (sums, rows)) in totals.iter().enumerate().filter(|(_, total)| total.1 > 0) {
            order[present] = (sums[0] / (rows + 2) as f32, code);
            present += 1;
        }
        let order = &mut order[..present];
        order.sort_unstable_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
        let chosen = random.below(present.max(2) - 1);
        let (mut best, mut sums, mut right, mut categories) = (None::<Cut>, [0.0; LANES], 0, 0_u32);
        let all = order.iter().fold(0_u32, |all, pair| all | 1 << pair.1);
        for (at, &(_, code)) in order[..present - 1].iter().enumerate() {
            (0..LANES).for_each(|lane| sums[lane] += totals[code].0[lane]);
            (right, categories) = (right + totals[code].1, categories | 1 << code);
            let chance = CHANCE_GAIN * (present - 2) as f32 * variance;
            let gain = self.merit(sums) * count as f32 / (right * (count - right)) as f32 - chance;
            let is_tried = self.growth.shape == 0.0 || at == chosen;
            if is_tried
                && right.min(count - right) >= least
                && best.is_none_or(|best| gain > best.gain)
            {
                let absent = if 2 * right > count { !all } else { 0 };
                let node = Node {
                    categories: categories | absent,
                    ..Node::leaf(0)
                };
                best = Some(Cut { node, gain });
            }
        }
        best
    }

    /// Moves the rows that go left to the front, in their order, and returns their number.
    #[inline(always)]
    fn partition(&mut self, node: Node, rows: &mut [u32]) -> usize {
        let (bins, mut left, mut right) = (self.data.column(node.column.into()), 0, 0);
        for at in 0..rows.len() {
            let row = rows[at];
            let goes_right = node.goes_right(bins[row as usize]);
            (rows[left], self.spare[right]) = (row, row);
            (left, right) = (
                left + usize::from(!goes_right),
                right + usize::from(goes_right),
            );
        }
        rows[left..].copy_from_slice(&self.spare[..right]);
        left
    }
}

/// Evenly spaced rows of a node.
#[derive(Clone, Copy)]
struct Sample<'a> {
    rows: &'a [u32],
    step: usize,
}

impl Sample<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        if self.step == 1 {
            self.rows.len()
        } else {
            self.rows.len() / self.step
        }
    }

    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(move |at| self.rows[at * self.step] as usize)
    }
}

/// For each lane's cut, the sum of that lane and the number of rows on its right.
#[inline(always)]
fn sum_right(bins: &[u8], views: &[Lanes], shift: u8, cuts: [i32; LANES]) -> (Lanes, [i32; LANES]) {
    let (mut sums, mut counts) = ([[0.0_f32; LANES]; 2], [0; LANES]);
    let ((pairs, last), views) = (bins.as_chunks::<2>(), views.as_chunks::<2>());
    for (bins, views) in pairs.iter().zip(views.0) {
        add_right(
            &mut sums[0],
            &mut counts,
            bins[0].wrapping_add(shift),
            &views[0],
            cuts,
        );
        add_right(
            &mut sums[1],
            &mut counts,
            bins[1].wrapping_add(shift),
            &views[1],
            cuts,
        );
    }
    if let ([bin], [view]) = (last, views.1) {
        add_right(
            &mut sums[0],
            &mut counts,
            bin.wrapping_add(shift),
            view,
            cuts,
        );
    }
    (0..LANES).for_each(|lane| sums[0][lane] += sums[1][lane]);
    (sums[0], counts)
}

#[inline(always)]
fn add_right(
    sums: &mut Lanes,
    counts: &mut [i32; LANES],
    bin: u8,
    view: &Lanes,
    cuts: [i32; LANES],
) {
    for lane in 0..LANES {
        let mask = (cuts[lane] - i32::from(bin)) >> 31;
        sums[lane] += f32::from_bits(view[lane].to_bits() & mask as u32);
        counts[lane] -= mask;
    }
}

vectorized! {
    fn grow[_simd](grower: &mut Grower<'_>, tree: &mut Tree, rows: &mut [u32], targets: &[f32], random: &mut Generator) {
        let mut waiting = vec![(0, 0)];
        while let Some((index, depth)) = waiting.pop() {
            let stretch = tree.stretches[index].clone();
            if depth == grower.growth.most_depth || stretch.len() < 2 * grower.growth.least_leaf {
                continue;
            }
            let own = &mut rows[stretch.clone()];
            let Some(node) = grower.best_cut(own, targets, random) else { continue };
            let (middle, left) = (stretch.start + grower.partition(node, own), tree.nodes.len());
            tree.nodes[index] = Node { left: left as u32, ..node };
            tree.nodes.extend([Node::leaf(left), Node::leaf(left + 1)]);
            tree.stretches.extend([stretch.start..middle, middle..stretch.end]);
            waiting.extend([(left + 1, depth + 1), (left, depth + 1)]);
        }
    }
}
