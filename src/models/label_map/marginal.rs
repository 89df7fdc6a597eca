//! G⁻¹, the labels' own quantile function, from their cells.
//!
//! It is flat at a common value, keeps the mean of every other cell, and ends in generalised Pareto
//! tails that keep the mean of the outermost few labels.

use super::lattice::Lattice;
use super::tally::Tally;

/// A tail's shape is shrunk as if so many more labels had shown an exponential one.
const SHAPE_DOUBT: f64 = 10.0;
/// The variance is finite below ½.
const MOST_SHAPE: f64 = 0.45;
/// A tail goes on until so many labels are expected beyond it.
const LAST_EXPECTED: f64 = 0.03;
/// No atom has more than one part in so many of the probability.
const ATOMS: f64 = 128.0;

#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub label: f64,
    /// The share of the labels below it.
    pub share: f64,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Common,
    Body,
    /// With the label at which the tail starts.
    Tail(f64),
}

#[derive(Clone, Copy)]
struct Cell {
    low: f64,
    mean: f64,
    high: f64,
    weight: f64,
    is_common: bool,
}

impl Cell {
    fn mirrored(self) -> Self {
        Self {
            low: -self.high,
            mean: -self.mean,
            high: -self.low,
            ..self
        }
    }
}

pub struct Marginal {
    pub points: Vec<Point>,
    /// The least and the greatest label that may occur: a common extreme, or else 0.
    pub ends: (f64, f64),
    pub weight: f64,
    /// Measured from the centre.
    pub mean: f64,
}

impl Marginal {
    pub fn of(tally: &Tally, lattice: Option<Lattice>) -> Self {
        let signs = (
            if tally.totals.negative > 0.0 {
                f64::NEG_INFINITY
            } else {
                0.0
            },
            if tally.totals.positive > 0.0 {
                f64::INFINITY
            } else {
                0.0
            },
        );
        let cells = cells_of(tally, lattice, signs);
        let weight: f64 = cells.iter().map(|cell| cell.weight).sum();
        let end = |cell: Cell, sign: f64| if cell.is_common { cell.mean } else { sign };
        let ends = (end(cells[0], signs.0), end(cells[cells.len() - 1], signs.1));

        let mirrored = Vec::from_iter(cells.iter().map(|cell| cell.mirrored()));
        let (first, lower) = tail(&mirrored, weight, -ends.0);
        let (cut, upper) = tail(&Vec::from_iter(cells.iter().rev().copied()), weight, ends.1);
        let mut points = Vec::from_iter(lower.iter().rev().map(|&(label, beyond)| Point {
            label: -label,
            share: beyond / weight,
            kind: Kind::Tail(-lower[0].0),
        }));
        let mut passed: f64 = cells[..first].iter().map(|cell| cell.weight).sum();
        for cell in &cells[first..cells.len() - cut] {
            let kind = if cell.is_common {
                Kind::Common
            } else {
                Kind::Body
            };
            let point = |label: f64, part: f64| Point {
                label,
                share: (passed + part * cell.weight) / weight,
                kind,
            };
            points.push(point(cell.low, 0.0));
            if cell.low < cell.high {
                // Two straight pieces that meet here have the cell's mean.
                points.push(point(
                    cell.mean,
                    (cell.high - cell.mean) / (cell.high - cell.low),
                ));
            }
            points.push(point(cell.high, 1.0));
            passed += cell.weight;
        }
        points.extend(upper.iter().map(|&(label, beyond)| Point {
            label,
            share: 1.0 - beyond / weight,
            kind: Kind::Tail(upper[0].0),
        }));
        points.dedup_by(|next, last| {
            let is_same = next.label == last.label && (next.share - last.share).abs() < 1e-12;
            if is_same && next.kind == Kind::Common {
                *last = *next;
            }
            is_same
        });
        let mean = tally.cells.iter().map(|[_, sum]| sum / weight).sum();
        Self {
            points,
            ends,
            weight,
            mean,
        }
    }

    /// If 0 is a common label and an extreme one, about the median of the others.
    pub fn usual_other(&self) -> Option<f64> {
        let mut zeros =
            (self.points.iter()).filter(|own| own.label == 0.0 && own.kind == Kind::Common);
        let (below, through) = (zeros.next()?.share, zeros.next_back()?.share);
        let mut others = self.points.iter().filter(|own| own.label != 0.0);
        let found = match self.ends {
            (0.0, _) => others.find(|own| own.share >= 0.5 + 0.5 * through),
            (_, 0.0) => others.rfind(|own| own.share <= 0.5 * below),
            _ => None,
        };
        found.map(|own| own.label)
    }
}

impl Tally {
    /// The labels' own distribution, as the logarithms of rising atoms with their probabilities.
    pub fn log_atoms(&self) -> Vec<[f64; 2]> {
        let mut atoms = Vec::new();
        for [low, high] in Marginal::of(self, None).points.array_windows() {
            let (mass, parts) = (
                high.share - low.share,
                (ATOMS * (high.share - low.share)).ceil(),
            );
            let middle =
                |part: usize| low.label + (high.label - low.label) * (part as f64 + 0.5) / parts;
            atoms.extend(
                (0..parts as usize).map(|part| [middle(part).max(1e-300).ln(), mass / parts]),
            );
        }
        let total: f64 = atoms.iter().map(|[_, mass]| mass).sum();
        atoms.iter_mut().for_each(|[_, mass]| *mass /= total);
        if atoms.is_empty() {
            vec![[0.0, 1.0]]
        } else {
            atoms
        }
    }
}

/// Those that hold labels.
fn cells_of(tally: &Tally, lattice: Option<Lattice>, signs: (f64, f64)) -> Vec<Cell> {
    let edges = &tally.edges;
    let filled = tally
        .cells
        .iter()
        .enumerate()
        .filter(|(_, [weight, _])| *weight > 0.0);
    let cell = |(at, &[weight, sum]): (usize, &[f64; 2])| {
        let mean = tally.layout.centre + sum / weight;
        let start = at.checked_sub(1).map_or(mean.min(edges[0]), |at| edges[at]);
        let end = edges.get(at).copied().unwrap_or(mean.max(start));
        let is_common = at > 0 && at < edges.len() && start.next_up() == end;
        let is_before_common = edges.get(at + 1) == Some(&end.next_up());
        let (mut low, mut high) = (start, if is_before_common { end.next_up() } else { end });
        if is_common {
            (low, high) = (end, end);
        } else if let Some(lattice) = lattice {
            let half = 0.51 * lattice.spacing();
            (low, high) = (lattice.nearest(low + half), lattice.nearest(high - half));
        }
        let low = low.max(signs.0).min(signs.1);
        let high = high.min(signs.1).max(low);
        Cell {
            low,
            mean: mean.max(low).min(high),
            high,
            weight,
            is_common,
        }
    };
    filled.map(cell).collect()
}

/// The upper tail of cells that are listed from the top down: how many of them it replaces, and its
/// rising labels below `limit`, each with the weight beyond it.
fn tail(cells: &[Cell], total: f64, limit: f64) -> (usize, Vec<(f64, f64)>) {
    // The cells up to some weight, their weight, their lower edge, and their mean excess over it.
    let outermost = |wanted: f64, may_be_common: bool| {
        let (mut count, mut weight) = (0, 0.0);
        while let Some(cell) = cells.get(count)
            && weight < wanted
            && weight + cell.weight < total / 2.0
            && (may_be_common || !cell.is_common)
        {
            (count, weight) = (count + 1, weight + cell.weight);
        }
        let start = cells[count.saturating_sub(1)].low;
        let excess = cells[..count]
            .iter()
            .map(|cell| cell.weight / weight * (cell.mean - start));
        (count, weight, start, excess.sum::<f64>())
    };
    let (count, weight, start, excess) = outermost((total.sqrt() / 2.0).max(3.0), false);
    // Labels that crowd against a limit have no room for a tail.
    if count == 0 || start + 4.0 * excess > limit {
        return (0, Vec::new());
    }
    // The mean excess of a Pareto law rises with the threshold, at the rate ξ / (1 − ξ).
    let (.., inner_start, inner_excess) = outermost(4.0 * weight, true);
    let rate = ((excess - inner_excess) / (start - inner_start)).max(0.0);
    let shape =
        ((1.0 - 1.0 / (1.0 + rate)) * weight / (weight + SHAPE_DOUBT)).clamp(1e-6, MOST_SHAPE);
    let point = |halvings: i32| {
        let rarity = f64::from(halvings) * std::f64::consts::LN_2;
        (
            start + excess * (1.0 - shape) * (shape * rarity).exp_m1() / shape,
            weight * (-rarity).exp(),
        )
    };
    let is_kept = |&(label, beyond): &(f64, f64)| {
        label < limit.min(1e304) && beyond > LAST_EXPECTED * weight.min(1.0)
    };
    (count, (0..40).map(point).take_while(is_kept).collect())
}
