//! The crisp distribution's mean, deviation and CRPS, with no pass over the scores.
//!
//! Along one piece of a base, a breakpoint is linear in its position. So any sum over breakpoints
//! follows from running sums of the positions, which all rows share.

use std::ops::Range;

use super::base::{Base, Knots};
use super::bin::Bin;
use crate::distribution::{Functional, Limits};
use crate::numeric::unit_scale;

/// With m a score's mass, c the mass below its middle and x its position: Σ of each product.
#[derive(Clone, Copy, Default)]
struct Moments {
    m: f64,
    mx: f64,
    mxx: f64,
    mc: f64,
    mcx: f64,
}

impl Moments {
    #[inline(always)]
    fn plus(self, sign: f64, other: Self) -> Self {
        Self {
            m: self.m + sign * other.m,
            mx: self.mx + sign * other.mx,
            mxx: self.mxx + sign * other.mxx,
            mc: self.mc + sign * other.mc,
            mcx: self.mcx + sign * other.mcx,
        }
    }
}

/// The scores along one piece. Their x is `(position - middle) / unit`.
struct Piece {
    number: usize,
    scores: Range<usize>,
    middle: f64,
    unit: f64,
    whole: Moments,
    /// Summed outwards from the middle, so that a wild score spoils no sum that leaves it out.
    running: Vec<Moments>,
}

pub struct Sums(Vec<Piece>);

impl Sums {
    pub fn new(base: &Base, bin: &Bin) -> Self {
        let mut marks = Vec::with_capacity(bin.len());
        bin.for_each(|score| marks.push(base.mark(score)));
        let mut start = 0;
        let pieces = marks
            .chunk_by(|one, next| one.piece == next.piece)
            .map(|marks| {
                let (scores, half) = (start..start + marks.len(), marks.len() / 2);
                let middle = marks[half].position;
                let reach =
                    (middle - marks[0].position).max(marks[marks.len() - 1].position - middle);
                let scale = unit_scale(reach);
                let term = |at: usize| {
                    let (below, through) =
                        (bin.mass_before(start + at), bin.mass_before(start + at + 1));
                    let m = match &bin.weights {
                        Some(weights) => weights.pairs[start + at].1 / bin.weight_before(bin.len()),
                        None => bin.mass_before(1),
                    };
                    let (mc, x) = (
                        m * below.midpoint(through),
                        (marks[at].position - middle) * scale,
                    );
                    Moments {
                        m,
                        mx: m * x,
                        mxx: m * x * x,
                        mc,
                        mcx: mc * x,
                    }
                };
                let mut running = vec![Moments::default(); marks.len() + 1];
                (half..marks.len())
                    .for_each(|at| running[at + 1] = running[at].plus(1.0, term(at)));
                (0..half)
                    .rev()
                    .for_each(|at| running[at] = running[at + 1].plus(-1.0, term(at)));
                start = scores.end;
                Piece {
                    number: marks[0].piece,
                    scores,
                    middle,
                    unit: if reach > 0.0 { 1.0 / scale } else { 0.0 },
                    whole: running[marks.len()].plus(-1.0, running[0]),
                    running,
                }
            });
        Self(pieces.collect())
    }
}

/// One row's crisp distribution, clipped.
pub struct Crisp<'a> {
    sums: &'a Sums,
    bin: &'a Bin,
    knots: Knots<'a>,
    limits: Limits,
    /// The scores whose breakpoints lie within the limits.
    inside: Range<usize>,
}

impl<'a> Crisp<'a> {
    #[inline]
    pub fn new(bin: &'a Bin, knots: Knots<'a>, limits: Limits) -> Self {
        let (start, end) = match limits {
            Limits::NONE => (0, bin.len()),
            _ => bin.bracket(knots.scores((limits.0, limits.1))),
        };
        Self {
            sums: bin.sums(knots.base),
            bin,
            knots,
            limits,
            inside: start..end,
        }
    }

    #[inline]
    pub fn functional(&self, functional: Functional) -> f64 {
        match functional {
            Functional::Mean => self.mean(),
            Functional::Std => self.std(),
            Functional::Crps(label) => self.crps(label),
            Functional::MeanBetween(from, to) => self.mean_between(from, to),
        }
    }

    /// Sums `term(offset, slope, moments)` over stretches of some scores, along each of which the
    /// clipped breakpoints are `offset + slope * x`.
    #[inline(always)]
    fn sum(&self, scores: Range<usize>, term: impl Fn(f64, f64, Moments) -> f64) -> f64 {
        let (start, end) = (
            scores.start.max(self.inside.start),
            scores.end.min(self.inside.end),
        );
        let mut total = 0.0;
        for piece in &self.sums.0 {
            let own = start.max(piece.scores.start)..end.min(piece.scores.end);
            if !own.is_empty() {
                let running = |index: usize| piece.running[index - piece.scores.start];
                let moments = match own == piece.scores {
                    true => piece.whole,
                    false => running(own.end).plus(-1.0, running(own.start)),
                };
                let (origin, slope) = self.knots.piece(piece.number);
                total += term(origin + slope * piece.middle, slope * piece.unit, moments);
            }
        }
        for (limit, own) in [
            (
                self.limits.0,
                scores.start..scores.end.min(self.inside.start),
            ),
            (self.limits.1, scores.start.max(self.inside.end)..scores.end),
        ] {
            if !own.is_empty() {
                let (below, through) = (
                    self.bin.mass_before(own.start),
                    self.bin.mass_before(own.end),
                );
                let m = through - below;
                let mc = m * below.midpoint(through);
                total += term(
                    limit,
                    0.0,
                    Moments {
                        m,
                        mc,
                        ..Moments::default()
                    },
                );
            }
        }
        total
    }

    #[inline]
    fn value(&self, index: usize) -> f64 {
        let mark = self.knots.base.mark(self.bin.nth(index));
        self.limits.clip(self.knots.label(mark))
    }

    #[inline]
    fn excess(&self, scores: Range<usize>, centre: f64) -> f64 {
        self.sum(scores, |offset, slope, sums| {
            (offset - centre) * sums.m + slope * sums.mx
        })
    }

    #[inline]
    fn mean(&self) -> f64 {
        // Centring makes the mean of equal values that very value.
        let centre = self.value(self.bin.len() / 2);
        centre + self.excess(0..self.bin.len(), centre)
    }

    fn std(&self) -> f64 {
        let (mean, count) = (self.mean(), self.bin.len());
        let (least, most) = (self.value(0), self.value(count - 1));
        // A breakpoint within rounding of a limit may count as inside, and nothing would scale it.
        if least == most {
            return 0.0;
        }
        let scale = unit_scale((mean - least).max(most - mean));
        let variance = self.sum(0..count, |offset, slope, sums| {
            let (offset, slope) = ((offset - mean) * scale, slope * scale);
            offset * (offset * sums.m + 2.0 * slope * sums.mx) + slope * (slope * sums.mxx)
        });
        variance.max(0.0).sqrt() / scale
    }

    #[inline]
    fn crps(&self, label: f64) -> f64 {
        let rank = match label {
            _ if label <= self.limits.0 => 0,
            _ if label >= self.limits.1 => self.bin.len(),
            _ => self.bin.bracket(self.knots.scores((label, label))).0,
        };
        let below = self.sum(0..rank, |offset, slope, sums| {
            (label - offset) * sums.mc - slope * sums.mcx
        });
        let above = self.sum(rank..self.bin.len(), |offset, slope, sums| {
            (offset - label) * (sums.m - sums.mc) + slope * (sums.mx - sums.mcx)
        });
        (2.0 * (below + above)).abs()
    }

    fn mean_between(&self, from: f64, to: f64) -> f64 {
        let (first, last) = (self.bin.index_at(from), self.bin.index_at(to));
        let edge = self.value(first);
        if first >= last {
            return edge;
        }
        let part = (to - self.bin.mass_before(last)).max(0.0) * (self.value(last) - edge);
        edge + (self.excess(first + 1..last, edge) + part) / (to - from)
    }
}
