//! Answers about the crisp distribution, each by the cheapest way that a row offers.

use std::cell::OnceCell;

use super::crisp::{cumulative_masses, uniform_index};
use super::limits::Limits;
use super::query::each;
use super::{Atoms, Even, Placed, Predictor, Question, Row, Steps, Summary};
use crate::error::Result;
use crate::numeric::sort;

pub struct CrispAnswerer<'a> {
    predictor: &'a dyn Predictor,
    labels: OnceCell<Option<Summary>>,
    moved: Vec<f64>,
}

impl<'a> CrispAnswerer<'a> {
    pub fn new(predictor: &'a dyn Predictor) -> Self {
        Self {
            predictor,
            labels: OnceCell::new(),
            moved: Vec::new(),
        }
    }

    /// Answers a question about the crisp distribution, or returns false if there is none.
    pub fn answer(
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
            Some(Placed::unmoved(summary))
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

/// Answers for one distribution that is given outright, as sorted atoms and their masses.
pub fn answer_from_masses(
    question: Question,
    values: &[f64],
    atoms: &[f64],
    masses: &[f64],
    out: &mut [f64],
) -> Result<()> {
    let mut cumulative = vec![0.0; masses.len() + 1];
    for (at, mass) in masses.iter().enumerate() {
        cumulative[at + 1] = cumulative[at] + mass;
    }
    let total = cumulative[masses.len()];
    cumulative.iter_mut().for_each(|mass| *mass /= total);
    answer_from_atoms(
        question,
        values,
        Atoms {
            values: atoms,
            cumulative: Some(&cumulative),
        },
        out,
    )
}
