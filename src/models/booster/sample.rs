//! The rows that choose one tree's splits.
//!
//! A row is drawn with a chance that grows with its gradient and its mass, and counts in inverse
//! proportion. Both are then rounded into one integer, so that a histogram takes one addition for
//! each value, and the difference of two histograms is exact.

use super::residuals::Residuals;
use crate::numeric::random::Generator;

/// A gradient in the upper half and a mass in the lower.
pub type Packed = i64;
/// The sum of all sizes stays below this, with room for the rounding.
const TOTAL: f64 = (1 << 30) as f64;
const BLOCK: usize = 256;

#[inline(always)]
pub fn gradient_of(packed: Packed) -> f32 {
    (packed >> 32) as i32 as f32
}

#[inline(always)]
pub fn mass_of(packed: Packed) -> f32 {
    packed as i32 as f32
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Drawn {
    pub packed: Packed,
    pub row: u32,
}

#[derive(Default)]
pub struct Sample {
    pub rows: Vec<Drawn>,
    pub total: Packed,
    /// The packed mass of an average row of the sample.
    pub row_mass: f32,
    /// The gain that one given split has on average, if the gradients are noise.
    pub noise: f32,
    drawn: Vec<(f32, f32, u32)>,
}

impl Sample {
    /// Draws at most about `share` of the rows.
    #[inline(always)]
    pub fn draw(&mut self, residuals: &Residuals, share: f64, random: &mut Generator) {
        // The fewer rows are drawn, the more it matters that they are those with large gradients.
        let focus = (1.0 - share).max(0.0) * 0.8;
        let by_size = (share * focus / residuals.mean_size.max(1e-30)) as f32;
        let by_mass = (share * (1.0 - focus) / residuals.mean_mass) as f32;
        let (gradient, mut count) = (residuals.gradient(), 0);
        let blocks = (residuals.pulls.chunks(BLOCK)).zip(residuals.masses.chunks(BLOCK));
        let (mut gradients, mut masses) = ([0.0; BLOCK], [0.0; BLOCK]);
        let (mut bits, mut is_drawn) = ([0_u64; BLOCK / 4], [false; BLOCK]);
        for (block, (pulls, own)) in blocks.enumerate() {
            bits.fill_with(|| random.bits());
            let uniforms: &[u16; BLOCK] = bytemuck::cast_ref(&bits);
            let len = pulls.len().min(own.len()).min(BLOCK);
            for at in 0..len {
                let (gradient, mass) = (gradient(pulls[at], own[at]), own[at]);
                let chance = by_size * gradient.abs() + by_mass * mass;
                let chance = if chance < 1.0 && share < 1.0 {
                    chance
                } else {
                    1.0
                };
                is_drawn[at] = (f32::from(uniforms[at]) + 0.5 < chance * 65536.0) & (mass > 0.0);
                (gradients[at], masses[at]) = (gradient / chance, mass / chance);
            }
            if self.drawn.len() < count + BLOCK {
                self.drawn.resize(count + BLOCK, (0.0, 0.0, 0));
            }
            let (out, mut kept) = (&mut self.drawn[count..count + BLOCK], 0);
            for at in 0..len {
                out[kept % BLOCK] = (gradients[at], masses[at], (block * BLOCK + at) as u32);
                kept += usize::from(is_drawn[at]);
            }
            count += kept;
        }
        let (mut size, mut mass, mut squares) = (0.0, 0.0, 0.0);
        for &(gradient, own, _) in &self.drawn[..count] {
            let (gradient, own) = (f64::from(gradient), f64::from(own));
            (size, mass, squares) = (
                size + gradient.abs(),
                mass + own,
                squares + gradient * gradient,
            );
        }
        let (by_gradient, by_mass) = (TOTAL / size.max(1e-300), TOTAL / mass.max(1e-300));
        self.rows.clear();
        self.rows
            .extend(self.drawn[..count].iter().map(|&(gradient, mass, row)| {
                let gradient = (f64::from(gradient) * by_gradient) as i32;
                let mass = (f64::from(mass) * by_mass) as i32 + 1;
                Drawn {
                    packed: (i64::from(gradient) << 32) + i64::from(mass),
                    row,
                }
            }));
        self.total = self.rows.iter().map(|drawn| drawn.packed).sum();
        self.row_mass = (TOTAL / count.max(1) as f64) as f32;
        self.noise = (squares * by_gradient * by_gradient / TOTAL) as f32;
    }
}
