//! A linear score of the object, which the tree may split on like any column.
//!
//! One cut along it does the work of many cuts along weak, correlated or one-hot columns. It is a
//! lasso of the labels' ranks on the columns, clamped so that outliers in neither have a say.

use super::tree::{Entry, midranks, present};
use super::{MISSING, coordinate, records};
use crate::error::Result;
use crate::numeric::dot;
use crate::runtime::interrupt;
use crate::runtime::state::State;

const SWEEPS: usize = 20;
/// One row in this many is clamped at each end of a column.
const CLAMPED_ONE_IN: usize = 50;

/// The lowest and highest value that count, the centre, and the slope.
type Term = [f64; 4];

/// The columns that have a slope, with their terms.
pub struct Trend(Vec<(usize, Term)>);

impl Trend {
    pub fn fit(columns: &[Vec<f64>], orders: &[Vec<Entry>], labels: &[Entry]) -> Result<Self> {
        if columns.len() == 1 {
            return Ok(Self(Vec::new()));
        }
        let mut terms = Vec::new();
        let mut features = Vec::new();
        for (column, order) in columns.iter().zip(orders) {
            let term = unit_term(column, present(column, order));
            features.push(column.iter().map(|&value| apply(&term, value)).collect());
            terms.push(term);
            interrupt::check()?;
        }
        let mut ranks = vec![0.0; labels.len()];
        midranks(labels, |row, share| ranks[row] = share - 0.5);
        for (term, weight) in terms.iter_mut().zip(lasso(&features, ranks)?) {
            term[3] *= weight;
        }
        let has_slope = |(_, term): &(usize, Term)| term[3] != 0.0 && term[3].is_finite();
        Ok(Self(
            terms.into_iter().enumerate().filter(has_slope).collect(),
        ))
    }

    #[inline]
    pub fn of(&self, object: &[f64]) -> f64 {
        let terms = self.0.iter().map(|(at, term)| apply(term, object[*at]));
        terms.fold(0.0, |total, term| total + term)
    }

    pub fn save(&self, state: State) -> State {
        let (columns, terms): (Vec<f64>, Vec<Term>) =
            self.0.iter().map(|&(at, term)| (at as f64, term)).unzip();
        state
            .with("trend_columns", columns)
            .with("trend_terms", terms.as_flattened())
    }

    pub fn restore(state: &State, width: usize) -> Result<Self> {
        let columns = state.numbers("trend_columns")?;
        let terms = columns
            .iter()
            .zip(records(state, "trend_terms", columns.len())?);
        let placed = terms.map(|(&at, term)| Ok((coordinate(at, width, "trend_columns")?, term)));
        placed.collect::<Result<_>>().map(Self)
    }
}

/// Halving keeps differences of the largest numbers finite. A missing value adds nothing.
#[inline]
fn apply(&[low, high, centre, slope]: &Term, value: f64) -> f64 {
    let raised = if value > low { value } else { low };
    let clamped = if raised < high { raised } else { high };
    let term = (0.5 * clamped - 0.5 * centre) * slope;
    if value < MISSING { term } else { 0.0 }
}

/// The term that centres a column and brings it within [−1, 1].
fn unit_term(column: &[f64], order: &[Entry]) -> Term {
    let value = |at: usize| column[order[at].row as usize];
    let trimmed = [order.len() / CLAMPED_ONE_IN, 0].into_iter();
    let bounds = trimmed
        .filter(|_| !order.is_empty())
        .map(|trim| (value(trim), value(order.len() - 1 - trim)))
        .find(|(low, high)| (0.5 * high - 0.5 * low).is_normal());
    let Some((low, high)) = bounds else {
        return [0.0; 4];
    };
    let slope = 1.0 / (0.5 * high - 0.5 * low);
    let from_low = [low, high, low, slope];
    let total: f64 = column.iter().map(|&value| apply(&from_low, value)).sum();
    let mean = total / order.len() as f64;
    [low, high, (1.0 - mean) * low + mean * high, slope]
}

/// Coordinate descent, with a penalty at the level that noise alone would reach.
fn lasso(features: &[Vec<f64>], mut residuals: Vec<f64>) -> Result<Vec<f64>> {
    let squares: Vec<f64> = features.iter().map(|values| dot(values, values)).collect();
    let mut weights = vec![0.0; features.len()];
    for _ in 0..SWEEPS {
        let variance = dot(&residuals, &residuals) / residuals.len() as f64;
        let noise = variance * f64::from(features.len().ilog2());
        for ((feature, &square), weight) in features.iter().zip(&squares).zip(&mut weights) {
            let pull = dot(feature, &residuals) + *weight * square;
            let excess = pull.abs() - (noise * square).sqrt();
            let next = if excess > 0.0 {
                excess.copysign(pull) / square
            } else {
                0.0
            };
            let change = next - std::mem::replace(weight, next);
            if change != 0.0 {
                for (residual, value) in residuals.iter_mut().zip(feature) {
                    *residual -= change * value;
                }
            }
            interrupt::check()?;
        }
    }
    Ok(weights)
}
