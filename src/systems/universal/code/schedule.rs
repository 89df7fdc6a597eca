//! The order in which columns give their bits to the code beyond the tree.

use super::tree::{Entry, Grown};
use crate::numeric::dot;

pub const TURNS: usize = 64;
/// The weight of a column that the tuning rows show no change in. Others start from 1.
const CONSTANT_WEIGHT: f64 = 0.25;
/// Rough facts about a whole column are taken from at most this many rows.
pub const SAMPLE: usize = 1024;
/// Even a column that copied another in every tuning row gets a turn in the end.
const LEAST_NOVELTY: f64 = 1e-4;

/// Gives each turn to the heaviest column, whose weight then halves. A column that follows one
/// that has had a turn is held back, since its first bits would cut next to nothing.
pub fn schedule(grown: &Grown) -> Vec<usize> {
    let ranks: Vec<Vec<f64>> = grown.orders.iter().map(|order| unit_ranks(order)).collect();
    let trend = ranks.len() - 1;
    let weight = |(at, order): (usize, &Vec<Entry>)| match order
        .iter()
        .all(|entry| entry.rank == order[0].rank)
    {
        true if at == trend => 0.0,
        true => CONSTANT_WEIGHT,
        false => 1.0 + grown.importance[at],
    };
    let mut weights: Vec<f64> = grown.orders.iter().enumerate().map(weight).collect();
    let (mut novelty, mut turns) = (vec![1.0_f64; ranks.len()], Vec::new());
    for _ in 0..TURNS {
        let worth = |at: usize| weights[at] * novelty[at].max(LEAST_NOVELTY);
        let better = |best, at| if worth(at) > worth(best) { at } else { best };
        let chosen = (0..ranks.len()).fold(0, better);
        weights[chosen] /= 2.0;
        if !turns.contains(&chosen) {
            for at in (0..ranks.len()).filter(|at| *at != chosen && !turns.contains(at)) {
                novelty[at] = novelty[at].min(1.0 - dot(&ranks[at], &ranks[chosen]).powi(2));
            }
        }
        turns.push(chosen);
    }
    turns
}

/// The ranks of evenly spaced rows, centred and of length 1, or all 0.
fn unit_ranks(order: &[Entry]) -> Vec<f64> {
    let spacing = order.len().div_ceil(SAMPLE).next_power_of_two();
    let mut ranks = vec![0.0; order.len().div_ceil(spacing)];
    for entry in order {
        let row = entry.row as usize;
        if row & (spacing - 1) == 0 {
            ranks[row / spacing] = f64::from(entry.rank);
        }
    }
    let mean = ranks.iter().sum::<f64>() / ranks.len() as f64;
    ranks.iter_mut().for_each(|rank| *rank -= mean);
    let length = dot(&ranks, &ranks).sqrt().max(f64::MIN_POSITIVE);
    ranks.into_iter().map(|rank| rank / length).collect()
}
