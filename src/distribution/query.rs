//! The questions that can be asked of a row, and their answers.

use std::cell::OnceCell;

use super::crisp::{cumulative_masses, uniform_index};
use super::height::{Standing, quantile};
use super::interval::interval;
use super::{Atoms, Even, Placed, Plan, Predictor, Row, Side, Steps, Summary};
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::numeric::{interrupt, sort};

const NOT_MONOTONE: &str = "has no distribution function, because its Q is not monotone \
    (see `monotone`); use residual=\"studentized\", or leave the row out";
const NO_LABELS: &str = "has no crisp distribution, because no label has been seen yet";
const OVERFLOW: &str = "has an answer too large for float64; rescale the labels";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    Cdf,
    Sf,
    CdfBounds,
    Quantile,
    Interval(Side),
    Mean,
    Std,
    Crps,
    /// Turns uniform numbers into draws.
    Sample,
    /// Padded with NaN.
    Breakpoints,
    /// The crisp values and then their masses, padded with the last value at no mass.
    Atoms,
    /// The number of crisp values.
    AtomCount,
    Informative,
    Monotone,
    /// How many training rows the test row is ranked among.
    Ranked,
    /// See [`Row::pool`].
    Pool,
}

/// Each matrix has one row per test row, or a single row for all.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub question: Question,
    /// Labels, probabilities or uniform numbers.
    pub values: Option<Rows<'a>>,
    /// One column, or one per value.
    pub taus: Option<Rows<'a>>,
    /// The lowest and highest possible label.
    pub limits: Option<Rows<'a>>,
}

impl Query<'_> {
    /// A row's answer is this many sequences of equal length.
    pub fn planes(&self) -> usize {
        match self.question {
            Question::CdfBounds | Question::Interval(_) | Question::Atoms => 2,
            _ => 1,
        }
    }

    pub fn plan(&self, rows: usize) -> Plan {
        use Question::{Atoms, Breakpoints, Crps, Mean, Std};
        Plan {
            rows,
            values: self.values.map_or(1, Rows::width),
            dense: matches!(self.question, Mean | Std | Crps | Breakpoints | Atoms),
        }
    }
}

/// Answers queries for one system, keeping what can be reused from row to row.
pub struct Answerer<'a> {
    predictor: &'a dyn Predictor,
    labels: OnceCell<Option<Summary>>,
    moved: Vec<f64>,
}

impl<'a> Answerer<'a> {
    pub fn new(predictor: &'a dyn Predictor) -> Self {
        Self {
            predictor,
            labels: OnceCell::new(),
            moved: Vec::new(),
        }
    }

    /// Writes the answer for test row `index` to `out`.
    #[inline]
    pub fn answer(
        &mut self,
        query: &Query<'_>,
        index: usize,
        row: &mut dyn Row,
        out: &mut [f64],
    ) -> Result<()> {
        let values = query.values.map_or(&[][..], |rows| rows.broadcast(index));
        let taus = query.taus.map(|rows| rows.broadcast(index));
        let tau = |at: usize| taus.map(|taus| taus[at.min(taus.len() - 1)]);
        let limits = query.limits.map(|rows| rows.broadcast(index));
        let limits = limits.map_or(Limits::NONE, |pair| Limits(pair[0], pair[1]));
        let refusal = |reason| Error::Row { row: index, reason };
        match query.question {
            Question::Cdf | Question::Sf => each(values, |at, label| {
                let standing = Standing::of(row, label);
                let height = limits.height(row.steps(), standing, label, tau(at));
                let total = row.steps().total();
                let is_cdf = query.question == Question::Cdf;
                out[at] = if is_cdf { height } else { total - height } / total;
            }),
            Question::CdfBounds => each(values, |at, label| {
                let (standing, steps) = (Standing::of(row, label), row.steps());
                let bound = |tau| limits.height(steps, standing, label, Some(tau)) / steps.total();
                (out[at], out[values.len() + at]) = (bound(0.0), bound(1.0));
            }),
            Question::Interval(side) => each(values, |at, confidence| {
                let ends = interval(row, confidence, tau(at), side);
                (out[at], out[values.len() + at]) = limits.clip_interval(ends);
            }),
            Question::Breakpoints => {
                list_breakpoints(row, out);
                Ok(())
            }
            Question::Informative | Question::Monotone => {
                let monotone = row.falling().is_empty();
                out[0] = f64::from(match query.question {
                    Question::Monotone => monotone,
                    _ => !monotone || row.steps().is_informative(),
                });
                Ok(())
            }
            Question::Ranked => {
                out[0] = row.steps().total() - 1.0;
                Ok(())
            }
            Question::Pool => {
                out[0] = row.pool();
                Ok(())
            }
            _ if !row.falling().is_empty() => Err(refusal(NOT_MONOTONE)),
            Question::Quantile => each(values, |at, probability| {
                out[at] = limits.clip(quantile(row, probability, tau(at).unwrap_or(0.5)));
            }),
            question => {
                if !self.crisp(question, values, limits, row, out)? {
                    Err(refusal(NO_LABELS))
                } else if out.iter().all(|value| value.is_finite()) {
                    Ok(())
                } else {
                    Err(refusal(OVERFLOW))
                }
            }
        }
    }

    /// Answers a question about the crisp distribution, or returns false if there is none.
    fn crisp(
        &mut self,
        question: Question,
        values: &[f64],
        limits: Limits,
        row: &mut dyn Row,
        out: &mut [f64],
    ) -> Result<bool> {
        let steps = row.steps();
        let (count, is_even) = (steps.breakpoints(), matches!(steps, Steps::Even(_)));
        let has_mass = count > 0 && steps.height(count, 0.5) > steps.height(0, 0.5);
        if has_mass && question == Question::AtomCount {
            out[0] = count as f64;
            return Ok(true);
        }
        if has_mass && is_even && question == Question::Sample && values.len() < count / 4 {
            each(values, |at, uniform| {
                out[at] = limits.clip(row.any_breakpoint(uniform_index(uniform, count)));
            })?;
            return Ok(true);
        }
        let placed = if has_mass {
            row.summary()
        } else {
            let Some(summary) = self.labels.get_or_init(|| summarise_labels(self.predictor)) else {
                return Ok(false);
            };
            Some(Placed {
                summary,
                location: 0.0,
                scale: 1.0,
            })
        };
        if let Some(placed) = placed {
            if !answer_from_summary(question, values, limits, &placed, out)? {
                let atoms = placed.summary.atoms();
                let place = |value: &f64| limits.clip(placed.location + placed.scale * value);
                let moved = refill(&mut self.moved, atoms.values.iter().map(place));
                answer_from_atoms(
                    question,
                    values,
                    Atoms {
                        values: moved,
                        ..atoms
                    },
                    out,
                )?;
            }
            return Ok(true);
        }
        let cumulative = cumulative_masses(row.steps());
        let mut atoms = match question {
            Question::Mean | Question::Std | Question::Sample if is_even => row.unsorted(),
            _ => row.sorted(),
        };
        if limits != Limits::NONE {
            atoms = refill(
                &mut self.moved,
                atoms.iter().map(|&value| limits.clip(value)),
            );
        }
        let atoms = Atoms {
            values: atoms,
            cumulative: cumulative.as_deref(),
        };
        answer_from_atoms(question, values, atoms, out).map(|()| true)
    }
}

/// The bounds that labels are known to lie within.
#[derive(Clone, Copy, PartialEq)]
struct Limits(f64, f64);

impl Limits {
    const NONE: Self = Self(f64::NEG_INFINITY, f64::INFINITY);

    #[inline]
    fn clip(self, label: f64) -> f64 {
        let raised = if label < self.0 { self.0 } else { label };
        if raised > self.1 { self.1 } else { raised }
    }

    #[inline]
    fn clip_interval(self, (low, high): (f64, f64)) -> (f64, f64) {
        if low > high {
            (low, high)
        } else {
            (self.clip(low), self.clip(high))
        }
    }

    /// With no τ, the right limit at τ = ½.
    #[inline]
    fn height(self, steps: Steps<'_>, standing: Standing, label: f64, tau: Option<f64>) -> f64 {
        match tau {
            _ if label < self.0 => 0.0,
            _ if label > self.1 => steps.total(),
            Some(tau) => standing.height(steps, tau),
            None if label == self.1 && label.is_finite() => steps.total(),
            None => standing.right_limit().height(steps, 0.5),
        }
    }
}

#[inline(always)]
fn each(values: &[f64], mut answer: impl FnMut(usize, f64)) -> Result<()> {
    for (at, &value) in values.iter().enumerate() {
        answer(at, value);
        if at % 256 == 255 {
            interrupt::check()?;
        }
    }
    Ok(())
}

fn refill(buffer: &mut Vec<f64>, values: impl Iterator<Item = f64>) -> &[f64] {
    buffer.clear();
    buffer.extend(values);
    buffer
}

fn summarise_labels(predictor: &dyn Predictor) -> Option<Summary> {
    let mut labels = predictor.labels();
    sort(&mut labels);
    (!labels.is_empty()).then(|| Summary::new(labels, Steps::Even(Even::default())))
}

/// Returns false where the answer needs every atom.
fn answer_from_summary(
    question: Question,
    values: &[f64],
    limits: Limits,
    placed: &Placed<'_>,
    out: &mut [f64],
) -> Result<bool> {
    let (summary, location, scale) = (placed.summary, placed.location, placed.scale);
    match question {
        Question::AtomCount => out[0] = summary.atoms().values.len() as f64,
        Question::Sample => each(values, |at, uniform| {
            out[at] = limits.clip(location + scale * summary.atoms().draw(uniform));
        })?,
        _ if limits != Limits::NONE => return Ok(false),
        Question::Mean => out[0] = location + scale * summary.mean,
        Question::Std => out[0] = scale * summary.std,
        Question::Crps => each(values, |at, label| {
            out[at] = scale * summary.crps((label - location) / scale);
        })?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn answer_from_atoms(
    question: Question,
    values: &[f64],
    atoms: Atoms<'_>,
    out: &mut [f64],
) -> Result<()> {
    match question {
        Question::Mean => out[0] = atoms.mean(),
        Question::Std => out[0] = atoms.std(),
        Question::Crps => each(values, |at, label| out[at] = atoms.crps(label))?,
        Question::Sample => each(values, |at, uniform| out[at] = atoms.draw(uniform))?,
        _ => {
            let count = atoms.values.len();
            let (listed, masses) = out.split_at_mut(out.len() / 2);
            listed[..count].copy_from_slice(atoms.values);
            listed[count..].fill(atoms.values[count - 1]);
            for (index, mass) in masses.iter_mut().enumerate() {
                *mass = if index < count {
                    atoms.mass(index)
                } else {
                    0.0
                };
            }
        }
    }
    Ok(())
}

fn list_breakpoints(row: &mut dyn Row, out: &mut [f64]) {
    let even = match row.steps() {
        Steps::Even(even) => even,
        Steps::Uneven(_) => Even::default(),
    };
    let rising = row.steps().breakpoints();
    let (lowest, rest) = out.split_at_mut(even.always_below);
    let (finite, rest) = rest.split_at_mut(rising + even.falling);
    let (highest, padding) = rest.split_at_mut(even.always_above);
    lowest.fill(f64::NEG_INFINITY);
    finite[..rising].copy_from_slice(row.sorted());
    if even.falling > 0 {
        finite[rising..].copy_from_slice(row.falling());
        sort(finite);
    }
    highest.fill(f64::INFINITY);
    padding.fill(f64::NAN);
}
