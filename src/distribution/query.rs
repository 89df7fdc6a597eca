//! The questions that can be asked of a row, and their answers.

use super::functionals::{CrispAnswerer, open_tails};
use super::height::{Standing, quantile};
use super::interval::interval;
use super::limits::Limits;
use super::quantiles::SharedQuantiles;
use super::{Even, Plan, Predictor, Side, StepCdf, Steps};
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::numeric::sort;
use crate::runtime::interrupt;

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
    /// The crisp mean below a quantile.
    LowerMean,
    /// The crisp mean above a quantile.
    UpperMean,
    /// Turns uniform numbers into draws.
    Sample,
    /// Padded with NaN.
    Breakpoints,
    /// The crisp mass at each breakpoint, padded with NaN.
    Masses,
    /// The crisp values and then their masses, padded with the last value at no mass.
    Atoms,
    /// The crisp values in any order, if they have equal masses and fill the output. Otherwise
    /// the output starts with NaN.
    EvenAtoms,
    /// The number of crisp values.
    AtomCount,
    Informative,
    Monotone,
    /// See [`StepCdf::ranked`].
    Ranked,
    /// See [`StepCdf::leverage`].
    Leverage,
    /// See [`StepCdf::bin`].
    Bin,
}

impl Question {
    /// A row's answer is this many sequences of equal length.
    pub fn planes(self) -> usize {
        match self {
            Self::CdfBounds | Self::Interval(_) | Self::Atoms => 2,
            _ => 1,
        }
    }

    /// Whether each answer is a [`Functional`](super::Functional).
    #[inline]
    pub fn is_functional(self) -> bool {
        matches!(
            self,
            Self::Mean | Self::Std | Self::Crps | Self::LowerMean | Self::UpperMean
        )
    }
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
    /// The labels to locate, if there is one for each row.
    pub fn single_labels(&self) -> Option<Rows<'_>> {
        let locates = matches!(
            self.question,
            Question::Cdf | Question::Sf | Question::CdfBounds
        );
        self.values.filter(|labels| locates && labels.width() == 1)
    }

    /// Whether all rows are asked for the same levels, and for enough to be worth remembering.
    fn has_shared_levels(&self) -> bool {
        let is_shared = |rows: Rows<'_>| rows.len() == 1 && rows.width() > 2;
        self.values.is_some_and(is_shared) && self.taus.is_none_or(|taus| taus.values().len() == 1)
    }

    pub fn plan(&self, rows: usize) -> Plan {
        use Question::{Atoms, Breakpoints, Crps, EvenAtoms, LowerMean, Mean, Std, UpperMean};
        let sorted = matches!(
            self.question,
            Crps | LowerMean | UpperMean | Breakpoints | Atoms
        );
        Plan {
            rows,
            values: self.values.map_or(1, Rows::width),
            dense: sorted || matches!(self.question, Mean | Std | EvenAtoms),
            sorted,
            functional: self.question.is_functional(),
        }
    }
}

/// Answers queries for one system, keeping what can be reused from row to row.
pub struct Answerer<'a> {
    crisp: CrispAnswerer<'a>,
    quantiles: SharedQuantiles,
}

impl<'a> Answerer<'a> {
    pub fn new(predictor: &'a dyn Predictor) -> Self {
        Self {
            crisp: CrispAnswerer::new(predictor),
            quantiles: SharedQuantiles::default(),
        }
    }

    /// Writes the answer for test row `index` to `out`.
    #[inline]
    pub fn answer(
        &mut self,
        query: &Query<'_>,
        index: usize,
        row: &mut dyn StepCdf,
        out: &mut [f64],
    ) -> Result<()> {
        let values = query.values.map_or(&[][..], |rows| rows.broadcast(index));
        let taus = query.taus.map(|rows| rows.broadcast(index));
        let tau = |at: usize| taus.map(|taus| taus[at.min(taus.len() - 1)]);
        let limits = query.limits.map(|rows| rows.broadcast(index));
        let limits = limits.map_or(Limits::NONE, |pair| Limits(pair[0], pair[1]));
        let limits = row.certain().map_or(limits, |label| {
            Limits(limits.clip(label), limits.clip(label))
        });
        let refusal = |reason| Error::Row { row: index, reason };
        match query.question {
            Question::Cdf | Question::Sf => each(values, |at, label| {
                let standing = Standing::of(row, label);
                let height = limits.height(row, standing, label, tau(at));
                let total = row.steps().total();
                let is_cdf = query.question == Question::Cdf;
                out[at] = if is_cdf { height } else { total - height } / total;
            }),
            Question::CdfBounds => each(values, |at, label| {
                let (standing, total) = (Standing::of(row, label), row.steps().total());
                let bound = |tau| limits.height(row, standing, label, Some(tau)) / total;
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
            Question::Ranked | Question::Bin | Question::Leverage => {
                out[0] = match query.question {
                    Question::Ranked => row.ranked(),
                    Question::Bin => row.bin(),
                    _ => row.leverage(),
                };
                Ok(())
            }
            _ if !row.falling().is_empty() => Err(refusal(NOT_MONOTONE)),
            Question::Quantile
                if query.has_shared_levels()
                    && self
                        .quantiles
                        .write(row, values, tau(0).unwrap_or(0.5), out) =>
            {
                limits.clip_all(out);
                Ok(())
            }
            Question::Quantile => each(values, |at, probability| {
                out[at] = limits.clip(quantile(row, probability, tau(at).unwrap_or(0.5)));
            }),
            Question::Masses => {
                list_masses(row, out);
                Ok(())
            }
            Question::EvenAtoms => {
                let is_own = row.body().is_none() && row.estimated_mean().is_none();
                match row.steps() {
                    Steps::Even(even) if is_own && even.rising == out.len() => {
                        out.copy_from_slice(row.unsorted());
                        limits.clip_all(out);
                    }
                    _ => out[0] = f64::NAN,
                }
                Ok(())
            }
            question => {
                if !self.crisp.answer(question, values, limits, row, out)? {
                    Err(refusal(NO_LABELS))
                } else if out.iter().fold(true, |all, value| all & value.is_finite()) {
                    if matches!(question, Question::LowerMean | Question::UpperMean) {
                        open_tails(question, values, limits, row, out);
                    }
                    Ok(())
                } else {
                    Err(refusal(OVERFLOW))
                }
            }
        }
    }
}

#[inline(always)]
pub(super) fn each(values: &[f64], mut answer: impl FnMut(usize, f64)) -> Result<()> {
    for (at, &value) in values.iter().enumerate() {
        answer(at, value);
        if at % 256 == 255 {
            interrupt::check()?;
        }
    }
    Ok(())
}

fn list_breakpoints(row: &mut dyn StepCdf, out: &mut [f64]) {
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

/// Breakpoints at ±∞, and those outside the body, have no mass.
fn list_masses(row: &mut dyn StepCdf, out: &mut [f64]) {
    let (first, count) = match row.steps() {
        Steps::Even(even) => (
            even.always_below,
            even.always_below + even.rising + even.always_above,
        ),
        Steps::Uneven(heights) => (0, heights.breakpoints()),
    };
    out[..count].fill(0.0);
    out[count..].fill(f64::NAN);
    let fill = |steps: Steps<'_>, out: &mut [f64]| {
        let last = if steps.has_mass() {
            steps.breakpoints()
        } else {
            0
        };
        let height = |level| steps.height(level, 0.5);
        let total = height(last) - height(0);
        for (level, mass) in out[..last].iter_mut().enumerate() {
            *mass = (height(level + 1) - height(level)) / total;
        }
    };
    match (row.body_start(), row.body()) {
        (Some(start), Some(body)) => fill(body.steps(), &mut out[start..]),
        _ => fill(row.steps(), &mut out[first..]),
    }
}
