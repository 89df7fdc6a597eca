//! Judges the cuts of one node, 32 at a time.
//!
//! Each row of the node has a target, as a small whole number, and a *bucket*: how many of seven
//! of the node's own targets it exceeds. One pass over the rows finds, for a random cut in each of
//! 32 columns, the sum of the targets and the size of each bucket on the right. A cut's gain is the
//! squared error that it saves in the target, and in the indicators of the seven steps between buckets.
//! All sums are whole numbers, so every processor grows the same tree.

use super::bins::{BLOCK, Binned, Block, CATEGORIES, MISSING};
use super::nodes::Node;
use crate::numeric::random::Generator;

/// A cut is chosen on at most this many of a node's rows.
pub const SAMPLE: usize = 2048;
const BUCKETS: usize = 8;
/// One mean deviation of a node's targets is this many units, and a target at most five of those.
const UNIT: f32 = 96.0;
const CLIP: f32 = 5.0 * UNIT;
/// This many targets add up within 16 bits.
const SHORT_SUM: usize = 64;
/// Ordering categories by their means gains this much variance for each, by chance alone.
const CHANCE_GAIN: f32 = 0.6;

#[derive(Clone, Copy)]
pub struct Cut {
    pub node: Node,
    pub gain: f32,
}

/// A sample of one node's rows.
pub struct Judge {
    /// The weight of the distribution's shape beside its mean.
    shape: f32,
    pub rows: Vec<u32>,
    values: Vec<f32>,
    targets: Vec<i16>,
    buckets: Vec<u8>,
    /// The mean of the target, and of each indicator.
    means: [f32; BUCKETS],
    variance: f32,
    least: f32,
}

impl Judge {
    pub fn new(shape: f32) -> Self {
        Self {
            shape: shape * UNIT,
            rows: Vec::new(),
            values: Vec::new(),
            targets: Vec::new(),
            buckets: Vec::new(),
            means: [0.0; BUCKETS],
            variance: 0.0,
            least: 1.0,
        }
    }

    /// Takes evenly spaced rows of a node. Returns false if their targets are all equal.
    #[inline(always)]
    pub fn load(
        &mut self,
        rows: &[u32],
        targets: &[f32],
        least_leaf: usize,
        random: &mut Generator,
    ) -> bool {
        self.rows.clear();
        self.least = least_leaf as f32;
        if rows.len() <= SAMPLE {
            self.rows.extend_from_slice(rows);
        } else {
            let step = rows.len().div_ceil(SAMPLE);
            self.rows.extend(rows.iter().step_by(step));
            self.least = (self.least / step as f32).ceil();
        }
        let (count, first) = (self.rows.len(), targets[rows[0] as usize]);
        self.values.resize(count, 0.0);
        self.targets.resize(count, 0);
        self.buckets.resize(count, 0);
        for (value, &row) in self.values.iter_mut().zip(&self.rows) {
            *value = targets[row as usize] - first;
        }
        let share = 1.0 / count as f32;
        let mean = sum(&self.values, 0.0, false) * share;
        let deviation = sum(&self.values, mean, true) * share;
        if deviation < 1e-30 {
            return false;
        }
        let (scale, mut total, mut squares) = (UNIT / deviation, 0, 0);
        for (target, value) in self.targets.iter_mut().zip(&self.values) {
            // Adding this rounds to a whole number, and leaves that number in the low bits.
            const ROUNDER: f32 = (3 << 22) as f32;
            *target = (((value - mean) * scale).clamp(-CLIP, CLIP) + ROUNDER).to_bits() as i16;
            total += i32::from(*target);
            squares += i32::from(*target) * i32::from(*target);
        }
        self.means[0] = total as f32 * share;
        self.variance = squares as f32 * share - self.means[0] * self.means[0];
        if self.shape > 0.0 {
            self.fill_buckets(random);
        }
        true
    }

    #[inline(always)]
    fn fill_buckets(&mut self, random: &mut Generator) {
        let (mut pivots, count) = ([f32::INFINITY; BUCKETS], self.values.len());
        let bits = [random.bits(), random.bits()];
        for (pivot, &bits) in pivots[1..]
            .iter_mut()
            .zip(bytemuck::cast_slice::<_, u16>(&bits))
        {
            *pivot = self.values[(usize::from(u16::from_le(bits)) * count) >> 16];
        }
        let mut sizes = [0_u16; BUCKETS];
        for (bucket, &value) in self.buckets.iter_mut().zip(&self.values) {
            *bucket = 0;
            for pivot in pivots {
                *bucket += u8::from(value > pivot);
            }
        }
        self.buckets
            .iter()
            .for_each(|&bucket| sizes[usize::from(bucket) % BUCKETS] += 1);
        let mut above = 0.0;
        for bucket in (1..BUCKETS).rev() {
            above += f32::from(sizes[bucket]) / count as f32;
            self.means[bucket] = above;
            self.variance += self.shape * self.shape * above * (1.0 - above);
        }
    }

    /// The gains of some cuts, or 0, and the rows on their right. `sizes` are those of the buckets.
    #[inline(always)]
    fn gains<const N: usize>(
        &self,
        sums: &[i32; N],
        sizes: &[[i16; N]; BUCKETS],
    ) -> ([f32; N], [f32; N]) {
        let (mut rights, mut merits, count) = ([0.0; N], [0.0; N], self.rows.len() as f32);
        let buckets = if self.shape > 0.0 { BUCKETS } else { 1 };
        for sizes in &sizes[..buckets] {
            (0..N).for_each(|lane| rights[lane] += f32::from(sizes[lane]));
        }
        let mut above = [0.0; N];
        for bucket in (1..buckets).rev() {
            for lane in 0..N {
                above[lane] += f32::from(sizes[bucket][lane]);
                let excess = self.shape * (above[lane] - rights[lane] * self.means[bucket]);
                merits[lane] += excess * excess;
            }
        }
        for lane in 0..N {
            let (right, left) = (rights[lane], count - rights[lane]);
            let excess = sums[lane] as f32 - right * self.means[0];
            // The 1 lets a cut that gains nothing still be told from one that is not allowed.
            let gain = 1.0 + (merits[lane] + excess * excess) * count / (left * right);
            merits[lane] = if left >= self.least && right >= self.least {
                gain
            } else {
                0.0
            };
        }
        (merits, rights)
    }

    /// Each lane's least and greatest bin, and one past the greatest that is not missing.
    #[inline(always)]
    fn extremes(&self, (blocks, stride): (&[Block], usize)) -> [Block; 3] {
        let (mut low, mut high, mut past) = ([MISSING; BLOCK], [0; BLOCK], [0_u8; BLOCK]);
        // Four rows to a step, since each step must wait for the one before.
        for rows in self.rows.chunks(4) {
            let bins = |at: usize| &blocks[rows[at.min(rows.len() - 1)] as usize * stride];
            let (a, b, c, d) = (bins(0), bins(1), bins(2), bins(3));
            for lane in 0..BLOCK {
                let (a, b, c, d) = (a[lane], b[lane], c[lane], d[lane]);
                low[lane] = low[lane].min(a.min(b).min(c.min(d)));
                high[lane] = high[lane].max(a.max(b).max(c.max(d)));
                let (a, b) = (
                    a.wrapping_add(1).max(b.wrapping_add(1)),
                    c.wrapping_add(1).max(d.wrapping_add(1)),
                );
                past[lane] = past[lane].max(a.max(b));
            }
        }
        [low, high, past]
    }

    /// Right of each lane's cut: the sum of the targets, and the size of each bucket.
    #[inline(always)]
    fn sum_right<const HAS_BUCKETS: bool>(
        &self,
        (blocks, stride): (&[Block], usize),
        thresholds: Block,
        shifts: Block,
    ) -> ([i32; BLOCK], [[i16; BLOCK]; BUCKETS]) {
        let (mut sums, mut sizes) = ([0; BLOCK], [[0_i16; BLOCK]; BUCKETS]);
        let stretches = self
            .rows
            .chunks(SHORT_SUM)
            .zip(self.targets.chunks(SHORT_SUM));
        for ((rows, targets), buckets) in stretches.zip(self.buckets.chunks(SHORT_SUM)) {
            let (mut short, mut rights) = ([0_i16; BLOCK], [0_i16; BLOCK]);
            for ((&row, &target), &bucket) in rows.iter().zip(targets).zip(buckets) {
                let bins = &blocks[row as usize * stride];
                let mut masks = [0_i16; BLOCK];
                for lane in 0..BLOCK {
                    masks[lane] =
                        -i16::from(bins[lane].wrapping_add(shifts[lane]) > thresholds[lane]);
                    short[lane] += target & masks[lane];
                    rights[lane] -= masks[lane];
                }
                if HAS_BUCKETS {
                    let sizes = &mut sizes[usize::from(bucket) % BUCKETS];
                    for lane in 0..BLOCK {
                        sizes[lane] -= masks[lane];
                    }
                }
            }
            for lane in 0..BLOCK {
                sums[lane] += i32::from(short[lane]);
                sizes[0][lane] += if HAS_BUCKETS { 0 } else { rights[lane] };
            }
        }
        (sums, sizes)
    }

    /// The best of about `tries` random cuts in one block of columns.
    #[inline(always)]
    pub fn cut_numbers(
        &self,
        data: &Binned,
        block: usize,
        tries: f32,
        random: &mut Generator,
    ) -> Option<Cut> {
        let blocks = (data.blocks(block), data.block_count());
        let [low, high, past] = self.extremes(blocks);
        let (places, coins) = (random_block(random), random_block(random));
        let (mut thresholds, mut shifts, mut varying) = ([0; BLOCK], [0; BLOCK], 0_u8);
        for lane in 0..BLOCK {
            let span =
                high[lane].min(past[lane]).saturating_sub(low[lane]) & data.is_number(block)[lane];
            let offset = ((u16::from(span) * u16::from(places[lane])) >> 8) as u8;
            thresholds[lane] = if span > 0 {
                low[lane].wrapping_add(offset)
            } else {
                u8::MAX
            };
            shifts[lane] = u8::from(high[lane] == MISSING) & coins[lane];
            varying += u8::from(span > 0);
        }
        if varying == 0 {
            return None;
        }
        let (sums, sizes) = match self.shape > 0.0 {
            true => self.sum_right::<true>(blocks, thresholds, shifts),
            false => self.sum_right::<false>(blocks, thresholds, shifts),
        };
        let (mut gains, rights) = self.gains(&sums, &sizes);
        for (lane, &must_rise) in data.is_rising(block).iter().enumerate() {
            let falls = (sums[lane] as f32) < rights[lane] * self.means[0];
            gains[lane] = if must_rise & falls { 0.0 } else { gains[lane] };
        }
        // A gain's low bits make way for its lane, and its sign bit for whether the lane was drawn.
        let (limit, mut best) = ((255.0 * tries / f32::from(varying)) as u8, 0);
        for lane in 0..BLOCK {
            let is_drawn = (coins[lane] <= limit) & (gains[lane] > 0.0);
            best = best.max(u32::from(is_drawn) << 31 | gains[lane].to_bits() & !31 | lane as u32);
        }
        let lane = best as usize % BLOCK;
        // A missing value that no row here had follows the majority.
        let added = u8::from(high[lane] != MISSING && 2.0 * rights[lane] < self.rows.len() as f32);
        let node = Node {
            column: data.column_in(block, lane),
            threshold: thresholds[lane].wrapping_add(added),
            shift: shifts[lane] + added,
            ..Node::default()
        };
        (gains[lane] > 0.0).then_some(Cut {
            node,
            gain: gains[lane],
        })
    }

    /// Cuts the categories in the order of their means: anywhere for a shape, and else where best.
    pub fn cut_categories(
        &self,
        data: &Binned,
        column: u16,
        random: &mut Generator,
    ) -> Option<Cut> {
        let (mut sums, mut sizes) = ([0_i32; CATEGORIES], [[0_i16; BUCKETS]; CATEGORIES]);
        let (codes, mut present) = (data.column(column.into()), 0_u32);
        for ((&row, &target), &bucket) in self.rows.iter().zip(&self.targets).zip(&self.buckets) {
            let code = usize::from(codes[row as usize]) % CATEGORIES;
            sums[code] += i32::from(target);
            sizes[code][usize::from(bucket) % BUCKETS] += 1;
            present |= 1 << code;
        }
        let (count, mut order, mut rest) =
            (present.count_ones() as usize, [(0, 0); CATEGORIES], present);
        if count < 2 {
            return None;
        }
        for entry in &mut order[..count] {
            let code = rest.trailing_zeros() as usize;
            let rows: i16 = sizes[code].iter().sum();
            (*entry, rest) = (
                (-16 * sums[code] / (i32::from(rows) + 2), code),
                rest & (rest - 1),
            );
        }
        order[..count].sort_unstable();
        let last = if self.shape > 0.0 {
            random.below(count - 1)
        } else {
            count - 2
        };
        let (mut sum, mut right, mut categories, mut best) = ([0], [[0]; BUCKETS], 0, None::<Cut>);
        for (at, &(_, code)) in order[..=last].iter().enumerate() {
            (sum[0], categories) = (sum[0] + sums[code], categories | 1 << code);
            (0..BUCKETS).for_each(|bucket| right[bucket][0] += sizes[code][bucket]);
            if self.shape > 0.0 && at < last {
                continue;
            }
            let ([gain], [rows]) = self.gains(&sum, &right);
            let excess = gain - CHANCE_GAIN * (count - 2) as f32 * self.variance;
            if gain > 0.0 && best.is_none_or(|best| excess > best.gain) {
                // A category that no row here had follows the majority.
                let absent = if 2.0 * rows > self.rows.len() as f32 {
                    !present
                } else {
                    0
                };
                let node = Node {
                    categories: categories | absent,
                    column,
                    ..Node::leaf(0)
                };
                best = Some(Cut { node, gain: excess });
            }
        }
        best
    }
}

#[inline(always)]
fn random_block(random: &mut Generator) -> Block {
    bytemuck::cast([(); BLOCK / 8].map(|()| random.bits().to_le()))
}

/// Σ (value − centre), or of its size, in eight fixed strands.
#[inline(always)]
fn sum(values: &[f32], centre: f32, is_absolute: bool) -> f32 {
    let term = |value: f32| {
        if is_absolute {
            (value - centre).abs()
        } else {
            value - centre
        }
    };
    let ((whole, rest), mut strands) = (values.as_chunks::<8>(), [0.0; 8]);
    let mut total = 0.0;
    if !whole.is_empty() {
        for values in whole {
            (0..8).for_each(|lane| strands[lane] += term(values[lane]));
        }
        total = strands.iter().sum();
    }
    rest.iter().fold(total, |total, &value| total + term(value))
}
