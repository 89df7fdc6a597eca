//! How a series' errors grow, and its latest ones fade, with the lead: the number of rows whose
//! labels are still unknown when a row is predicted.
//!
//! Every label also judges the corrections that were current 1, 2 to 3, 4 to 7, … labels before it.
//! So the first long batch already gets its widths. Later ones go by how earlier batches fared, as
//! the forecasts themselves may be worse further on. A row at the usual lead is left as it is.

use bytemuck::{Pod, Zeroable};

use super::blend::average;

const RUNGS: usize = 10;
/// As long as the regression's memory.
const RATE: f64 = 0.0005;
/// Fewer labels say nothing of leads.
const FEWEST: f64 = 16.0;
/// What the judged corrections are worth beside real batches, in batches.
const WORTH: f64 = 4.0;
/// In scales. Also the most by which a lead widens or narrows a row.
const FARTHEST: f64 = 100.0;

/// What earlier errors add to a forecast.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Correction {
    pub lasting: f64,
    pub recent: f64,
}

/// How a row differs from one at the usual lead.
pub struct Reach {
    /// The share of the recent correction to add.
    pub gain: f64,
    pub widening: f64,
    /// By how many rows its lead is longer.
    pub excess: f64,
}

/// How well corrections explain errors: moving averages, in scales.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Fit {
    count: f64,
    square: f64,
    product: f64,
    size: f64,
}

impl Fit {
    fn learn(&mut self, error: f64, by: Correction, slope: f64, scale: f64) {
        let scaled = |value: f64| (value / scale).clamp(-FARTHEST, FARTHEST);
        let (recent, rest) = (scaled(by.recent), scaled(error - by.lasting));
        self.count += 1.0;
        average(&mut self.square, recent * recent, RATE, self.count);
        average(&mut self.product, recent * rest, RATE, self.count);
        average(
            &mut self.size,
            (rest - slope * recent).abs(),
            RATE,
            self.count,
        );
    }

    /// The labels of one span share a correction, and so count as one.
    fn spans(&self, rung: usize) -> f64 {
        self.count.min(1.0 / RATE) / span(rung)
    }

    /// How much of the recent correction holds. `prior` counts as one span.
    fn slope(&self, rung: usize, prior: f64) -> f64 {
        let spans = self.spans(rung);
        ((spans * self.product + prior) / (spans * self.square + 1.0)).clamp(0.0, FARTHEST)
    }
}

/// Rung k is for labels from 2^k to 2^(k + 1) − 1 steps ahead.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rung {
    current: Correction,
    next: Correction,
    /// Of all labels, and of those that were this far into a batch.
    judged: Fit,
    batched: Fit,
    /// The share of the labels that were learned at this lead.
    share: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Leads {
    count: f64,
    usual: f64,
    /// The labels since one whose lead was 0.
    since_prompt: f64,
    rungs: [Rung; RUNGS],
}

fn span(rung: usize) -> f64 {
    f64::from(1u32 << rung)
}

/// The lead in the middle of a rung.
fn middle(rung: usize) -> f64 {
    1.5 * (span(rung) - 1.0)
}

/// The weights that interpolate between the rungs' middles.
fn weights(lead: f64) -> [f64; RUNGS] {
    let below = (1..RUNGS - 1).filter(|&at| middle(at) <= lead).count();
    let share = ((lead - middle(below)) / (1.5 * span(below))).min(1.0);
    let mut weights = [0.0; RUNGS];
    (weights[below], weights[below + 1]) = (1.0 - share, share);
    weights
}

impl Leads {
    /// They never grow with the lead.
    fn slopes(&self) -> [f64; RUNGS] {
        let (mut slope, mut most) = (1.0, FARTHEST);
        std::array::from_fn(|at| {
            slope = self.rungs[at].judged.slope(at, slope).min(most);
            most = slope;
            slope
        })
    }

    /// They never shrink with the lead. Past what has been seen, they grow as they last did.
    fn sizes(&self) -> [f64; RUNGS] {
        let mut sizes = [self.rungs[0].judged.size.max(1.0 / FARTHEST); RUNGS];
        for at in 1..RUNGS {
            let fit = &self.rungs[at].judged;
            sizes[at] = if fit.spans(at) >= 2.0 {
                fit.size.max(sizes[at - 1])
            } else {
                let growth = (sizes[at - 1] / sizes[at.saturating_sub(3)]).sqrt();
                sizes[at - 1] * growth.min(2.0)
            };
        }
        sizes
    }

    /// How far a lead is from the usual one.
    pub fn oddness(&self, lead: f64) -> f64 {
        f64::from(self.count >= FEWEST) * (lead - self.usual).abs()
    }

    pub fn reach(&self, lead: f64) -> Option<Reach> {
        if self.oddness(lead) == 0.0 && self.since_prompt == 0.0 || self.count < FEWEST {
            return None;
        }
        let (weights, slopes, sizes) = (weights(lead), self.slopes(), self.sizes());
        let (mut gain, mut size, mut usual_size) = (0.0, 0.0, 0.0);
        for (at, Rung { batched, share, .. }) in self.rungs.iter().enumerate() {
            let trust = batched.spans(at) / (batched.spans(at) + WORTH);
            gain += weights[at] * batched.slope(at, slopes[at]) - share * slopes[at];
            size += weights[at] * (sizes[at] + trust * (batched.size - sizes[at]));
            usual_size += share * sizes[at];
        }
        Some(Reach {
            gain,
            widening: (size / usual_size).clamp(1.0 / FARTHEST, FARTHEST),
            excess: (lead - self.usual).max(0.0),
        })
    }

    /// Counts a label. Returns whether its row was in a batch that began with no label unknown.
    pub fn is_batched(&mut self, lead: f64) -> bool {
        let follows_batch = lead == 0.0 && self.since_prompt > 0.0;
        self.since_prompt = f64::from(lead > 0.0) * (self.since_prompt + 1.0);
        self.count >= FEWEST && (follows_batch || (1.0..=lead).contains(&self.since_prompt))
    }

    /// Learns the `error` of a row of a batch, and the correction that it was issued with.
    pub fn learn_batched(&mut self, lead: f64, error: f64, scale: f64, issued: Correction) {
        let at = (((lead + 1.0) as u64).max(1).ilog2() as usize).min(RUNGS - 1);
        let slope = self.rungs[at].batched.slope(at, self.slopes()[at]);
        self.rungs[at].batched.learn(error, issued, slope, scale);
    }

    /// Learns the `error` of a row at this lead, and the correction that it leaves.
    pub fn learn(&mut self, lead: f64, error: f64, scale: f64, left: Correction) {
        self.count += 1.0;
        average(&mut self.usual, lead, RATE, self.count);
        let (weights, slopes) = (weights(lead), self.slopes());
        for (at, rung) in self.rungs.iter_mut().enumerate() {
            average(&mut rung.share, weights[at], RATE, self.count);
            if self.count >= 2.0 * span(at) {
                rung.judged.learn(error, rung.current, slopes[at], scale);
            }
            let phase = self.count as u64 % (1 << at);
            if phase == 0 {
                rung.next = left;
            }
            if phase + 1 == 1 << at {
                rung.current = rung.next;
            }
        }
    }
}
